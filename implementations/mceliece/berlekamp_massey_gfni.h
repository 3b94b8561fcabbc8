/* The steps of berlekamp_massey_bytes.h with GFNI. Multiplying by one element is a linear map:
 * four 8 x 8 squares between the low and the high bytes of elements. */
#ifndef MCELIECE_BERLEKAMP_MASSEY_GFNI_H
#define MCELIECE_BERLEKAMP_MASSEY_GFNI_H

#include "gf_bytes.h"

typedef struct {
    gfbytes part[PARTS];
} terms;

static inline vec next_bytes(vec x)
{
    return (vec)_mm512_maskz_permutexvar_epi8(UINT64_MAX >> 1, (__m512i)vec_byte_steps(1, 8, 1), (__m512i)x);
}

/* Returns element 0 in every word, and moves the others down by one. */
ALWAYS_INLINE vec take_first(terms *a)
{
    const gfbytes first = a->part[0];
    UNROLLED
    for (size_t i = 1; i < PARTS; i++)
        a->part[i - 1] = a->part[i];
    a->part[PARTS - 1] = (gfbytes){next_bytes(first.low), next_bytes(first.high)};
    return (vec)_mm512_maskz_permutex2var_epi8(0x0303030303030303, (__m512i)first.low,
                                               (__m512i)vec_splat(VEC_BYTES << 8), (__m512i)first.high);
}

static uint64_t run_on_bytes(gf *first, gf placed[PARTS * VEC_BYTES])
{
    terms current, previous = {0};
    vec c0[PARTS] = {0}; /* marks the place of C_0 */
    c0[(2 * T - 1) % PARTS] = (vec)_mm512_movm_epi8(UINT64_C(1) << (2 * T - 1) / PARTS);
    UNROLLED
    for (size_t i = 0; i < PARTS; i++)
        current.part[i] = gfbytes_load(placed + i * VEC_BYTES);
    vec d = vec_splat(*first), b_squares = gf_squares(vec_splat(1));
    uint64_t len = 0;

    for (uint64_t k = 0; k < 2 * T; k++) {
        const vec d_squares = gf_squares(d);
        const vec grows = vec_splat(lengthen(&len, k, kb_ct_mask(kb_ct_nonzero(d[0]))));
        const gfmap times_b = gf_map(b_squares), times_d = gf_map(d_squares);
        const vec wrapped = next_bytes(c0[0]);
        UNROLLED
        for (size_t i = 0; i < PARTS; i++) {
            const gfbytes c = current.part[i], p = previous.part[i];
            current.part[i] = gfbytes_add_product(gfbytes_product(&times_b, c), &times_d, p);
            c0[i] = i + 1 < PARTS ? c0[i + 1] : wrapped;
            previous.part[i].low = vec_select(p.low, c.low, grows) & ~c0[i];
            previous.part[i].high = vec_select(p.high, c.high, grows) & ~c0[i];
        }
        b_squares = vec_select(b_squares, d_squares, grows);
        d = take_first(&current);
    }

    UNROLLED
    for (size_t i = 0; i < PARTS; i++)
        gfbytes_store(placed + i * VEC_BYTES, current.part[i]);
    *first = (gf)d[0];
    return len;
}

#endif
