/* The NTT and products in its domain, on AVX2.
 *
 * Layers of span 16 or more pair whole vectors. For the others, two neighbouring vectors are shuffled so that
 * partners face each other. With their 32 coefficients numbered in twos, the low halves are:
 *
 *     span 8: 0 1 2 3 against 4 5 6 7     span 4: 0 4 1 5 against 2 6 3 7     span 2: 0 2 4 6 against 1 3 5 7
 *
 * One interleave leads from each to the next, and from the last back to the first. Ending in natural order
 * costs four shuffles a pair of vectors; in return nothing else reorders, and products can use vpmaddwd. */
#include "vector.h"

/* Constants for Montgomery multiplication: the values, and the values times 1/q modulo R. */
typedef struct {
    _Alignas(32) int16_t value[16], over_q[16];
} multiplier;

#if LATTICE_Q == 3329
#include "twiddles_3329.h"
#else
#include "twiddles_7681.h"
#endif

/* Makes the compiler load a table's values, where it would build some of them from immediates. */
static inline const multiplier *in_memory(const multiplier *table)
{
    __asm__("" : "+r"(table));
    return table;
}

static inline vec multiply(vec a, const multiplier *by)
{
    const vec excess = _mm256_mulhi_epi16(_mm256_mullo_epi16(a, load(by->over_q, 0)), splat_opaque(Q));
    return opaque(_mm256_sub_epi16(_mm256_mulhi_epi16(a, load(by->value, 0)), excess));
}

/* Writes a butterfly's results, and keeps the compiler from moving it next to the one that uses them. */
static inline void in_order(vec *x, vec *y, vec a, vec b)
{
    __asm__ volatile("" : "+x"(a), "+x"(b));
    *x = a, *y = b;
}

SPECIALISED void forward_butterfly(vec *x, vec *y, const multiplier *zeta, unsigned span)
{
    const vec a = ntt_reduces_before(span) ? vec_barrett_reduce(*x) : *x;
    const vec b = multiply(*y, zeta);
    in_order(x, y, _mm256_add_epi16(a, b), _mm256_sub_epi16(a, b));
}

SPECIALISED void inverse_butterfly(vec *x, vec *y, const multiplier *zeta, unsigned span)
{
    const vec sum = _mm256_add_epi16(*x, *y), product = multiply(_mm256_sub_epi16(*y, *x), zeta);
    in_order(x, y, intt_reduces_after(span) ? vec_barrett_reduce(sum) : sum, product);
}

static inline void trade_halves(vec *x, vec *y)
{
    const vec low = _mm256_inserti128_si256(*x, _mm256_castsi256_si128(*y), 1);
    *y = _mm256_permute2x128_si256(*x, *y, 0x31);
    *x = low;
}

static inline void interleave(vec *x, vec *y)
{
    const vec low = _mm256_unpacklo_epi32(*x, *y);
    *y = _mm256_unpackhi_epi32(*x, *y);
    *x = low;
}

static inline void deinterleave(vec *x, vec *y)
{
    const __m256 a = _mm256_castsi256_ps(*x), b = _mm256_castsi256_ps(*y);
    *x = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88));
    *y = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xdd));
}

/* Exchanges the odd coefficients of x with the even ones of y. */
static inline void trade_neighbours(vec *x, vec *y)
{
    const vec even = _mm256_blend_epi16(*x, _mm256_slli_epi32(*y, 16), 0xaa);
    *y = _mm256_blend_epi16(_mm256_srli_epi32(*x, 16), *y, 0xaa);
    *x = even;
}

/* A butterfly takes a dozen cycles from end to end, so each layer is finished on all 16 vectors before the
 * next begins. The spills cost less than waiting would. */

/* The layer of span 16 << level. */
SPECIALISED void wide_layer(vec v[VECTORS], unsigned level, int inverse)
{
    const unsigned step = 1u << level, groups = VECTORS / 2 >> level;
    const multiplier *const zeta = in_memory(wide_zetas);
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++) {
        const unsigned group = i >> (level + 1);
        if (i & step)
            continue;
        if (inverse)
            inverse_butterfly(&v[i], &v[i + step], &zeta[2 * groups - 1 - group], 16 * step);
        else
            forward_butterfly(&v[i], &v[i + step], &zeta[groups + group], 16 * step);
    }
}

/* The layer of span 8 >> layer, with the shuffles that lead to it from the layer before. */
SPECIALISED void narrow_forward_layer(vec v[VECTORS], unsigned layer)
{
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i += 2) {
        if (layer == 0)
            trade_halves(&v[i], &v[i + 1]);
        else if (layer == 3)
            trade_neighbours(&v[i], &v[i + 1]);
        else
            interleave(&v[i], &v[i + 1]);
        forward_butterfly(&v[i], &v[i + 1], &forward_zetas[i / 2][layer], 8 >> layer);
    }
}

SPECIALISED void narrow_inverse_layer(vec v[VECTORS], unsigned layer)
{
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i += 2) {
        inverse_butterfly(&v[i], &v[i + 1], &inverse_zetas[i / 2][layer], 8 >> layer);
        if (layer == 0)
            trade_halves(&v[i], &v[i + 1]);
        else if (layer == 3)
            trade_neighbours(&v[i], &v[i + 1]);
        else
            deinterleave(&v[i], &v[i + 1]);
    }
}

void poly_ntt(poly *p)
{
    vec v[VECTORS];
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++)
        v[i] = load(p->c, i);
    wide_layer(v, 3, 0);
    wide_layer(v, 2, 0);
    wide_layer(v, 1, 0);
    wide_layer(v, 0, 0);
    UNROLLED
    for (unsigned layer = 0; layer < NARROW_LAYERS; layer++)
        narrow_forward_layer(v, layer);
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i += 2) {
        if (NTT_LAST_SPAN == 1)
            trade_neighbours(&v[i], &v[i + 1]);
        interleave(&v[i], &v[i + 1]);
        trade_halves(&v[i], &v[i + 1]);
        store(p->c, i, v[i]), store(p->c, i + 1, v[i + 1]);
    }
}

void poly_intt(poly *p)
{
    vec v[VECTORS];
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++)
        v[i] = load(p->c, i);
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i += 2) {
        v[i] = multiply(v[i], in_memory(&intt_scale));
        v[i + 1] = multiply(v[i + 1], in_memory(&intt_scale));
        trade_halves(&v[i], &v[i + 1]);
        deinterleave(&v[i], &v[i + 1]);
        if (NTT_LAST_SPAN == 1)
            trade_neighbours(&v[i], &v[i + 1]);
    }
    UNROLLED
    for (int layer = NARROW_LAYERS - 1; layer >= 0; layer--)
        narrow_inverse_layer(v, layer);
    wide_layer(v, 0, 1);
    wide_layer(v, 1, 1);
    wide_layer(v, 2, 1);
    wide_layer(v, 3, 1);
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++)
        store(p->c, i, v[i]);
}

/* `even` and `odd` hold, times R, what a pair (a0, a1) is multiplied by for each half of the product:
 * (b0, b1 g) and (b1, b0) for q = 3329, and (b0, 0) and (0, b1) for q = 7681. */
void poly_prepare(poly_factor *out, const poly *p)
{
    for (unsigned i = 0; i < VECTORS; i++) {
        const vec b = load(p->c, i), scaled = multiply(b, &r_squared);
#if LATTICE_Q == 3329
        const __m128i swap = _mm_setr_epi8(2, 3, 0, 1, 6, 7, 4, 5, 10, 11, 8, 9, 14, 15, 12, 13);
        store(out->even, i, multiply(b, &even_scales[i]));
        store(out->odd, i, _mm256_shuffle_epi8(scaled, _mm256_set_m128i(swap, swap)));
#else
        store(out->even, i, _mm256_and_si256(scaled, _mm256_set1_epi32(0xffff)));
        store(out->odd, i, _mm256_andnot_si256(_mm256_set1_epi32(0xffff), scaled));
#endif
    }
}

SPECIALISED void dot(poly *out, const poly *a, const poly_factor *b, unsigned count, size_t first, size_t end)
{
    const vec q_inverse = splat_opaque(Q_INVERSE);
    for (size_t i = first / 16; i < end / 16; i++) {
        vec even = _mm256_setzero_si256(), odd = even;
        for (unsigned k = 0; k < count; k++) {
            even = _mm256_add_epi32(even, _mm256_madd_epi16(load(a[k].c, i), load(b[k].even, i)));
            odd = _mm256_add_epi32(odd, _mm256_madd_epi16(load(a[k].c, i), load(b[k].odd, i)));
        }
        /* That leaves the low halves of all 16 sums in one vector, and the high halves in the other. */
        vec low = even, high = odd;
        trade_neighbours(&low, &high);
        const vec excess = _mm256_mulhi_epi16(_mm256_mullo_epi16(low, q_inverse), splat(Q));
        store(out->c, i, _mm256_sub_epi16(high, excess));
    }
}

void poly_dot_part(poly *out, const poly *a, const poly_factor *b, unsigned count, size_t first, size_t end)
{
    if (count == 2)
        dot(out, a, b, 2, first, end);
    else if (count == 3)
        dot(out, a, b, 3, first, end);
    else if (count == 4)
        dot(out, a, b, 4, first, end);
    else
        dot(out, a, b, count, first, end);
}

void poly_dot(poly *out, const poly *a, const poly_factor *b, unsigned count)
{
    poly_dot_part(out, a, b, count, 0, N);
}
