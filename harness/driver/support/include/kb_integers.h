/* SUPERCOP's branch-free integer functions, for the type T of N bits. All work on 64-bit words. */
#ifndef KB_SUPPORT_KB_INTEGERS_H
#define KB_SUPPORT_KB_INTEGERS_H

#include "kb_support.h"

/* The top bit, hidden from the optimiser, which could turn its use into a branch. */
static inline uint64_t kb_top(uint64_t kb_x)
{
    kb_x >>= 63;
    __asm__("" : "+r"(kb_x));
    return kb_x;
}

/* Where the top bits differ, y's decides; else the difference's does. */
static inline uint64_t kb_below(uint64_t kb_x, uint64_t kb_y)
{
    return kb_top(((kb_x ^ kb_y) & kb_y) | (~(kb_x ^ kb_y) & (kb_x - kb_y)));
}

static inline int kb_ones(uint64_t kb_x)
{
    kb_x -= kb_x >> 1 & 0x5555555555555555u;
    kb_x = (kb_x & 0x3333333333333333u) + (kb_x >> 2 & 0x3333333333333333u);
    return (int)(((kb_x + (kb_x >> 4)) & 0x0f0f0f0f0f0f0f0fu) * 0x0101010101010101u >> 56);
}

#define KB_PREDICATE(T, name, parameters, bit)                                                               \
    static inline T T##name##_01 parameters                                                                  \
    {                                                                                                        \
        return (T)(bit);                                                                                     \
    }                                                                                                        \
    static inline T T##name##_mask parameters                                                                \
    {                                                                                                        \
        return (T)(0 - (uint64_t)(bit));                                                                     \
    }

#define KB_BYTES(T, N, suffix, place)                                                                        \
    static inline T T##_load##suffix(const unsigned char *kb_p)                                              \
    {                                                                                                        \
        uint64_t kb_x = 0;                                                                                   \
        for (int kb_i = 0; kb_i < (N) / 8; kb_i++)                                                           \
            kb_x |= (uint64_t)kb_p[place] << 8 * kb_i;                                                       \
        return (T)kb_x;                                                                                      \
    }                                                                                                        \
    static inline void T##_store##suffix(unsigned char *kb_p, T kb_x)                                        \
    {                                                                                                        \
        for (int kb_i = 0; kb_i < (N) / 8; kb_i++)                                                           \
            kb_p[place] = (unsigned char)((uint64_t)kb_x >> 8 * kb_i);                                       \
    }

/* Adding `bias` maps the order of T to that of unsigned words. */
#define KB_INTEGER_FUNCTIONS(T, N, bias)                                                                     \
    KB_PREDICATE(T, _nonzero, (T kb_x), kb_below(0, (uint64_t)kb_x))                                         \
    KB_PREDICATE(T, _zero, (T kb_x), 1 ^ kb_below(0, (uint64_t)kb_x))                                        \
    KB_PREDICATE(T, _topbit, (T kb_x), kb_top((uint64_t)kb_x << (64 - (N))))                                 \
    KB_PREDICATE(T, _bottombit, (T kb_x), kb_top((uint64_t)kb_x << 63))                                      \
    KB_PREDICATE(T, _equal, (T kb_x, T kb_y), T##_zero_01(kb_x ^ kb_y))                                      \
    KB_PREDICATE(T, _unequal, (T kb_x, T kb_y), T##_nonzero_01(kb_x ^ kb_y))                                 \
    KB_PREDICATE(T, _smaller, (T kb_x, T kb_y),                                                              \
                 (N) < 64 ? kb_top((uint64_t)kb_x - (uint64_t)kb_y)                                          \
                          : kb_below((uint64_t)kb_x + (bias), (uint64_t)kb_y + (bias)))                      \
    KB_PREDICATE(T, _leq, (T kb_x, T kb_y), 1 ^ T##_smaller_01(kb_y, kb_x))                                  \
    static inline T T##_shlmod(T kb_x, T kb_y)                                                               \
    {                                                                                                        \
        return (T)((uint64_t)kb_x << (kb_y & ((N)-1)));                                                      \
    }                                                                                                        \
    static inline T T##_shrmod(T kb_x, T kb_y)                                                               \
    {                                                                                                        \
        return (T)(kb_x >> (kb_y & ((N)-1)));                                                                \
    }                                                                                                        \
    KB_PREDICATE(T, _bitmod, (T kb_x, T kb_y), T##_bottombit_01(T##_shrmod(kb_x, kb_y)))                     \
    KB_BYTES(T, N, , kb_i)                                                                                   \
    KB_BYTES(T, N, _bigendian, (N) / 8 - 1 - kb_i)                                                           \
    static inline T T##_min(T kb_x, T kb_y)                                                                  \
    {                                                                                                        \
        return (T)(kb_x ^ ((kb_x ^ kb_y) & T##_smaller_mask(kb_y, kb_x)));                                   \
    }                                                                                                        \
    static inline T T##_max(T kb_x, T kb_y)                                                                  \
    {                                                                                                        \
        return (T)(kb_x ^ kb_y ^ T##_min(kb_x, kb_y));                                                       \
    }                                                                                                        \
    static inline void T##_minmax(T kb_x[1], T kb_y[1])                                                      \
    {                                                                                                        \
        const T kb_least = T##_min(*kb_x, *kb_y);                                                            \
        *kb_y ^= *kb_x ^ kb_least;                                                                           \
        *kb_x = kb_least;                                                                                    \
    }                                                                                                        \
    static inline int T##_ones_num(T kb_x)                                                                   \
    {                                                                                                        \
        return kb_ones((uint##N##_t)kb_x);                                                                   \
    }                                                                                                        \
    static inline int T##_bottomzeros_num(T kb_x)                                                            \
    {                                                                                                        \
        return T##_ones_num((T)(((uint64_t)kb_x - 1) & ~(uint64_t)kb_x));                                    \
    }

#define KB_UNSIGNED_FUNCTIONS(T, N)                                                                          \
    typedef uint##N##_t T;                                                                                   \
    KB_INTEGER_FUNCTIONS(T, N, 0)

#define KB_SIGNED_FUNCTIONS(T, N)                                                                            \
    typedef int##N##_t T;                                                                                    \
    KB_INTEGER_FUNCTIONS(T, N, (uint64_t)1 << 63)                                                            \
    KB_PREDICATE(T, _negative, (T kb_x), T##_topbit_01(kb_x))                                                \
    KB_PREDICATE(T, _positive, (T kb_x), T##_smaller_01(0, kb_x))

#endif
