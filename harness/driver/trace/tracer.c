/* Rewritten code traps when it needs another block or has counted its steps. A signal saves every register,
 * whatever the instruction set, so the handler can be plain C. */
#define _GNU_SOURCE
#include "tracer.h"

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../worker.h"

enum { MAX_SKIPPED = 4096, HANDLER_STACK_BYTES = 1 << 18 };

code_cache *tracer;

static struct {
    uintptr_t at[MAX_SKIPPED];
    size_t count;
} skipped_modules, skipped_functions;
static int (*enter)(uintptr_t, uintptr_t, uintptr_t, uintptr_t);
static observer *observing;
static uint64_t next_trap;
static uintptr_t thread_start;

typedef struct {
    uintptr_t address;
    module found;
} search;

static int look_in(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    search *s = data;
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && s->address - info->dlpi_addr - part->p_vaddr < part->p_memsz)
            s->found = (module){info->dlpi_name, info->dlpi_addr};
    return s->found.path != NULL;
}

module module_at(uintptr_t address)
{
    search s = {.address = address};
    dl_iterate_phdr(look_in, &s);
    return s.found;
}

void tracer_skip_module(uintptr_t base)
{
    if (skipped_modules.count == MAX_SKIPPED)
        fail("more than %d members", MAX_SKIPPED);
    skipped_modules.at[skipped_modules.count++] = base;
}

void tracer_skip_function(uintptr_t address)
{
    if (skipped_functions.count == MAX_SKIPPED)
        fail("more than %d public functions", MAX_SKIPPED);
    skipped_functions.at[skipped_functions.count++] = address;
}

static int holds(const uintptr_t *list, size_t count, uintptr_t value)
{
    while (count && list[count - 1] != value)
        count--;
    return count > 0;
}

static int is_skipped(uintptr_t address)
{
    const module home = module_at(address);
    if (!home.path)
        return 0;
    return !*home.path || strstr(home.path, "/libcrypto.so.") || strstr(home.path, "/libssl.so.") ||
           holds(skipped_modules.at, skipped_modules.count, home.base) ||
           holds(skipped_functions.at, skipped_functions.count, address);
}

#if defined(__x86_64__) || defined(__aarch64__)

static const uint8_t *add_block(uintptr_t start)
{
    uint8_t *const from = tracer->end, *copy = NULL;
    if (start == thread_start) {
        tracer->threaded = 1;
        _exit(1);
    }
    if (tracer->block_count < MAX_BLOCKS && from + MAX_BLOCK_BYTES <= tracer->code + CODE_BYTES) {
        block *b = &tracer->blocks[tracer->block_count++];
        *b = (block){.start = start, .last = start, .untraced = is_skipped(start)};
        copy = rewrite_block(b);
    }
    if (!copy) {
        tracer->unknown = start;
        _exit(1);
    }
    __builtin___clear_cache((char *)from, (char *)tracer->end);
    return copy;
}

static void on_trap(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    const trap at = rewrite_trapped(context);
    if (at.block == MISSING) {
        rewrite_resume(context, add_block(at.next));
        return;
    }
    if (at.block >= tracer->block_count) /* a breakpoint in code that is not traced */
        _exit(1);
    const uint64_t step = next_trap;
    next_trap = observing(step, &at);
    tracer->steps_to_trap = next_trap - step;
}

static int map_cache(void)
{
    if (rewrite_mapping() < 0)
        return 0;
    void *mapped = mmap(NULL, sizeof *tracer, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE | rewrite_mapping(), -1, 0);
    if (mapped == MAP_FAILED)
        return 0;
    tracer = mapped;
    /* Their paths depend on what the heap went through before. */
    const char *allocators[] = {"malloc", "calloc", "realloc", "free", "aligned_alloc", "posix_memalign"};
    for (size_t i = 0; i < sizeof allocators / sizeof *allocators; i++)
        tracer_skip_function((uintptr_t)dlsym(RTLD_DEFAULT, allocators[i]));
    thread_start = (uintptr_t)dlsym(RTLD_DEFAULT, "pthread_create");
    sigaltstack(&(stack_t){.ss_sp = allocate(HANDLER_STACK_BYTES), .ss_size = HANDLER_STACK_BYTES}, NULL);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
    return 1;
}

int tracer_reset(void)
{
    if (!tracer && !map_cache())
        return 0;
    tracer->end = tracer->code;
    tracer->block_count = tracer->unknown = 0;
    tracer->threaded = 0;
    *(void **)&enter = rewrite_begin(tracer);
    __builtin___clear_cache((char *)tracer->code, (char *)tracer->end);
    return 1;
}

#else

int tracer_reset(void)
{
    return 0;
}

#endif

trace tracer_call(const call *c, observer *observe)
{
    observing = observe;
    tracer->hash = 0;
    tracer->steps_to_trap = next_trap = observe(0, NULL);
    const int status = enter(c->arguments[0], c->arguments[1], c->arguments[2], c->function);
    return (trace){tracer->hash, next_trap - tracer->steps_to_trap, status};
}
