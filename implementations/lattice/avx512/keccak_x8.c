/* Eight Keccak permutations at once. */
#include "lattice/batch.h"
#include "transpose.h"

typedef __m512i keccak_word;
#define KECCAK_REGISTERS "zmm"

#include "common/keccak_avx512.h"

KECCAK_INLINE void transpose(__m512i v[8])
{
    transpose_halves(v);
    transpose_halves(v + 4);
    KECCAK_UNROLLED
    for (unsigned i = 0; i < 4; i++)
        trade_halves(&v[i], &v[i + 4]);
}

void keccak_f1600_x8(uint64_t *const states[8])
{
    keccak_word words[25];
    KECCAK_UNROLLED
    for (unsigned first = 0; first < 24; first += 8) {
        KECCAK_UNROLLED
        for (unsigned i = 0; i < 8; i++)
            words[first + i] = _mm512_loadu_si512(states[i] + first);
        transpose(words + first);
    }
    words[24] =
        _mm512_setr_epi64((long long)states[0][24], (long long)states[1][24], (long long)states[2][24],
                          (long long)states[3][24], (long long)states[4][24], (long long)states[5][24],
                          (long long)states[6][24], (long long)states[7][24]);

    keccak_rounds(words);

    uint64_t last[8];
    _mm512_storeu_si512(last, words[24]);
    KECCAK_UNROLLED
    for (unsigned first = 0; first < 24; first += 8) {
        transpose(words + first);
        KECCAK_UNROLLED
        for (unsigned i = 0; i < 8; i++)
            _mm512_storeu_si512(states[i] + first, words[first + i]);
    }
    KECCAK_UNROLLED
    for (unsigned i = 0; i < 8; i++)
        states[i][24] = last[i];
}
