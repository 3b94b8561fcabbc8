/* Forró's 14 rounds. Before including this, define the type forro_word (an integer or a vector of them) and
 * rotate(word, bits).
 *
 * Each quarter round takes its e from the a that the one before has just finished, so a state is one long
 * chain of dependent steps. Only a second state, interleaved with it, keeps the processor busy. */
#ifndef FORRO_ROUNDS_H
#define FORRO_ROUNDS_H

#include "common/unroll.h"

#define SPECIALISED static inline __attribute__((always_inline))
#define UNROLLED    KB_UNROLL(16)

SPECIALISED void quarter_round(forro_word s[16], unsigned i, unsigned diagonal)
{
    forro_word *const a = &s[i], *const b = &s[4 + (i + diagonal) % 4],
                      *const c = &s[8 + (i + 2 * diagonal) % 4];
    forro_word *const d = &s[12 + (i + 3 * diagonal) % 4], *const e = &s[(i + 3) % 4];
    *d += *e, *c ^= *d, *b = rotate(*b + *c, 10);
    *a += *b, *e ^= *a, *d = rotate(*d + *e, 27);
    *c += *d, *b ^= *c, *a = rotate(*a + *b, 8);
}

SPECIALISED void rounds(forro_word (*states)[16], unsigned count, unsigned twice)
{
    for (unsigned round = 0; round < 14; round += 2) {
        UNROLLED
        for (unsigned step = 0; step < 8; step++) {
            UNROLLED
            for (unsigned n = 0; n < count; n++) {
                quarter_round(states[n], step % 4, step / 4);
                if (twice)
                    quarter_round(states[n], step % 4, step / 4);
            }
        }
    }
}

#endif
