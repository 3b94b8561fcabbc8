/* Montgomery's ladder on AVX2. The lanes hold X and Z of both points, and a step is two multiplications deep.
 * The names are those of RFC 7748, with G = CB + DA and F = CB - DA. The one product that has no lane, u F,
 * is a fixed matrix times the limbs of F. */
#include "classical/x25519/lanes.h"

#define LADDER_BLEND(a, b, lanes_of_b)                                                                       \
    ((gf255v_limb)_mm256_blend_epi32((__m256i)(a), (__m256i)(b), lanes_of_b))

/* The limbs of one element, four to a vector. */
typedef union {
    gf255v_limb vector[3];
    uint64_t limb[12];
} ladder_row;

/* Row i is what limb i of a factor is multiplied by in a product with u. */
GF255_INLINE void ladder_matrix(ladder_row rows[GF255V_LIMBS], gf255v u)
{
    GF255V_EACH_LIMB
    for (unsigned i = 0; i < GF255V_LIMBS; i++) {
        rows[i].vector[2] = (gf255v_limb){0};
        GF255V_EACH_LIMB
        for (unsigned j = 0; j < GF255V_LIMBS; j++)
            rows[i].limb[(i + j) % GF255V_LIMBS] =
                (u.limb[j][0] << (i & j & 1)) * (i + j < GF255V_LIMBS ? 1 : 19);
    }
}

/* u times the last lane of a factor. Broadcasts from memory leave the vector units free. */
GF255_INLINE void ladder_times_u(ladder_row *product, const ladder_row rows[GF255V_LIMBS], gf255v *a)
{
    __asm__("" : "+m"(*a));
    gf255v_limb sums[3] = {{0}};
    GF255V_EACH_LIMB
    for (unsigned i = 0; i < GF255V_LIMBS; i++) {
        const gf255v_limb limb =
            (gf255v_limb)_mm256_set1_epi64x((long long)((const uint64_t *)&a->limb[i])[3]);
        KB_UNROLL(3)
        for (unsigned k = 0; k < 3; k++)
            sums[k] += gf255v_times(limb, rows[i].vector[k]);
    }
    KB_UNROLL(3)
    for (unsigned k = 0; k < 3; k++)
        product->vector[k] = sums[k];
    __asm__("" : "+m"(*product));
}

/* Lanes 0 and 1 change places, and so do 2 and 3. */
GF255_INLINE gf255v_limb ladder_partners(gf255v_limb x)
{
    return (gf255v_limb)_mm256_shuffle_epi32((__m256i)x, 0x4e);
}

/* Limb i of (x + y, x - y) from that of (x, y), in both pairs of lanes. */
GF255_INLINE gf255v_limb ladder_butterfly(gf255v_limb x, unsigned i)
{
    return ladder_partners(x) + LADDER_BLEND(x, gf255v_bias(i) - x, 0xcc);
}

static __attribute__((noinline, unused)) void x25519_ladder(uint8_t out[32], const uint8_t scalar[32],
                                                            const uint8_t point[32])
{
    uint64_t k[4], before = 0;
    x25519_clamp(k, scalar);
    gf255v points = gf255v_decode(point);
    ladder_row rows[GF255V_LIMBS], uf;
    ladder_matrix(rows, points);
    GF255V_EACH_LIMB
    for (unsigned i = 0; i < GF255V_LIMBS; i++)
        points.limb[i] = (gf255v_limb){i == 0, 0, points.limb[i][0], i == 0};

    for (int t = 254; t >= 0; t--) {
        const uint64_t bit = k[t / 64] >> t % 64 & 1, swap = kb_ct_barrier(2 * (bit ^ before));
        before = bit;
        gf255v left, right;
        GF255V_EACH_LIMB
        for (unsigned i = 0; i < GF255V_LIMBS; i++)
            left.limb[i] = ladder_butterfly(points.limb[i], i);
        left = gf255v_carry(left); /* A, B, C, D */
        const gf255v products = gf255v_multiply(gf255v_permute(left, gf255v_lane_numbers ^ swap),
                                                gf255v_permute(left, (gf255v_limb){0, 1, 1, 0} ^ swap));
        GF255V_EACH_LIMB
        for (unsigned i = 0; i < GF255V_LIMBS; i++) {
            const gf255v_limb x = products.limb[i];                               /* AA, BB, CB, DA */
            left.limb[i] = LADDER_BLEND(ladder_butterfly(x, i), x, 0x03);         /* AA, E, G, F */
            right.limb[i] = LADDER_BLEND(ladder_partners(x), left.limb[i], 0x30); /* BB, AA, G */
        }
        left = gf255v_carry(left);
        ladder_times_u(&uf, rows, &left);
        GF255V_EACH_LIMB
        for (unsigned i = 0; i < GF255V_LIMBS; i++)
            right.limb[i] =
                LADDER_BLEND(right.limb[i] + gf255v_times(left.limb[i], (gf255v_limb){0, 121665, 0, 0}),
                             _mm256_set1_epi64x((long long)uf.limb[i]), 0xc0);
        points = gf255v_multiply(left, gf255v_carry(right)); /* by BB, AA + a24 E, G, u F */
    }
    /* The last bit is zero, so the points are in their places. */
    points = gf255v_carry(points);
    gf255_encode_quotient(out, gf255v_lane(points, 0), gf255v_lane(points, 1));
}
