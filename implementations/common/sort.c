/* The rows that sort_network.h works on: an AVX2 register, or a single item.
 *
 * order leaves the lane-wise minimum in its first argument and the maximum in its second.
 * sort_row sorts the runs inside one row, and merge_row sorts a row that is bitonic. */
#include "common/sort.h"

#include <stdbool.h>
#include <string.h>

#if defined(__AVX2__) && !defined(KB_SORT_PORTABLE)
#include <immintrin.h>

typedef __m256i row32, row64;
enum { LANES32 = 8, LANES64 = 4 };

static inline void order32(row32 *a, row32 *b)
{
    const row32 low = _mm256_min_epi32(*a, *b);
    *b = _mm256_max_epi32(*a, *b);
    *a = low;
}

static inline row32 mirror32(row32 x)
{
    return _mm256_permutevar8x32_epi32(x, _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0));
}

/* One layer inside a row: y is x with its lanes swapped in pairs, and `upper` marks the larger index of each.
 */
#define LAYER32(x, y, upper) _mm256_blend_epi32(_mm256_min_epi32(x, y), _mm256_max_epi32(x, y), upper)

static inline row32 merge_pairs32(row32 x)
{
    return LAYER32(x, _mm256_shuffle_epi32(x, 0xb1), 0xaa);
}

static inline row32 merge_fours32(row32 x)
{
    return merge_pairs32(LAYER32(x, _mm256_shuffle_epi32(x, 0x4e), 0xcc));
}

static inline row32 merge_row32(row32 x)
{
    return merge_fours32(LAYER32(x, _mm256_permute4x64_epi64(x, 0x4e), 0xf0));
}

static inline row32 sort_row32(row32 x, size_t run)
{
    if (run >= 2)
        x = merge_pairs32(x);
    if (run >= 4)
        x = merge_pairs32(LAYER32(x, _mm256_shuffle_epi32(x, 0x1b), 0xcc));
    if (run >= 8)
        x = merge_fours32(LAYER32(x, mirror32(x), 0xf0));
    return x;
}

static inline void order64(row64 *a, row64 *b)
{
    const row64 swap = (*a ^ *b) & _mm256_cmpgt_epi64(*a, *b);
    *a ^= swap;
    *b ^= swap;
}

static inline row64 mirror64(row64 x)
{
    return _mm256_permute4x64_epi64(x, 0x1b);
}

static inline row64 inner_layer64(row64 x, row64 y, row64 upper)
{
    return x ^ ((x ^ y) & (_mm256_cmpgt_epi64(x, y) ^ upper));
}

static inline row64 merge_pairs64(row64 x)
{
    return inner_layer64(x, _mm256_shuffle_epi32(x, 0x4e), _mm256_setr_epi64x(0, -1, 0, -1));
}

static inline row64 merge_row64(row64 x)
{
    return merge_pairs64(
        inner_layer64(x, _mm256_permute4x64_epi64(x, 0x4e), _mm256_setr_epi64x(0, 0, -1, -1)));
}

static inline row64 sort_row64(row64 x, size_t run)
{
    if (run >= 2)
        x = merge_pairs64(x);
    if (run >= 4)
        x = merge_pairs64(inner_layer64(x, mirror64(x), _mm256_setr_epi64x(0, 0, -1, -1)));
    return x;
}

#else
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

#define ITEM       int32_t
#define ITEM_MAX   INT32_MAX
#define ROW        row32
#define LANES      LANES32
#define NAME(stem) stem##32
#include "common/sort_network.h"

#define ITEM       int64_t
#define ITEM_MAX   INT64_MAX
#define ROW        row64
#define LANES      LANES64
#define NAME(stem) stem##64
#include "common/sort_network.h"

void kb_sort_int32_runs(int32_t *x, size_t len, size_t run)
{
    network32(x, len, run);
}

void kb_sort_int32(int32_t *x, size_t len)
{
    network32(x, len, SIZE_MAX);
}

void kb_sort_int64(int64_t *x, size_t len)
{
    network64(x, len, SIZE_MAX);
}

/* Flipping the top bit turns unsigned order into signed order. */
void kb_sort_uint32(uint32_t *x, size_t len)
{
    for (size_t i = 0; i < len; i++)
        x[i] ^= UINT32_C(1) << 31;
    kb_sort_int32((int32_t *)x, len);
    for (size_t i = 0; i < len; i++)
        x[i] ^= UINT32_C(1) << 31;
}

void kb_sort_uint64(uint64_t *x, size_t len)
{
    for (size_t i = 0; i < len; i++)
        x[i] ^= UINT64_C(1) << 63;
    kb_sort_int64((int64_t *)x, len);
    for (size_t i = 0; i < len; i++)
        x[i] ^= UINT64_C(1) << 63;
}
