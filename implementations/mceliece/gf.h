/* The field F_q, bitsliced: plane b of a gfvec holds the coefficient of z^b in each of LANES elements.
 * Outputs may be inputs. */
#ifndef MCELIECE_GF_H
#define MCELIECE_GF_H

#include "params.h"
#include "vec.h"

typedef uint16_t gf;

typedef union {
    vec plane[M];
    uint64_t word[M][VEC_WORDS];
} gfvec;

enum {
    FIELD_VECS = Q / LANES,                 /* a value for each element of the field */
    POLY_VECS = CEIL_DIV(T, LANES),         /* a monic polynomial of degree t, without its leading 1 */
    SEQUENCE_VECS = CEIL_DIV(2 * T, LANES), /* 2t terms */
};

/* Word number w of plane b, counted along an array of gfvec. */
#define GF_WORD(array, b, w) ((array)[(w) / VEC_WORDS].word[b][(w) % VEC_WORDS])

void gfvec_mul(gfvec *out, const gfvec *a, const gfvec *b);

/* out = a b + c d. Only Berlekamp-Massey on planes needs it. */
void gfvec_mul_sum(gfvec *out, const gfvec *a, const gfvec *b, const gfvec *c, const gfvec *d);

/* The FFT's step u += a v, v += u, and its transpose u += v, v += a u. */
void gfvec_butterfly(gfvec *u, gfvec *v, const gfvec *a);
void gfvec_butterfly_transposed(gfvec *u, gfvec *v, const gfvec *a);

void gfvec_square(gfvec *out, const gfvec *a);

/* The inverse of 0 is 0. */
void gfvec_invert(gfvec *out, const gfvec *a);

/* Inverts all of `in`, which may not be `out`, at three multiplications each. A zero anywhere in a
 * lane gives zeros all along it. */
void gfvec_invert_all(gfvec out[FIELD_VECS], const gfvec in[FIELD_VECS]);

/* Between `count` elements and ceil(count / LANES) vectors. Packing keeps the low m bits of each
 * element, and fills spare lanes with zeros. */
void gfvec_pack(gfvec *out, const gf *in, size_t count);
void gfvec_unpack(gf *out, const gfvec *in, size_t count);

static inline void gfvec_add(gfvec *out, const gfvec *a, const gfvec *b)
{
    for (unsigned i = 0; i < M; i++)
        out->plane[i] = a->plane[i] ^ b->plane[i];
}

/* Keeps the lanes that are set in `lanes`. */
static inline void gfvec_keep(gfvec *out, const gfvec *a, vec lanes)
{
    for (unsigned i = 0; i < M; i++)
        out->plane[i] = a->plane[i] & lanes;
}

static inline vec gfvec_nonzero(const gfvec *a)
{
    vec lanes = a->plane[0];
    for (unsigned i = 1; i < M; i++)
        lanes |= a->plane[i];
    return lanes;
}

#endif
