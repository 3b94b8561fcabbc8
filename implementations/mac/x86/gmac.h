/* GMAC of SP 800-38D with AES-256 and a zero IV, on PCLMULQDQ or VPCLMULQDQ.
 *
 * With its bytes reversed, a block of GHASH is an element of the field of RFC 8452, whose products carry a
 * factor x^-128 and are reduced by two multiplications. The key is doubled once to make up for the reversal.
 * Each of a vector's LANES takes every LANES-th block, and GROUP vectors share a reduction. */
#include "aes.h"
#include "mac/mac.h"
#include "window.h"

#if defined(__VPCLMULQDQ__) && defined(__AVX512BW__)
enum { LANES = 4, GROUP = 4 };
typedef __m512i blocks;
#define times            _mm512_clmulepi64_epi128
#define shuffle_bytes    _mm512_shuffle_epi8
#define swapped(x)       _mm512_shuffle_epi32(x, _MM_PERM_BADC)
#define in_every_lane(x) _mm512_broadcast_i32x4(x)
#elif defined(__VPCLMULQDQ__)
enum { LANES = 2, GROUP = 4 };
typedef __m256i blocks;
#define times            _mm256_clmulepi64_epi128
#define shuffle_bytes    _mm256_shuffle_epi8
#define swapped(x)       _mm256_shuffle_epi32(x, 0x4e)
#define in_every_lane(x) _mm256_broadcastsi128_si256(x)
#else
enum { LANES = 1, GROUP = 8 };
typedef __m128i blocks;
#define times            _mm_clmulepi64_si128
#define shuffle_bytes    _mm_shuffle_epi8
#define swapped(x)       _mm_shuffle_epi32(x, 0x4e)
#define in_every_lane(x) (x)
#endif

#define INLINE      static inline __attribute__((always_inline))
#define MODULUS_TOP ((long long)0xc200000000000000)

/* The sum of a[i] b[i] for i < count, by Karatsuba. a[0] comes last, as it waits for the group before. */
INLINE blocks dot(const blocks *a, const blocks *b, int count)
{
    blocks low = {0}, middle = {0}, high = {0};
    KB_UNROLL(8)
    for (int i = count - 1; i >= 0; i--) {
        low ^= times(a[i], b[i], 0x00);
        high ^= times(a[i], b[i], 0x11);
        middle ^= times(a[i] ^ swapped(a[i]), b[i] ^ swapped(b[i]), 0x00);
    }
    const blocks modulus = (blocks){0} + MODULUS_TOP;
    middle ^= low ^ high ^ swapped(low) ^ times(low, modulus, 0x00);
    return high ^ swapped(middle) ^ times(middle, modulus, 0x00);
}

INLINE blocks product(blocks a, blocks b)
{
    return dot(&a, &b, 1);
}

INLINE blocks load_reversed(const uint8_t *bytes)
{
    blocks x;
    memcpy(&x, bytes, sizeof x);
    return shuffle_bytes(x, in_every_lane(REVERSAL));
}

/* All ones in the lanes whose bits are set. */
INLINE blocks lane_mask(unsigned lanes)
{
    blocks mask = {0};
    KB_UNROLL(8)
    for (unsigned i = 0; i < 2 * LANES; i++)
        mask[i] = -(long long)(lanes >> i / 2 & 1);
    return mask;
}

int kb_mac(uint8_t tag[KB_MAC_TAG_BYTES], const uint8_t key[KB_MAC_KEY_BYTES], const uint8_t *message,
           size_t len)
{
    block keys[AES_ROUNDS + 1];
    expand_key(keys, key);
    const block h = reversed(encrypt(_mm_setzero_si128(), keys));
    const block mask = encrypt(_mm_set_epi32(1 << 24, 0, 0, 0), keys);

    /* `last` gets H^LANES down to H, and powers[GROUP - n] is H^(n LANES). */
    blocks step = in_every_lane(doubled(h, _mm_set_epi64x(MODULUS_TOP, 1))), last = step, powers[GROUP];
    KB_UNROLL(2)
    for (unsigned n = 1; n < LANES; n *= 2) {
        const blocks earlier = lane_mask(n == 1 ? 0x5 : 0x3);
        last = (product(last, step) & earlier) | (last & ~earlier);
        step = product(step, step);
    }
    powers[GROUP - 1] = step;
    KB_UNROLL(8)
    for (int n = 2; n <= GROUP; n++)
        powers[GROUP - n] = product(powers[GROUP - n / 2], powers[GROUP - (n + 1) / 2]);

    /* The last vector ends with the block of lengths. */
    uint8_t spare[sizeof powers];
    const ptrdiff_t end = (((ptrdiff_t)len + 15) / 16 + 1 - LANES) * 16;
    blocks sum = {0};
    for (ptrdiff_t at = -(-end & (ptrdiff_t)(sizeof spare - 1)); at < end; at += sizeof spare) {
        const uint8_t *bytes = window(spare, sizeof spare, message, (ptrdiff_t)len, at);
        blocks group[GROUP];
        KB_UNROLL(8)
        for (size_t i = 0; i < GROUP; i++)
            group[i] = load_reversed(bytes + sizeof(blocks) * i);
        group[0] ^= sum;
        sum = dot(group, powers, GROUP);
    }
    if (LANES > 1)
        sum ^= load_reversed(window(spare, sizeof(blocks), message, (ptrdiff_t)len, end));
    sum ^= in_every_lane(_mm_set_epi64x(8 * (long long)len, 0)) & lane_mask(1 << (LANES - 1));
    sum = product(sum, last);

    block lanes[LANES];
    memcpy(lanes, &sum, sizeof sum);
    for (size_t i = 1; i < LANES; i++)
        lanes[0] ^= lanes[i];
    _mm_storeu_si128((block *)tag, reversed(lanes[0]) ^ mask);
    return 0;
}
