/* The NTT and products in its domain, on NEON.
 *
 * A transform makes two passes, each in registers. One does the spans 128, 64 and 32 on every fourth vector.
 * The other takes blocks of four neighbouring vectors: spans 16 and 8 pair whole vectors, and after a
 * transposition of the block's 4 x 4 pairs of coefficients, so do spans 4 and 2. */
#include "vector.h"

/* Constants for Barrett multiplication: values z with |z| <= q/2, and round(2^15 z / q). */
typedef struct {
    _Alignas(16) int16_t value[8], quotient[8];
} multiplier;

#if LATTICE_Q == 3329
#include "twiddles_3329.h"
#else
#include "twiddles_7681.h"
#endif

/* A block's multipliers, by span. A layer with two of them has one for each half of the block. */
enum { SPAN_16 = 0, SPAN_8 = 1, SPAN_4 = 3, SPAN_2 = 4, SPAN_1 = 6 };

/* Blocks that go through the layers together, because one butterfly takes a dozen cycles. */
enum { BLOCKS = 2, HELD = 4 * BLOCKS };

/* Makes the compiler load a table's values where they are used. It would otherwise copy them to the stack. */
static inline const multiplier *in_memory(const multiplier *table)
{
    __asm__ volatile("" : "+r"(table));
    return table;
}

/* a z, at most q (1/2 + |a| / 2^16) in size. That takes one instruction less than Montgomery's product, and
 * leaves a little more. */
static inline vec multiply(vec a, const multiplier *by)
{
    return less_q_times(multiply_low(a, load(by->value, 0)), vqrdmulhq_s16(a, load(by->quotient, 0)));
}

/* For q = 3329, seven layers reach 18297. For q = 7681, four reach 30246, and three more 24695.
 * The inverse can follow the schedule of modular.h. */
static inline int reduces_before(unsigned span)
{
    return Q == 7681 && (span == 8 || span == 1);
}

/* The operation `ntt` repeats on its own output, and its sums then wrap. */
static inline vec add(vec a, vec b)
{
    return (vec)vaddq_u16((uint16x8_t)a, (uint16x8_t)b);
}

static inline vec subtract(vec a, vec b)
{
    return (vec)vsubq_u16((uint16x8_t)a, (uint16x8_t)b);
}

SPECIALISED void butterfly(vec *x, vec *y, const multiplier *zeta, unsigned span, int inverse)
{
    if (inverse) {
        const vec sum = add(*x, *y);
        *y = multiply(subtract(*y, *x), zeta);
        *x = intt_reduces_after(span) ? vec_barrett_reduce(sum) : sum;
    } else {
        const vec a = reduces_before(span) ? vec_barrett_reduce(*x) : *x, b = multiply(*y, zeta);
        *x = add(a, b);
        *y = subtract(a, b);
    }
}

/* The layer of span 32 step, on a column of eight vectors. */
SPECIALISED void wide_layer(vec v[8], const multiplier zetas[8], unsigned step, int inverse)
{
    UNROLLED
    for (unsigned i = 0; i < 8; i++)
        if (!(i & step))
            butterfly(&v[i], &v[i + step], &zetas[(8 + i) >> __builtin_ctz(2 * step)], 32 * step, inverse);
}

SPECIALISED void wide_pass(int16_t *c, int inverse)
{
    const multiplier *const zetas = in_memory(inverse ? wide_inverse_zetas : wide_forward_zetas);
    for (size_t column = 0; column < 4; column++) {
        vec v[8];
        UNROLLED
        for (size_t i = 0; i < 8; i++)
            v[i] = load(c, column + 4 * i);
        wide_layer(v, zetas, inverse ? 1 : 4, inverse);
        wide_layer(v, zetas, 2, inverse);
        wide_layer(v, zetas, inverse ? 4 : 1, inverse);
        UNROLLED
        for (size_t i = 0; i < 8; i++)
            store(c, column + 4 * i, v[i]);
    }
}

/* These exchange the odd elements of x with the even ones of y, for elements of 1, 2 and 4 coefficients. */
static inline void trade_ones(vec *x, vec *y)
{
    const vec a = *x, b = *y;
    *x = vtrn1q_s16(a, b), *y = vtrn2q_s16(a, b);
}

static inline void trade_twos(vec *x, vec *y)
{
    const int32x4_t a = (int32x4_t)*x, b = (int32x4_t)*y;
    *x = (vec)vtrn1q_s32(a, b), *y = (vec)vtrn2q_s32(a, b);
}

static inline void trade_fours(vec *x, vec *y)
{
    const int64x2_t a = (int64x2_t)*x, b = (int64x2_t)*y;
    *x = (vec)vtrn1q_s64(a, b), *y = (vec)vtrn2q_s64(a, b);
}

SPECIALISED void transpose(vec held[HELD])
{
    UNROLLED
    for (vec *v = held; v < held + HELD; v += 4) {
        trade_twos(&v[0], &v[1]), trade_twos(&v[2], &v[3]);
        trade_fours(&v[0], &v[2]), trade_fours(&v[1], &v[3]);
    }
}

SPECIALISED void narrow_layer(vec held[HELD], const multiplier zetas[][BLOCK_ZETAS], unsigned first,
                              unsigned span, int inverse)
{
    UNROLLED
    for (unsigned block = 0; block < BLOCKS; block++) {
        vec *const v = held + 4 * block;
        const multiplier *const zeta = in_memory(zetas[block]) + first;
        UNROLLED
        for (unsigned i = 0; i < 2; i++) {
            if (span == 1)
                trade_ones(&v[2 * i], &v[2 * i + 1]);
            if (span == 16 || span == 4)
                butterfly(&v[i], &v[i + 2], zeta, span, inverse);
            else
                butterfly(&v[2 * i], &v[2 * i + 1], zeta + i, span, inverse);
            if (span == 1)
                trade_ones(&v[2 * i], &v[2 * i + 1]);
        }
    }
}

void poly_ntt(poly *p)
{
    wide_pass(p->c, 0);
#pragma GCC unroll 1
    for (size_t start = 0; start < VECTORS; start += HELD) {
        const multiplier(*const zetas)[BLOCK_ZETAS] = &forward_zetas[start / 4];
        vec v[HELD];
        UNROLLED
        for (size_t i = 0; i < HELD; i++)
            v[i] = load(p->c, start + i);
        narrow_layer(v, zetas, SPAN_16, 16, 0);
        narrow_layer(v, zetas, SPAN_8, 8, 0);
        transpose(v);
        narrow_layer(v, zetas, SPAN_4, 4, 0);
        narrow_layer(v, zetas, SPAN_2, 2, 0);
        if (NTT_LAST_SPAN == 1)
            narrow_layer(v, zetas, SPAN_1, 1, 0);
        transpose(v);
        UNROLLED
        for (size_t i = 0; i < HELD; i++)
            store(p->c, start + i, v[i]);
    }
}

void poly_intt(poly *p)
{
#pragma GCC unroll 1
    for (size_t start = 0; start < VECTORS; start += HELD) {
        const multiplier(*const zetas)[BLOCK_ZETAS] = &inverse_zetas[start / 4];
        vec v[HELD];
        /* Scaling first also reduces the input. */
        UNROLLED
        for (size_t i = 0; i < HELD; i++)
            v[i] = multiply(load(p->c, start + i), &intt_scale);
        transpose(v);
        if (NTT_LAST_SPAN == 1)
            narrow_layer(v, zetas, SPAN_1, 1, 1);
        narrow_layer(v, zetas, SPAN_2, 2, 1);
        narrow_layer(v, zetas, SPAN_4, 4, 1);
        transpose(v);
        narrow_layer(v, zetas, SPAN_8, 8, 1);
        narrow_layer(v, zetas, SPAN_16, 16, 1);
        UNROLLED
        for (size_t i = 0; i < HELD; i++)
            store(p->c, start + i, v[i]);
    }
    wide_pass(p->c, 1);
}

/* Eight sums of products. */
typedef struct {
    int32x4_t low, high;
} sums;

static inline sums add_product(sums s, vec a, vec b)
{
    return (sums){vmlal_s16(s.low, vget_low_s16(a), vget_low_s16(b)), vmlal_high_s16(s.high, a, b)};
}

static inline sums product(vec a, vec b)
{
    return (sums){vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)};
}

/* s / R: a multiple of q clears the low halves. */
static inline vec reduce_sums(sums s)
{
    const vec low = vuzp1q_s16((vec)s.low, (vec)s.high);
    s = add_product(s, multiply_low(low, opaque(splat(Q_INVERSE))), splat(-Q));
    return vuzp2q_s16((vec)s.low, (vec)s.high);
}

/* Sixteen coefficients, as the even ones and the odd ones. */
static inline int16x8x2_t load_pairs(const poly *p, size_t index)
{
    const vec first = load(p->c, 2 * index), second = load(p->c, 2 * index + 1);
    return (int16x8x2_t){{vuzp1q_s16(first, second), vuzp2q_s16(first, second)}};
}

/* For each 16 coefficients, `even` holds the vectors b0 R and b1 R, and `odd` holds b1 g R if q is 3329.
 * R's quotient is nearly exact for q = 7681, which keeps b R below 4900 and poly_dot within its range. */
void poly_prepare(poly_factor *out, const poly *p)
{
    for (size_t i = 0; i < VECTORS / 2; i++) {
        const int16x8x2_t b = load_pairs(p, i);
        store(out->even, 2 * i, multiply(b.val[0], &times_r));
        store(out->even, 2 * i + 1, multiply(b.val[1], &times_r));
#if LATTICE_Q == 3329
        store(out->odd, i, multiply(b.val[1], &roots_times_r[i]));
#endif
    }
}

SPECIALISED void dot(poly *out, const poly *a, const poly_factor *b, unsigned count, size_t first, size_t end)
{
    for (size_t i = first / 16; i < end / 16; i++) {
        sums even = {0}, odd = {0};
        UNROLLED
        for (unsigned k = 0; k < count; k++) {
            const int16x8x2_t pairs = load_pairs(&a[k], i);
            const vec a0 = pairs.val[0], a1 = pairs.val[1];
            const vec b0 = load(b[k].even, 2 * i), b1 = load(b[k].even, 2 * i + 1);
            const vec by_a1 = NTT_LAST_SPAN == 2 ? b0 : b1;
            even = k == 0 ? product(a0, b0) : add_product(even, a0, b0);
            odd = k == 0 ? product(a1, by_a1) : add_product(odd, a1, by_a1);
            if (NTT_LAST_SPAN == 2) {
                even = add_product(even, a1, load(b[k].odd, i));
                odd = add_product(odd, a0, b1);
            }
        }
        const vec c0 = reduce_sums(even), c1 = reduce_sums(odd);
        store(out->c, 2 * i, vzip1q_s16(c0, c1));
        store(out->c, 2 * i + 1, vzip2q_s16(c0, c1));
    }
}

void poly_dot_part(poly *out, const poly *a, const poly_factor *b, unsigned count, size_t first, size_t end)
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

void poly_dot(poly *out, const poly *a, const poly_factor *b, unsigned count)
{
    poly_dot_part(out, a, b, count, 0, N);
}
