/* Several Keccak states side by side: word i of state j is word i * width + j. */
#ifndef KB_SUPPORT_KB_PARALLEL_H
#define KB_SUPPORT_KB_PARALLEL_H

#include "kb_support.h"

void kb_parallel_permute(unsigned, void *) KB_SUPPORT(parallel_permute);
void kb_parallel_add(unsigned, void *, unsigned, const uint8_t *, unsigned, unsigned)
    KB_SUPPORT(parallel_add);
void kb_parallel_extract(unsigned, const void *, unsigned, uint8_t *, unsigned, unsigned)
    KB_SUPPORT(parallel_extract);
void kb_parallel_write_all(unsigned, void *, const uint8_t *, unsigned, unsigned, uint64_t)
    KB_SUPPORT(parallel_write_all);
void kb_parallel_read_all(unsigned, const void *, uint8_t *, unsigned, unsigned)
    KB_SUPPORT(parallel_read_all);

#define KB_PARALLEL(f, width)                                                                                \
    static inline void f##_StaticInitialize(void) {}                                                         \
    static inline void f##_InitializeAll(void *kb_s)                                                         \
    {                                                                                                        \
        __builtin_memset(kb_s, 0, 200 * (size_t)(width));                                                    \
    }                                                                                                        \
    static inline void f##_AddByte(void *kb_s, unsigned kb_j, uint8_t kb_x, unsigned kb_at)                  \
    {                                                                                                        \
        kb_parallel_add(width, kb_s, kb_j, &kb_x, kb_at, 1);                                                 \
    }                                                                                                        \
    static inline void f##_AddBytes(void *kb_s, unsigned kb_j, const uint8_t *kb_x, unsigned kb_at,          \
                                    unsigned kb_n)                                                           \
    {                                                                                                        \
        kb_parallel_add(width, kb_s, kb_j, kb_x, kb_at, kb_n);                                               \
    }                                                                                                        \
    static inline void f##_ExtractBytes(const void *kb_s, unsigned kb_j, uint8_t *kb_x, unsigned kb_at,      \
                                        unsigned kb_n)                                                       \
    {                                                                                                        \
        kb_parallel_extract(width, kb_s, kb_j, kb_x, kb_at, kb_n);                                           \
    }                                                                                                        \
    static inline void f##_AddLanesAll(void *kb_s, const uint8_t *kb_x, unsigned kb_n, unsigned kb_step)     \
    {                                                                                                        \
        kb_parallel_write_all(width, kb_s, kb_x, kb_n, kb_step, ~(uint64_t)0);                               \
    }                                                                                                        \
    static inline void f##_OverwriteLanesAll(void *kb_s, const uint8_t *kb_x, unsigned kb_n,                 \
                                             unsigned kb_step)                                               \
    {                                                                                                        \
        kb_parallel_write_all(width, kb_s, kb_x, kb_n, kb_step, 0);                                          \
    }                                                                                                        \
    static inline void f##_ExtractLanesAll(const void *kb_s, uint8_t *kb_x, unsigned kb_n, unsigned kb_step) \
    {                                                                                                        \
        kb_parallel_read_all(width, kb_s, kb_x, kb_n, kb_step);                                              \
    }                                                                                                        \
    static inline void f##_PermuteAll_24rounds(void *kb_s)                                                   \
    {                                                                                                        \
        kb_parallel_permute(width, kb_s);                                                                    \
    }

#endif
