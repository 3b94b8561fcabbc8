/* For x86-64 code whose fastest form depends on who made the core, which no feature tells. */
#ifndef KB_VENDOR_H
#define KB_VENDOR_H

/* Define it as 0 or 1 to run either form anywhere. */
#ifndef KB_ON_AMD
#define KB_ON_AMD __builtin_cpu_is("amd")
#endif

#endif
