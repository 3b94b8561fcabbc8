/* The decoder never builds the support: it moves bits to the order of the FFT, and back. */
#include "pke.h"

#include "benes.h"
#include "berlekamp_massey.h"
#include "fft.h"

/* The sums of alpha^k / g(alpha)^2 over the elements alpha that are marked. */
static void power_sums(gfvec sums[SEQUENCE_VECS], const bitmap *marks, const gfvec scales[FIELD_VECS],
                       gfvec scratch[FIELD_VECS])
{
    for (size_t i = 0; i < FIELD_VECS; i++)
        gfvec_keep(&scratch[i], &scales[i], marks->vecs[i]);
    fft_power_sums(sums, scratch);
}

static unsigned equal(const gfvec a[SEQUENCE_VECS], const gfvec b[SEQUENCE_VECS])
{
    uint64_t difference = 0;
    for (unsigned p = 0; p < M; p++)
        for (size_t w = 0; w < SEQUENCE_VECS * VEC_WORDS; w++)
            difference |= GF_WORD(a, p, w) ^ GF_WORD(b, p, w);
    return 1 ^ kb_ct_nonzero(difference);
}

unsigned mceliece_decode(uint8_t e[ERROR_BYTES], const uint8_t syndrome[SYNDROME_BYTES],
                         const uint8_t sk[SK_BYTES], mceliece_confirmation confirmation)
{
    gfvec poly[POLY_VECS], sums[SEQUENCE_VECS], values[FIELD_VECS], scales[FIELD_VECS];

    gf g[T];
    memcpy(g, sk + SK_GOPPA, sizeof g);
    gfvec_pack(poly, g, T);
    fft_evaluate(values, poly);
    for (size_t i = 0; i < FIELD_VECS; i++)
        gfvec_square(&values[i], &values[i]);
    gfvec_invert_all(scales, values);

    bitmap marks = {0};
    memcpy(marks.bytes, syndrome, SYNDROME_BYTES);
    marks.words[PK_ROWS / 64] &= word_lanes_below(PK_ROWS, PK_ROWS / 64);
    benes_backwards(&marks, sk + SK_CONTROL);
    power_sums(sums, &marks, scales, values);

    unsigned confirmed = berlekamp_massey(poly, sums);
    fft_evaluate(values, poly);
    for (size_t i = 0; i < FIELD_VECS; i++)
        marks.vecs[i] = ~gfvec_nonzero(&values[i]);

    if (confirmation == MCELIECE_BY_REENCRYPTION) {
        gfvec again[SEQUENCE_VECS];
        power_sums(again, &marks, scales, values);
        confirmed = equal(sums, again);
    }

    /* The locator has at most t roots, so weight t also shows that none lies outside the support. */
    benes_forwards(&marks, sk + SK_CONTROL);
    unsigned weight = 0;
    for (size_t w = 0; w < CEIL_DIV(N, 64); w++)
        weight += word_weight(marks.words[w] & word_lanes_below(N, w));
    memcpy(e, marks.bytes, ERROR_BYTES);
    return confirmed & (1 ^ kb_ct_nonzero(weight ^ T));
}
