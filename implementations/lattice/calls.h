/* Counts the calls of the symmetric functions, where they happen. The counts become a build's facts. */
#ifndef LATTICE_CALLS_H
#define LATTICE_CALLS_H

#include <stddef.h>
#include <stdint.h>

typedef enum { CALL_XOF_ABSORB, CALL_XOF_SQUEEZE, CALL_PRF, CALL_KDF, CALL_KINDS } symmetric_call;

/* NULL except within lattice_count_calls, so timed code pays one predicted branch and writes nothing.
 * It is weak, so that each file may define it and a suite links without operations.c. */
__attribute__((weak, visibility("hidden"))) unsigned *lattice_calls;

static inline void count_call(symmetric_call call)
{
    if (__builtin_expect(lattice_calls != NULL, 0))
        lattice_calls[call]++;
}

/* A transform lists this among its functions as "count-calls". It runs each operation of the KEM once, and
 * gives lines such as "encaps-prf-calls 7". */
int lattice_count_calls(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len);

#endif
