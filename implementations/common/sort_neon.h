/* The rows of sort.c as NEON registers. */
#ifndef KB_SORT_NEON_H
#define KB_SORT_NEON_H

#include <arm_neon.h>

typedef int32x4_t row32;
typedef int64x2_t row64;
enum { LANES32 = 4, LANES64 = 2 };

static inline void order32(row32 *a, row32 *b)
{
    const row32 low = vminq_s32(*a, *b);
    *b = vmaxq_s32(*a, *b);
    *a = low;
}

static inline row32 mirror32(row32 x)
{
    return vrev64q_s32(vextq_s32(x, x, 2));
}

static inline row32 merge_pairs32(row32 x)
{
    row32 y = vrev64q_s32(x);
    order32(&x, &y);
    return vtrn1q_s32(x, y);
}

/* One layer between the halves of a row: y holds the partner of each lane of x. */
static inline row32 order_halves32(row32 x, row32 y)
{
    order32(&x, &y);
    return vcombine_s32(vget_low_s32(x), vget_high_s32(y));
}

static inline row32 merge_row32(row32 x)
{
    return merge_pairs32(order_halves32(x, vextq_s32(x, x, 2)));
}

static inline row32 sort_row32(row32 x, size_t run)
{
    if (run >= 2)
        x = merge_pairs32(x);
    if (run >= 4)
        x = merge_pairs32(order_halves32(x, mirror32(x)));
    return x;
}

static inline void order64(row64 *a, row64 *b)
{
    const uint64x2_t swap = vcgtq_s64(*a, *b);
    const row64 low = vbslq_s64(swap, *b, *a);
    *b = vbslq_s64(swap, *a, *b);
    *a = low;
}

static inline row64 mirror64(row64 x)
{
    return vextq_s64(x, x, 1);
}

static inline row64 merge_row64(row64 x)
{
    row64 y = mirror64(x);
    order64(&x, &y);
    return vtrn1q_s64(x, y);
}

static inline row64 sort_row64(row64 x, size_t run)
{
    return run >= 2 ? merge_row64(x) : x;
}

#endif
