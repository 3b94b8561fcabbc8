/* The recursion is unrolled by level. Level d removes one vector from the basis of the field, and so
 * trades one bit of a point's number for bit d of a coefficient's.
 *
 * A butterfly is cheap only between whole vectors, and the basis may be taken in any order. So the
 * first VEC_BITS levels remove the bits that number the vectors. A deeper level d removes lane bit
 * d - VEC_BITS, after exchanging it with the vector bit that holds coefficient bit d - VEC_BITS.
 * Coefficient bit c thus always ends in lane bit c, and neither side needs reordering. */
#include "fft.h"

enum {
    VEC_BITS = M - LANE_BITS,
    POLY_LEVELS = T <= 64 ? 6 : 7, /* log2 of the padded number of coefficients */
    SUM_LEVELS = POLY_LEVELS + 1,
    SUM_VECS = CEIL_DIV(1 << SUM_LEVELS, LANES),
};
_Static_assert(POLY_VECS == CEIL_DIV(1 << POLY_LEVELS, LANES), "the padded polynomial must fit");

/* Public constants, filled in when the build loads. */
static gfvec twists[SUM_LEVELS][SUM_VECS];                    /* lane i: (the vector removed)^(i >> level) */
static gfvec factors[FIELD_VECS - 1 + SUM_LEVELS - VEC_BITS]; /* the butterflies', level after level */
static gfvec leading_term[FIELD_VECS];                        /* rev(i)^t */

static gfvec *factors_at(unsigned level)
{
    if (level < VEC_BITS)
        return &factors[FIELD_VECS - (FIELD_VECS >> level)];
    return &factors[FIELD_VECS - 1 + level - VEC_BITS];
}

static gf public_mul(gf a, gf b)
{
    unsigned product = 0;
    for (unsigned shifted = a; b; b >>= 1) {
        product ^= b & 1 ? shifted : 0;
        shifted = shifted << 1 ^ (shifted >> (M - 1) ? Q | FIELD_TAIL : 0);
    }
    return (gf)product;
}

static gf public_inverse(gf a)
{
    gf inverse = 1;
    for (unsigned i = 1; i < M; i++) {
        a = public_mul(a, a);
        inverse = public_mul(inverse, a);
    }
    return inverse;
}

/* Point i is the sum of basis[j] over the bits j that are set in i. */
static void span(gf *points, const gf *basis, unsigned dimension)
{
    points[0] = 0;
    for (unsigned j = 0; j < dimension; j++)
        for (size_t i = 0; i < (size_t)1 << j; i++)
            points[((size_t)1 << j) + i] = points[i] ^ basis[j];
}

static void compute_leading_term(const gf basis[M])
{
    gf points[Q];
    span(points, basis, M);
    for (size_t i = 0; i < FIELD_VECS; i++) {
        gfvec x, *power = &leading_term[i];
        gfvec_pack(&x, points + i * LANES, LANES);
        *power = x;
        for (int bit = 30 - __builtin_clz(T); bit >= 0; bit--) {
            gfvec_square(power, power);
            if (T >> bit & 1)
                gfvec_mul(power, power, &x);
        }
    }
}

__attribute__((constructor)) static void compute_tables(void)
{
    gf basis[M]; /* by bit of the point's number; zero once removed */
    for (unsigned j = 0; j < M; j++)
        basis[j] = fft_point(1u << j);
    compute_leading_term(basis);

    for (unsigned level = 0; level < SUM_LEVELS; level++) {
        const unsigned removed = level < VEC_BITS ? LANE_BITS + level : level - VEC_BITS;
        const gf scale = basis[removed], inverse = public_inverse(scale);
        basis[removed] = 0;

        gf values[Q / 2];
        for (size_t i = 0; i < 1u << SUM_LEVELS; i++)
            values[i] = i >> level ? public_mul(values[i - (1u << level)], scale) : 1;
        gfvec_pack(twists[level], values, 1u << SUM_LEVELS);

        gf remaining[M];
        unsigned dimension = 0;
        for (unsigned j = 0; j < M; j++) {
            const gf scaled = public_mul(basis[j], inverse);
            if (j < LANE_BITS || j > LANE_BITS + level)
                remaining[dimension++] = scaled;
            basis[j] = public_mul(scaled, scaled) ^ scaled;
        }
        span(values, remaining, dimension);
        gfvec_pack(factors_at(level), values, (size_t)1 << dimension);
    }
}

/* Bits j + 1 and j of a coefficient's number cut each block into quarters Q0 .. Q3.
 * split does Q2 += Q3 and then Q1 += Q2, for j from levels - 2 down to `level`. */
ALWAYS_INLINE void split(gfvec poly[POLY_VECS], unsigned level)
{
    if (POLY_LEVELS == 7 && level <= 5)
        for (unsigned b = 0; b < M; b++) {
            GF_WORD(poly, b, 1) ^= GF_WORD(poly, b, 1) >> 32;
            GF_WORD(poly, b, 0) ^= GF_WORD(poly, b, 1) << 32;
        }
    for (int j = 4; j >= (int)level; j--) {
        const vec q2 = vec_splat(word_lanes_without(j) & ~word_lanes_without(j + 1)), q1 = q2 >> (1 << j);
        for (size_t i = 0; i < POLY_VECS; i++)
            for (unsigned b = 0; b < M; b++) {
                vec *const x = &poly[i].plane[b];
                *x ^= *x >> (1 << j) & q2;
                *x ^= *x >> (1 << j) & q1;
            }
    }
}

/* The transpose of split: Q2 += Q1 and then Q3 += Q2, for j from `level` up. */
ALWAYS_INLINE void split_transposed(gfvec sums[SUM_VECS], unsigned level)
{
    for (int j = (int)level; j <= 4; j++) {
        const vec q2 = vec_splat(word_lanes_without(j) & ~word_lanes_without(j + 1)), q3 = q2 << (1 << j);
        for (size_t i = 0; i < SUM_VECS; i++)
            for (unsigned b = 0; b < M; b++) {
                vec *const x = &sums[i].plane[b];
                *x ^= *x << (1 << j) & q2;
                *x ^= *x << (1 << j) & q3;
            }
    }
    for (unsigned b = 0; b < M; b++) {
        for (size_t w = 0; level <= 5 && w < (1 << SUM_LEVELS) / 64; w += 2) {
            GF_WORD(sums, b, w + 1) ^= GF_WORD(sums, b, w) >> 32;
            GF_WORD(sums, b, w + 1) ^= GF_WORD(sums, b, w + 1) << 32;
        }
        for (size_t w = 2; level <= 6 && w < (1 << SUM_LEVELS) / 64; w++)
            GF_WORD(sums, b, w) ^= GF_WORD(sums, b, w - 1);
    }
}

/* Where the deepest of `levels` levels keeps its vector number i, when i lists the coefficient bits
 * from levels - VEC_BITS upwards: bit c lives in vector bit c mod VEC_BITS. */
static size_t leaf(size_t i, unsigned levels)
{
    const size_t rotated = i << levels % VEC_BITS;
    return (rotated | rotated >> VEC_BITS) & (FIELD_VECS - 1);
}

static size_t stride_at(unsigned level)
{
    return (size_t)1 << level % VEC_BITS;
}

/* Gives each point of the deepest level its constant, which is one coefficient. */
static void spread(gfvec values[FIELD_VECS], const gfvec poly[POLY_VECS])
{
    enum { FIRST = POLY_LEVELS - VEC_BITS, WORDS = (1 << POLY_LEVELS) / 64, STEP = FIELD_VECS / POLY_VECS };
    for (size_t i = 0; i < POLY_VECS; i++)
        for (unsigned b = 0; b < M; b++)
            for (size_t w = 0; w < VEC_WORDS; w++)
                values[leaf(i * STEP, POLY_LEVELS)].word[b][w] = poly[i].word[b][w % WORDS];
    for (size_t half = STEP / 2; half > 0; half /= 2)
        for (size_t i = 0; i < FIELD_VECS; i += 2 * half)
            vec_unfold(values[leaf(i, POLY_LEVELS)].plane, values[leaf(i + half, POLY_LEVELS)].plane, M,
                       FIRST + __builtin_ctzl(half));
}

/* The transpose of spread: sums all the points that share a coefficient. Lanes beyond the last
 * coefficient are left with rubbish. */
static void collect(gfvec sums[SUM_VECS], gfvec weights[FIELD_VECS])
{
    enum { FIRST = SUM_LEVELS - VEC_BITS, WORDS = (1 << SUM_LEVELS) / 64, STEP = FIELD_VECS / SUM_VECS };
    for (size_t half = 1; half < STEP; half *= 2)
        for (size_t i = 0; i < FIELD_VECS; i += 2 * half)
            vec_fold(weights[leaf(i, SUM_LEVELS)].plane, weights[leaf(i + half, SUM_LEVELS)].plane, M,
                     FIRST + __builtin_ctzl(half));
    for (size_t i = 0; i < SUM_VECS; i++) {
        sums[i] = weights[leaf(i * STEP, SUM_LEVELS)];
        for (unsigned b = 0; b < M; b++)
            for (size_t w = WORDS; w < VEC_WORDS; w++)
                sums[i].word[b][w % WORDS] ^= sums[i].word[b][w];
    }
}

void fft_evaluate(gfvec values[FIELD_VECS], const gfvec poly[POLY_VECS])
{
    gfvec f[POLY_VECS];
    memcpy(f, poly, sizeof f);
    for (unsigned level = 0; level < POLY_LEVELS; level++) {
        for (size_t i = 0; i < POLY_VECS; i++)
            gfvec_mul(&f[i], &f[i], &twists[level][i]);
        split(f, level);
    }
    spread(values, f);

    for (unsigned level = POLY_LEVELS; level-- > 0;) {
        const size_t stride = stride_at(level);
        for (size_t start = 0; start < FIELD_VECS; start += 2 * stride) {
            gfvec *const u = values + start, *const v = u + stride;
            for (size_t i = 0; i < stride; i++) {
                gfvec_butterfly(&u[i], &v[i], factors_at(level) + (start >> (level + 1)));
                if (level >= VEC_BITS)
                    vec_exchange(u[i].plane, v[i].plane, M, level - VEC_BITS);
            }
        }
    }
    for (size_t i = 0; i < FIELD_VECS; i++)
        gfvec_add(&values[i], &values[i], &leading_term[i]);
}

void fft_power_sums(gfvec sums[SEQUENCE_VECS], gfvec weights[FIELD_VECS])
{
    for (unsigned level = 0; level < SUM_LEVELS; level++) {
        const size_t stride = stride_at(level);
        for (size_t start = 0; start < FIELD_VECS; start += 2 * stride) {
            gfvec *const u = weights + start, *const v = u + stride;
            for (size_t i = 0; i < stride; i++) {
                if (level >= VEC_BITS)
                    vec_exchange(u[i].plane, v[i].plane, M, level - VEC_BITS);
                gfvec_butterfly_transposed(&u[i], &v[i], factors_at(level) + (start >> (level + 1)));
            }
        }
    }

    gfvec s[SUM_VECS];
    collect(s, weights);
    for (unsigned level = SUM_LEVELS; level-- > 0;) {
        split_transposed(s, level);
        for (size_t i = 0; i < SUM_VECS; i++)
            gfvec_mul(&s[i], &s[i], &twists[level][i]);
    }
    for (unsigned b = 0; b < M; b++)
        for (size_t w = 0; w < SEQUENCE_VECS * VEC_WORDS; w++)
            GF_WORD(sums, b, w) = GF_WORD(s, b, w) & word_lanes_below(2 * T, w);
}
