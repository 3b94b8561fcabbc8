/* AES-256 on AES-NI, and the doubling in GF(2^128) that CMAC and GMAC both need. */
#ifndef KB_MAC_X86_AES_H
#define KB_MAC_X86_AES_H

#include <immintrin.h>
#include <stdint.h>

#include "common/unroll.h"

enum { AES_ROUNDS = 14 };

typedef __m128i block;

#define REVERSAL _mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)

static inline block load_block(const uint8_t *in)
{
    return _mm_loadu_si128((const block *)in);
}

static inline block reversed(block x)
{
    return _mm_shuffle_epi8(x, REVERSAL);
}

/* With one word in all four columns, ShiftRows does nothing, so aesenclast gives SubWord. It is several
 * times as fast as aeskeygenassist. */
static inline void expand_key(block keys[AES_ROUNDS + 1], const uint8_t key[32])
{
    keys[0] = load_block(key);
    keys[1] = load_block(key + 16);
    KB_UNROLL(13)
    for (int i = 2; i <= AES_ROUNDS; i++) {
        const block last_word =
            _mm_shuffle_epi8(keys[i - 1], _mm_set1_epi32(i & 1 ? 0x0f0e0d0c : 0x0c0f0e0d));
        block sums = keys[i - 2] ^ _mm_slli_si128(keys[i - 2], 4);
        sums ^= _mm_slli_si128(sums, 8);
        keys[i] = _mm_aesenclast_si128(last_word, sums ^ _mm_set1_epi32(i & 1 ? 0 : 1 << (i / 2 - 1)));
    }
}

/* All rounds, on a block to which keys[0] has been added. `last` stands for keys[AES_ROUNDS]. */
static inline block rounds(block x, const block keys[AES_ROUNDS + 1], block last)
{
    KB_UNROLL(13)
    for (int i = 1; i < AES_ROUNDS; i++)
        x = _mm_aesenc_si128(x, keys[i]);
    return _mm_aesenclast_si128(x, last);
}

static inline block encrypt(block x, const block keys[AES_ROUNDS + 1])
{
    return rounds(x ^ keys[0], keys, keys[AES_ROUNDS]);
}

/* Shifts a little-endian number left, and adds `overflow` if a bit fell out. */
static inline block doubled(block x, block overflow)
{
    const block top = _mm_srai_epi32(_mm_shuffle_epi32(x, 0xff), 31);
    return (_mm_slli_epi64(x, 1) | _mm_slli_si128(_mm_srli_epi64(x, 63), 8)) ^ (top & overflow);
}

#endif
