/* The general helpers of liboqs that its copies of KEMs call. */
#ifndef KB_SUPPORT_OQS_COMMON_H
#define KB_SUPPORT_OQS_COMMON_H

#include <stdlib.h>
#include <string.h>

#include "../kb_support.h"

#define OQS_API
#define OQS_MEM_malloc                    malloc
#define OQS_MEM_calloc                    calloc
#define OQS_MEM_insecure_free             free
#define OQS_MEM_aligned_alloc             aligned_alloc
#define OQS_MEM_aligned_free              free
#define OQS_EXIT_IF_NULLPTR(pointer, ...) ((pointer) ? (void)0 : abort())

typedef enum { OQS_ERROR = -1, OQS_SUCCESS = 0 } OQS_STATUS;

static inline void OQS_MEM_cleanse(void *kb_data, size_t kb_len)
{
    memset(kb_data, 0, kb_len);
    __asm__ volatile("" ::"r"(kb_data) : "memory");
}

static inline void OQS_MEM_secure_free(void *kb_data, size_t kb_len)
{
    if (kb_data)
        OQS_MEM_cleanse(kb_data, kb_len);
    free(kb_data);
}

#endif
