/* One round of Keccak-f[1600], for one state or for several side by side. Before including this, define the
 * type keccak_word (an integer or a vector of them) and rotate(word, bits). */
#ifndef KB_KECCAK_ROUND_H
#define KB_KECCAK_ROUND_H

/* Row y of the next state. Pi brings its word x from column (x + 3y) mod 5 of row x; r0 to r4 are
 * rho's rotations of those five words. */
#define MOVED(x, y, r) rotate(in[5 * (x) + ((x) + 3 * (y)) % 5] ^ theta[((x) + 3 * (y)) % 5], r)
#define ROW(y, r0, r1, r2, r3, r4)                                                                           \
    do {                                                                                                     \
        const keccak_word b0 = MOVED(0, y, r0), b1 = MOVED(1, y, r1), b2 = MOVED(2, y, r2);                  \
        const keccak_word b3 = MOVED(3, y, r3), b4 = MOVED(4, y, r4);                                        \
        out[5 * (y) + 0] = b0 ^ (~b1 & b2);                                                                  \
        out[5 * (y) + 1] = b1 ^ (~b2 & b3);                                                                  \
        out[5 * (y) + 2] = b2 ^ (~b3 & b4);                                                                  \
        out[5 * (y) + 3] = b3 ^ (~b4 & b0);                                                                  \
        out[5 * (y) + 4] = b4 ^ (~b0 & b1);                                                                  \
    } while (0)
#define PARITY(x) (in[x] ^ in[(x) + 5] ^ in[(x) + 10] ^ in[(x) + 15] ^ in[(x) + 20])

static inline __attribute__((always_inline)) void
keccak_round(keccak_word *restrict out, const keccak_word *restrict in, keccak_word constant)
{
    const keccak_word c0 = PARITY(0), c1 = PARITY(1), c2 = PARITY(2), c3 = PARITY(3), c4 = PARITY(4);
    const keccak_word theta[5] = {c4 ^ rotate(c1, 1), c0 ^ rotate(c2, 1), c1 ^ rotate(c3, 1),
                                  c2 ^ rotate(c4, 1), c3 ^ rotate(c0, 1)};
    ROW(0, 0, 44, 43, 21, 14);
    out[0] ^= constant;
    ROW(1, 28, 20, 3, 45, 61);
    ROW(2, 1, 6, 25, 8, 18);
    ROW(3, 27, 36, 10, 15, 56);
    ROW(4, 62, 55, 39, 41, 2);
}

#endif
