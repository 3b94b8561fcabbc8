/* Montgomery's ladder on AVX-512 IFMA. The lanes hold X, Z, uX and uZ of both points, so that a step is two
 * multiplications deep. The names are those of RFC 7748, with G = DA + CB and F = DA - CB. */
#include "classical/x25519/lanes.h"

/* Each even lane changes places with the next. */
GF255_INLINE gf255v_limb ladder_partners(gf255v_limb x)
{
    return (gf255v_limb)_mm512_shuffle_epi32((__m512i)x, _MM_PERM_BADC);
}

/* Limb i, with the odd lanes negated. */
GF255_INLINE gf255v_limb ladder_signed(gf255v_limb x, unsigned i)
{
    return (gf255v_limb)_mm512_mask_sub_epi64((__m512i)x, 0xaa, (__m512i)(gf255v_zeros + gf255v_bias(i)),
                                              (__m512i)x);
}

GF255_INLINE gf255v_limb ladder_add_in(__mmask8 lanes, gf255v_limb sum, gf255v_limb x)
{
    return (gf255v_limb)_mm512_mask_add_epi64((__m512i)sum, lanes, (__m512i)sum, (__m512i)x);
}

static __attribute__((noinline, unused)) void x25519_ladder(uint8_t out[32], const uint8_t scalar[32],
                                                            const uint8_t point[32])
{
    uint64_t k[4], before = 0;
    x25519_clamp(k, scalar);
    const gf255v u = gf255v_decode(point), uu = gf255v_multiply(u, u);
    const gf255v_limb a24 = {0, 121665};
    gf255v points; /* 1, 0, u, 0 and u, 1, uu, u */
    GF255V_EACH_LIMB
    for (unsigned i = 0; i < GF255V_LIMBS; i++) {
        const gf255v_limb ones = {i == 0, 0, 0, 0, 0, i == 0};
        points.limb[i] = ladder_add_in(0x40, ladder_add_in(0x94, ones, u.limb[i]), uu.limb[i]);
    }

    for (int t = 254; t >= 0; t--) {
        const uint64_t bit = k[t / 64] >> t % 64 & 1, swap = kb_ct_barrier(4 * (bit ^ before));
        before = bit;
        gf255v left, right;
        GF255V_EACH_LIMB
        for (unsigned i = 0; i < GF255V_LIMBS; i++)
            left.limb[i] = ladder_partners(points.limb[i]) + ladder_signed(points.limb[i], i);
        left = gf255v_carry(left); /* A, B, uA, uB, C, D, uC, uD */
        const gf255v products =
            gf255v_multiply(gf255v_permute(left, gf255v_lane_numbers ^ swap),
                            gf255v_permute(left, (gf255v_limb){0, 1, 0, 1, 1, 0, 1, 0} ^ swap));
        GF255V_EACH_LIMB
        for (unsigned i = 0; i < GF255V_LIMBS; i++) {
            const gf255v_limb own = ladder_signed(products.limb[i], i),
                              other = ladder_partners(products.limb[i]);
            left.limb[i] = ladder_add_in(0xfa, own, other); /* AA, E, uAA, uE, G, F, uG, uF, up to F's sign */
            right.limb[i] = ladder_add_in(0xf0, other, own); /* BB, AA, and the same last four */
        }
        left = gf255v_carry(left);
        gf255v above;
        GF255V_EACH_LIMB
        for (unsigned i = 0; i < GF255V_LIMBS; i++) {
            right.limb[i] = gf255v_add_low(right.limb[i], left.limb[i], a24);
            const gf255v_limb high = gf255v_add_high(gf255v_zeros, left.limb[i], a24);
            above.limb[i] = high + high;
        }
        /* With K = AA + a24 E, by BB, K, BB, K, G, uF, G, uF. */
        right = gf255v_permute(gf255v_carry_with(right, above), (gf255v_limb){0, 1, 0, 1, 4, 7, 4, 7});
        points = gf255v_multiply(left, right);
    }
    /* The last bit is zero, so the points are in their places. */
    points = gf255v_carry(points);
    gf255_encode_quotient(out, gf255v_lane(points, 0), gf255v_lane(points, 1));
}
