/* Eight Keccak permutations at once. */
#include <stdint.h>

#include "transpose.h"

typedef __m512i keccak_word;
#define KECCAK_REGISTERS "zmm"

static inline __m512i join(const uint64_t *low, const uint64_t *high)
{
    return _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_loadu_si256((const __m256i *)low)),
                              _mm256_loadu_si256((const __m256i *)high), 1);
}

static inline __m512i halves(__m512i a, __m512i b, int upper)
{
    return upper ? _mm512_shuffle_i64x2(a, b, 0xee) : _mm512_shuffle_i64x2(a, b, 0x44);
}

static inline void store_half(uint64_t *to, __m512i v, int upper)
{
    _mm256_storeu_si256((__m256i *)to, upper ? _mm512_extracti64x4_epi64(v, 1) : _mm512_castsi512_si256(v));
}

static inline void transpose_each(__m512i v[4])
{
    trade_words(&v[0], &v[1]);
    trade_words(&v[2], &v[3]);
    trade_pairs(&v[0], &v[2]);
    trade_pairs(&v[1], &v[3]);
}

static inline __m512i add_to(__m512i v, unsigned lanes, uint64_t word)
{
    return _mm512_mask_xor_epi64(v, (__mmask8)lanes, v, _mm512_set1_epi64((long long)word));
}

#include "keccak_lanes.h"

void keccak_f1600_x8(uint64_t *const states[8])
{
    permute(states);
}

void keccak_run_x8(keccak_run *run)
{
    run_steps(run);
}
