/* The leaves of vec.h on one 64-bit word. */
#ifndef MCELIECE_VEC_WORD_H
#define MCELIECE_VEC_WORD_H

typedef uint64_t vec;
#define VEC_REGISTER "r"

static inline vec vec_splat(uint64_t word)
{
    return word;
}

static inline vec vec_word_mask(vec x, unsigned bit)
{
    return kb_ct_mask(x >> bit & 1);
}

static inline vec vec_next_words(vec x, vec above)
{
    (void)x;
    return above;
}

static inline vec vec_equal_fields(vec a, vec b)
{
    return 0x8000800080008000 - (a ^ b);
}

static inline vec vec_one_bit(uint32_t position, size_t v)
{
    return UINT64_C(1) << position % 64 & kb_ct_mask(((position / 64 ^ v) - 1) >> 63);
}

ALWAYS_INLINE bool vec_shuffle_exchange(vec *x, vec *y, unsigned bit)
{
    (void)x, (void)y, (void)bit;
    return false;
}

#endif
