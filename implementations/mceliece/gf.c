#include "gf.h"

#include <stdbool.h>

enum { PRODUCT = 2 * M - 1 };

/* Leaves c mod the field polynomial in the first m planes of c. */
ALWAYS_INLINE void reduce(vec c[PRODUCT])
{
    UNROLLED
    for (int k = PRODUCT - 1; k >= M; k--) {
        UNROLLED
        for (int i = 0; i < 5; i++)
            if (FIELD_TAIL >> i & 1)
                c[k - M + i] ^= c[k];
    }
}

ALWAYS_INLINE void store(gfvec *out, const vec c[M])
{
    UNROLLED
    for (int i = 0; i < M; i++)
        out->plane[i] = c[i];
}

/* Each defines product(c, a, b), which leaves a b in the first m planes of c. */
#if MCELIECE_VEC_BITS == 512
#include "gf_ternary.h"
#else
#include "gf_karatsuba.h"
#endif

void gfvec_mul(gfvec *out, const gfvec *a, const gfvec *b)
{
    vec c[PRODUCT];
    product(c, a->plane, b->plane);
    store(out, c);
}

void gfvec_butterfly(gfvec *u, gfvec *v, const gfvec *a)
{
    vec c[PRODUCT];
    product(c, a->plane, v->plane);
    UNROLLED
    for (int i = 0; i < M; i++) {
        const vec sum = u->plane[i] ^ c[i];
        u->plane[i] = sum;
        v->plane[i] ^= sum;
    }
}

void gfvec_butterfly_transposed(gfvec *u, gfvec *v, const gfvec *a)
{
    vec c[PRODUCT];
    UNROLLED
    for (int i = 0; i < M; i++)
        u->plane[i] ^= v->plane[i];
    product(c, a->plane, u->plane);
    UNROLLED
    for (int i = 0; i < M; i++)
        v->plane[i] ^= c[i];
}

void gfvec_square(gfvec *out, const gfvec *a)
{
    vec c[PRODUCT];
    UNROLLED
    for (int k = 0; k < PRODUCT; k++)
        c[k] = k % 2 ? vec_splat(0) : a->plane[k / 2];
    reduce(c);
    store(out, c);
}

/* a^(q-2) is the square of a^(2^(m-1) - 1). The run of ones in that exponent doubles, or grows by one,
 * along the bits of m - 1. */
void gfvec_invert(gfvec *out, const gfvec *a)
{
    _Static_assert((M - 1) >> 3 == 1, "the walk starts below bit 3");
    gfvec power = *a;
    for (int bit = 2; bit >= 0; bit--) {
        gfvec shifted = power;
        for (int i = 0; i < (M - 1) >> (bit + 1); i++)
            gfvec_square(&shifted, &shifted);
        gfvec_mul(&power, &power, &shifted);
        if ((M - 1) >> bit & 1) {
            gfvec_square(&power, &power);
            gfvec_mul(&power, &power, a);
        }
    }
    gfvec_square(out, &power);
}

void gfvec_invert_all(gfvec out[FIELD_VECS], const gfvec in[FIELD_VECS])
{
    out[0] = in[0];
    for (size_t i = 1; i < FIELD_VECS; i++)
        gfvec_mul(&out[i], &out[i - 1], &in[i]);
    gfvec inverse; /* of the product of in[0 .. i] */
    gfvec_invert(&inverse, &out[FIELD_VECS - 1]);
    for (size_t i = FIELD_VECS - 1; i > 0; i--) {
        gfvec_mul(&out[i], &inverse, &out[i - 1]);
        gfvec_mul(&inverse, &inverse, &in[i]);
    }
    out[0] = inverse;
}

/* Element 16i + j stands in row j, column i. Transposing each 16 x 16 square of bits gives the planes. */
typedef union {
    gf element[16][LANES / 16];
    vec plane[16];
} staging;

void gfvec_pack(gfvec *out, const gf *in, size_t count)
{
    for (size_t start = 0; start < count; start += LANES, out++) {
        staging s = {0};
        for (size_t i = 0; i < LANES && start + i < count; i++)
            s.element[i % 16][i / 16] = in[start + i];
        vec_transpose(s.plane, 16, 4);
        memcpy(out->plane, s.plane, sizeof out->plane);
    }
}

void gfvec_unpack(gf *out, const gfvec *in, size_t count)
{
    for (size_t start = 0; start < count; start += LANES, in++) {
        staging s = {0};
        memcpy(s.plane, in->plane, sizeof in->plane);
        vec_transpose(s.plane, 16, 4);
        for (size_t i = 0; i < LANES && start + i < count; i++)
            out[start + i] = s.element[i % 16][i / 16];
    }
}
