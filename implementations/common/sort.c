/* sort_network.h works on rows, which are vector registers or single items. Their header defines the steps:
 *
 * order leaves the lane-wise minimum in its first argument and the maximum in its second.
 * sort_row sorts the runs inside one row, and merge_row sorts a row that is bitonic. */
#include "common/sort.h"

#include <stdbool.h>
#include <string.h>

#include "common/unroll.h"

#if defined(__AVX512F__) && !defined(KB_SORT_PORTABLE)
#include "common/sort_avx512.h"
#elif defined(__AVX2__) && !defined(KB_SORT_PORTABLE)
#include "common/sort_avx2.h"
#elif defined(__aarch64__) && defined(__ARM_NEON) && !defined(KB_SORT_PORTABLE)
#include "common/sort_neon.h"
#else
#include "common/sort_word.h"
#endif

#define SORT_INLINE   static inline __attribute__((always_inline))
#define SORT_UNROLLED KB_UNROLL(8)

enum { HELD = 8 };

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
