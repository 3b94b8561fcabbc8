/* PQClean's portability macros. */
#ifndef KB_SUPPORT_COMPAT_H
#define KB_SUPPORT_COMPAT_H

#define PQCLEAN_VLA(type, name, count)     type name[count]
#define PQCLEAN_PREVENT_BRANCH_HACK(value) __asm__("" : "+r"(value));

#endif
