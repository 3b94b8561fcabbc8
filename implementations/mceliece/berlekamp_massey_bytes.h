/* The steps of berlekamp_massey.c on elements cut into bytes. Each step multiplies many elements by one,
 * which takes far fewer instructions on bytes than on planes. */
#ifndef MCELIECE_BERLEKAMP_MASSEY_BYTES_H
#define MCELIECE_BERLEKAMP_MASSEY_BYTES_H

enum { PARTS = CEIL_DIV(2 * T, VEC_BYTES) };

/* Element n is in part n mod PARTS, so that moving them all down by one shifts only a single part. */
static inline size_t place_of(size_t n)
{
    return n % PARTS * VEC_BYTES + n / PARTS;
}

/* Each defines run_on_bytes(first, placed), which takes the first discrepancy and `current`, leaves C_0 and
 * the rest of C in their stead, and returns the length. */
#if MCELIECE_GFNI
#include "berlekamp_massey_gfni.h"
#else
#include "berlekamp_massey_avx2.h"
#endif

static uint64_t run_steps(gfvec *first, gfvec rest[SEQUENCE_VECS], const gfvec sequence[SEQUENCE_VECS])
{
    gf in_order[2 * T], placed[PARTS * VEC_BYTES] = {0};
    gfvec_unpack(in_order, sequence, 2 * T);
    for (size_t n = 1; n < 2 * T; n++)
        placed[place_of(n - 1)] = in_order[n];
    placed[place_of(2 * T - 1)] = 1;

    gf d = in_order[0];
    const uint64_t len = run_on_bytes(&d, placed);

    for (size_t n = 0; n < T; n++)
        in_order[n] = placed[place_of(n)];
    gfvec_pack(rest, in_order, T);
    for (unsigned p = 0; p < M; p++)
        first->plane[p] = vec_word_mask(vec_splat(d), p);
    return len;
}

#endif
