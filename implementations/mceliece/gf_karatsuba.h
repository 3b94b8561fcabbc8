/* The products of gf.c by one level of Karatsuba's method: halves of six or seven planes fit sixteen
 * registers, where whole operands do not. */
#ifndef MCELIECE_GF_KARATSUBA_H
#define MCELIECE_GF_KARATSUBA_H

enum { LOW = (M + 1) / 2, HIGH = M - LOW };

/* For a = a0 + z^LOW a1 and b likewise: a0 b0, a1 b1 and (a0 + a1)(b0 + b1). */
typedef struct {
    vec low[2 * LOW - 1], high[2 * HIGH - 1], middle[2 * LOW - 1];
} partial_products;

ALWAYS_INLINE void schoolbook(vec *out, const vec *a, const vec *b, int len, bool accumulate)
{
    UNROLLED
    for (int k = 0; k < 2 * len - 1; k++) {
        vec sum = accumulate ? out[k] : vec_splat(0);
        UNROLLED
        for (int i = 0; i < len; i++)
            if (k - i >= 0 && k - i < len)
                sum = vec_settle(sum ^ (a[i] & b[k - i]));
        out[k] = sum;
    }
}

/* Parks finished products in memory, so that the next one has every register for its operands. */
ALWAYS_INLINE void park(const partial_products *p)
{
    __asm__("" : : "r"(p) : "memory");
}

ALWAYS_INLINE void multiply(partial_products *p, const vec a[M], const vec b[M], bool accumulate)
{
    vec a_sum[LOW], b_sum[LOW];
    schoolbook(p->low, a, b, LOW, accumulate);
    park(p);
    schoolbook(p->high, a + LOW, b + LOW, HIGH, accumulate);
    park(p);
    UNROLLED
    for (int i = 0; i < LOW; i++) {
        a_sum[i] = i < HIGH ? a[i] ^ a[LOW + i] : a[i];
        b_sum[i] = i < HIGH ? b[i] ^ b[LOW + i] : b[i];
    }
    schoolbook(p->middle, a_sum, b_sum, LOW, accumulate);
}

/* The product is (1 + z^LOW)(low + z^LOW high) + z^LOW middle. */
ALWAYS_INLINE void combine(vec c[PRODUCT], const partial_products *p)
{
    enum { OUTER = LOW + 2 * HIGH - 1 };
    UNROLLED
    for (int k = 0; k < PRODUCT; k++) {
        c[k] = k < 2 * LOW - 1 ? p->low[k] : vec_splat(0);
        if (k >= LOW && k < OUTER)
            c[k] ^= p->high[k - LOW];
    }
    UNROLLED
    for (int k = PRODUCT - 1; k >= LOW; k--) {
        c[k] ^= c[k - LOW];
        if (k - LOW < 2 * LOW - 1)
            c[k] ^= p->middle[k - LOW];
    }
    reduce(c);
}

ALWAYS_INLINE void product(vec c[PRODUCT], const vec a[M], const vec b[M])
{
    partial_products p;
    multiply(&p, a, b, false);
    combine(c, &p);
}

void gfvec_mul_sum(gfvec *out, const gfvec *a, const gfvec *b, const gfvec *c, const gfvec *d)
{
    partial_products p;
    vec sum[PRODUCT];
    multiply(&p, a->plane, b->plane, false);
    multiply(&p, c->plane, d->plane, true);
    combine(sum, &p);
    store(out, sum);
}

#endif
