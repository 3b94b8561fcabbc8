/* The NTT and products in its domain, on AVX-512. A polynomial is eight vectors and stays in registers.
 *
 * Layers of span 32 or more pair whole vectors. Before each of the others, two neighbouring vectors trade
 * runs as long as the span. That brings partners face to face and leaves the groups in their natural order,
 * so one interleave at the end restores the order of the specification. */
#include "transpose.h"
#include "vector.h"

/* Constants for Montgomery multiplication: the values, and the values times 1/q modulo R. */
typedef struct {
    _Alignas(64) int16_t value[32], over_q[32];
} multiplier;

#if LATTICE_Q == 3329
#include "twiddles_3329.h"
#else
#include "twiddles_7681.h"
#endif

static inline vec multiply(vec a, const multiplier *by)
{
    /* Makes the compiler load the values, where it would build some of them from immediates. */
    __asm__("" : "+r"(by));
    const vec excess = _mm512_mulhi_epi16(_mm512_mullo_epi16(a, load(by->over_q, 0)), splat(Q));
    return opaque(_mm512_sub_epi16(_mm512_mulhi_epi16(a, load(by->value, 0)), excess));
}

SPECIALISED void butterfly(vec *x, vec *y, const multiplier *zeta, unsigned span, int inverse)
{
    if (inverse) {
        const vec sum = _mm512_add_epi16(*x, *y);
        *y = multiply(_mm512_sub_epi16(*y, *x), zeta);
        *x = intt_reduces_after(span) ? vec_barrett_reduce(sum) : sum;
    } else {
        const vec a = ntt_reduces_before(span) ? vec_barrett_reduce(*x) : *x, b = multiply(*y, zeta);
        *x = _mm512_add_epi16(a, b);
        *y = _mm512_sub_epi16(a, b);
    }
    /* Each layer is finished on all vectors before the next begins, which hides a butterfly's latency. */
    __asm__ volatile("" : "+v"(*x), "+v"(*y));
}

/* Exchanges the odd runs of x with the even runs of y. A run is `span` coefficients. */
SPECIALISED void trade(vec *x, vec *y, unsigned span)
{
    const vec a = *x, b = *y;
    if (span == 16) {
        trade_halves(x, y);
    } else if (span == 8) {
        trade_pairs(x, y);
    } else if (span == 4) {
        trade_words(x, y);
    } else if (span == 2) {
        *x = _mm512_mask_shuffle_epi32(a, 0xaaaa, b, _MM_PERM_CDAB);
        *y = _mm512_mask_shuffle_epi32(b, 0x5555, a, _MM_PERM_CDAB);
    } else {
        const vec swap = _mm512_set4_epi32(0x0d0c0f0e, 0x09080b0a, 0x05040706, 0x01000302);
        *x = _mm512_mask_shuffle_epi8(a, 0xcccccccccccccccc, b, swap);
        *y = _mm512_mask_shuffle_epi8(b, 0x3333333333333333, a, swap);
    }
}

/* Lane i of x takes pair `order[i]` of the 32 pairs in x and y, and lane i of y the pair `step` further on.
 */
static inline void reorder_pairs(vec *x, vec *y, vec order, int step)
{
    const vec first = _mm512_permutex2var_epi32(*x, order, *y);
    *y = _mm512_permutex2var_epi32(*x, _mm512_add_epi32(order, _mm512_set1_epi32(step)), *y);
    *x = first;
}

/* The layer of span 32 << level. */
SPECIALISED void wide_layer(vec v[VECTORS], unsigned level, int inverse)
{
    const unsigned step = 1u << level, groups = VECTORS / 2 >> level;
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++) {
        const unsigned group = i >> (level + 1);
        if (!(i & step))
            butterfly(&v[i], &v[i + step], &wide_zetas[inverse ? 2 * groups - 1 - group : groups + group],
                      32 * step, inverse);
    }
}

void poly_ntt(poly *p)
{
    vec v[VECTORS];
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++)
        v[i] = load(p->c, i);
    wide_layer(v, 2, 0);
    wide_layer(v, 1, 0);
    wide_layer(v, 0, 0);
    UNROLLED
    for (unsigned layer = 0; layer < NARROW_LAYERS; layer++) {
        UNROLLED
        for (unsigned i = 0; i < VECTORS; i += 2) {
            trade(&v[i], &v[i + 1], 16 >> layer);
            butterfly(&v[i], &v[i + 1], &forward_zetas[i / 2][layer], 16 >> layer, 0);
        }
    }
    const vec interleaved = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i += 2) {
        if (NTT_LAST_SPAN == 1)
            trade(&v[i], &v[i + 1], 1);
        reorder_pairs(&v[i], &v[i + 1], interleaved, 8);
        store(p->c, i, v[i]);
        store(p->c, i + 1, v[i + 1]);
    }
}

void poly_intt(poly *p)
{
    vec v[VECTORS];
    const vec even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i += 2) {
        v[i] = multiply(load(p->c, i), &intt_scale);
        v[i + 1] = multiply(load(p->c, i + 1), &intt_scale);
        reorder_pairs(&v[i], &v[i + 1], even, 1);
        if (NTT_LAST_SPAN == 1)
            trade(&v[i], &v[i + 1], 1);
    }
    UNROLLED
    for (int layer = NARROW_LAYERS - 1; layer >= 0; layer--) {
        UNROLLED
        for (unsigned i = 0; i < VECTORS; i += 2) {
            butterfly(&v[i], &v[i + 1], &inverse_zetas[i / 2][layer], 16 >> layer, 1);
            trade(&v[i], &v[i + 1], 16 >> layer);
        }
    }
    wide_layer(v, 0, 1);
    wide_layer(v, 1, 1);
    wide_layer(v, 2, 1);
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++)
        store(p->c, i, v[i]);
}

/* The same form as in avx2/ntt.c. */
void poly_prepare(poly_factor *out, const poly *p)
{
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++) {
        const vec b = load(p->c, i), scaled = multiply(b, &r_squared);
#if LATTICE_Q == 3329
        store(out->even, i, multiply(b, &even_scales[i]));
        store(out->odd, i, _mm512_rol_epi32(scaled, 16));
#else
        store(out->even, i, _mm512_maskz_mov_epi16(0x55555555, scaled));
        store(out->odd, i, _mm512_maskz_mov_epi16(0xaaaaaaaa, scaled));
#endif
    }
}

SPECIALISED void dot(poly *out, const poly *a, const poly_factor *b, unsigned count, size_t first, size_t end)
{
    for (size_t i = first / 32; i < end / 32; i++) {
        vec even = _mm512_madd_epi16(load(a->c, i), load(b->even, i));
        vec odd = _mm512_madd_epi16(load(a->c, i), load(b->odd, i));
        for (unsigned k = 1; k < count; k++) {
            even = _mm512_add_epi32(even, _mm512_madd_epi16(load(a[k].c, i), load(b[k].even, i)));
            odd = _mm512_add_epi32(odd, _mm512_madd_epi16(load(a[k].c, i), load(b[k].odd, i)));
        }
        /* That leaves the low halves of all 32 sums in one vector, and the high halves in the other. */
        vec low = even, high = odd;
        trade(&low, &high, 1);
        const vec excess = _mm512_mulhi_epi16(_mm512_mullo_epi16(low, splat(Q_INVERSE)), splat(Q));
        store(out->c, i, _mm512_sub_epi16(high, excess));
    }
}

SPECIALISED void dot_of_any(poly *out, const poly *a, const poly_factor *b, unsigned count, size_t first,
                            size_t end)
{
    if (count == 1)
        dot(out, a, b, 1, first, end);
    else if (count == 2)
        dot(out, a, b, 2, first, end);
    else if (count == 3)
        dot(out, a, b, 3, first, end);
    else
        dot(out, a, b, 4, first, end);
}

void poly_dot_part(poly *out, const poly *a, const poly_factor *b, unsigned count, size_t first, size_t end)
{
    dot_of_any(out, a, b, count, first, end);
}

void poly_dot(poly *out, const poly *a, const poly_factor *b, unsigned count)
{
    dot_of_any(out, a, b, count, 0, N);
}
