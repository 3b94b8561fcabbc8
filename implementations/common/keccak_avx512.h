/* Keccak-f[1600] with AVX-512, whose 32 registers hold a whole state. Before including this, define
 * keccak_word as a vector of 2, 4 or 8 words. Each lane is a state of its own.
 *
 * Every step is one volatile instruction, so that they stay in the order written here: rotations have half as
 * many pipes as the rest, and a compiler's own order leaves them waiting. */
#ifndef KB_KECCAK_AVX512_H
#define KB_KECCAK_AVX512_H

#include "keccak.h"

#define KECCAK_INLINE   static inline __attribute__((always_inline))
#define KECCAK_UNROLLED _Pragma("GCC unroll 25")

#define KECCAK_XOR(out, a, b)    __asm__ volatile("vpxorq %2, %1, %0" : "=v"(out) : "v"(a), "v"(b))
#define KECCAK_ROTATE(out, a, n) __asm__ volatile("vprolq $" #n ", %1, %0" : "=v"(out) : "v"(a))

KECCAK_INLINE keccak_word xor3(keccak_word a, keccak_word b, keccak_word c)
{
    __asm__ volatile("vpternlogq $0x96, %2, %1, %0" : "+v"(a) : "v"(b), "v"(c));
    return a;
}

/* a ^ (~b & c) */
KECCAK_INLINE keccak_word xor_and_not(keccak_word a, keccak_word b, keccak_word c)
{
    __asm__ volatile("vpternlogq $0xd2, %2, %1, %0" : "+v"(a) : "v"(b), "v"(c));
    return a;
}

KECCAK_INLINE keccak_word theta_word(const keccak_word parity[5], unsigned x)
{
    keccak_word word;
    KECCAK_ROTATE(word, parity[(x + 1) % 5], 1);
    KECCAK_XOR(word, word, parity[(x + 4) % 5]);
    return word;
}

/* Row y of the next state, before rho. Pi brings its word x from column (x + 3y) mod 5 of row x. */
KECCAK_INLINE void gather_row(keccak_word row[5], const keccak_word state[25], const keccak_word theta[5],
                              unsigned y)
{
    KECCAK_UNROLLED
    for (unsigned x = 0; x < 5; x++)
        KECCAK_XOR(row[x], state[5 * x + (x + 3 * y) % 5], theta[(x + 3 * y) % 5]);
}

#define KECCAK_RHO(row, r0, r1, r2, r3, r4)                                                                  \
    do {                                                                                                     \
        if (r0)                                                                                              \
            KECCAK_ROTATE((row)[0], (row)[0], r0);                                                           \
        KECCAK_ROTATE((row)[1], (row)[1], r1);                                                               \
        KECCAK_ROTATE((row)[2], (row)[2], r2);                                                               \
        KECCAK_ROTATE((row)[3], (row)[3], r3);                                                               \
        KECCAK_ROTATE((row)[4], (row)[4], r4);                                                               \
    } while (0)

KECCAK_INLINE void chi(keccak_word row[5])
{
    const keccak_word before[5] = {row[0], row[1], row[2], row[3], row[4]};
    KECCAK_UNROLLED
    for (unsigned x = 0; x < 5; x++)
        row[x] = xor_and_not(before[x], before[(x + 1) % 5], before[(x + 2) % 5]);
}

/* Each row is rotated while the row before it goes through chi. The columns' order frees registers soonest.
 */
KECCAK_INLINE void keccak_round(keccak_word state[25], keccak_word parity[5], const uint64_t *constant)
{
    keccak_word theta[5], next[5][5];
    KECCAK_UNROLLED
    for (unsigned i = 0; i < 5; i++)
        theta[2 * i % 5] = theta_word(parity, 2 * i % 5);

    gather_row(next[0], state, theta, 0);
    KECCAK_RHO(next[0], 0, 44, 43, 21, 14);
    gather_row(next[1], state, theta, 1);
    KECCAK_RHO(next[1], 28, 20, 3, 45, 61);
    chi(next[0]);
    gather_row(next[2], state, theta, 2);
    KECCAK_RHO(next[2], 1, 6, 25, 8, 18);
    __asm__ volatile("vpxorq %1%{1to%c2%}, %0, %0"
                     : "+v"(next[0][0])
                     : "m"(*constant), "i"(sizeof(keccak_word) / 8));
    chi(next[1]);
    gather_row(next[3], state, theta, 3);
    KECCAK_RHO(next[3], 27, 36, 10, 15, 56);
    chi(next[2]);
    gather_row(next[4], state, theta, 4);
    KECCAK_RHO(next[4], 62, 55, 39, 41, 2);
    chi(next[3]);

    KECCAK_UNROLLED
    for (unsigned x = 0; x < 5; x++)
        parity[x] = xor3(next[0][x], next[1][x], next[2][x]);
    chi(next[4]);
    KECCAK_UNROLLED
    for (unsigned x = 0; x < 5; x++)
        parity[x] = xor3(parity[x], next[3][x], next[4][x]);
    KECCAK_UNROLLED
    for (unsigned i = 0; i < 25; i++)
        state[i] = next[i / 5][i % 5];
}

/* More than two rounds a turn are faster alone, and slower within a KEM. */
KECCAK_INLINE void keccak_rounds(keccak_word state[25])
{
    keccak_word parity[5];
    KECCAK_UNROLLED
    for (unsigned x = 0; x < 5; x++)
        parity[x] = xor3(xor3(state[x], state[x + 5], state[x + 10]), state[x + 15], state[x + 20]);
#pragma GCC unroll 1
    for (unsigned i = KB_KECCAK_FIRST_ROUND; i < 24; i += 2) {
        keccak_round(state, parity, &kb_keccak_round_constants[i]);
        keccak_round(state, parity, &kb_keccak_round_constants[i + 1]);
    }
}

#endif
