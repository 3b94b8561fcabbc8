/* GMAC of SP 800-38D with AES-256 and a zero IV, on PCLMULQDQ.
 *
 * With its bytes reversed, a block of GHASH is an element of the field of RFC 8452, whose products carry a
 * factor x^-128 and are reduced by two multiplications. The key is doubled once to make up for the reversal.
 */
#include "aes.h"
#include "mac/mac.h"
#include "window.h"

/* Blocks for each reduction. */
enum { GROUP = 8 };

#define MODULUS_TOP ((long long)0xc200000000000000)

static inline block swapped(block x)
{
    return _mm_shuffle_epi32(x, 0x4e);
}

/* The sum of a[i] b[i] for i < count, by Karatsuba. a[0] comes last, as it waits for the group before. */
static inline __attribute__((always_inline)) block dot(const block *a, const block *b, int count)
{
    block low = {0}, middle = {0}, high = {0};
    KB_UNROLL(8)
    for (int i = count - 1; i >= 0; i--) {
        low ^= _mm_clmulepi64_si128(a[i], b[i], 0x00);
        high ^= _mm_clmulepi64_si128(a[i], b[i], 0x11);
        middle ^= _mm_clmulepi64_si128(a[i] ^ swapped(a[i]), b[i] ^ swapped(b[i]), 0x00);
    }
    const block modulus = _mm_set1_epi64x(MODULUS_TOP);
    middle ^= low ^ high ^ swapped(low) ^ _mm_clmulepi64_si128(low, modulus, 0x00);
    return high ^ swapped(middle) ^ _mm_clmulepi64_si128(middle, modulus, 0x00);
}

int kb_mac(uint8_t tag[KB_MAC_TAG_BYTES], const uint8_t key[KB_MAC_KEY_BYTES], const uint8_t *message,
           size_t len)
{
    block keys[AES_ROUNDS + 1], powers[GROUP]; /* powers[GROUP - n] is H^n */
    expand_key(keys, key);
    const block h = reversed(encrypt(_mm_setzero_si128(), keys));
    const block mask = encrypt(_mm_set_epi32(1 << 24, 0, 0, 0), keys);
    powers[GROUP - 1] = doubled(h, _mm_set_epi64x(MODULUS_TOP, 1));
    KB_UNROLL(8)
    for (int n = 2; n <= GROUP; n++)
        powers[GROUP - n] = dot(&powers[GROUP - n / 2], &powers[GROUP - (n + 1) / 2], 1);

    const ptrdiff_t blocks = ((ptrdiff_t)len + 15) / 16;
    block sum = {0};
    for (ptrdiff_t first = -(-blocks & (GROUP - 1)); first < blocks; first += GROUP) {
        uint8_t spare[16 * GROUP];
        const uint8_t *bytes = window(spare, sizeof spare, message, (ptrdiff_t)len, 16 * first);
        block group[GROUP];
        KB_UNROLL(8)
        for (size_t i = 0; i < GROUP; i++)
            group[i] = reversed(load_block(bytes + 16 * i));
        group[0] ^= sum;
        sum = dot(group, powers, GROUP);
    }
    sum ^= _mm_set_epi64x(8 * (long long)len, 0);
    _mm_storeu_si128((block *)tag, reversed(dot(&sum, &powers[GROUP - 1], 1)) ^ mask);
    return 0;
}
