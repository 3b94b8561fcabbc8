/* The field F_q for GFNI: 64 elements as their low and their high bytes, all multiplied by one element. */
#ifndef MCELIECE_GF_BYTES_H
#define MCELIECE_GF_BYTES_H

#include "gf.h"

typedef struct {
    vec low, high;
} gfbytes;

/* Multiplication by one element. square[i][j] takes byte j of an element to its share of byte i. */
typedef struct {
    vec square[2][2];
} gfmap;

static inline vec permute_two(vec a, vec b, vec from)
{
    return (vec)_mm512_permutex2var_epi8((__m512i)a, (__m512i)from, (__m512i)b);
}

static inline gfbytes gfbytes_load(const gf in[VEC_BYTES])
{
    const vec a = vec_load(in), b = vec_load(in + VEC_BYTES / 2);
    return (gfbytes){permute_two(a, b, vec_byte_steps(0, 16, 2)),
                     permute_two(a, b, vec_byte_steps(1, 16, 2))};
}

static inline void gfbytes_store(gf out[VEC_BYTES], gfbytes x)
{
    const vec in_turn = vec_byte_steps(0, 4, 0) + 0x4303420241014000;
    vec_store(out, permute_two(x.low, x.high, in_turn));
    vec_store(out + VEC_BYTES / 2, permute_two(x.low, x.high, in_turn + vec_byte_steps(32, 0, 0)));
}

/* Byte 7 - r says which of z^(8j) .. z^(8j + 7) have bit 8i + r set, once they are reduced. */
ALWAYS_INLINE uint64_t reduction_square(unsigned i, unsigned j)
{
    uint64_t square = 0, power = 1;
    UNROLLED
    for (unsigned n = 0; n < 32; n++) {
        /* The product holds bit r of the byte in bit 63 - 8r. */
        if (n / 8 == j)
            square |= ((power >> 8 * i & 0xff) * 0x8040201008040201 & 0x8080808080808080) >> (7 - n % 8);
        power = power << 1 ^ (power >> (M - 1)) * (Q | FIELD_TAIL);
    }
    return square;
}

/* Given a in every word, word 2i + j of the result is square[i][j] of its map.
 *
 * Column c of that square is a z^(8j + c). So we cut a z^c, unreduced, into three bytes, and reduce each by
 * an instruction that also transposes, because it has the data for its matrix. */
ALWAYS_INLINE vec gf_squares(vec a)
{
    vec shares[3];
    UNROLLED
    for (unsigned k = 0; k < 3; k++) {
        const vec starts = vec_byte_steps(64 + 8 * (int)k - 7, 0, 1);
        const vec columns = (vec)_mm512_multishift_epi64_epi8((__m512i)starts, (__m512i)a);
        const vec reduction = {reduction_square(0, k), reduction_square(0, k + 1), reduction_square(1, k),
                               reduction_square(1, k + 1)};
        shares[k] = vec_map_bytes(reduction, columns);
    }
    return vec_add3(shares[0], shares[1], shares[2]);
}

ALWAYS_INLINE gfmap gf_map(vec squares)
{
    gfmap map;
    UNROLLED
    for (unsigned w = 0; w < 4; w++)
        map.square[w / 2][w % 2] = (vec)_mm512_permutexvar_epi64((__m512i)vec_splat(w), (__m512i)squares);
    return map;
}

static inline gfbytes gfbytes_product(const gfmap *a, gfbytes x)
{
    return (gfbytes){vec_map_bytes(x.low, a->square[0][0]) ^ vec_map_bytes(x.high, a->square[0][1]),
                     vec_map_bytes(x.low, a->square[1][0]) ^ vec_map_bytes(x.high, a->square[1][1])};
}

/* sum + a x */
static inline gfbytes gfbytes_add_product(gfbytes sum, const gfmap *a, gfbytes x)
{
    return (gfbytes){
        vec_add3(sum.low, vec_map_bytes(x.low, a->square[0][0]), vec_map_bytes(x.high, a->square[0][1])),
        vec_add3(sum.high, vec_map_bytes(x.low, a->square[1][0]), vec_map_bytes(x.high, a->square[1][1]))};
}

#endif
