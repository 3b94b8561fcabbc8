/* Traces one operation under many sets of secrets, and finds the first place where two traces part. */
#ifndef TRACE_COMPARE_H
#define TRACE_COMPARE_H

#include "tracer.h"

enum { SEED_BYTES = 32, MAX_PLACES = 8 };

typedef struct {
    /* Makes the inputs of a set of secrets. All that is public must be the same in every set. */
    call (*prepare)(uint64_t set);
    /* A digest of what the call has written. */
    uint64_t (*output)(void);
    /* Whether one process can serve several sets. */
    int repeatable;
    /* Where the public key lies after the call, if the operation may derive it from secrets. */
    const uint8_t *pk;
    size_t pk_bytes;
    uint64_t sets;
    /* In nanoseconds of CPU time: when to stop trying further sets, and the longest call that is traced. */
    uint64_t budget, longest;
} experiment;

typedef struct {
    /* "same", a kind of leak, or why there is no answer; tracing.py has the list. */
    const char *verdict;
    uint64_t sets;
    int out_of_time;
    /* Whether the traces agreed only once the seed in pk was held fixed. */
    int public_seed;
    /* The instruction that the verdict is about, then the ends of the last blocks in other files. */
    uintptr_t places[MAX_PLACES];
    /* Whether two addresses differ as those of two allocations would. */
    int on_heap;
} comparison;

comparison compare(const experiment *e);

#endif
