/* Arithmetic modulo 2^255 - 19 in five limbs of 51 bits, in portable C. */
#ifndef X25519_FIELD_H
#define X25519_FIELD_H

#include <stdint.h>

#include "common/bytes.h"
#include "common/unroll.h"

#define GF255_INLINE    static inline __attribute__((always_inline))
#define GF255_EACH_LIMB KB_UNROLL(5)
#define GF255_MASK      (((uint64_t)1 << 51) - 1)

__extension__ typedef unsigned __int128 gf255_wide;

/* A product's limbs are below 2^51 + 2^18, and a factor's must be below 2^54. */
typedef struct {
    uint64_t limb[5];
} gf255;

/* In: each below 2^115, and the last below 2^111. All five carries of a pass are independent. */
GF255_INLINE gf255 gf255_carry(const gf255_wide sums[5])
{
    gf255 once, twice;
    GF255_EACH_LIMB
    for (unsigned i = 0; i < 5; i++)
        once.limb[i] = ((uint64_t)sums[i] & GF255_MASK) + (uint64_t)(sums[(i + 4) % 5] >> 51) * (i ? 1 : 19);
    GF255_EACH_LIMB
    for (unsigned i = 0; i < 5; i++)
        twice.limb[i] = (once.limb[i] & GF255_MASK) + (once.limb[(i + 4) % 5] >> 51) * (i ? 1 : 19);
    return twice;
}

GF255_INLINE gf255 gf255_multiply(gf255 a, gf255 b)
{
    gf255_wide sums[5] = {0};
    GF255_EACH_LIMB
    for (unsigned k = 0; k < 5; k++) {
        GF255_EACH_LIMB
        for (unsigned i = 0; i < 5; i++)
            sums[k] += (gf255_wide)a.limb[i] * (b.limb[(k + 5 - i) % 5] * (i > k ? 19 : 1));
    }
    return gf255_carry(sums);
}

/* In: a product, which is below twice the modulus. Out: below the modulus, with limbs of 51 bits. */
static inline gf255 gf255_reduce(gf255 a)
{
    uint64_t over = 19;
    for (unsigned i = 0; i < 5; i++)
        over = (a.limb[i] + over) >> 51;
    over *= 19;
    for (unsigned i = 0; i < 5; i++) {
        over += a.limb[i];
        a.limb[i] = over & GF255_MASK;
        over >>= 51;
    }
    return a;
}

/* In: a product. */
static inline void gf255_encode(uint8_t out[32], gf255 a)
{
    a = gf255_reduce(a);
    for (size_t i = 0; i < 4; i++)
        kb_store64(out + 8 * i, a.limb[i] >> 13 * i | a.limb[i + 1] << (51 - 13 * i));
}

#endif
