/* Arithmetic modulo q on 16-bit values: the portable form of each step, and the constants and reduction
 * schedule that both back ends follow. R is 2^16. */
#ifndef LATTICE_MODULAR_H
#define LATTICE_MODULAR_H

#include "poly.h"

/* For leaves that are specialised by a constant argument. */
#define SPECIALISED static inline __attribute__((always_inline))

#if LATTICE_Q == 3329
#include "tables_3329.h"
#else
#include "tables_7681.h"
#endif

enum { BARRETT = ((1 << 15) + Q / 2) / Q };

static inline int16_t multiply_high(int16_t a, int16_t b)
{
    return (int16_t)(a * b >> 16);
}

/* x / R, at most |x| / R + q/2 in size. */
static inline int16_t montgomery_reduce(int32_t x)
{
    return (int16_t)((x >> 16) - multiply_high((int16_t)((int16_t)x * Q_INVERSE), Q));
}

/* a b / R. With |b| <= q/2 that is at most 2497 in size for q = 3329, and 5761 for q = 7681. */
static inline int16_t montgomery_multiply(int16_t a, int16_t b)
{
    return (int16_t)(multiply_high(a, b) - multiply_high((int16_t)(a * (int16_t)(b * Q_INVERSE)), Q));
}

/* A rough reduction of any x: at most 2187 in size for q = 3329, and 5885 for q = 7681. */
static inline int16_t barrett_reduce(int16_t x)
{
    return (int16_t)(x - (int16_t)((x * BARRETT + (1 << 14)) >> 15) * Q);
}

/* Each forward layer adds one product to a coefficient. Seven such fit for q = 3329; for q = 7681 five
 * reach 31802, so the sixth layer reduces first. */
static inline int ntt_reduces_before(unsigned span)
{
    return Q == 7681 && span == 4;
}

/* Each inverse layer doubles its sums. Three doublings of a product fit for q = 3329, and two for 7681. */
static inline int intt_reduces_after(unsigned span)
{
    return Q == 3329 ? span == 8 || span == 64 : span == 2 || span == 8 || span == 32 || span == 128;
}

/* Compress_d needs neither a division nor a reduced input. For any 16-bit x, x * COMPRESS_SCALE(d) / R is
 * within 1/4 of x 2^d / q, so its floor is the rounded quotient or one less, and the remainder says which. */
#define COMPRESS_SCALE(d) (((1 << (16 + (d))) + Q / 2) / Q)

/* SampleNTT without vectors. It stores every candidate and counts the good ones, since a branch on them
 * would be mispredicted. */
static inline unsigned sample_uniform_singly(poly *p, unsigned count, const uint8_t *in, size_t len)
{
    for (size_t i = 0; i < len && count < N; i += CANDIDATE_GROUP_BYTES) {
        const int first = (in[i] | in[i + 1] << 8) & ((1 << Q_BITS) - 1);
        p->c[count] = (int16_t)first;
        count += first < Q;
        if (CANDIDATE_GROUP_BYTES == 3) {
            const int second = in[i + 1] >> 4 | in[i + 2] << 4;
            p->c[count] = (int16_t)second;
            count += second < Q;
        }
    }
    return count;
}

#endif
