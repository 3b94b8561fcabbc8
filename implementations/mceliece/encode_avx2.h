/* The product for encode.c on AVX2, a byte of the syndrome at a time.
 *
 * The pass waits on the cache and leaves the integer units idle, so a round of Keccak runs within each eight
 * rows. Its steps must alternate with the rows: a whole round between them overlaps with nothing.
 * Prefetching only takes slots from it, even for the largest keys. */
#ifndef MCELIECE_ENCODE_AVX2_H
#define MCELIECE_ENCODE_AVX2_H

static inline uint64_t rotate(uint64_t x, unsigned n)
{
    return x << n | x >> (-n & 63);
}

typedef uint64_t keccak_word;
#define KECCAK_REGISTER     "r"
#define KECCAK_EARLY_PARITY 0
#include "common/keccak_round.h"

typedef struct {
    uint64_t *out, *in, constant;
} keccak_job;

ALWAYS_INLINE vec sum_row(const uint8_t *row, const vec tail[ROW_VECS], vec *ends)
{
    vec sum = tail[0] & vec_load(row);
    UNROLLED
    for (size_t v = 1; v < ROW_VECS - 1; v++)
        sum = vec_settle(sum ^ (tail[v] & vec_load(row + v * VEC_BYTES)));
    const vec end = vec_load(row + LAST_VEC);
    if (PK_COLUMNS % 8 != 0)
        *ends = vec_settle(*ends | end);
    return vec_settle(sum ^ (tail[ROW_VECS - 1] & end));
}

/* The parity of each 32 bits. A product counts the odd nibbles in the top bit, and no count overflows. */
static inline uint8_t field_parities(vec fields)
{
    __m256i x = (__m256i)fields;
    x ^= _mm256_add_epi32(x, x);
    x ^= _mm256_slli_epi32(x, 2);
    x = _mm256_mullo_epi32(x & _mm256_set1_epi8(-0x78), _mm256_set1_epi8(0x11));
    return (uint8_t)_mm256_movemask_ps(_mm256_castsi256_ps(x));
}

/* The parities of the rows from number `first`, and the round if there is one. */
ALWAYS_INLINE uint8_t eight_rows(const uint8_t *pk, size_t first, const vec tail[ROW_VECS], vec *ends,
                                 const keccak_job *round)
{
    const uint8_t *const rows = pk + first * PK_ROW_BYTES;
    vec waiting[3], sum;
    uint64_t parity[5], theta[5];
    UNROLLED
    for (unsigned r = 0; r < 8; r++) {
        sum = sum_row(rows + r * PK_ROW_BYTES, tail, ends);
        /* Each bit of a row's number is folded into the number of a 32-bit field, as soon as it can be. */
        UNROLLED
        for (unsigned bit = 0; bit < 3; bit++) {
            if (r % (2u << bit) == (1u << bit) - 1) {
                waiting[bit] = sum;
            } else if (r % (2u << bit) == (2u << bit) - 1) {
                vec_shuffle_exchange(&waiting[bit], &sum, 5 + bit);
                sum ^= waiting[bit];
            }
        }
        if (round && r % 4 != 1) /* six steps among eight rows */
            keccak_step(r - (r + 2) / 4, round->out, round->in, parity, theta, round->constant);
    }
    return field_parities(sum);
}

static size_t multiply(product *p, const uint8_t *pk, kb_sponge *sponge, const uint8_t *in, size_t len)
{
    vec tail[ROW_VECS], ends = vec_splat(0);
    cut_tail(tail, p);

    size_t first = 0, absorbed = 0;
    while (len - absorbed >= KB_SHAKE256_RATE && first + 8 * KECCAK_ROUNDS <= PK_ROWS) {
        kb_keccak_xor((uint8_t *)sponge->words, in + absorbed, KB_SHAKE256_RATE);
        absorbed += KB_SHAKE256_RATE;
        uint64_t other[25], *from = sponge->words, *to = other;
#pragma GCC unroll 1
        for (unsigned i = KB_KECCAK_FIRST_ROUND; i < 24; i++, first += 8) {
            const keccak_job round = {.out = to, .in = from, .constant = kb_keccak_round_constants[i]};
            p->parities[first / 8] = eight_rows(pk, first, tail, &ends, &round);
            to = round.in, from = round.out;
        }
    }
    for (; first < PK_ROWS; first += 8) {
        /* The last eight may overlap those before. */
        const size_t overlap = PK_ROWS % 8 != 0 && first + 8 > PK_ROWS ? 8 - PK_ROWS % 8 : 0;
        p->parities[first / 8] = eight_rows(pk, first - overlap, tail, &ends, NULL) >> overlap;
    }
    p->ends = last_byte(ends);
    return absorbed;
}

#endif
