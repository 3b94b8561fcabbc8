/* Four field elements on AVX2, in ten limbs of 26 and 25 bits by turns.
 * A factor's limbs exceed those sizes by less than 2^17, and a product's are below 2^59. */
#include "common/avx2.h"

#define GF255V_LANES 4
enum { GF255V_LIMBS = 10, GF255V_BIAS_BITS = 35 };

typedef uint64_t gf255v_limb __attribute__((vector_size(32)));
typedef struct {
    gf255v_limb limb[GF255V_LIMBS];
} gf255v;

static const gf255v_limb gf255v_lane_numbers = {0, 1, 2, 3};

/* The product of the low halves. */
GF255_INLINE gf255v_limb gf255v_times(gf255v_limb a, gf255v_limb b)
{
    return (gf255v_limb)_mm256_mul_epu32((__m256i)a, (__m256i)b);
}

GF255_INLINE gf255v_limb gf255v_permute_limb(gf255v_limb a, gf255v_limb from)
{
    return (gf255v_limb)_mm256_permutevar8x32_epi32((__m256i)a,
                                                    (__m256i)(from << 1 | from << 33 | 1ull << 32));
}

/* The sums fill the registers, so the limbs of b are read from memory. Two odd limbs start half a bit late
 * each, so their product counts twice. */
GF255_INLINE gf255v gf255v_multiply(gf255v a, gf255v b)
{
    gf255v_limb wrapped[2 * GF255V_LIMBS], nineteen = {19, 19, 19, 19};
    __asm__("" : "+x"(nineteen));
    GF255V_EACH_LIMB
    for (unsigned j = 0; j < GF255V_LIMBS; j++) {
        wrapped[GF255V_LIMBS + j] = b.limb[j];
        if (j > 0)
            wrapped[j] = gf255v_times(b.limb[j], nineteen);
    }
    gf255v sums = {0};
    GF255V_EACH_LIMB
    for (unsigned i = 0; i < GF255V_LIMBS; i++) {
        /* Left to themselves, compilers form all products first, and spill them. */
        __asm__ volatile("" : "+m"(wrapped));
        const gf255v_limb once = a.limb[i], twice = once + once;
        GF255V_EACH_LIMB
        for (unsigned k = 0; k < GF255V_LIMBS; k++) {
            sums.limb[k] += gf255v_times(i % 2 && k % 2 == 0 ? twice : once, wrapped[GF255V_LIMBS + k - i]);
            __asm__ volatile("" : "+x"(sums.limb[k]));
        }
    }
    return sums;
}

GF255_INLINE void gf255v_carry_limb(gf255v *a, unsigned i)
{
    const unsigned bits = 26 - i % 2;
    const gf255v_limb over = a->limb[i] >> bits;
    a->limb[i] &= (1u << bits) - 1;
    a->limb[(i + 1) % GF255V_LIMBS] += i + 1 < GF255V_LIMBS ? over : over + (over << 1) + (over << 4);
}

/* In: limbs below 2^63. Two chains run side by side. */
GF255_INLINE gf255v gf255v_carry(gf255v a)
{
    KB_UNROLL(6)
    for (unsigned i = 0; i < 6; i++) {
        gf255v_carry_limb(&a, i);
        gf255v_carry_limb(&a, (i + 5) % GF255V_LIMBS);
    }
    return a;
}
