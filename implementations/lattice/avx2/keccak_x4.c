/* Four Keccak permutations at once, one in each 64-bit lane. */
#include <immintrin.h>

#include "common/keccak.h"
#include "lattice/batch.h"

typedef __m256i keccak_word;

static inline __attribute__((always_inline)) __m256i rotate(__m256i x, int n)
{
    const long long by_8 = 0x0605040302010007, by_56 = 0x0007060504030201, next = 0x0808080808080808;
    if (n == 0)
        return x;
    if (n == 8)
        return _mm256_shuffle_epi8(x, _mm256_setr_epi64x(by_8, by_8 + next, by_8, by_8 + next));
    if (n == 56)
        return _mm256_shuffle_epi8(x, _mm256_setr_epi64x(by_56, by_56 + next, by_56, by_56 + next));
    /* More ports add than shift. */
    return (n == 1 ? _mm256_add_epi64(x, x) : _mm256_slli_epi64(x, n)) | _mm256_srli_epi64(x, 64 - n);
}

#include "common/keccak_round.h"

void keccak_f1600_x4(uint64_t *const states[4])
{
    uint64_t *const a = states[0], *const b = states[1], *const c = states[2], *const d = states[3];
    __m256i words[25], other[25];
    for (unsigned i = 0; i < 24; i += 2) {
        const __m256i ac = _mm256_loadu2_m128i((const __m128i *)(c + i), (const __m128i *)(a + i));
        const __m256i bd = _mm256_loadu2_m128i((const __m128i *)(d + i), (const __m128i *)(b + i));
        words[i] = _mm256_unpacklo_epi64(ac, bd);
        words[i + 1] = _mm256_unpackhi_epi64(ac, bd);
    }
    words[24] = _mm256_setr_epi64x((long long)a[24], (long long)b[24], (long long)c[24], (long long)d[24]);

    for (unsigned i = 0; i < 24; i += 2) {
        keccak_round(other, words, _mm256_set1_epi64x((long long)kb_keccak_round_constants[i]));
        keccak_round(words, other, _mm256_set1_epi64x((long long)kb_keccak_round_constants[i + 1]));
    }

    for (unsigned i = 0; i < 24; i += 2) {
        _mm256_storeu2_m128i((__m128i *)(c + i), (__m128i *)(a + i),
                             _mm256_unpacklo_epi64(words[i], words[i + 1]));
        _mm256_storeu2_m128i((__m128i *)(d + i), (__m128i *)(b + i),
                             _mm256_unpackhi_epi64(words[i], words[i + 1]));
    }
    for (unsigned lane = 0; lane < 4; lane++)
        states[lane][24] = (uint64_t)words[24][lane];
}
