/* Calls a function so that its branches, addresses and divisions give a hash. cache.h says how. */
#ifndef TRACE_TRACER_H
#define TRACE_TRACER_H

#include "cache.h"

/* NULL until tracer_reset has succeeded. */
extern code_cache *tracer;

/* Forgets all rewritten code. Returns 0 if code cannot be traced here. */
int tracer_reset(void);

/* These run as they are, with all that they call. So do the worker, OpenSSL and malloc. */
void tracer_skip_module(uintptr_t base);
void tracer_skip_function(uintptr_t address);

typedef struct {
    const char *path; /* empty for the worker itself */
    uintptr_t base;
} module;
/* The path is NULL if no loaded file holds the address. */
module module_at(uintptr_t address);

typedef struct {
    uintptr_t function, arguments[3];
} call;

typedef struct {
    uint64_t hash, steps;
    int status; /* what the function returned */
} trace;

/* Is told of step 0, and of each step that it asks for by returning its number. At step 0 `at` is NULL. */
typedef uint64_t observer(uint64_t step, const trap *at);

/* For a forked process only: it exits at an instruction that it cannot rewrite. */
trace tracer_call(const call *c, observer *observe);

#endif
