/* The steps of berlekamp_massey.c on bitsliced elements. */
#ifndef MCELIECE_BERLEKAMP_MASSEY_PLANES_H
#define MCELIECE_BERLEKAMP_MASSEY_PLANES_H

/* Moves each lane down by one, and fills the top with lane 0 of `above`. */
static inline vec shift_down(vec x, vec above)
{
    return x >> 1 | vec_next_words(x, above) << 63;
}

/* Moves lane 0 of `in` to every lane of `first`, and the other lanes down by one to `rest`. */
static inline void take_first(gfvec *first, gfvec rest[SEQUENCE_VECS], const gfvec in[SEQUENCE_VECS])
{
    UNROLLED
    for (unsigned b = 0; b < M; b++) {
        first->plane[b] = vec_word_mask(vec_splat(in[0].word[b][0]), 0);
        for (size_t i = 0; i < SEQUENCE_VECS; i++)
            rest[i].plane[b] =
                shift_down(in[i].plane[b], i + 1 < SEQUENCE_VECS ? in[i + 1].plane[b] : vec_splat(0));
    }
}

static uint64_t run_steps(gfvec *first, gfvec rest[SEQUENCE_VECS], const gfvec sequence[SEQUENCE_VECS])
{
    gfvec current[SEQUENCE_VECS], previous[SEQUENCE_VECS] = {0}, next[SEQUENCE_VECS], d;
    gfvec b = {.plane = {~vec_splat(0)}};
    uint64_t len = 0;
    union {
        uint64_t words[(SEQUENCE_VECS + 1) * VEC_WORDS];
        vec vecs[SEQUENCE_VECS + 1];
    } c0 = {.words = {[(2 * T - 1) / 64] = UINT64_C(1) << (2 * T - 1) % 64}}; /* marks the lane of C_0 */

    take_first(&d, current, sequence);
    for (size_t i = 0; i < SEQUENCE_VECS; i++)
        current[i].plane[0] |= c0.vecs[i];

    for (uint64_t k = 0; k < 2 * T; k++) {
        uint64_t nonzero = 0;
        for (unsigned p = 0; p < M; p++)
            nonzero |= d.word[p][0];
        const uint64_t grow = lengthen(&len, k, nonzero);

        for (size_t i = 0; i < SEQUENCE_VECS; i++)
            gfvec_mul_sum(&next[i], &b, &current[i], &d, &previous[i]);

        /* B = x (grow ? C : B). Everything else moves down by a lane, so B stays where it is; its
         * last discrepancy gives way to the new B_0 = 0. */
        const vec grows = vec_splat(grow);
        for (size_t i = 0; i < SEQUENCE_VECS; i++) {
            c0.vecs[i] = shift_down(c0.vecs[i], c0.vecs[i + 1]);
            const vec take = grows & ~c0.vecs[i], keep = ~grows & ~c0.vecs[i];
            UNROLLED
            for (unsigned p = 0; p < M; p++)
                previous[i].plane[p] = (current[i].plane[p] & take) | (previous[i].plane[p] & keep);
        }
        UNROLLED
        for (unsigned p = 0; p < M; p++)
            b.plane[p] ^= (b.plane[p] ^ d.plane[p]) & grows;
        take_first(&d, current, next);
    }

    *first = d;
    memcpy(rest, current, sizeof current);
    return len;
}

#endif
