/* The product for encode.c on AVX-512. The parity of each word of a row's sum is shifted into one vector,
 * whose words are added once in 64 rows. */
#ifndef MCELIECE_ENCODE_AVX512_H
#define MCELIECE_ENCODE_AVX512_H

enum {
    PREFETCHED = PK_BYTES > 500000
}; /* a smaller key stays in the second cache, and is read faster without */

static size_t multiply(product *p, const uint8_t *pk, kb_sponge *sponge, const uint8_t *in, size_t len)
{
    (void)sponge, (void)in, (void)len;
    vec ends = vec_splat(0);
    for (size_t first = 0; first < PK_ROWS; first += 64) {
        const size_t count = PK_ROWS % 64 != 0 && PK_ROWS - first < 64 ? PK_ROWS % 64 : 64;
        __m512i bits = _mm512_setzero_si512();
#pragma GCC unroll 1
        for (size_t r = first; r < first + count; r++) {
            const uint8_t *const row = pk + r * PK_ROW_BYTES;
            const vec end = vec_load(row + LAST_VEC);
            vec sum = p->tail[ROW_VECS - 1] & end;
            UNROLLED
            for (size_t v = 0; v < ROW_VECS - 1; v++) {
                if (PREFETCHED)
                    __builtin_prefetch(ahead_of(pk, r, 1) + v * VEC_BYTES);
                sum = vec_add_product(sum, p->tail[v], vec_load(row + v * VEC_BYTES));
            }
            ends |= end;
            bits = _mm512_shrdi_epi64(bits, _mm512_popcnt_epi64((__m512i)sum), 1);
        }
        uint64_t word = 0;
        for (unsigned w = 0; w < VEC_WORDS; w++)
            word ^= (uint64_t)bits[w];
        kb_store64(p->parities + first / 8, word >> (64 - count));
    }
    if (PK_COLUMNS % 8 != 0)
        p->ends = ends;
    return 0;
}

#endif
