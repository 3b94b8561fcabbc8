/* Between the marks of secrets.c and the two ways of watching them that need help from the worker. */
#ifndef STEPPING_H
#define STEPPING_H

#include "wire.h"

/* These three do nothing unless `step` was requested. */
void stepping_switch(int on);
void stepping_secret(const void *data, size_t len);
void stepping_public(const void *data, size_t len);

/* Runs a trace, several times if it steps. Returns the bytes of randomness drawn so far. */
uint64_t stepping_run(uint64_t (*body)(const message *), const message *m);

#endif
