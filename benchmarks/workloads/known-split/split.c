/* One chain of dependent multiplications, cut into functions of 50, 30, 15 and 5 hundredths of it. */
#include "kembench.h"

#define CHAIN(x, links)                                                                                      \
    for (size_t i = 0; i < (links); i++) {                                                                   \
        (x) *= (x);                                                                                          \
        __asm__ volatile("" : "+r"(x));                                                                      \
    }

static __attribute__((noinline)) uint64_t keccak_like(uint64_t x, size_t unit)
{
    CHAIN(x, 50 * unit)
    return x;
}

static inline __attribute__((always_inline)) uint64_t inlined_product(uint64_t x, size_t unit)
{
    CHAIN(x, 30 * unit)
    return x;
}

/* Its name says nothing, so it belongs to its caller's part. */
static __attribute__((noinline)) uint64_t helper(uint64_t x, size_t unit)
{
    CHAIN(x, 15 * unit)
    return x;
}

static __attribute__((noinline)) uint64_t write_out(uint64_t x, size_t unit)
{
    return helper(x, unit) + 1;
}

static int run(size_t unit)
{
    uint64_t x = 3;
    CHAIN(x, 5 * unit)
    return write_out(inlined_product(keccak_like(x, unit), unit), unit) == 2 * unit;
}

const kb_operation kb_operations[] = {{"split", KB_DEFAULT, 300, NULL, NULL, run, NULL}, {0}};
