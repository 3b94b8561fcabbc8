/* Eight field elements on AVX-512 IFMA, in five limbs of 51 bits.
 * A factor's limbs are below 2^51 + 2^22, and a product's below 2^59. */
#include <immintrin.h>
#include <stdbool.h>

#define GF255V_LANES 8
enum { GF255V_LIMBS = 5, GF255V_BIAS_BITS = 9 };

typedef uint64_t gf255v_limb __attribute__((vector_size(64)));
typedef struct {
    gf255v_limb limb[GF255V_LIMBS];
} gf255v;

static const gf255v_limb gf255v_lane_numbers = {0, 1, 2, 3, 4, 5, 6, 7}, gf255v_zeros = {0};

/* Each adds 52 bits of a b to the sum. The high ones are worth two units of the next limb. */
GF255_INLINE gf255v_limb gf255v_add_low(gf255v_limb sum, gf255v_limb a, gf255v_limb b)
{
    return (gf255v_limb)_mm512_madd52lo_epu64((__m512i)sum, (__m512i)a, (__m512i)b);
}

GF255_INLINE gf255v_limb gf255v_add_high(gf255v_limb sum, gf255v_limb a, gf255v_limb b)
{
    return (gf255v_limb)_mm512_madd52hi_epu64((__m512i)sum, (__m512i)a, (__m512i)b);
}

GF255_INLINE gf255v_limb gf255v_permute_limb(gf255v_limb a, gf255v_limb from)
{
    return (gf255v_limb)_mm512_permutexvar_epi64((__m512i)from, (__m512i)a);
}

/* The top half comes first, since it has further to go, and in each half the longest column. */
GF255_INLINE gf255v gf255v_multiply(gf255v a, gf255v b)
{
    gf255v sums = {0};
    KB_UNROLL(10)
    for (unsigned n = 0; n < 10; n++) {
        const unsigned k = n < 5 ? 5 + n : 9 - n;
        gf255v_limb high = {0};
        GF255V_EACH_LIMB
        for (unsigned i = 0; i < 5; i++)
            if (k - i - 1 < 5)
                high = gf255v_add_high(high, a.limb[i], b.limb[k - i - 1]);
        /* A short column has the time to add its low halves onto its high ones, which saves an addition. */
        const bool chained = k < 3 || k > 6;
        gf255v_limb column = k == 9 ? high : chained ? high + high : gf255v_zeros;
        GF255V_EACH_LIMB
        for (unsigned i = 0; i < 5; i++)
            if (k - i < 5)
                column = gf255v_add_low(column, a.limb[i], b.limb[k - i]);
        if (!chained)
            column = column + high + high;
        if (k >= 5) {
            /* Hidden, or it becomes a longer chain of shifts and additions. */
            gf255v_limb wrap = gf255v_zeros + (k == 9 ? 38 : 19);
            __asm__("" : "+v"(wrap));
            column *= wrap;
        }
        sums.limb[k % 5] += column;
    }
    return sums;
}

/* Limb i of `above` is below 2^17, and is added to the carry out of limb i. */
GF255_INLINE gf255v gf255v_carry_with(gf255v a, gf255v above)
{
    GF255V_EACH_LIMB
    for (unsigned i = 0; i < 5; i++)
        above.limb[i] += a.limb[i] >> 51;
    gf255v out = {{gf255v_add_low(a.limb[0] & GF255_MASK, above.limb[4], gf255v_zeros + 19)}};
    GF255V_EACH_LIMB
    for (unsigned i = 1; i < 5; i++)
        out.limb[i] = (a.limb[i] & GF255_MASK) + above.limb[i - 1];
    return out;
}

GF255_INLINE gf255v gf255v_carry(gf255v a)
{
    return gf255v_carry_with(a, (gf255v){0});
}
