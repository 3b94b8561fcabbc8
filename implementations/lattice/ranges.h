/* Asserts the ranges of poly.h on both sides of each call of a leaf, whichever back end supplies it. Files
 * that call leaves include this; it does nothing unless KB_DEBUG is defined, as `check --sanitize` does.
 * The assertions branch on secrets. */
#ifndef LATTICE_RANGES_H
#define LATTICE_RANGES_H

#include "poly.h"

#ifdef KB_DEBUG
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void assert_range(const char *what, unsigned index, int value, int low, int high)
{
    if (value >= low && value <= high)
        return;
    fprintf(stderr, "%s is out of range: coefficient %u is %d, not within [%d, %d]\n", what, index, value,
            low, high);
    abort();
}

static inline void assert_ranges(const char *what, const poly *p, unsigned count, int low, int high)
{
    for (unsigned i = 0; i < count; i++)
        assert_range(what, i, p->c[i], low, high);
}

static inline void assert_below(const char *what, const poly *p, int bound)
{
    assert_ranges(what, p, N, 1 - bound, bound - 1);
}

static inline void asserted_ntt(poly *p)
{
    assert_below("the input of poly_ntt", p, Q + 1);
    poly_ntt(p);
    assert_below("the output of poly_ntt", p, NTT_BOUND);
}

static inline void asserted_intt(poly *p)
{
    poly_intt(p);
    assert_below("the output of poly_intt", p, 2 * Q);
}

static inline void asserted_dot(poly *out, const poly *a, const poly_factor *b, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        assert_below("the input of poly_dot", &a[i], NTT_BOUND);
    poly_dot(out, a, b, count);
    assert_below("the output of poly_dot", out, DOT_BOUND);
}

/* What lies outside the part is in no range, so it becomes zero unless the leaf wrote it. */
static inline void asserted_dot_part(poly *out, const poly *a, const poly_factor *b, unsigned count,
                                     size_t first, size_t end)
{
    poly starts[4] = {0};
    for (unsigned i = 0; i < count; i++) {
        memcpy(starts[i].c, a[i].c, end * sizeof *a[i].c);
        assert_below("the input of poly_dot", &starts[i], NTT_BOUND);
    }
    *out = (poly){0};
    poly_dot_part(out, starts, b, count, first, end);
    assert_below("the output of poly_dot", out, DOT_BOUND);
}

static inline void asserted_decode(poly *p, const uint8_t in[POLY_BYTES])
{
    poly_decode(p, in);
    assert_ranges("the output of poly_decode", p, N, 0, (1 << Q_BITS) - 1);
}

static inline void asserted_decompress(poly *p, const uint8_t *in, unsigned d)
{
    poly_decompress(p, in, d);
    assert_ranges("the output of poly_decompress", p, N, 0, Q - 1);
}

static inline void asserted_sample_noise(poly *p, const uint8_t *in, unsigned eta)
{
    poly_sample_noise(p, in, eta);
    assert_below("the output of poly_sample_noise", p, (int)eta + 1);
}

static inline unsigned asserted_sample_uniform(poly *p, unsigned count, const uint8_t *in, size_t len)
{
    count = poly_sample_uniform(p, count, in, len);
    assert_ranges("the output of poly_sample_uniform", p, count, 0, Q - 1);
    return count;
}

static inline void asserted_add(poly *p, const poly *other)
{
    for (unsigned i = 0; i < N; i++)
        assert_range("the output of poly_add", i, p->c[i] + other->c[i], INT16_MIN, INT16_MAX);
    poly_add(p, other);
}

static inline void asserted_subtract(poly *p, const poly *other)
{
    for (unsigned i = 0; i < N; i++)
        assert_range("the output of poly_subtract", i, p->c[i] - other->c[i], INT16_MIN, INT16_MAX);
    poly_subtract(p, other);
}

#define poly_ntt            asserted_ntt
#define poly_intt           asserted_intt
#define poly_dot            asserted_dot
#define poly_dot_part       asserted_dot_part
#define poly_decode         asserted_decode
#define poly_decompress     asserted_decompress
#define poly_sample_noise   asserted_sample_noise
#define poly_sample_uniform asserted_sample_uniform
#define poly_add            asserted_add
#define poly_subtract       asserted_subtract
#endif

#endif
