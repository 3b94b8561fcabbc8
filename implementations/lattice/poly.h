/* Polynomials modulo X^256 + 1 and q, and the leaf functions. A back end supplies any of them, and gets
 * the others from ref/. ranges.h asserts the ranges that are stated here.
 *
 * q is 3329 (ML-KEM, round-3 Kyber) or 7681 (Kyber 2018). A coefficient is any representative of its class
 * within the stated range. Coefficients are always in the order of the specification and carry no Montgomery
 * factor, so the back ends agree modulo q. Only poly_sample_uniform may branch on its input. */
#ifndef LATTICE_POLY_H
#define LATTICE_POLY_H

#include <stddef.h>
#include <stdint.h>

#include "choices.h"

enum { N = 256, Q = LATTICE_Q };

#if LATTICE_Q == 3329
/* The NTT stops at factors of degree 2. Three bytes hold two candidates for a uniform coefficient. */
enum { Q_BITS = 12, NTT_LAST_SPAN = 2, CANDIDATE_GROUP_BYTES = 3 };
enum { USUAL_WIDTHS = 1 << 1 | 1 << 4 | 1 << 5 | 1 << 10 | 1 << 11, USUAL_ETAS = 1 << 2 | 1 << 3 };
#elif LATTICE_Q == 7681
enum { Q_BITS = 13, NTT_LAST_SPAN = 1, CANDIDATE_GROUP_BYTES = 2 };
enum { USUAL_WIDTHS = 1 << 1 | 1 << 3 | 1 << 11, USUAL_ETAS = 1 << 3 | 1 << 4 | 1 << 5 };
#else
#error "LATTICE_Q must be 3329 or 7681"
#endif

/* A leaf is specialised for the usual widths and the chosen ones: these give the statement X(d) for each. */
// NOLINTBEGIN(misc-redundant-expression): two choices may be the same.
enum {
    WIDTHS = (USUAL_WIDTHS | 1 << CHOSEN_DU | 1 << CHOSEN_DV | 1 << CHOSEN_DT) & ((1 << Q_BITS) - 1),
    ETAS = USUAL_ETAS | 1 << CHOSEN_ETA1 | 1 << CHOSEN_ETA2,
};
// NOLINTEND(misc-redundant-expression)
// clang-format off
#define IF_IN(set, X, d) if ((set) >> (d) & 1) { X(d) }
#define UP_TO_5(set, X)  IF_IN(set, X, 1) IF_IN(set, X, 2) IF_IN(set, X, 3) IF_IN(set, X, 4) IF_IN(set, X, 5)
#define EACH_NOISE_WIDTH(X) UP_TO_5(ETAS, X)
#define EACH_COMPRESSED_WIDTH(X)                                                                             \
    UP_TO_5(WIDTHS, X) IF_IN(WIDTHS, X, 6) IF_IN(WIDTHS, X, 7) IF_IN(WIDTHS, X, 8) IF_IN(WIDTHS, X, 9)       \
    IF_IN(WIDTHS, X, 10) IF_IN(WIDTHS, X, 11) IF_IN(WIDTHS, X, 12)
// clang-format on

enum { POLY_BYTES = N / 8 * Q_BITS, NTT_BOUND = 22000, DOT_BOUND = 13000 };

/* The 32 spare coefficients let rejection sampling store before it counts. */
typedef struct {
    _Alignas(64) int16_t c[N + 32];
} poly;

/* The right-hand side of products, in a form of the back end's own. So a back end supplies both poly_prepare
 * and poly_dot, or neither. */
typedef struct {
    _Alignas(64) int16_t even[N], odd[N];
} poly_factor;

/* In: |c| <= q. Out: |c| < NTT_BOUND. */
void poly_ntt(poly *p);
/* In: any. Out: |c| < 2q. */
void poly_intt(poly *p);
/* In: any, in the NTT domain. */
void poly_prepare(poly_factor *out, const poly *p);
/* The sum of a[i] o b[i] for i < count, which is 1 to 4. In: |a| < NTT_BOUND. Out: |c| < DOT_BOUND. */
void poly_dot(poly *out, const poly *a, const poly_factor *b, unsigned count);

/* ByteEncode of Q_BITS bits. In: any. */
void poly_encode(uint8_t out[POLY_BYTES], const poly *p);
/* Out: the fields as they are, 0 <= c < 2^Q_BITS. */
void poly_decode(poly *p, const uint8_t in[POLY_BYTES]);
/* Compress_d, then ByteEncode_d into 32d bytes, for d in EACH_COMPRESSED_WIDTH. In: any. */
void poly_compress(uint8_t *out, const poly *p, unsigned d);
/* Out: 0 <= c < q. */
void poly_decompress(poly *p, const uint8_t *in, unsigned d);

/* SamplePolyCBD on 64 eta bytes, for eta in EACH_NOISE_WIDTH. Out: |c| <= eta. */
void poly_sample_noise(poly *p, const uint8_t *in, unsigned eta);
/* Continues SampleNTT from count < N coefficients, and returns the new count, at most N.
 * len is a multiple of CANDIDATE_GROUP_BYTES. Out: 0 <= c < q. */
unsigned poly_sample_uniform(poly *p, unsigned count, const uint8_t *in, size_t len);

/* poly_dot and poly_encode for the coefficients from `first` to `end`, both multiples of POLY_RUN. They may
 * do more, as the portable ones do, which call the whole leaf. What they write beyond `end` is rubbish. */
enum { POLY_RUN = 32 };
void poly_dot_part(poly *out, const poly *a, const poly_factor *b, unsigned count, size_t first, size_t end);
void poly_encode_part(uint8_t out[POLY_BYTES], const poly *p, size_t first, size_t end);

/* The caller keeps the results within 16 bits. */
static inline void poly_add(poly *restrict p, const poly *restrict other)
{
    for (unsigned i = 0; i < N; i++)
        p->c[i] += other->c[i];
}

static inline void poly_subtract(poly *restrict p, const poly *restrict other)
{
    for (unsigned i = 0; i < N; i++)
        p->c[i] -= other->c[i];
}

#endif
