/* The rows of sort.c as single items. */
#ifndef KB_SORT_WORD_H
#define KB_SORT_WORD_H

#include "common/ct.h"

typedef int32_t row32;
typedef int64_t row64;
enum { LANES32 = 1, LANES64 = 1 };

static inline void order32(row32 *a, row32 *b)
{
    const int64_t gap = (int64_t)*b - *a;
    const int64_t excess = gap & (int64_t)kb_ct_barrier((uint64_t)(gap >> 63));
    *a = (row32)(*a + excess);
    *b = (row32)(*b - excess);
}

static inline void order64(row64 *a, row64 *b)
{
    const uint64_t x = (uint64_t)*a, y = (uint64_t)*b, gap = kb_ct_barrier(y - x);
    /* Where the signs differ the subtraction may overflow, and the sign of y decides. */
    const uint64_t swap = (x ^ y) & kb_ct_mask((gap ^ ((x ^ y) & (gap ^ y))) >> 63);
    *a = (row64)(x ^ swap);
    *b = (row64)(y ^ swap);
}

#define mirror32(x)        (x)
#define mirror64(x)        (x)
#define merge_row32(x)     (x)
#define merge_row64(x)     (x)
#define sort_row32(x, run) (x)
#define sort_row64(x, run) (x)

#endif
