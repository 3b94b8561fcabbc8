/* The steps of sets.h on NEON, for sets of four states. */
#include <arm_neon.h>

#include "cipher.h"

typedef uint32x4_t forro_word;

/* The rounds rotate by 8, 10 and 27. */
static inline __attribute__((always_inline)) forro_word rotate(forro_word x, unsigned n)
{
    const uint8x16_t by_8 = {3, 0, 1, 2, 7, 4, 5, 6, 11, 8, 9, 10, 15, 12, 13, 14};
    if (n == 8)
        return (forro_word)vqtbl1q_u8((uint8x16_t)x, by_8);
    return n == 10 ? vsriq_n_u32(x << 10, x, 32 - 10) : vsriq_n_u32(x << 27, x, 32 - 27);
}

static inline void transpose(forro_word v[4])
{
    const uint64x2_t ab_even = (uint64x2_t)vtrn1q_u32(v[0], v[1]),
                     ab_odd = (uint64x2_t)vtrn2q_u32(v[0], v[1]);
    const uint64x2_t cd_even = (uint64x2_t)vtrn1q_u32(v[2], v[3]),
                     cd_odd = (uint64x2_t)vtrn2q_u32(v[2], v[3]);
    v[0] = (forro_word)vtrn1q_u64(ab_even, cd_even);
    v[1] = (forro_word)vtrn1q_u64(ab_odd, cd_odd);
    v[2] = (forro_word)vtrn2q_u64(ab_even, cd_even);
    v[3] = (forro_word)vtrn2q_u64(ab_odd, cd_odd);
}

static inline forro_word repeat(uint32_t low, uint32_t high)
{
    (void)high;
    return vdupq_n_u32(low);
}

static inline forro_word load(const uint32_t *low, const uint32_t *high)
{
    (void)high;
    return vld1q_u32(low);
}

static inline void store_quarters(uint8_t *out, forro_word v)
{
    vst1q_u8(out, (uint8x16_t)v);
}

#include "sets.h"
