/* The product for encode.c on AVX-512. The parity of each word of a row's sum is shifted into one vector,
 * whose words are added once in 64 rows.
 *
 * Loads that straddle two cache lines would double the time on Intel's cores, so there the key is read in
 * whole lines. A permutation of 32-bit fields then brings a row to within three bytes of a vector's start,
 * and one of four copies of the tail makes up for the rest. On AMD's, that pays only for a key that outgrows
 * L2. */
#ifndef MCELIECE_ENCODE_AVX512_H
#define MCELIECE_ENCODE_AVX512_H

#include "common/vendor.h"

enum { SPAN = CEIL_DIV(3 + PK_ROW_BYTES, VEC_BYTES), COPIES = PK_ROW_BYTES % 4 == 0 ? 1 : 4 };
_Static_assert((SPAN + 1) * VEC_BYTES <= 2 * PK_ROW_BYTES, "a row's lines end within the next row");

ALWAYS_INLINE vec sum_row(const uint8_t *row, const vec tail[ROW_VECS])
{
    vec sum = tail[0] & vec_load(row);
    UNROLLED
    for (size_t v = 1; v < ROW_VECS; v++)
        sum = vec_add_product(sum, tail[v], vec_load(row + (v < ROW_VECS - 1 ? v * VEC_BYTES : LAST_VEC)));
    return sum;
}

/* Reads SPAN + 1 lines. Those of an outermost row reach beyond the key, so that row is copied first. */
ALWAYS_INLINE vec sum_row_by_lines(const uint8_t *row, bool outermost, const vec tail[SPAN])
{
    const size_t offset = (uintptr_t)row % VEC_BYTES;
    uint8_t copy[(SPAN + 1) * VEC_BYTES];
    if (__builtin_expect(outermost, 0)) {
        UNROLLED
        for (size_t v = 0; v <= SPAN; v++)
            vec_store(copy + v * VEC_BYTES, vec_splat(0));
        memcpy(copy + offset, row, PK_ROW_BYTES);
    }
    const uint8_t *const lines = outermost ? copy : row - offset;
    const __m512i from =
        _mm512_add_epi32(_mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
                         _mm512_set1_epi32((int)(offset / 4)));
    vec line = vec_load(lines), sum = vec_splat(0);
    UNROLLED
    for (size_t v = 0; v < SPAN; v++) {
        const vec next = vec_settle(vec_load(lines + (v + 1) * VEC_BYTES));
        const vec piece = (vec)_mm512_permutex2var_epi32((__m512i)line, from, (__m512i)next);
        sum = v == 0 ? tail[v] & piece : vec_add_product(sum, tail[v], piece);
        line = next;
    }
    return sum;
}

ALWAYS_INLINE void multiply_rows(product *p, const uint8_t *pk, bool by_lines)
{
    vec tails[COPIES][SPAN]; /* for rows 0 to 3, and so on */
    if (!by_lines)
        cut_tail(tails[0], p);
    for (size_t r = 0; by_lines && r < COPIES; r++) {
        UNROLLED
        for (size_t v = 0; v < SPAN; v++)
            tails[r][v] = vec_load(p->tail + MARGIN - (uintptr_t)(pk + r * PK_ROW_BYTES) % 4 + v * VEC_BYTES);
    }

    uint8_t ends = 0;
    for (size_t first = 0; first < PK_ROWS; first += 64) {
        const size_t count = PK_ROWS % 64 != 0 && PK_ROWS - first < 64 ? PK_ROWS % 64 : 64;
        __m512i bits = _mm512_setzero_si512();
#pragma GCC unroll 1
        for (size_t r = first; r < first + count; r++) {
            const uint8_t *const row = pk + r * PK_ROW_BYTES;
            const vec sum = by_lines ? sum_row_by_lines(row, r == 0 || r == PK_ROWS - 1, tails[r % COPIES])
                                     : sum_row(row, tails[0]);
            if (PK_COLUMNS % 8 != 0)
                ends |= row[PK_ROW_BYTES - 1];
            bits = _mm512_shrdi_epi64(bits, _mm512_popcnt_epi64((__m512i)sum), 1);
        }
        uint64_t word = 0;
        for (unsigned w = 0; w < VEC_WORDS; w++)
            word ^= (uint64_t)bits[w];
        kb_store64(p->parities + first / 8, word >> (64 - count));
    }
    p->ends = ends;
}

static size_t multiply(product *p, const uint8_t *pk, kb_sponge *sponge, const uint8_t *in, size_t len)
{
    (void)sponge, (void)in, (void)len;
    if (PK_BYTES < 1000000 && KB_ON_AMD)
        multiply_rows(p, pk, false);
    else
        multiply_rows(p, pk, true);
    return 0;
}

#endif
