/* Four Keccak permutations at once. The states move in whole cache lines, so that each load finds the store
 * before it. */
#include "lattice/batch.h"
#include "transpose.h"

typedef __m256i keccak_word;
#define KECCAK_REGISTERS "ymm"

#include "common/keccak_avx512.h"

void keccak_f1600_x4(uint64_t *const states[4])
{
    uint64_t *const each[4] = {states[0], states[1], states[2], states[3]};
    keccak_word words[25];
    __m512i lines[4];
    KECCAK_UNROLLED
    for (unsigned first = 0; first < 24; first += 8) {
        KECCAK_UNROLLED
        for (unsigned i = 0; i < 4; i++)
            lines[i] = _mm512_loadu_si512(each[i] + first);
        transpose_halves(lines);
        KECCAK_UNROLLED
        for (unsigned i = 0; i < 4; i++) {
            words[first + i] = _mm512_castsi512_si256(lines[i]);
            words[first + 4 + i] = _mm512_extracti64x4_epi64(lines[i], 1);
        }
    }
    words[24] = _mm256_setr_epi64x((long long)each[0][24], (long long)each[1][24], (long long)each[2][24],
                                   (long long)each[3][24]);

    keccak_rounds(words);

    KECCAK_UNROLLED
    for (unsigned i = 0; i < 4; i++)
        each[i][24] = (uint64_t)words[24][i];
    KECCAK_UNROLLED
    for (unsigned first = 0; first < 24; first += 8) {
        KECCAK_UNROLLED
        for (unsigned i = 0; i < 4; i++)
            lines[i] = _mm512_inserti64x4(_mm512_castsi256_si512(words[first + i]), words[first + 4 + i], 1);
        transpose_halves(lines);
        KECCAK_UNROLLED
        for (unsigned i = 0; i < 4; i++)
            _mm512_storeu_si512(each[i] + first, lines[i]);
    }
}
