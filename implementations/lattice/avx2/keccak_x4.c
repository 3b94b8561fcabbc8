/* Four Keccak permutations at once, one in each 64-bit lane.
 *
 * The states are interleaved afresh for each call. Sixteen registers cannot hold them between calls, and each
 * squeezed block must be taken apart anyway, so keeping them interleaved costs as much as it saves. */
#include <immintrin.h>

#include "common/keccak.h"
#include "lattice/batch.h"

typedef uint64_t keccak_word __attribute__((vector_size(32)));

static inline __attribute__((always_inline)) keccak_word rotate(keccak_word x, unsigned n)
{
    const uint64_t order = n == 8 ? 0x0605040302010007 : 0x0007060504030201,
                   next = order + 0x0808080808080808;
    if (n == 0)
        return x;
    if (n == 1) /* more ports add than shift */
        return (x + x) | x >> 63;
    if (n == 8 || n == 56)
        return (keccak_word)_mm256_shuffle_epi8((__m256i)x, (__m256i)(keccak_word){order, next, order, next});
    return x << n | x >> (64 - n);
}

#define KECCAK_REGISTER     "v"
#define KECCAK_EARLY_PARITY 1
#include "common/keccak_round.h"

static keccak_word round_constant(unsigned round)
{
    return (keccak_word)_mm256_set1_epi64x((long long)kb_keccak_round_constants[round]);
}

void keccak_f1600_x4(uint64_t *const states[4])
{
    uint64_t *const a = states[0], *const b = states[1], *const c = states[2], *const d = states[3];
    keccak_word words[25], other[25], parity[5];
#pragma GCC unroll 12
    for (unsigned i = 0; i < 24; i += 2) {
        const __m256i ac = _mm256_loadu2_m128i((const __m128i *)(c + i), (const __m128i *)(a + i));
        const __m256i bd = _mm256_loadu2_m128i((const __m128i *)(d + i), (const __m128i *)(b + i));
        words[i] = (keccak_word)_mm256_unpacklo_epi64(ac, bd);
        words[i + 1] = (keccak_word)_mm256_unpackhi_epi64(ac, bd);
    }
    words[24] = (keccak_word){a[24], b[24], c[24], d[24]};

    keccak_parity(parity, words);
    for (unsigned i = KB_KECCAK_FIRST_ROUND; i < 24; i += 2) {
        keccak_round(other, words, parity, round_constant(i));
        keccak_round(words, other, parity, round_constant(i + 1));
    }

#pragma GCC unroll 12
    for (unsigned i = 0; i < 24; i += 2) {
        const __m256i even = (__m256i)words[i], odd = (__m256i)words[i + 1];
        _mm256_storeu2_m128i((__m128i *)(c + i), (__m128i *)(a + i), _mm256_unpacklo_epi64(even, odd));
        _mm256_storeu2_m128i((__m128i *)(d + i), (__m128i *)(b + i), _mm256_unpackhi_epi64(even, odd));
    }
    a[24] = words[24][0], b[24] = words[24][1], c[24] = words[24][2], d[24] = words[24][3];
}
