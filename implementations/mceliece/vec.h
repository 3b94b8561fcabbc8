/* The vector of bits that all the bitsliced code runs on: 64 lanes, or 256 with MCELIECE_AVX2.
 * C's ^, &, | and ~ act on all lanes, and its shifts on each 64-bit word. */
#ifndef MCELIECE_VEC_H
#define MCELIECE_VEC_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "common/bytes.h"
#include "common/ct.h"

#ifdef MCELIECE_AVX2
typedef uint64_t vec __attribute__((vector_size(32)));
enum { LANE_BITS = 8 };
#else
typedef uint64_t vec;
enum { LANE_BITS = 6 };
#endif

enum { LANES = 1 << LANE_BITS, VEC_WORDS = LANES / 64, VEC_BYTES = LANES / 8 };

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 32")
#endif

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

/* The lanes of a word whose number has this bit clear, for bit < 6. */
static inline uint64_t word_lanes_without(unsigned bit)
{
    static const uint64_t lanes[6] = {0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f,
                                      0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff};
    return lanes[bit];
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

/* vec_splat repeats a word.
 * vec_word_mask fills each word with its own bit number `bit`.
 * vec_settle makes the compiler compute x here. Left alone, it reorders a long sum of products until
 * most terms wait in memory. */
#ifdef MCELIECE_AVX2
static inline vec vec_splat(uint64_t word)
{
    return (vec){word, word, word, word};
}

static inline vec vec_word_mask(vec x, unsigned bit)
{
    const vec only = vec_splat(UINT64_C(1) << bit);
    return (vec)((x & only) == only);
}

static inline vec vec_settle(vec x)
{
    __asm__("" : "+x"(x));
    return x;
}
#else
static inline vec vec_splat(uint64_t word)
{
    return word;
}

static inline vec vec_word_mask(vec x, unsigned bit)
{
    return kb_ct_mask(x >> bit & 1);
}

static inline vec vec_settle(vec x)
{
    __asm__("" : "+r"(x));
    return x;
}
#endif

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
