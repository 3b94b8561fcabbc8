/* Keccak-f[1600] for processors whose logical instructions rotate an operand for free, and whose registers
 * hold the state. Before including this, define rotate(word, bits).
 *
 * Rho is never carried out. Each word of the state instead owes a rotation, the same in every round, which
 * the next instruction that reads it pays. */
#ifndef KB_KECCAK_FOLDED_H
#define KB_KECCAK_FOLDED_H

#define KECCAK_INLINE static inline __attribute__((always_inline))
#define KECCAK_EACH   _Pragma("GCC unroll 25")

/* Rho's rotation of the word that pi brings to each place. Chi's result there still owes it. */
static const uint8_t owed[25] = {0, 44, 43, 21, 14, 28, 20, 3,  45, 61, 1,  6, 25,
                                 8, 18, 27, 36, 10, 15, 56, 62, 55, 39, 41, 2};

/* Keeps the compiler from regrouping the steps, which would part the rotations from them. */
KECCAK_INLINE uint64_t in_order(uint64_t word)
{
    __asm__ volatile("" : "+r"(word));
    return word;
}

/* A word that owes the rotation `from`, as one that owes `to`. */
KECCAK_INLINE uint64_t owing(uint64_t word, unsigned from, unsigned to)
{
    return rotate(word, (from - to) & 63);
}

KECCAK_INLINE void folded_round(uint64_t a[25], const uint64_t *constant)
{
    uint64_t parity[5], theta[5], b[25];
    KECCAK_EACH
    for (unsigned i = 0; i < 25; i++) {
        const unsigned x = i % 5;
        parity[x] = i < 5 ? a[i] : in_order(parity[x] ^ owing(a[i], owed[i], owed[x]));
    }
    KECCAK_EACH
    for (unsigned i = 0; i < 5; i++) {
        const unsigned x = 2 * i % 5, left = (x + 4) % 5, right = (x + 1) % 5;
        const uint64_t sum = in_order(parity[left] ^ owing(parity[right], owed[right] + 1u, owed[left]));
        theta[x] = in_order(owing(sum, owed[left], 0));
    }
    KECCAK_EACH
    for (unsigned i = 0; i < 25; i++) {
        const unsigned x = i % 5, column = (x + 3 * (i / 5)) % 5, from = 5 * x + column;
        b[i] = in_order(theta[column] ^ owing(a[from], owed[from], 0));
    }
    KECCAK_EACH
    for (unsigned i = 0; i < 25; i++) {
        const unsigned next = i / 5 * 5 + (i + 1) % 5, last = i / 5 * 5 + (i + 2) % 5;
        const uint64_t both = in_order(b[last] & ~owing(b[next], owed[next], owed[last]));
        a[i] = in_order(b[i] ^ owing(both, owed[last], owed[i]));
    }
    a[0] ^= *constant;
}

void kb_keccak_f1600(uint64_t words[25])
{
    uint64_t a[25];
    KECCAK_EACH
    for (unsigned i = 0; i < 25; i++)
        a[i] = owing(words[i], 0, owed[i]);
#pragma GCC unroll 1
    for (unsigned i = KB_KECCAK_FIRST_ROUND; i < 24; i++)
        folded_round(a, &kb_keccak_round_constants[i]);
    KECCAK_EACH
    for (unsigned i = 0; i < 25; i++)
        words[i] = owing(a[i], owed[i], 0);
}

#endif
