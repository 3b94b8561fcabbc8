/* Keccak-f[1600] with AVX-512, whose 32 registers hold a whole state. Before including this, define
 * keccak_word as a vector of 2, 4 or 8 words. Each lane is a state of its own. For 4 or 8, also define
 * KECCAK_REGISTERS as "ymm" or "zmm".
 *
 * Every step is one volatile instruction on named registers, so that a compiler neither reorders nor spills
 * them: rotations have half as many pipes as the rest, and its own order leaves them waiting. */
#ifndef KB_KECCAK_AVX512_H
#define KB_KECCAK_AVX512_H

#include "keccak.h"
#include "keccak_avx512_rounds.h"
#include "vendor.h"

#ifndef KECCAK_REGISTERS
#define KECCAK_REGISTERS "xmm"
#endif

#define KECCAK_INLINE   static inline __attribute__((always_inline))
#define KECCAK_UNROLLED _Pragma("GCC unroll 25")

// clang-format off
#define KECCAK_FIVE(X, a, b, c, d, e) X(a) X(b) X(c) X(d) X(e)
#define KECCAK_STATE_REGISTERS(X)                                                                            \
    KECCAK_FIVE(X, 0, 1, 2, 3, 4) KECCAK_FIVE(X, 5, 6, 7, 8, 9) KECCAK_FIVE(X, 10, 11, 12, 13, 14)           \
    KECCAK_FIVE(X, 15, 16, 17, 18, 19) KECCAK_FIVE(X, 20, 21, 22, 23, 24)

#define DECLARE(n)              register keccak_word r##n __asm__(KECCAK_REGISTERS #n);
#define LOAD(n)                 r##n = state[n];
#define STORE(n)                state[n] = r##n;
#define MOVE(to, a)             __asm__ volatile("vmovdqa64 %1, %0" : "=v"(r##to) : "v"(r##a))
#define XOR(to, a, b)           __asm__ volatile("vpxorq %2, %1, %0" : "=v"(r##to) : "v"(r##a), "v"(r##b))
#define ROTATE(to, a, bits)     __asm__ volatile("vprolq $" #bits ", %1, %0" : "=v"(r##to) : "v"(r##a))
#define LOGIC(to, a, b, table)                                                                               \
    __asm__ volatile("vpternlogq $" #table ", %2, %1, %0" : "+v"(r##to) : "v"(r##a), "v"(r##b))
#define IOTA(to, a, round)                                                                                   \
    __asm__ volatile("vpxorq %2%{1to%c3%}, %1, %0"                                                           \
                     : "=v"(r##to) : "v"(r##a), "m"(constants[round]), "i"(sizeof(keccak_word) / 8))
#define PARITY(to, a, b, c, d, e) MOVE(to, a); LOGIC(to, b, c, 0x96); LOGIC(to, d, e, 0x96)

/* More than two rounds a turn are faster alone, and slower within a KEM. */
#define ALL_ROUNDS(TWO_ROUNDS)                                                                               \
    _Pragma("GCC unroll 1")                                                                                  \
    for (unsigned i = KB_KECCAK_FIRST_ROUND; i < 24; i += 2) {                                               \
        const uint64_t *const constants = &kb_keccak_round_constants[i];                                     \
        TWO_ROUNDS                                                                                           \
    }

/* Each vendor's cores lose 8 to 20% on the order that suits the other's. */
KECCAK_INLINE void keccak_rounds(keccak_word state[25])
{
    const int on_amd = KB_ON_AMD;
    KECCAK_STATE_REGISTERS(DECLARE) KECCAK_FIVE(DECLARE, 25, 26, 27, 28, 29) DECLARE(30) DECLARE(31)
    KECCAK_STATE_REGISTERS(LOAD)
    PARITY(25, 0, 5, 10, 15, 20); PARITY(26, 1, 6, 11, 16, 21); PARITY(27, 2, 7, 12, 17, 22);
    PARITY(28, 3, 8, 13, 18, 23); PARITY(29, 4, 9, 14, 19, 24);
    if (on_amd)
        ALL_ROUNDS(TWO_ROUNDS_FOR_AMD)
    else
        ALL_ROUNDS(TWO_ROUNDS_FOR_INTEL)
    KECCAK_STATE_REGISTERS(STORE)
}
// clang-format on

#undef DECLARE
#undef LOAD
#undef STORE
#undef MOVE
#undef XOR
#undef ROTATE
#undef LOGIC
#undef IOTA
#undef PARITY
#undef ALL_ROUNDS

#endif
