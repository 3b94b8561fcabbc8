/* Berlekamp-Massey without divisions or inner products.
 *
 * Step k replaces C by b C + d B, where the discrepancy d is coefficient k of C S. That is linear, so
 * we update the coefficients of C S that are still to come along with C, and read d from lane 0. Each
 * step uses up one of them and lets C grow by one, so both share 2t lanes. At the start of step k:
 *
 *     current  = (C S)_(k+1) .. (C S)_(2t-1), C_0 .. C_k        previous = the same for B
 *
 * Starting from B = 0 instead of x is what makes that fit. It changes only a coefficient of C that the
 * terms seen so far leave free. */
#include "berlekamp_massey.h"

/* Step k lengthens the recurrence if d != 0, which is given as a mask, and 2 len <= k. Returns that as a
 * mask. */
static inline uint64_t lengthen(uint64_t *len, uint64_t k, uint64_t nonzero)
{
    const uint64_t grow = nonzero & kb_ct_mask((2 * *len - k - 1) >> 63);
    *len ^= grow & (*len ^ (k + 1 - *len));
    return grow;
}

/* Each defines run_steps(first, rest, sequence). It returns the length, and leaves C_0 in every lane of
 * `first` and C_1 .. C_t at the start of `rest`. */
#if MCELIECE_GFNI || MCELIECE_VEC_BITS == 256
#include "berlekamp_massey_bytes.h"
#else
#include "berlekamp_massey_planes.h"
#endif

static uint64_t reverse(uint64_t x)
{
    x = __builtin_bswap64(x);
    for (unsigned bit = 0; bit < 3; bit++)
        x = (x & word_lanes_without(bit)) << (1u << bit) | (x >> (1u << bit) & word_lanes_without(bit));
    return x;
}

/* poly_j = C_(t-j) / C_0 */
static void reverse_and_normalise(gfvec poly[POLY_VECS], const gfvec *first, const gfvec rest[SEQUENCE_VECS])
{
    enum { SPARE = -T & 63 };
    memset(poly, 0, POLY_VECS * sizeof *poly);
    for (unsigned b = 0; b < M; b++) {
        if (T <= 64) {
            GF_WORD(poly, b, 0) = reverse(GF_WORD(rest, b, 0)) >> SPARE;
        } else {
            const uint64_t low = reverse(GF_WORD(rest, b, 1)), high = reverse(GF_WORD(rest, b, 0));
            GF_WORD(poly, b, 0) = low >> SPARE | high << (63 - SPARE) << 1;
            GF_WORD(poly, b, 1) = high >> SPARE;
        }
    }
    gfvec inverse;
    gfvec_invert(&inverse, first);
    for (size_t i = 0; i < POLY_VECS; i++)
        gfvec_mul(&poly[i], &poly[i], &inverse);
}

unsigned berlekamp_massey(gfvec poly[POLY_VECS], const gfvec sequence[SEQUENCE_VECS])
{
    gfvec first, rest[SEQUENCE_VECS];
    const uint64_t len = run_steps(&first, rest, sequence);
    reverse_and_normalise(poly, &first, rest);
    return 1 ^ kb_ct_nonzero(len ^ T);
}
