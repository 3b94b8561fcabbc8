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

GF255_INLINE gf255 gf255_add(gf255 a, gf255 b)
{
    GF255_EACH_LIMB
    for (unsigned i = 0; i < 5; i++)
        a.limb[i] += b.limb[i];
    return a;
}

/* Adds twice the modulus, so b's limbs must be no larger than a product's. */
GF255_INLINE gf255 gf255_subtract(gf255 a, gf255 b)
{
    GF255_EACH_LIMB
    for (unsigned i = 0; i < 5; i++)
        a.limb[i] += 2 * (GF255_MASK - (i ? 0 : 18)) - b.limb[i];
    return a;
}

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

GF255_INLINE gf255 gf255_square(gf255 a)
{
    gf255_wide sums[5] = {0};
    GF255_EACH_LIMB
    for (unsigned k = 0; k < 5; k++) {
        GF255_EACH_LIMB
        for (unsigned i = 0; i < 5; i++) {
            const unsigned j = (k + 5 - i) % 5;
            if (i <= j)
                sums[k] += (gf255_wide)(a.limb[i] * (i < j ? 2 : 1)) * (a.limb[j] * (i > k ? 19 : 1));
        }
    }
    return gf255_carry(sums);
}

/* a^(2^count) b. */
static __attribute__((noinline, unused)) gf255 gf255_shift_in(gf255 a, unsigned count, gf255 b)
{
    while (count--)
        a = gf255_square(a);
    return gf255_multiply(a, b);
}

/* a^(2^255 - 21), whose exponent is 250 ones and then 01011. ones_n is a^(2^n - 1). */
static inline gf255 gf255_invert(gf255 a)
{
    const gf255 a9 = gf255_shift_in(a, 3, a), a11 = gf255_shift_in(a, 1, a9);
    const gf255 ones_5 = gf255_shift_in(a11, 1, a9), ones_10 = gf255_shift_in(ones_5, 5, ones_5);
    const gf255 ones_20 = gf255_shift_in(ones_10, 10, ones_10),
                ones_40 = gf255_shift_in(ones_20, 20, ones_20);
    const gf255 ones_50 = gf255_shift_in(ones_40, 10, ones_10),
                ones_100 = gf255_shift_in(ones_50, 50, ones_50);
    return gf255_shift_in(gf255_shift_in(gf255_shift_in(ones_100, 100, ones_100), 50, ones_50), 5, a11);
}

/* In: a product, which is below twice the modulus. */
static inline void gf255_encode(uint8_t out[32], gf255 a)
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
    for (size_t i = 0; i < 4; i++)
        kb_store64(out + 8 * i, a.limb[i] >> 13 * i | a.limb[i + 1] << (51 - 13 * i));
}

#endif
