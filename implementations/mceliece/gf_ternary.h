/* The product of gf.c with ternary logic. A term costs one instruction, so Karatsuba's method saves nothing,
 * and 32 registers hold a whole operand beside the sum. */
#ifndef MCELIECE_GF_TERNARY_H
#define MCELIECE_GF_TERNARY_H

/* Horner's rule over the planes of b. */
ALWAYS_INLINE void product(vec c[PRODUCT], const vec a[M], const vec b[M])
{
    vec held[M];
    UNROLLED
    for (int i = 0; i < M; i++)
        held[i] = vec_settle(a[i]);
    UNROLLED
    for (int j = M - 1; j >= 0; j--) {
        const vec factor = vec_settle(b[j]), top = j < M - 1 ? c[j + M] : vec_splat(0);
        UNROLLED
        for (int i = M - 1; i >= 0; i--) {
            vec sum = j == M - 1 ? held[i] & factor : vec_add_product(i ? c[i + j] : top, held[i], factor);
            if (i > 0 && FIELD_TAIL >> i & 1)
                sum ^= top;
            c[i + j] = vec_settle(sum);
        }
    }
}

void gfvec_mul_sum(gfvec *out, const gfvec *a, const gfvec *b, const gfvec *c, const gfvec *d)
{
    gfvec first;
    gfvec_mul(&first, a, b);
    gfvec_mul(out, c, d);
    gfvec_add(out, out, &first);
}

#endif
