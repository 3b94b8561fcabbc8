/* Keccak-f[1600] on several states at once, one in each lane of a vector. */
#ifndef LATTICE_LANES_H
#define LATTICE_LANES_H

#include "common/keccak.h"
#include "common/widths.h"

/* A back end supplies the one for its KECCAK_LANES, and with eight lanes the one for four as well. A state
 * may be named more than once. */
void keccak_f1600_x2(uint64_t *const states[2]);
void keccak_f1600_x4(uint64_t *const states[4]);
void keccak_f1600_x8(uint64_t *const states[8]);

/* Permutes at least the first `count` states. */
static inline void keccak_f1600_lanes(uint64_t *const states[KECCAK_LANES], unsigned count)
{
    (void)count;
#if KECCAK_LANES == 8
    (count > 4 ? keccak_f1600_x8 : keccak_f1600_x4)(states);
#elif KECCAK_LANES == 4
    keccak_f1600_x4(states);
#elif KECCAK_LANES == 2
    keccak_f1600_x2(states);
#else
    kb_keccak_f1600(states[0]);
#endif
}

enum { KECCAK_RUN_STEPS = 4, KECCAK_RUN_RATE = KB_SHA3_256_RATE, KECCAK_BLOCK_WORDS = KB_SHAKE128_RATE / 8 };

/* A run permutes the same `count` states `steps` times, so that they can stay interleaved in registers.
 * Before each step, each of the first `absorbing` lanes adds an input of KECCAK_RUN_RATE bytes. After each
 * step but the last, the others append the first KECCAK_BLOCK_WORDS of their states to `squeezed`. */
typedef struct {
    _Alignas(64) uint64_t squeezed[8][KECCAK_RUN_STEPS * KECCAK_BLOCK_WORDS + 4]; /* with room to spare */
    const uint8_t *inputs[8], *last_inputs[8]; /* in a row, but for the last step's */
    uint64_t *states[8];                       /* from `count` on, they repeat the first */
    unsigned count, absorbing, steps;
} keccak_run;

static inline const uint8_t *keccak_run_input(const keccak_run *run, size_t lane, size_t step)
{
    return step + 1 < run->steps ? run->inputs[lane] + step * KECCAK_RUN_RATE : run->last_inputs[lane];
}

/* For up to four states, and for more. A back end of eight lanes may supply these; batch.c has the default.
 */
void keccak_run_x4(keccak_run *run);
void keccak_run_x8(keccak_run *run);

#endif
