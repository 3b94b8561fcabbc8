/* For the source that kembench writes from a manifest's [operation.NAME] tables. It is C or C++. */
#ifndef KEMBENCH_DECLARED_H
#define KEMBENCH_DECLARED_H

#include "../include/kembench.h"

static const kb_host *kb_declared_host;

#define KB_FILL(variable) kb_declared_host->randombytes((uint8_t *)&(variable), sizeof(variable))

/* The compiler must take the variable for read and changed here, so it can neither fold nor drop the call. */
#define KB_ESCAPE(variable) __asm__ volatile("" : : "r"(&(variable)) : "memory")

/* Evaluates a call, which may be void, and keeps its value alive. */
#ifdef __cplusplus
struct kb_sink {
};
template <class T> static inline void operator,(T &&value, kb_sink)
{
    __asm__ volatile("" : : "r"(&value) : "memory");
}
#define KB_KEEP(...) ((__VA_ARGS__), kb_sink())
#else
#define KB_IS_VOID(...) __builtin_types_compatible_p(__typeof__((__VA_ARGS__)), void)
#define KB_KEEP(...)                                                                                         \
    do {                                                                                                     \
        __auto_type kb_value =                                                                               \
            __builtin_choose_expr(KB_IS_VOID(__VA_ARGS__), ((__VA_ARGS__), 0), (__VA_ARGS__));               \
        __asm__ volatile("" : : "r,m"(kb_value) : "memory");                                                 \
    } while (0)
#pragma GCC diagnostic error "-Wimplicit-function-declaration"
#pragma GCC diagnostic error "-Wincompatible-pointer-types"
#pragma GCC diagnostic error "-Wint-conversion"
#endif

/* Puts the declared operations before the build's own, which they thereby replace if the names are equal. */
static inline int kb_prepend(kb_descriptor *descriptor, const kb_operation *declared, size_t count)
{
    size_t own = 0;
    while (descriptor->operations && descriptor->operations[own].name)
        own++;
    kb_operation *const all = (kb_operation *)__builtin_calloc(count + own + 1, sizeof *all);
    if (!all)
        return -1;
    for (size_t i = 0; i < count + own; i++)
        all[i] = i < count ? declared[i] : descriptor->operations[i - count];
    descriptor->operations = all;
    return 0;
}

#endif
