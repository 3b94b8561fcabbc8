/* SUPERCOP's crypto_sort, over the tree's sorting network. */
#include <stdlib.h>

#include "common/sort.h"

#define SORT(type)                                                                                           \
    void kb_support_crypto_sort_##type(void *items, long long count)                                         \
    {                                                                                                        \
        kb_sort_##type(items, (size_t)count);                                                                \
    }

#define SORT_WIDENED(type)                                                                                   \
    void kb_support_crypto_sort_##type(void *items, long long count)                                         \
    {                                                                                                        \
        int32_t *wide = malloc(((size_t)count + 1) * sizeof *wide);                                          \
        if (!wide)                                                                                           \
            abort();                                                                                         \
        for (long long i = 0; i < count; i++)                                                                \
            wide[i] = ((type##_t *)items)[i];                                                                \
        kb_sort_int32(wide, (size_t)count);                                                                  \
        for (long long i = 0; i < count; i++)                                                                \
            ((type##_t *)items)[i] = (type##_t)wide[i];                                                      \
        free(wide);                                                                                          \
    }

SORT(int32)
SORT(uint32)
SORT(int64)
SORT(uint64)
SORT_WIDENED(int16)
SORT_WIDENED(uint16)
