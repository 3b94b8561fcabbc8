/* The Salsa20/20 block function, for SUPERCOP's checksum and its crypto_stream_salsa20. */
#ifndef KB_SALSA20_H
#define KB_SALSA20_H

#include "common/bytes.h"

/* The state is a 4 x 4 matrix with the constant on its diagonal. A quarter round starts on the diagonal
 * and walks its column; transposing after each round lets the same walk serve the rows.
 * `middle` is words 6 to 9: the nonce, then the block counter. out may overlap the inputs. */
static inline void kb_salsa20_block(uint8_t out[64], const uint8_t key[32], const uint8_t middle[16])
{
    static const unsigned rotation[4] = {7, 9, 13, 18};
    uint32_t start[16], x[2][16];
    for (size_t i = 0; i < 4; i++) {
        start[5 * i] = kb_load32((const uint8_t *)"expand 32-byte k" + 4 * i);
        start[1 + i] = kb_load32(key + 4 * i);
        start[6 + i] = kb_load32(middle + 4 * i);
        start[11 + i] = kb_load32(key + 16 + 4 * i);
    }
    for (size_t i = 0; i < 16; i++)
        x[0][i] = start[i];
    for (unsigned round = 0; round < 20; round++) {
#pragma GCC unroll 4
        for (unsigned column = 0; column < 4; column++) {
            uint32_t y[4];
#pragma GCC unroll 4
            for (unsigned i = 0; i < 4; i++)
                y[i] = x[round & 1][4 * ((column + i) & 3) + column];
#pragma GCC unroll 4
            for (unsigned i = 0; i < 4; i++) {
                const uint32_t sum = y[i] + y[(i + 3) & 3];
                y[(i + 1) & 3] ^= sum << rotation[i] | sum >> (32 - rotation[i]);
            }
#pragma GCC unroll 4
            for (unsigned i = 0; i < 4; i++)
                x[~round & 1][4 * column + ((column + i) & 3)] = y[i];
        }
    }
    for (size_t i = 0; i < 16; i++)
        kb_store32(out + 4 * i, x[0][i] + start[i]);
}

#endif
