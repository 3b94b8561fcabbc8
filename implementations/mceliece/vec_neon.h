/* The leaves of vec.h on NEON. */
#ifndef MCELIECE_VEC_NEON_H
#define MCELIECE_VEC_NEON_H

#include <arm_neon.h>

typedef uint64x2_t vec;
#define VEC_REGISTER "w"

static inline vec vec_splat(uint64_t word)
{
    return vdupq_n_u64(word);
}

static inline vec vec_word_mask(vec x, unsigned bit)
{
    return vtstq_u64(x, vec_splat(UINT64_C(1) << bit));
}

static inline vec vec_next_words(vec x, vec above)
{
    return vextq_u64(x, above, 1);
}

static inline vec vec_equal_fields(vec a, vec b)
{
    return (vec)vceqq_u16((uint16x8_t)a, (uint16x8_t)b);
}

/* Each 16 bits take the one if they are the position's. */
static inline vec vec_one_bit(uint32_t position, size_t v)
{
    const uint16x8_t numbers = (uint16x8_t){0, 1, 2, 3, 4, 5, 6, 7} + vdupq_n_u16((uint16_t)(8 * v));
    const uint16x8_t here = vceqq_u16(numbers, vdupq_n_u16((uint16_t)(position / 16)));
    return (vec)(here & vdupq_n_u16((uint16_t)(1u << position % 16)));
}

ALWAYS_INLINE bool vec_shuffle_exchange(vec *x, vec *y, unsigned bit)
{
    const vec a = *x, b = *y;
    switch (bit) {
    case 6:
        *x = vtrn1q_u64(a, b);
        *y = vtrn2q_u64(a, b);
        return true;
    case 5:
        *x = (vec)vtrn1q_u32((uint32x4_t)a, (uint32x4_t)b);
        *y = (vec)vtrn2q_u32((uint32x4_t)a, (uint32x4_t)b);
        return true;
    case 4:
        *x = (vec)vtrn1q_u16((uint16x8_t)a, (uint16x8_t)b);
        *y = (vec)vtrn2q_u16((uint16x8_t)a, (uint16x8_t)b);
        return true;
    case 3:
        *x = (vec)vtrn1q_u8((uint8x16_t)a, (uint8x16_t)b);
        *y = (vec)vtrn2q_u8((uint8x16_t)a, (uint8x16_t)b);
        return true;
    case 2:
        *x = (vec)vsliq_n_u8((uint8x16_t)a, (uint8x16_t)b, 4);
        *y = (vec)vsriq_n_u8((uint8x16_t)b, (uint8x16_t)a, 4);
        return true;
    default:
        return false;
    }
}

#endif
