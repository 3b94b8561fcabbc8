/* 2^521 = 1 mod p, so reducing is adding the bits above the 521st to those below. */
#include "field.h"

#include <string.h>

#include "common/bytes.h"
#include "common/ct.h"
#include "common/unroll.h"

__extension__ typedef unsigned __int128 wide;

enum { TOP = FE_WORDS - 1, TOP_BITS = 521 - 64 * TOP, TOP_MASK = (1 << TOP_BITS) - 1 };

static const fe p = {{~0ull, ~0ull, ~0ull, ~0ull, ~0ull, ~0ull, ~0ull, ~0ull, TOP_MASK}};

void fe_from_secret(fe *out, const uint8_t *in, size_t len)
{
    *out = (fe){{0}};
    memcpy(out->word, in, len);
}

int fe_decode_unit(fe *out, const uint8_t in[FE_BYTES])
{
    static const fe zero;
    *out = zero;
    memcpy(out->word, in, FE_BYTES);
    const int valid =
        out->word[TOP] <= TOP_MASK && memcmp(out, &zero, sizeof zero) != 0 && memcmp(out, &p, sizeof p) != 0;
    return valid ? 0 : -1;
}

void fe_encode(uint8_t out[FE_BYTES], const fe *a)
{
    memcpy(out, a->word, FE_BYTES);
}

/* Also right if one input is p. With s = a + b + 1, bit 521 of s says whether a + b >= p.
 * If so, a + b - p is s without that bit; if not, a + b is s - 1. */
void fe_add(fe *out, const fe *a, const fe *b)
{
    uint64_t s[FE_WORDS];
    wide carry = 1;
    KB_UNROLL(9)
    for (int i = 0; i < FE_WORDS; i++, carry >>= 64) {
        carry += (wide)a->word[i] + b->word[i];
        s[i] = (uint64_t)carry;
    }
    const uint64_t minus_one_or_zero = kb_ct_mask(1 - (s[TOP] >> TOP_BITS));
    carry = 0;
    KB_UNROLL(9)
    for (int i = 0; i < FE_WORDS; i++, carry >>= 64) {
        carry += (wide)s[i] + minus_one_or_zero;
        out->word[i] = (uint64_t)carry;
    }
    out->word[TOP] &= TOP_MASK;
}

void fe_sub(fe *out, const fe *a, const fe *b)
{
    fe negated; /* p - b, in (0, p] */
    for (int i = 0; i < FE_WORDS; i++)
        negated.word[i] = p.word[i] ^ b->word[i];
    fe_add(out, a, &negated);
}

/* Nine limbs of 58 bits leave room to sum a column of products without carries. */
enum { LIMB_BITS = 58 };
static const uint64_t limb_mask = (UINT64_C(1) << LIMB_BITS) - 1;

static inline void to_limbs(uint64_t limb[FE_WORDS], const fe *a)
{
    limb[0] = a->word[0] & limb_mask;
    KB_UNROLL(9)
    for (int i = 1; i < FE_WORDS; i++) /* it starts 6i bits below word i */
        limb[i] = (a->word[i - 1] >> (64 - 6 * i) | a->word[i] << 6 * i) & limb_mask;
}

void fe_mul(fe *out, const fe *a, const fe *b)
{
    uint64_t x[FE_WORDS], y[FE_WORDS], limb[FE_WORDS];
    to_limbs(x, a);
    to_limbs(y, b);
    wide sum = 0; /* below 2^121 */
    KB_UNROLL(9)
    for (int k = 0; k < FE_WORDS; k++) {
        sum >>= LIMB_BITS;
        KB_UNROLL(9)
        for (int i = 0; i < FE_WORDS; i++) /* 2^(9 * 58) = 2 */
            sum += (wide)x[i] * (i <= k ? y[k - i] : 2 * y[FE_WORDS + k - i]);
        limb[k] = (uint64_t)sum & limb_mask;
    }
    fe low, high = {{(uint64_t)(sum >> (LIMB_BITS - 1))}}; /* low <= p */
    KB_UNROLL(9)
    for (int i = 0; i < TOP; i++)
        low.word[i] = limb[i] >> 6 * i | limb[i + 1] << (LIMB_BITS - 6 * i);
    low.word[TOP] = limb[TOP] >> 6 * TOP & TOP_MASK;
    fe_add(out, &low, &high);
}

void fe_pow(fe *out, const fe *a, size_t exponent)
{
    fe result = {{1}}, square = *a;
    for (; exponent; exponent >>= 1) {
        if (exponent & 1)
            fe_mul(&result, &result, &square);
        fe_mul(&square, &square, &square);
    }
    *out = result;
}

/* The inversion works on whole numbers below 2^521. This is a += b, or a -= b if `negate` is all ones. */
static inline void add_whole(fe *a, const fe *b, uint64_t negate)
{
    uint64_t carry = negate & 1;
    KB_UNROLL(9)
    for (int i = 0; i < FE_WORDS; i++) {
        const uint64_t term = (b->word[i] ^ negate) + carry;
        a->word[i] += term;
        carry = (term < carry) + (a->word[i] < term);
    }
}

/* Divides `even` by 2^n and multiplies `other` by it, for 0 < n < 64. */
static inline void move_twos(fe *even, fe *other, unsigned n)
{
    KB_UNROLL(9)
    for (int i = 0; i < TOP; i++) {
        even->word[i] = even->word[i] >> n | even->word[i + 1] << (64 - n);
        other->word[TOP - i] = other->word[TOP - i] << n | other->word[TOP - i - 1] >> (64 - n);
    }
    even->word[TOP] >>= n;
    other->word[0] <<= n;
}

/* Kaliski's binary algorithm. Throughout, a x[0] = v[0] 2^k and a x[1] = -v[1] 2^k mod p, and
 * v[0] x[1] + v[1] x[0] = p, which bounds x. It ends with both v at 1, and dividing by 2^k is a rotation. */
void fe_invert(fe *out, const fe *a)
{
    fe v[2] = {*a, p}, x[2] = {{{1}}, {{0}}};
    unsigned k = 0, larger = 0;
    for (;;) {
        while (v[larger].word[0] % 2 == 0) {
            const unsigned n = (unsigned)__builtin_ctzll(v[larger].word[0] | UINT64_C(1) << 63);
            move_twos(&v[larger], &x[!larger], n);
            k += n;
        }
        int top = TOP;
        while (top >= 0 && v[0].word[top] == v[1].word[top])
            top--;
        if (top < 0)
            break;
        larger = v[1].word[top] > v[0].word[top];
        add_whole(&v[larger], &v[!larger], UINT64_MAX);
        add_whole(&x[larger], &x[!larger], 0);
    }
    fe power = {{0}};
    unsigned exponent = 2 * 521 - k; /* k is at most the bits of a and of p */
    while (exponent >= 521)
        exponent -= 521;
    power.word[exponent / 64] = UINT64_C(1) << exponent % 64;
    fe_mul(out, &x[0], &power);
}
