/* x / z modulo 2^255 - 19, by the division steps of Bernstein and Yang (2019). Starting from delta = 1/2, 590
 * steps bring any g of 256 bits to zero and f to the gcd or its negative. We take 600. */
#ifndef X25519_DIVISION_H
#define X25519_DIVISION_H

#include "common/ct.h"
#include "field.h"

__extension__ typedef __int128 divsteps_wide;

/* After n steps, 2^n (f, g) is (u f + v g, q f + r g) of the f and g before. */
typedef struct {
    int64_t u, v, q, r;
} divsteps_matrix;

/* The lowest `bits` of a word, as a signed number. */
GF255_INLINE int64_t divsteps_low(uint64_t word, unsigned bits)
{
    return (int64_t)(word << (64 - bits)) >> (64 - bits);
}

/* One step. If g is odd and zeta negative, (f, g) becomes (g, (g - f) / 2). Otherwise g is halved, after
 * adding f to an odd one. */
GF255_INLINE void divsteps_1(int64_t *zeta, int64_t *f, int64_t *g)
{
#ifdef X25519_X86
    /* Conditional moves are faster than masks, but no compiler promises them. */
    const uint64_t odd = (uint64_t)*g << 63 | (uint64_t)*g >> 1; /* in its sign */
    int64_t sum = *g + *f;
    __asm__("test $1, %b[g]\n\t"
            "cmovz %[g], %[sum]\n\t"
            "test %[odd], %[zeta]\n\t"
            "cmovs %[difference], %[sum]\n\t"
            "cmovs %[g], %[f]\n\t"
            "cmovs %[flipped], %[zeta]"
            : [sum] "+&r"(sum), [f] "+&r"(*f), [zeta] "+&r"(*zeta)
            : [g] "r"(*g), [difference] "r"(*g - *f), [odd] "r"(odd), [flipped] "r"(~*zeta)
            : "cc");
#else
    const int64_t negative = (int64_t)kb_ct_barrier((uint64_t)(*zeta >> 63)),
                  odd = (int64_t)kb_ct_mask((uint64_t)*g & 1), swap = negative & odd;
    const int64_t sum = (int64_t)kb_ct_barrier((uint64_t)(*g - swap)) + ((*f ^ negative) & odd);
    *f ^= (*f ^ *g) & swap;
    *zeta ^= swap;
#endif
    *g = sum >> 1;
    *zeta -= 1;
}

/* Twenty steps, which depend on 20 bits of f and g. zeta is -delta - 1/2.
 * A row of the matrix shares a word with its number, at bits 20 and 42. It starts at 2^20 times the
 * identity, so that it can be halved with g. */
GF255_INLINE divsteps_matrix divsteps_20(int64_t *zeta, uint64_t low_f, uint64_t low_g)
{
    int64_t f = divsteps_low(low_f, 20) + ((int64_t)1 << 40),
            g = divsteps_low(low_g, 20) + ((int64_t)1 << 62);
    KB_UNROLL(20)
    for (unsigned i = 0; i < 20; i++)
        divsteps_1(zeta, &f, &g);
    const int64_t uv = (f + (1 << 19)) >> 20, qr = (g + (1 << 19)) >> 20;
    return (divsteps_matrix){divsteps_low((uint64_t)uv, 22), (uv + (1 << 21)) >> 22,
                             divsteps_low((uint64_t)qr, 22), (qr + (1 << 21)) >> 22};
}

GF255_INLINE divsteps_matrix divsteps_60(int64_t *zeta, uint64_t f, uint64_t g)
{
    divsteps_matrix all = {1, 0, 0, 1};
    KB_UNROLL(3)
    for (unsigned i = 0; i < 3; i++) {
        const divsteps_matrix m = divsteps_20(zeta, f, g);
        const uint64_t next_f = ((uint64_t)m.u * f + (uint64_t)m.v * g) >> 20;
        g = ((uint64_t)m.q * f + (uint64_t)m.r * g) >> 20;
        f = next_f;
        all = (divsteps_matrix){m.u * all.u + m.v * all.q, m.u * all.v + m.v * all.r,
                                m.q * all.u + m.r * all.q, m.q * all.v + m.r * all.r};
    }
    return all;
}

/* out = (a x + b y) / 2^60, which is whole. Limbs have 60 bits, and the last has the sign. */
GF255_INLINE void divsteps_shrink(int64_t out[5], int64_t a, const int64_t x[5], int64_t b,
                                  const int64_t y[5])
{
    divsteps_wide sum = 0;
    GF255_EACH_LIMB
    for (unsigned i = 0; i < 5; i++) {
        sum += (divsteps_wide)a * x[i] + (divsteps_wide)b * y[i];
        if (i > 0)
            out[i - 1] = (int64_t)sum & (((int64_t)1 << 60) - 1);
        sum >>= 60;
    }
    out[4] = (int64_t)sum;
}

/* out = a x + b y in the field. Limbs lie between -2^17 and 2^51 + 2^18. */
GF255_INLINE void divsteps_combine(int64_t out[5], int64_t a, const int64_t x[5], int64_t b,
                                   const int64_t y[5])
{
    divsteps_wide sum = 0;
    GF255_EACH_LIMB
    for (unsigned i = 0; i < 5; i++) {
        sum += (divsteps_wide)a * x[i] + (divsteps_wide)b * y[i];
        out[i] = (int64_t)((uint64_t)sum & GF255_MASK);
        sum >>= 51;
    }
    sum = (divsteps_wide)(int64_t)sum * 19 + out[0];
    out[0] = (int64_t)((uint64_t)sum & GF255_MASK);
    out[1] += (int64_t)(sum >> 51);
}

/* Writes x / z, or zero if z is zero. In: limbs below 2^54. */
static __attribute__((noinline, unused)) void gf255_encode_quotient(uint8_t out[32], gf255 x, gf255 z)
{
    const gf255 one = {{1}}, unscale = {{0x3e6788dd407e, 0x479f8e8992cad, 0x5ac5242a8c6, 0x6e0c2ad8d9127,
                                         0x4469d9422c905}}; /* 2^-600 */
    x = gf255_multiply(x, unscale);
    z = gf255_reduce(gf255_multiply(z, one));

    /* After n steps, d z = 2^n f x and e z = 2^n g x. */
    const int64_t ones = ((int64_t)1 << 60) - 1;
    struct {
        int64_t f[5], g[5], d[5], e[5];
    } now = {.f = {ones - 18, ones, ones, ones, (1 << 15) - 1}}, before;
    GF255_EACH_LIMB
    for (unsigned i = 0; i < 5; i++) {
        now.g[i] = (int64_t)(z.limb[i] >> 9 * i | (i < 4 ? z.limb[i + 1] << (51 - 9 * i) : 0)) & ones;
        now.e[i] = (int64_t)x.limb[i];
    }
    int64_t zeta = -1;
    for (unsigned round = 0; round < 10; round++) {
        before = now;
        const divsteps_matrix m = divsteps_60(&zeta, (uint64_t)now.f[0], (uint64_t)now.g[0]);
        divsteps_shrink(now.f, m.u, before.f, m.v, before.g);
        divsteps_shrink(now.g, m.q, before.f, m.r, before.g);
        divsteps_combine(now.d, m.u, before.d, m.v, before.e);
        divsteps_combine(now.e, m.q, before.d, m.r, before.e);
    }

    /* f is 1 or -1. Twice the modulus makes the limbs positive. */
    const uint64_t negative = kb_ct_mask((uint64_t)now.f[4] >> 63);
    GF255_EACH_LIMB
    for (unsigned i = 0; i < 5; i++)
        x.limb[i] = ((uint64_t)now.d[i] ^ negative) - negative + 2 * (GF255_MASK - (i ? 0 : 18));
    gf255_encode(out, gf255_multiply(x, one));
}

#endif
