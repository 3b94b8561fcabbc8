/* Let L be the coefficient of y^(t-1). The minimal polynomial of beta is irreducible, so it is also
 * that of the sequence L(beta^k), unless the sequence is zero, which needs beta in a subfield.
 * Berlekamp-Massey therefore replaces the t linear equations. The 2t terms come from baby steps and
 * giant steps, with 32 products in the extension field instead of 2t.
 *
 * Elements of F_q are not bitsliced here: a vector holds LANES / 16 of them side by side. */
#include "goppa.h"

#include "berlekamp_massey.h"

enum {
    PER_VEC = LANES / 16,
    ELEMENT_VECS = CEIL_DIV(T, PER_VEC),
    BABY_STEPS = PER_VEC > 16 ? PER_VEC : 16,
    BABY_VECS = BABY_STEPS / PER_VEC,
    GIANT_STEPS = CEIL_DIV(2 * T, BABY_STEPS),
};

typedef union {
    gf coefficient[ELEMENT_VECS * PER_VEC];
    vec vecs[ELEMENT_VECS];
} element;

static inline vec times_z(vec x)
{
    const vec overflow = x >> (M - 1) & vec_splat(0x0001000100010001);
    x <<= 1;
    UNROLLED
    for (unsigned i = 0; i <= M; i++)
        if ((Q | FIELD_TAIL) >> i & 1)
            x ^= overflow << i;
    return x;
}

static void times_y(element *a)
{
    static const uint8_t terms[][2] = F_TERMS;
    const gf top = a->coefficient[T - 1];
    const gf top_times_z = (gf)(top << 1 ^ ((Q | FIELD_TAIL) & kb_ct_mask(top >> (M - 1))));
    memmove(a->coefficient + 1, a->coefficient, (T - 1) * sizeof(gf));
    a->coefficient[0] = 0;
    for (size_t i = 0; i < sizeof terms / sizeof *terms; i++)
        a->coefficient[terms[i][0]] ^= terms[i][1] ? top_times_z : top;
}

/* The sum of a_i times row i, by Horner's rule in z. A row is `width` vectors. */
ALWAYS_INLINE void combine_rows(void *out, const element *a, const void *rows, size_t width)
{
    vec sum[ELEMENT_VECS] = {0};
    for (unsigned bit = M; bit-- > 0;) {
        for (size_t v = 0; v < width; v++)
            sum[v] = times_z(sum[v]);
        for (size_t i = 0; i < T; i++) {
            const vec take = vec_splat(kb_ct_mask(a->coefficient[i] >> bit & 1));
            for (size_t v = 0; v < width; v++)
                sum[v] ^= take & vec_load((const uint8_t *)rows + (i * width + v) * VEC_BYTES);
        }
    }
    memcpy(out, sum, width * sizeof(vec));
}

/* The matrix of multiplication by a: row i is y^i a. */
static void multiples(element rows[T], element a)
{
    for (size_t i = 0; i < T; i++) {
        rows[i] = a;
        times_y(&a);
    }
}

static void multiply(element *a, const element rows[T])
{
    combine_rows(a, a, rows, ELEMENT_VECS);
}

unsigned goppa_polynomial(gfvec g[POLY_VECS], const gf beta[T])
{
    const element one = {.coefficient = {1}};
    element power = {0}, step[T], shifted[T];
    memcpy(power.coefficient, beta, T * sizeof(gf));
    multiples(step, power);

    gf forms[T][BABY_STEPS]; /* L(y^i beta^j), so that column j takes any a to L(a beta^j) */
    power = one;
    for (size_t j = 0; j < BABY_STEPS; j++) {
        multiples(shifted, power);
        for (size_t i = 0; i < T; i++)
            forms[i][j] = shifted[i].coefficient[T - 1];
        multiply(&power, step);
    }

    gf terms[GIANT_STEPS * BABY_STEPS];
    multiples(step, power);
    power = one;
    for (size_t j = 0; j < GIANT_STEPS; j++) {
        combine_rows(terms + j * BABY_STEPS, &power, forms, BABY_VECS);
        multiply(&power, step);
    }

    gfvec sequence[SEQUENCE_VECS];
    gfvec_pack(sequence, terms, 2 * T);
    return berlekamp_massey(g, sequence);
}
