/* 2^521 = 1 mod p, so reducing is adding the bits above the 521st to those below. */
#include "field.h"

#include <string.h>

#include "common/bytes.h"
#include "common/ct.h"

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
    for (int i = 0; i < FE_WORDS; i++, carry >>= 64) {
        carry += (wide)a->word[i] + b->word[i];
        s[i] = (uint64_t)carry;
    }
    const uint64_t minus_one_or_zero = kb_ct_mask(1 - (s[TOP] >> TOP_BITS));
    carry = 0;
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

void fe_mul(fe *out, const fe *a, const fe *b)
{
    uint64_t product[2 * FE_WORDS] = {0};
    for (int i = 0; i < FE_WORDS; i++) {
        uint64_t carry = 0;
        for (int j = 0; j < FE_WORDS; j++) {
            const wide sum = (wide)a->word[i] * b->word[j] + product[i + j] + carry; /* < 2^128 */
            product[i + j] = (uint64_t)sum;
            carry = (uint64_t)(sum >> 64);
        }
        product[i + FE_WORDS] = carry;
    }
    fe low, high; /* low <= p, and high < p because the product is below p * 2^521 */
    for (int i = 0; i < FE_WORDS; i++) {
        low.word[i] = product[i] & p.word[i];
        high.word[i] = product[TOP + i] >> TOP_BITS | product[TOP + i + 1] << (64 - TOP_BITS);
    }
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

/* out = a^(2^doublings) * b, which appends b's exponent to a's in binary. */
static void append(fe *out, const fe *a, unsigned doublings, const fe *b)
{
    fe shifted = *a;
    while (doublings--)
        fe_mul(&shifted, &shifted, &shifted);
    fe_mul(out, &shifted, b);
}

/* In binary, p - 2 is 512 + 7 ones and then 01. */
void fe_invert(fe *out, const fe *a)
{
    fe ones = *a;
    for (unsigned count = 1; count < 512; count *= 2)
        append(&ones, &ones, count, &ones);
    for (int i = 0; i < 7; i++)
        append(&ones, &ones, 1, a);
    append(out, &ones, 2, a);
}
