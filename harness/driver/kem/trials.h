/* Commands that the checks use. Their arguments are described where they are defined. */
#ifndef TRIALS_H
#define TRIALS_H

#include "../wire.h"

/* trials.c */
void command_encapsulations(const message *m);
void command_flip_randomness(const message *m);

/* guarded.c */
void command_soil_heap(const message *m);

#endif
