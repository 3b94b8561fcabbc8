/* The vector of bits that all the bitsliced code runs on, with MCELIECE_VEC_BITS lanes.
 * C's ^, &, | and ~ act on all lanes, and its shifts on each 64-bit word. */
#ifndef MCELIECE_VEC_H
#define MCELIECE_VEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "common/bytes.h"
#include "common/ct.h"
#include "common/widths.h"

enum { LANES = MCELIECE_VEC_BITS, VEC_WORDS = LANES / 64, VEC_BYTES = LANES / 8 };
enum { LANE_BITS = __builtin_ctz(LANES) };

/* Skylake-SP has AVX-512 without these. */
#if MCELIECE_VEC_BITS == 512 && defined(__GFNI__) && defined(__AVX512VBMI__)
#define MCELIECE_GFNI 1
#else
#define MCELIECE_GFNI 0
#endif

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 32")
#endif

/* The lanes of a word whose number has this bit clear, for bit < 6. */
static inline uint64_t word_lanes_without(unsigned bit)
{
    static const uint64_t lanes[6] = {0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f,
                                      0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff};
    return lanes[bit];
}

/* The header for each width defines the type vec, the asm constraint VEC_REGISTER and these leaves:
 *
 *     vec_splat(word)                  repeats a word
 *     vec_word_mask(x, bit)            fills each word with its own bit number `bit`
 *     vec_equal_fields(a, b)           sets at least the top bit of the 16-bit fields that agree, and clears
 *                                      it in the others; fields are below 2^15
 *     vec_one_bit(position, v)         vector number v of the bit string that has a single one; not on AVX2
 *     vec_shuffle_exchange(x, y, bit)  one step of vec_exchange, or false to leave it to shifts and masks
 *     vec_next_words(x, above)         moves each word down by one, and the first of `above` to the top;
 *                                      only for Berlekamp-Massey on planes */
#if MCELIECE_VEC_BITS == 512
#include "vec_avx512.h"
#elif MCELIECE_VEC_BITS == 256
#include "vec_avx2.h"
#elif MCELIECE_VEC_BITS == 128
#include "vec_neon.h"
#else
#include "vec_word.h"
#endif

/* Makes the compiler compute x here. Left alone, it reorders a long sum of products until most terms wait in
 * memory. */
static inline vec vec_settle(vec x)
{
    __asm__("" : "+" VEC_REGISTER(x));
    return x;
}

static inline vec vec_load(const void *from)
{
    vec x;
    memcpy(&x, from, sizeof x);
    return x;
}

static inline void vec_store(void *to, vec x)
{
    memcpy(to, &x, sizeof x);
}

/* The lanes of word number `word` that are among the first `count` of all the words. Both are public. */
static inline uint64_t word_lanes_below(size_t count, size_t word)
{
    if (count <= 64 * word)
        return 0;
    return count - 64 * word >= 64 ? UINT64_MAX : (UINT64_C(1) << count % 64) - 1;
}

/* The compiler's own population count may be a table look-up. */
static inline unsigned word_weight(uint64_t x)
{
    x -= x >> 1 & word_lanes_without(0);
    x = (x & word_lanes_without(1)) + (x >> 2 & word_lanes_without(1));
    x = (x + (x >> 4)) & word_lanes_without(2);
    return (unsigned)(x * 0x0101010101010101 >> 56);
}

/* Every transposition here is made of one step. Think of "in x or in y" as one more bit of a lane's
 * number; the step exchanges it with bit `bit`. So x gets the lanes of both that had that bit clear,
 * and y those that had it set. These take `count` pairs x[i], y[i]. */
void vec_exchange(vec *x, vec *y, size_t count, unsigned bit);

/* Exchanges, then leaves x + y in x: sums over the lane bit, and gives its place to "x or y". */
void vec_fold(vec *x, const vec *y, size_t count, unsigned bit);

/* The transpose of vec_fold: x and y become the two halves of x, each repeated along the lane bit. */
void vec_unfold(vec *x, vec *y, size_t count, unsigned bit);

/* Exchanges the low `bits` bits of the index in x[0 .. count) with those of the lane number. */
void vec_transpose(vec *x, size_t count, unsigned bits);
void word_transpose(uint64_t x[64], unsigned bits);

#endif
