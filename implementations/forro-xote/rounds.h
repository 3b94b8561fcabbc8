/* Forró's 14 rounds. Before including this, define the type forro_word (an integer or a vector of them) and
 * rotate(word, bits).
 *
 * Each quarter round takes its e from the a that the one before has just finished, so a state is one long
 * chain of dependent steps. Only other states, interleaved with it, keep the processor busy. */
#ifndef FORRO_ROUNDS_H
#define FORRO_ROUNDS_H

#include "cipher.h"
#include "common/unroll.h"

enum { MOST_INTERLEAVED = 5 };

#define SPECIALISED static inline __attribute__((always_inline))
/* Given a count, Clang unrolls a loop before it knows the bound. */
#if defined(__clang__) && !defined(KB_DEBUG)
#define UNROLLED KB_PRAGMA(clang loop unroll(full))
#else
#define UNROLLED KB_UNROLL(16)
#endif

/* Turns copies of a group's base into its members. Within one of Xote's units the counter does not carry. */
SPECIALISED void offset_state(forro_word s[16], forro_word block, forro_word iv)
{
    const forro_word unit = s[FORRO_COUNTER] + (block & -(uint32_t)FORRO_UNIT_BLOCKS);
    s[FORRO_COUNTER + 1] += (s[FORRO_COUNTER] & ~unit) >> 31; /* the carry, as block < 2^31 */
    s[FORRO_COUNTER] += block;
    s[FORRO_IV] += iv;
}

SPECIALISED void quarter_round(forro_word s[16], forro_word *a, forro_word *e, unsigned i, unsigned diagonal)
{
    forro_word *const b = &s[4 + (i + diagonal) % 4], *const c = &s[8 + (i + 2 * diagonal) % 4];
    forro_word *const d = &s[12 + (i + 3 * diagonal) % 4];
    *d += *e, *c ^= *d, *b = rotate(*b + *c, 10);
    *a += *b, *e ^= *a, *d = rotate(*d + *e, 27);
    *c += *d, *b ^= *c, *a = rotate(*a + *b, 8);
}

/* The word that links each state's quarter rounds stays in a register. Where the other words are far too many
 * for the registers, a fence stops the compiler from keeping them in its place. */
SPECIALISED void rounds(forro_word (*states)[16], unsigned count, unsigned twice)
{
    forro_word e[MOST_INTERLEAVED];
    UNROLLED
    for (unsigned n = 0; n < count; n++)
        e[n] = states[n][3];
    for (unsigned round = 0; round < 14; round += 2) {
        UNROLLED
        for (unsigned step = 0; step < 8; step++) {
            UNROLLED
            for (unsigned n = 0; n < count; n++) {
                forro_word a = states[n][step % 4];
                quarter_round(states[n], &a, &e[n], step % 4, step / 4);
                if (twice)
                    quarter_round(states[n], &a, &e[n], step % 4, step / 4);
                states[n][(step + 3) % 4] = e[n];
                e[n] = a;
                if (FORRO_LANES == 8 && count > 2)
                    __asm__ volatile("" ::"r"(states) : "memory");
            }
        }
    }
    UNROLLED
    for (unsigned n = 0; n < count; n++)
        states[n][3] = e[n];
}

#endif
