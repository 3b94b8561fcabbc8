/* OpenSSL takes square roots with its general arithmetic, which costs a third of a scalar multiplication.
 * Here numbers are four words in Montgomery's form, below p = 2^256 - 2^224 + 2^192 + 2^96 - 1. */
#include "decompress.h"

#include <string.h>

#include "common/bytes.h"
#include "common/unroll.h"

__extension__ typedef unsigned __int128 wide;

typedef struct {
    uint64_t word[4];
} number;

static const number p = {{0xffffffffffffffff, 0x00000000ffffffff, 0, 0xffffffff00000001}};
static const number b = {{0x3bce3c3e27d2604b, 0x651d06b0cc53b0f6, 0xb3ebbd55769886bc, 0x5ac635d8aa3a93e7}};
/* 2^512 mod p */
static const number r_squared = {{3, 0xfffffffbffffffff, 0xfffffffffffffffe, 0x00000004fffffffd}};

/* x + y + *carry, for a carry of 0 or 1. */
static inline uint64_t add_word(uint64_t x, uint64_t y, uint64_t *carry)
{
    const wide sum = (wide)x + y + *carry;
    *carry = (uint64_t)(sum >> 64);
    return (uint64_t)sum;
}

/* Takes p from x + 2^256 top < 2p, unless that is below p already. */
static inline number reduce(number x, uint64_t top)
{
    number less;
    uint64_t carry = 1;
    KB_UNROLL(4)
    for (int i = 0; i < 4; i++)
        less.word[i] = add_word(x.word[i], ~p.word[i], &carry);
    const uint64_t keep = (carry | top) - 1;
    KB_UNROLL(4)
    for (int i = 0; i < 4; i++)
        less.word[i] ^= keep & (less.word[i] ^ x.word[i]);
    return less;
}

static number add(number x, number y)
{
    uint64_t carry = 0;
    for (int i = 0; i < 4; i++)
        x.word[i] = add_word(x.word[i], y.word[i], &carry);
    return reduce(x, carry);
}

static number negate(number x)
{
    uint64_t carry = 1;
    for (int i = 0; i < 4; i++)
        x.word[i] = add_word(p.word[i], ~x.word[i], &carry);
    return reduce(x, 0);
}

/* x y / 2^256, where x may be any 256 bits. As p = -1 mod 2^64, each step adds p times the lowest word. */
static number multiply(number x, number y)
{
    uint64_t t[5] = {0};
    KB_UNROLL(4)
    for (int i = 0; i < 4; i++) {
        wide sum = 0;
        KB_UNROLL(4)
        for (int j = 0; j < 4; j++) {
            sum = (sum >> 64) + (wide)x.word[i] * y.word[j] + t[j];
            t[j] = (uint64_t)sum;
        }
        const wide top = (sum >> 64) + t[4];
        const uint64_t low = t[0];
        sum = ((wide)low << 32) + t[1];
        t[0] = (uint64_t)sum;
        sum = (sum >> 64) + t[2];
        t[1] = (uint64_t)sum;
        sum = (sum >> 64) + (wide)low * p.word[3] + t[3];
        t[2] = (uint64_t)sum;
        sum = (sum >> 64) + top;
        t[3] = (uint64_t)sum, t[4] = (uint64_t)(sum >> 64);
    }
    return reduce((number){{t[0], t[1], t[2], t[3]}}, t[4]);
}

static number square_repeatedly(number x, unsigned times)
{
    while (times-- > 0)
        x = multiply(x, x);
    return x;
}

/* x^((p + 1) / 4), where the exponent is (((2^32 - 1) 2^32 + 1) 2^96 + 1) 2^94. */
static number square_root(number x)
{
    number power = x;
    for (unsigned ones = 1; ones < 32; ones *= 2)
        power = multiply(square_repeatedly(power, ones), power);
    power = multiply(square_repeatedly(power, 32), x);
    power = multiply(square_repeatedly(power, 96), x);
    return square_repeatedly(power, 94);
}

void p256_decompress(uint8_t out[P256_UNCOMPRESSED_BYTES], const uint8_t in[33])
{
    number x;
    for (int i = 0; i < 4; i++)
        x.word[i] = __builtin_bswap64(kb_load64(in + 25 - 8 * i));
    x = multiply(x, r_squared);
    const number cube = multiply(multiply(x, x), x), thrice = add(add(x, x), x);
    const number y_squared = add(add(cube, negate(thrice)), multiply(b, r_squared));
    number y = multiply(square_root(y_squared), (number){{1}});
    if ((y.word[0] ^ in[0]) & 1)
        y = negate(y);

    out[0] = 4;
    memcpy(out + 1, in + 1, 32);
    for (int i = 0; i < 4; i++)
        kb_store64(out + 57 - 8 * i, __builtin_bswap64(y.word[i]));
}
