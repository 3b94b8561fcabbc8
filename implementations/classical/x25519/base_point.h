/* X25519 of the base point, on the Edwards curve -x^2 + y^2 = 1 + d x^2 y^2, where multiples can be tabled.
 * The scalar has 64 signed digits of four bits, and each digit costs one addition. */
#ifndef X25519_BASE_POINT_H
#define X25519_BASE_POINT_H

#include "base_table.h"
#include "common/ct.h"
#include "field.h"

/* (X/Z, Y/Z), with T = XY/Z. */
typedef struct {
    gf255 x, y, z, t;
} edwards_point;

/* Both formulas of Hisil, Wong, Carter and Dawson end in these four products. */
GF255_INLINE edwards_point edwards_finish(gf255 e, gf255 f, gf255 g, gf255 h)
{
    return (edwards_point){gf255_multiply(e, f), gf255_multiply(g, h), gf255_multiply(f, g),
                           gf255_multiply(e, h)};
}

/* Adds digit 256^row B, for -8 <= digit <= 8. It reads the whole row, whatever the digit. */
static inline void edwards_add_multiple(edwards_point *p, size_t row, int64_t digit)
{
    const uint64_t negative = kb_ct_mask((uint64_t)digit >> 63),
                   size = ((uint64_t)digit ^ negative) - negative;
    const uint64_t zero = (kb_ct_barrier(size) - 1) >> 63;
    base_words chosen[BASE_ENTRY_PARTS] = {{zero, 0}, {0, 0}, {0, zero}};
    for (unsigned multiple = 1; multiple <= 8; multiple++) {
        const uint64_t mask = kb_ct_mask(((size ^ multiple) - 1) >> 63);
        KB_UNROLL(8)
        for (unsigned i = 0; i < BASE_ENTRY_PARTS; i++)
            chosen[i] |= base_table[row][multiple - 1][i] & mask;
    }
    gf255 entry[3];
    memcpy(entry, chosen, sizeof entry);

    /* Negation exchanges y + x with y - x, and negates 2dxy. */
    const gf255 negated = gf255_subtract((gf255){{0}}, entry[2]);
    GF255_EACH_LIMB
    for (unsigned i = 0; i < 5; i++) {
        const uint64_t exchange = (entry[0].limb[i] ^ entry[1].limb[i]) & negative;
        entry[0].limb[i] ^= exchange;
        entry[1].limb[i] ^= exchange;
        entry[2].limb[i] ^= (entry[2].limb[i] ^ negated.limb[i]) & negative;
    }
    const gf255 a = gf255_multiply(gf255_subtract(p->y, p->x), entry[1]),
                b = gf255_multiply(gf255_add(p->y, p->x), entry[0]);
    const gf255 c = gf255_multiply(p->t, entry[2]), d = gf255_add(p->z, p->z);
    *p = edwards_finish(gf255_subtract(b, a), gf255_subtract(d, c), gf255_add(d, c), gf255_add(b, a));
}

static inline void edwards_double(edwards_point *p)
{
    const gf255 xx = gf255_square(p->x), yy = gf255_square(p->y), zz = gf255_square(p->z),
                h = gf255_add(xx, yy);
    const gf255 e = gf255_subtract(h, gf255_square(gf255_add(p->x, p->y))), g = gf255_subtract(xx, yy);
    *p = edwards_finish(e, gf255_add(gf255_add(zz, zz), g), g, h);
}

static inline void x25519_of_base_point(uint8_t point[32], const uint8_t scalar[32])
{
    uint8_t clamped[32];
    memcpy(clamped, scalar, sizeof clamped);
    clamped[0] &= 248;
    clamped[31] = (clamped[31] & 127) | 64;
    int64_t digits[64], carry = 0;
    for (unsigned i = 0; i < 64; i++) {
        const int64_t digit = (clamped[i / 2] >> 4 * (i % 2) & 15) + carry;
        carry = i < 63 ? (digit + 8) >> 4 : 0;
        digits[i] = digit - 16 * carry;
    }

    /* The odd digits weigh 16 times as much, so four doublings halve the table. */
    edwards_point sum = {.y = {{1}}, .z = {{1}}};
    for (size_t row = 0; row < 32; row++)
        edwards_add_multiple(&sum, row, digits[2 * row + 1]);
    for (unsigned i = 0; i < 4; i++)
        edwards_double(&sum);
    for (size_t row = 0; row < 32; row++)
        edwards_add_multiple(&sum, row, digits[2 * row]);

    /* u = (1 + y) / (1 - y). */
    gf255_encode(point, gf255_multiply(gf255_add(sum.z, sum.y), gf255_invert(gf255_subtract(sum.z, sum.y))));
}

#endif
