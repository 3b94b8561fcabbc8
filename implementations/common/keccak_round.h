/* One round of Keccak-f[1600], for one state or for several side by side. Before including this, define:
 *
 *     keccak_word          an integer type, or a vector of them
 *     rotate(word, bits)
 *     KECCAK_REGISTER      the asm constraint of a register that holds such a word
 *     KECCAK_EARLY_PARITY  1 to sum the columns as they are written, 0 to read them back in the next round
 *
 * A state does not fit the registers, so a round reads one array and writes another. */
#ifndef KB_KECCAK_ROUND_H
#define KB_KECCAK_ROUND_H

#define KECCAK_INLINE static inline __attribute__((always_inline))

/* Left alone, GCC keeps words of one row in registers for the next round and spills better ones, and Clang
 * vectorises the scalar code. Each costs a tenth or more. These two hold them to the order written here. */
#define KECCAK_PIN(word) __asm__("" : "+" KECCAK_REGISTER(word))
#define KECCAK_FENCE(a, b)                                                                                   \
    __asm__ volatile("" ::"m"(*(const keccak_word(*)[25])(a)), "m"(*(const keccak_word(*)[25])(b))           \
                     : "memor"                                                                               \
                       "y")

KECCAK_INLINE void keccak_parity(keccak_word parity[5], const keccak_word state[25])
{
#pragma GCC unroll 5
    for (unsigned x = 0; x < 5; x++) {
        keccak_word sum = state[x] ^ state[x + 5] ^ state[x + 10] ^ state[x + 15] ^ state[x + 20];
        KECCAK_PIN(sum);
        parity[x] = sum;
    }
}

KECCAK_INLINE void keccak_write(keccak_word *out, keccak_word parity[5], unsigned x, unsigned y,
                                keccak_word word)
{
    KECCAK_PIN(word);
    out[5 * y + x] = word;
    if (KECCAK_EARLY_PARITY) {
        keccak_word sum = y == 0 ? word : parity[x] ^ word;
        KECCAK_PIN(sum);
        parity[x] = sum;
    }
}

/* Row y of the next state. Pi brings its word x from column (x + 3y) mod 5 of row x; r0 to r4 are
 * rho's rotations of those five words. */
#define KECCAK_MOVED(x, y, r) rotate(in[5 * (x) + ((x) + 3 * (y)) % 5] ^ theta[((x) + 3 * (y)) % 5], r)
#define KECCAK_ROW(y, r0, r1, r2, r3, r4)                                                                    \
    do {                                                                                                     \
        const keccak_word b0 = KECCAK_MOVED(0, y, r0), b1 = KECCAK_MOVED(1, y, r1);                          \
        const keccak_word b2 = KECCAK_MOVED(2, y, r2), first = b0 ^ (~b1 & b2);                              \
        keccak_write(out, parity, 0, y, (y) == 0 ? first ^ constant : first);                                \
        const keccak_word b3 = KECCAK_MOVED(3, y, r3);                                                       \
        keccak_write(out, parity, 1, y, b1 ^ (~b2 & b3));                                                    \
        const keccak_word b4 = KECCAK_MOVED(4, y, r4);                                                       \
        keccak_write(out, parity, 2, y, b2 ^ (~b3 & b4));                                                    \
        keccak_write(out, parity, 3, y, b3 ^ (~b4 & b0));                                                    \
        keccak_write(out, parity, 4, y, b4 ^ (~b0 & b1));                                                    \
        KECCAK_FENCE(in, out);                                                                               \
    } while (0)

KECCAK_INLINE void keccak_round(keccak_word *out, const keccak_word *in, keccak_word parity[5],
                                keccak_word constant)
{
    if (!KECCAK_EARLY_PARITY) {
        keccak_parity(parity, in);
        KECCAK_FENCE(in, in);
    }
    const keccak_word theta[5] = {parity[4] ^ rotate(parity[1], 1), parity[0] ^ rotate(parity[2], 1),
                                  parity[1] ^ rotate(parity[3], 1), parity[2] ^ rotate(parity[4], 1),
                                  parity[3] ^ rotate(parity[0], 1)};
    KECCAK_ROW(0, 0, 44, 43, 21, 14);
    KECCAK_ROW(1, 28, 20, 3, 45, 61);
    KECCAK_ROW(2, 1, 6, 25, 8, 18);
    KECCAK_ROW(3, 27, 36, 10, 15, 56);
    KECCAK_ROW(4, 62, 55, 39, 41, 2);
}

#endif
