/* What the parts that time calls share among themselves. */
#ifndef TIMING_H
#define TIMING_H

#include "worker.h"

#include <time.h>

/* Set in the number of a sample that is not timed. The pool has inputs apart for these. */
#define WARM_UP ((uint64_t)1 << 40)

enum { PAGE = 4096 };

/* counter.c */
extern int counter_stops_off_cpu;
uint64_t time_on(clockid_t clock);

/* probes.c */
void probes_repeat_wide(unsigned scale, uint64_t rounds);

/* kem/pool.c: whether the scheme fails to decapsulate now and then by design. */
extern int pool_may_fail;
/* Takes the page faults of the keys, which each process has anew. */
void pool_touch(void);

#endif
