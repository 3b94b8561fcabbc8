/* X25519 of the base point, on the Edwards curve -x^2 + y^2 = 1 + d x^2 y^2, where multiples can be tabled.
 * The scalar has 64 signed digits of four bits, and each costs one addition. The lanes share the digits out,
 * and a tree adds their sums. */
#ifndef X25519_BASE_POINT_H
#define X25519_BASE_POINT_H

#include "base_table.h"
#include "lanes.h"

/* Portable code, too, reads the table with vectors. */
enum { BASE_WIDTH = GF255V_LANES > 1 ? GF255V_LANES : 2 };
typedef uint64_t base_vector __attribute__((vector_size(8 * BASE_WIDTH), may_alias));

/* (X/Z, Y/Z), with T = XY/Z. Each is a product. */
typedef struct {
    gf255v x, y, z, t;
} edwards_point;

/* A point to be added, as factors: Y + X, Y - X and 2dT. */
typedef struct {
    gf255v sum, difference, t2d;
} edwards_addend;

/* The formula of Hisil, Wong, Carter and Dawson. `d` is twice the product of both Z. Where `negative` is all
 * ones, 2dT counts as negated. */
GF255_INLINE void edwards_add(edwards_point *p, const edwards_addend *q, gf255v d, gf255v_limb negative)
{
    const gf255v a = gf255v_multiply(gf255v_carry(gf255v_subtract(p->y, p->x)), q->difference),
                 b = gf255v_multiply(gf255v_carry(gf255v_add(p->y, p->x)), q->sum);
    const gf255v e = gf255v_carry(gf255v_subtract(b, a)), h = gf255v_carry(gf255v_add(b, a));
    gf255v c = gf255v_multiply(gf255v_carry(p->t), q->t2d), minus_c = gf255v_subtract((gf255v){0}, c);
    GF255V_EACH_LIMB
    for (unsigned i = 0; i < GF255V_LIMBS; i++) {
        const gf255v_limb exchange = (c.limb[i] ^ minus_c.limb[i]) & negative;
        c.limb[i] ^= exchange;
        minus_c.limb[i] ^= exchange;
    }
    const gf255v f = gf255v_carry(gf255v_add(d, minus_c)), g = gf255v_carry(gf255v_add(d, c));
    p->x = gf255v_multiply(e, f);
    p->y = gf255v_multiply(g, h);
    p->z = gf255v_multiply(f, g);
    p->t = gf255v_multiply(e, h);
}

/* Adds digit 16^(8 column + row) B for BASE_WIDTH columns from `first` on, where -7 <= digit <= 8.
 * It reads all eight multiples, whatever the digit. */
GF255_INLINE void edwards_add_multiples(edwards_point *p, size_t row, size_t first, base_vector digits)
{
    base_vector negative = -(digits >> 63), hits[9];
    const base_vector size = (digits ^ negative) - negative;
    KB_UNROLL(9)
    for (unsigned multiple = 0; multiple <= 8; multiple++)
        hits[multiple] = -(((size ^ multiple) - 1) >> 63);
    /* Otherwise a compiler may make branches or masked loads of them. */
    __asm__("" : "+m"(hits), "+m"(negative));

    base_vector words[12] = {[0] = hits[0] & 1, [4] = hits[0] & 1};
    for (unsigned multiple = 1; multiple <= 8; multiple++) {
        KB_UNROLL(12)
        for (unsigned i = 0; i < 12; i++)
            words[i] |= *(const base_vector *)&base_table[row][multiple - 1][i][first] & hits[multiple];
    }
    /* Negation exchanges y + x with y - x. */
    KB_UNROLL(4)
    for (unsigned i = 0; i < 4; i++) {
        const base_vector exchange = (words[i] ^ words[4 + i]) & negative;
        words[i] ^= exchange;
        words[4 + i] ^= exchange;
    }

    KB_UNROLL(1)
    for (size_t at = 0; at < sizeof(base_vector); at += sizeof(gf255v_limb)) {
        gf255v_limb own[12], sign;
        KB_UNROLL(12)
        for (unsigned i = 0; i < 12; i++)
            memcpy(&own[i], (const char *)&words[i] + at, sizeof own[i]);
        memcpy(&sign, (const char *)&negative + at, sizeof sign);
        const edwards_addend q = {gf255v_from_words(own), gf255v_from_words(own + 4),
                                  gf255v_from_words(own + 8)};
        edwards_add(p, &q, gf255v_add(p->z, p->z), sign);
    }
}

/* Leaves the sum of all lanes in the first. */
GF255_INLINE void edwards_add_lanes(edwards_point *p)
{
#if GF255V_LANES > 1
    KB_UNROLL(1)
    for (uint64_t span = 1; span < GF255V_LANES; span *= 2) {
        const gf255v_limb other = gf255v_lane_numbers ^ span;
        const gf255v z = gf255v_carry(p->z), zz = gf255v_multiply(z, gf255v_permute(z, other));
        const gf255v t2d = gf255v_multiply(gf255v_carry(p->t), gf255v_decode(edwards_2d));
        const edwards_addend q = {gf255v_permute(gf255v_carry(gf255v_add(p->y, p->x)), other),
                                  gf255v_permute(gf255v_carry(gf255v_subtract(p->y, p->x)), other),
                                  gf255v_permute(gf255v_carry(t2d), other)};
        edwards_add(p, &q, gf255v_add(zz, zz), (gf255v_limb){0});
    }
#else
    (void)p;
#endif
}

static __attribute__((noinline, unused)) void x25519_of_base_point(uint8_t point[32],
                                                                   const uint8_t scalar[32])
{
    uint64_t k[4];
    x25519_clamp(k, scalar);
    /* Each column has eight digits. With 7 added to all of them, none is negative. */
    _Alignas(64) uint64_t columns[8];
    uint64_t carry = 0;
    for (unsigned i = 0; i < 8; i++) {
        columns[i] = (uint32_t)(k[i / 2] >> 32 * (i % 2)) + carry + 0x77777777;
        carry = columns[i] >> 32;
    }

    edwards_point sum = {0};
    sum.y.limb[0] += 1;
    sum.z.limb[0] += 1;
    KB_UNROLL(1)
    for (size_t at = 0; at < 64; at += BASE_WIDTH) {
        const size_t row = at / 8, first = at % 8;
        edwards_add_multiples(&sum, row, first, (*(const base_vector *)&columns[first] >> 4 * row & 15) - 7);
    }
    edwards_add_lanes(&sum);

    /* u = (1 + y) / (1 - y). */
    gf255_encode_quotient(point, gf255v_lane(gf255v_carry(gf255v_add(sum.z, sum.y)), 0),
                          gf255v_lane(gf255v_carry(gf255v_subtract(sum.z, sum.y)), 0));
}

#endif
