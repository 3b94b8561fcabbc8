/* gf255v is one field element in each of GF255V_LANES lanes of 64 bits: 8 with IFMA, 4 with AVX2, else 1.
 *
 * A product is left unreduced. Up to three of them may be added or subtracted, and gf255v_carry then makes
 * the result a factor again. Only a single product, or a factor, may be subtracted. */
#ifndef X25519_LANES_H
#define X25519_LANES_H

#include "division.h"

#define GF255V_EACH_LIMB KB_UNROLL(10)

#if defined(X25519_X86) && defined(__AVX512IFMA__)
#include "x86/field_ifma.h"
#elif defined(X25519_X86)
#include "x86/field_avx2.h"
#else
#define GF255V_LANES    1
enum { GF255V_LIMBS = 5, GF255V_BIAS_BITS = 1 };
typedef uint64_t gf255v_limb;
typedef gf255 gf255v;
#define gf255v_multiply gf255_multiply
#define gf255v_carry(x) (x)
#endif

/* The bit at which limb i starts. */
GF255_INLINE unsigned gf255v_offset(unsigned i)
{
    return (255 * i + GF255V_LIMBS - 1) / GF255V_LIMBS;
}

GF255_INLINE uint64_t gf255v_mask(unsigned i)
{
    return ((uint64_t)1 << (gf255v_offset(i + 1) - gf255v_offset(i))) - 1;
}

/* Limb i of a multiple of the modulus. It is larger than that of any product. */
GF255_INLINE uint64_t gf255v_bias(unsigned i)
{
    return (gf255v_mask(i) - (i ? 0 : 18)) << GF255V_BIAS_BITS;
}

GF255_INLINE gf255v gf255v_add(gf255v a, gf255v b)
{
    GF255V_EACH_LIMB
    for (unsigned i = 0; i < GF255V_LIMBS; i++)
        a.limb[i] += b.limb[i];
    return a;
}

GF255_INLINE gf255v gf255v_subtract(gf255v a, gf255v b)
{
    GF255V_EACH_LIMB
    for (unsigned i = 0; i < GF255V_LIMBS; i++)
        a.limb[i] += gf255v_bias(i) - b.limb[i];
    return a;
}

/* A factor from the lowest 255 bits of four words. */
GF255_INLINE gf255v gf255v_from_words(const gf255v_limb words[4])
{
    gf255v a;
    GF255V_EACH_LIMB
    for (unsigned i = 0; i < GF255V_LIMBS; i++) {
        const unsigned word = gf255v_offset(i) / 64, shift = gf255v_offset(i) % 64;
        a.limb[i] = words[word] >> shift;
        if (gf255v_offset(i + 1) > 64 * (word + 1))
            a.limb[i] |= words[word + 1] << (64 - shift);
        a.limb[i] &= gf255v_mask(i);
    }
    return a;
}

/* The same factor in every lane, from 32 bytes whose last bit is ignored. */
GF255_INLINE gf255v gf255v_decode(const void *bytes)
{
    gf255v_limb words[4] = {0};
    for (size_t i = 0; i < 4; i++)
        words[i] += kb_load64((const uint8_t *)bytes + 8 * i);
    return gf255v_from_words(words);
}

/* In: a factor. */
GF255_INLINE gf255 gf255v_lane(gf255v a, unsigned lane)
{
    uint64_t limbs[GF255V_LIMBS][GF255V_LANES];
    memcpy(limbs, &a, sizeof limbs);
    gf255 one = {{0}};
    GF255V_EACH_LIMB
    for (unsigned i = 0; i < GF255V_LIMBS; i++)
        one.limb[gf255v_offset(i) / 51] += limbs[i][lane] << gf255v_offset(i) % 51;
    return one;
}

#if GF255V_LANES > 1
/* Lane i of the result is lane from[i] of a. `from` may be secret. */
GF255_INLINE gf255v gf255v_permute(gf255v a, gf255v_limb from)
{
    GF255V_EACH_LIMB
    for (unsigned i = 0; i < GF255V_LIMBS; i++)
        a.limb[i] = gf255v_permute_limb(a.limb[i], from);
    return a;
}
#endif

GF255_INLINE void x25519_clamp(uint64_t words[4], const uint8_t scalar[32])
{
    memcpy(words, scalar, 32);
    words[0] &= ~(uint64_t)7;
    words[3] = (words[3] & UINT64_MAX >> 1) | (uint64_t)1 << 62;
}

#endif
