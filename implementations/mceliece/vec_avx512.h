/* The leaves of vec.h on AVX-512. */
#ifndef MCELIECE_VEC_AVX512_H
#define MCELIECE_VEC_AVX512_H

#include <immintrin.h>

typedef uint64_t vec __attribute__((vector_size(64)));
#define VEC_REGISTER "v"

/* Any function of three bits is one instruction. Its table is that function of these three bytes. */
enum { TERNARY_A = 0xf0, TERNARY_B = 0xcc, TERNARY_C = 0xaa };
#define VEC_TERNARY(a, b, c, table)                                                                          \
    ((vec)_mm512_ternarylogic_epi64((__m512i)(a), (__m512i)(b), (__m512i)(c), (table)&0xff))

/* sum + a b */
static inline vec vec_add_product(vec sum, vec a, vec b)
{
    return VEC_TERNARY(sum, a, b, TERNARY_A ^ (TERNARY_B & TERNARY_C));
}

static inline vec vec_add3(vec a, vec b, vec c)
{
    return VEC_TERNARY(a, b, c, TERNARY_A ^ TERNARY_B ^ TERNARY_C);
}

static inline vec vec_select(vec if_zero, vec if_one, vec mask)
{
    return VEC_TERNARY(if_zero, if_one, mask, (TERNARY_A & ~TERNARY_C) | (TERNARY_B & TERNARY_C));
}

static inline vec vec_splat(uint64_t word)
{
    return (vec)_mm512_set1_epi64((long long)word);
}

static inline vec vec_word_mask(vec x, unsigned bit)
{
    return (vec)_mm512_srai_epi64(_mm512_sllv_epi64((__m512i)x, (__m512i)vec_splat(63 - bit)), 63);
}

static inline vec vec_next_words(vec x, vec above)
{
    return (vec)_mm512_alignr_epi64((__m512i)above, (__m512i)x, 1);
}

static inline vec vec_equal_fields(vec a, vec b)
{
    return 0x8000800080008000 - (a ^ b);
}

/* Shifts by 64 or more give zero. */
static inline vec vec_one_bit(uint32_t position, size_t v)
{
    const vec starts = (vec){0, 64, 128, 192, 256, 320, 384, 448} + v * 512;
    return (vec)_mm512_sllv_epi64(_mm512_set1_epi64(1), (__m512i)(vec_splat(position) - starts));
}

ALWAYS_INLINE bool vec_shuffle_exchange(vec *x, vec *y, unsigned bit)
{
    const __m512i a = (__m512i)*x, b = (__m512i)*y;
    switch (bit) {
    case 8:
        *x = (vec)_mm512_shuffle_i64x2(a, b, 0x44);
        *y = (vec)_mm512_shuffle_i64x2(a, b, 0xee);
        return true;
    case 7:
        *x = (vec)_mm512_mask_permutex_epi64(a, 0xcc, b, 0x4e);
        *y = (vec)_mm512_mask_permutex_epi64(b, 0x33, a, 0x4e);
        return true;
    case 6:
        *x = (vec)_mm512_unpacklo_epi64(a, b);
        *y = (vec)_mm512_unpackhi_epi64(a, b);
        return true;
    case 5:
        *x = (vec)_mm512_mask_shuffle_epi32(a, 0xaaaa, b, _MM_PERM_CDAB);
        *y = (vec)_mm512_mask_shuffle_epi32(b, 0x5555, a, _MM_PERM_CDAB);
        return true;
    default: {
        const vec lower = vec_splat(word_lanes_without(bit));
        *x = vec_select((vec)b << (1u << bit), (vec)a, lower);
        *y = vec_select((vec)b, (vec)a >> (1u << bit), lower);
        return true;
    }
    }
}

#if MCELIECE_GFNI
/* Multiplies each byte of x by the 8 x 8 matrix in its word of `squares`, which has row i in byte 7 - i. */
static inline vec vec_map_bytes(vec x, vec squares)
{
    /* A register, because clang 14 encodes the offset of a broadcast memory operand wrongly here. */
    __asm__("" : "+v"(squares));
    return (vec)_mm512_gf2p8affine_epi64_epi8((__m512i)x, (__m512i)squares, 0);
}

static inline vec vec_permute_bytes(vec x, vec from)
{
    return (vec)_mm512_permutexvar_epi8((__m512i)from, (__m512i)x);
}

/* Byte j of word w is first + per_word w + per_byte j, which must lie in [0, 256). */
static inline vec vec_byte_steps(int first, int per_word, int per_byte)
{
    const vec words = {0, 1, 2, 3, 4, 5, 6, 7};
    return ((uint64_t)first + words * (uint64_t)per_word) * 0x0101010101010101 +
           (uint64_t)per_byte * 0x0706050403020100;
}
#endif

#endif
