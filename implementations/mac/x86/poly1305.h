/* Poly1305 of RFC 8439 on AVX2. Each of four lanes takes every fourth block, and two vectors share a
 * reduction. */
#include <immintrin.h>

#include "common/bytes.h"
#include "common/unroll.h"
#include "mac/mac.h"
#include "window.h"

#define INLINE    static inline __attribute__((always_inline))
#define EACH_LIMB KB_UNROLL(5)

enum { VECTOR_BYTES = 4 * 16, LIMBS = 5, LIMB_BITS = 26, LIMB_MASK = (1 << LIMB_BITS) - 1 };

typedef uint64_t lanes __attribute__((vector_size(32)));
__extension__ typedef unsigned __int128 wide;

/* Four numbers modulo 2^130 - 5. */
typedef struct {
    lanes limb[LIMBS];
} numbers;

INLINE numbers split(lanes low, lanes high)
{
    return (numbers){{low & LIMB_MASK, low >> 26 & LIMB_MASK, (low >> 52 | high << 12) & LIMB_MASK,
                      high >> 14 & LIMB_MASK, high >> 40}};
}

INLINE void carry(numbers *x, unsigned from)
{
    const lanes over = x->limb[from] >> LIMB_BITS;
    x->limb[from] &= LIMB_MASK;
    x->limb[(from + 1) % LIMBS] += from + 1 < LIMBS ? over : over + (over << 2);
}

/* sum += a b. In: limbs below 2^28 in a, and 2^27 in b, so it adds less than 2^60 to each. */
INLINE void add_product(numbers *sum, const numbers *a, const numbers *b)
{
    EACH_LIMB
    for (unsigned i = 0; i < LIMBS; i++) {
        EACH_LIMB
        for (unsigned j = 0; j < LIMBS; j++) {
            const lanes factor = i + j < LIMBS ? b->limb[j] : b->limb[j] + (b->limb[j] << 2);
            lanes *limb = &sum->limb[(i + j) % LIMBS];
            *limb += (lanes)_mm256_mul_epu32((__m256i)a->limb[i], (__m256i)factor);
            /* Otherwise GCC forms all 25 products first, and spills them. */
            __asm__("" : "+x"(*limb));
        }
    }
}

/* x + a b, where x is zero or one product. Out: limbs below 2^26 + 2^12. */
INLINE numbers plus_product(numbers x, const numbers *a, const numbers *b)
{
    add_product(&x, a, b);
    /* Two chains side by side. */
    carry(&x, 0), carry(&x, 3), carry(&x, 1), carry(&x, 4), carry(&x, 2), carry(&x, 0), carry(&x, 3);
    return x;
}

INLINE numbers product(const numbers *a, const numbers *b)
{
    const numbers zero = {0};
    return plus_product(zero, a, b);
}

INLINE numbers blend(lanes mask, numbers set, const numbers *clear)
{
    EACH_LIMB
    for (unsigned i = 0; i < LIMBS; i++)
        set.limb[i] = (set.limb[i] & mask) | (clear->limb[i] & ~mask);
    return set;
}

/* Adds the four blocks from byte `at` on. Unpacking leaves them in the order 0, 2, 1, 3. */
INLINE void add_blocks(numbers *sum, const uint8_t *message, ptrdiff_t len, ptrdiff_t at)
{
    uint8_t spare[VECTOR_BYTES];
    const uint8_t *bytes = window(spare, sizeof spare, message, len, at);
    if (len - at < VECTOR_BYTES)
        spare[len - at] = 1;
    const __m256i a = _mm256_loadu_si256((const __m256i *)bytes),
                  b = _mm256_loadu_si256((const __m256i *)bytes + 1);
    numbers blocks = split((lanes)_mm256_unpacklo_epi64(a, b), (lanes)_mm256_unpackhi_epi64(a, b));
    /* Only a whole block of the message has its bit 128 set. A start before the message wraps round. */
    lanes whole = ~(lanes){0};
    if (bytes == spare)
        whole = (lanes)((lanes){0, 32, 16, 48} + (uint64_t)at < (uint64_t)(len & -16));
    blocks.limb[4] |= whole & 1 << 24;
    EACH_LIMB
    for (unsigned i = 0; i < LIMBS; i++)
        sum->limb[i] += blocks.limb[i];
}

/* The sum of the lanes, fully reduced, without its top two bits. */
INLINE wide total(const numbers *x)
{
    uint64_t limb[LIMBS];
    EACH_LIMB
    for (unsigned i = 0; i < LIMBS; i++)
        limb[i] = x->limb[i][0] + x->limb[i][1] + x->limb[i][2] + x->limb[i][3];
    const wide below = ((wide)1 << 104) - 1;
    const wide low = limb[0] + 5 * (limb[4] >> LIMB_BITS) + (limb[1] << 26) + ((wide)limb[2] << 52) +
                     ((wide)limb[3] << 78);
    /* The number is below 2^130 + 2^107, so the modulus is taken off once at most. */
    const uint64_t top = (limb[4] & LIMB_MASK) + (uint64_t)(low >> 104);
    const uint64_t over = (top + (uint64_t)(((low & below) + 5) >> 104)) >> LIMB_BITS;
    return (low & below) + ((wide)top << 104) + (wide)(5 * over);
}

int kb_mac(uint8_t tag[KB_MAC_TAG_BYTES], const uint8_t key[KB_MAC_KEY_BYTES], const uint8_t *message,
           size_t len)
{
    const lanes none = {0}, all = ~none;
    const numbers r =
        split(none + (kb_load64(key) & 0x0ffffffc0fffffff), none + (kb_load64(key + 8) & 0x0ffffffc0ffffffc));
    const numbers r2 = product(&r, &r), lower = blend((lanes){all[0], all[0], 0, 0}, r2, &r);
    const numbers upper = product(&lower, &r2);                               /* r^4, r^4, r^3, r^3 */
    const numbers last = blend((lanes){all[0], 0, all[0], 0}, upper, &lower); /* r^4, r^2, r^3, r */
    numbers r4, sum = {0};
    EACH_LIMB
    for (unsigned i = 0; i < LIMBS; i++)
        r4.limb[i] = (lanes)_mm256_permute4x64_epi64((__m256i)upper.limb[i], 0);
    const numbers r8 = product(&r4, &r4);

    const ptrdiff_t end = ((ptrdiff_t)len + 15) / 16 * 16 - VECTOR_BYTES;
    ptrdiff_t at = -(-end & (VECTOR_BYTES - 1));
    if (at < end && (end - at) / VECTOR_BYTES % 2) {
        add_blocks(&sum, message, (ptrdiff_t)len, at);
        sum = product(&sum, &r4);
        at += VECTOR_BYTES;
    }
    for (; at < end; at += 2 * (ptrdiff_t)VECTOR_BYTES) {
        numbers second = {0}, next = {0};
        add_blocks(&second, message, (ptrdiff_t)len, at + VECTOR_BYTES);
        add_product(&next, &second, &r4);
        add_blocks(&sum, message, (ptrdiff_t)len, at);
        sum = plus_product(next, &sum, &r8);
    }
    add_blocks(&sum, message, (ptrdiff_t)len, end);
    sum = product(&sum, &last);

    wide s;
    memcpy(&s, key + 16, sizeof s);
    s += total(&sum);
    memcpy(tag, &s, sizeof s);
    return 0;
}
