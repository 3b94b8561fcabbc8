/* Tells Valgrind's memcheck which bytes are secret, by calling them undefined: it then reports every
 * branch and address that depends on them. Only the worker of that check is built with KB_VALGRIND. */
#define _GNU_SOURCE
#include "stepping.h"
#include "worker.h"

#ifdef KB_VALGRIND
#include <valgrind/memcheck.h>
#else
#define VALGRIND_MAKE_MEM_UNDEFINED(data, len)   ((void)(data), (void)(len))
#define VALGRIND_MAKE_MEM_DEFINED(data, len)     ((void)(data), (void)(len))
#define VALGRIND_CHECK_MEM_IS_DEFINED(data, len) ((void)(data), (void)(len))
#endif

void mark_secret(const void *data, size_t len)
{
    (void)VALGRIND_MAKE_MEM_UNDEFINED(data, len);
    stepping_secret(data, len);
}

/* Memcheck reports the call if it frees a secret, and so the check can say what a build exempted. */
void mark_public(const void *data, size_t len)
{
    (void)VALGRIND_CHECK_MEM_IS_DEFINED(data, len);
    (void)VALGRIND_MAKE_MEM_DEFINED(data, len);
    stepping_public(data, len);
}
