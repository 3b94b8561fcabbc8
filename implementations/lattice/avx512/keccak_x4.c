/* Four Keccak permutations at once. No vector is wider than 256 bits, or Intel's cores would close a port. */
#include <immintrin.h>
#include <stdint.h>

typedef __m256i keccak_word;
#define KECCAK_REGISTERS "ymm"

static inline __m256i join(const uint64_t *low, const uint64_t *high)
{
    return _mm256_loadu2_m128i((const __m128i *)high, (const __m128i *)low);
}

static inline __m256i halves(__m256i a, __m256i b, int upper)
{
    return upper ? _mm256_shuffle_i64x2(a, b, 3) : _mm256_shuffle_i64x2(a, b, 0);
}

static inline void store_half(uint64_t *to, __m256i v, int upper)
{
    _mm_storeu_si128((__m128i *)to, upper ? _mm256_extracti128_si256(v, 1) : _mm256_castsi256_si128(v));
}

static inline void transpose_each(__m256i v[2])
{
    const __m256i even = _mm256_unpacklo_epi64(v[0], v[1]);
    v[1] = _mm256_unpackhi_epi64(v[0], v[1]);
    v[0] = even;
}

static inline __m256i add_to(__m256i v, unsigned lanes, uint64_t word)
{
    return _mm256_mask_xor_epi64(v, (__mmask8)lanes, v, _mm256_set1_epi64x((long long)word));
}

#include "keccak_lanes.h"

void keccak_f1600_x4(uint64_t *const states[4])
{
    permute(states);
}

void keccak_run_x4(keccak_run *run)
{
    run_steps(run);
}
