/* Poly1305 of RFC 8439 on AVX-512 IFMA. Each of eight lanes takes every eighth block, and two vectors share a
 * reduction. */
#include <immintrin.h>

#include "common/bytes.h"
#include "common/unroll.h"
#include "mac/mac.h"
#include "window.h"

#define INLINE    static inline __attribute__((always_inline))
#define EACH_LIMB KB_UNROLL(3)
#define MASK_44   (((uint64_t)1 << 44) - 1)
#define MASK_42   (((uint64_t)1 << 42) - 1)

enum { LIMBS = 3, VECTOR_BYTES = 8 * 16 };

typedef uint64_t lanes __attribute__((vector_size(64)));
__extension__ typedef unsigned __int128 wide;

/* Eight numbers modulo 2^130 - 5, in limbs of 44, 44 and 42 bits. */
typedef struct {
    lanes limb[LIMBS];
} numbers;

INLINE numbers split(lanes low, lanes high)
{
    return (numbers){{low & MASK_44, (low >> 44 | high << 20) & MASK_44, high >> 24}};
}

/* The sum of a[n] b[n] for n < count <= 2. a[0] comes last, as it waits for the step before.
 * In: a's limbs exceed their sizes by two bits at most, and b's by one. Out: limbs below 2^57. */
INLINE numbers dot(const numbers *a, const numbers *b, int count)
{
    lanes low[LIMBS] = {{0}}, high[LIMBS] = {{0}};
    KB_UNROLL(2)
    for (int n = count - 1; n >= 0; n--) {
        KB_UNROLL(9)
        for (unsigned term = 0; term < LIMBS * LIMBS; term++) {
            const unsigned k = term / LIMBS, i = term % LIMBS;
            const lanes own = b[n].limb[(k + LIMBS - i) % LIMBS]; /* 2^132 is 20 */
            const __m512i x = (__m512i)a[n].limb[i], y = (__m512i)(i > k ? (own << 4) + (own << 2) : own);
            low[k] = (lanes)_mm512_madd52lo_epu64((__m512i)low[k], x, y);
            high[k] = (lanes)_mm512_madd52hi_epu64((__m512i)high[k], x, y);
        }
    }
    const lanes top = (low[2] >> 42) + (high[2] << 10);
    return (numbers){
        {low[0] + top + (top << 2), low[1] + (high[0] << 8), (low[2] & MASK_42) + (high[1] << 8)}};
}

/* Out: the limbs exceed their sizes by less than one bit. */
INLINE numbers carried(numbers x)
{
    const lanes third = x.limb[2] + (x.limb[1] >> 44), over = third >> 42;
    return (numbers){{(x.limb[0] & MASK_44) + over + (over << 2), (x.limb[1] & MASK_44) + (x.limb[0] >> 44),
                      third & MASK_42}};
}

INLINE numbers product(numbers a, numbers b)
{
    return carried(dot(&a, &b, 1));
}

/* r^2 in every lane. One product is done sooner in the general registers. The key's clamping makes `high` a
 * multiple of 4, so 2^128 high is 5 high / 4. */
INLINE numbers square(uint64_t low, uint64_t high)
{
    const wide first = (wide)low * low + (wide)high * (high + (high >> 2));
    const wide second = (wide)(2 * low) * high + (first >> 64);
    const lanes none = {0};
    numbers x = split(none + (uint64_t)first, none + (uint64_t)second);
    /* What lies above 2^128 has 58 bits. */
    const uint64_t top = (uint64_t)(second >> 64), over = 5 * (top >> 2);
    x.limb[0] += over & MASK_44, x.limb[1] += over >> 44, x.limb[2] += (top & 3) << 40;
    return x;
}

INLINE numbers blend(__mmask8 mask, numbers set, numbers clear)
{
    EACH_LIMB
    for (unsigned i = 0; i < LIMBS; i++)
        set.limb[i] = (lanes)_mm512_mask_mov_epi64((__m512i)clear.limb[i], mask, (__m512i)set.limb[i]);
    return set;
}

INLINE numbers first_lane(numbers x)
{
    EACH_LIMB
    for (unsigned i = 0; i < LIMBS; i++)
        x.limb[i] = (lanes)_mm512_broadcastq_epi64(_mm512_castsi512_si128((__m512i)x.limb[i]));
    return x;
}

/* Adds the eight blocks from byte `at` on. */
INLINE numbers plus_blocks(numbers sum, const uint8_t *message, ptrdiff_t len, ptrdiff_t at)
{
    const __m512i even = _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14);
    __m512i a, b;
    lanes top = (lanes){0} + ((uint64_t)1 << 40);
    if (__builtin_expect(at >= 0 && at + VECTOR_BYTES <= len, 1)) {
        a = _mm512_loadu_si512(message + at), b = _mm512_loadu_si512(message + at + 64);
    } else {
        a = window_vector(message, len, at), b = window_vector(message, len, at + 64);
        if (len - at < VECTOR_BYTES)
            b = _mm512_mask_set1_epi8(b, 1ull << (len - at - 64), 1);
        /* Only a whole block of the message has its bit 128 set. A start before the message wraps round. */
        top &= (lanes)((lanes)(8 * even + at) < (uint64_t)(len & -16));
    }
    numbers blocks =
        split((lanes)_mm512_permutex2var_epi64(a, even, b), (lanes)_mm512_permutex2var_epi64(a, even + 1, b));
    blocks.limb[2] |= top;
    EACH_LIMB
    for (unsigned i = 0; i < LIMBS; i++)
        sum.limb[i] += blocks.limb[i];
    return sum;
}

/* The sum of the lanes, fully reduced, without its top two bits. */
INLINE wide total(numbers x)
{
    uint64_t limb[LIMBS];
    EACH_LIMB
    for (unsigned i = 0; i < LIMBS; i++)
        limb[i] = (uint64_t)_mm512_reduce_add_epi64((__m512i)x.limb[i]);
    const wide below = ((wide)1 << 88) - 1, low = limb[0] + 5 * (limb[2] >> 42) + ((wide)limb[1] << 44);
    /* The number is below 2^130 + 2^105, so the modulus is taken off once at most. */
    const uint64_t top = (limb[2] & MASK_42) + (uint64_t)(low >> 88);
    const uint64_t over = (top + (uint64_t)(((low & below) + 5) >> 88)) >> 42;
    return (low & below) + ((wide)top << 88) + (wide)(5 * over);
}

int kb_mac(uint8_t tag[KB_MAC_TAG_BYTES], const uint8_t key[KB_MAC_KEY_BYTES], const uint8_t *message,
           size_t len)
{
    const lanes none = {0};
    const uint64_t r_low = kb_load64(key) & 0x0ffffffc0fffffff,
                   r_high = kb_load64(key + 8) & 0x0ffffffc0ffffffc;
    const numbers r = split(none + r_low, none + r_high), r2 = square(r_low, r_high);
    const numbers two = blend(0x55, r2, r), four = blend(0x33, product(two, r2), two);
    const numbers last = blend(0x0f, product(four, first_lane(four)), four); /* r^8 down to r */
    const numbers r8 = first_lane(last), powers[2] = {product(r8, r8), r8}, zero = split(none, none);
    numbers sum = zero;

    const ptrdiff_t end = ((ptrdiff_t)len + 15) / 16 * 16 - VECTOR_BYTES;
    for (ptrdiff_t at = -(-end & (2 * VECTOR_BYTES - 1)); at < end; at += 2 * VECTOR_BYTES) {
        const numbers pair[2] = {plus_blocks(sum, message, (ptrdiff_t)len, at),
                                 plus_blocks(zero, message, (ptrdiff_t)len, at + VECTOR_BYTES)};
        sum = carried(dot(pair, powers, 2));
    }
    sum = plus_blocks(sum, message, (ptrdiff_t)len, end);

    wide s;
    memcpy(&s, key + 16, sizeof s);
    s += total(dot(&sum, &last, 1));
    /* In one piece, since a load of the tag would have to wait for two. */
    _mm_storeu_si128((__m128i *)tag, _mm_set_epi64x((long long)(s >> 64), (long long)s));
    return 0;
}
