/* Interrupts an operation at random moments, and records its call stack each time. */
#define _GNU_SOURCE
#include "worker.h"

#include <errno.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

enum { DEPTH = 32, MAX_STACKS = 1 << 14, SIGNAL_STACK_BYTES = 1 << 17 };

static uint64_t (*stacks)[DEPTH];
static size_t stack_count, depth;
static uint64_t mean_gap_ns = 40000, jitter;
static timer_t timer;
static volatile sig_atomic_t inside, unwinding;
static sigjmp_buf unwind_failed;

/* The gaps are random, so that they cannot fall in step with a loop. */
static void arm(void)
{
    jitter = jitter * 6364136223846793005u + 1442695040888963407u;
    const uint64_t gap = mean_gap_ns / 2 + (jitter >> 24) % mean_gap_ns;
    const struct itimerspec once = {.it_value = {(time_t)(gap / 1000000000), (long)(gap % 1000000000)}};
    timer_settime(timer, 0, &once, NULL);
}

/* The handler's own frames come before the interrupted one. A caller's address lies after its call. */
static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *unused)
{
    (void)unused;
    int interrupted = 0;
    const uint64_t address = _Unwind_GetIPInfo(context, &interrupted);
    if (address && (depth || interrupted))
        stacks[stack_count][depth++] = address - !interrupted;
    return depth < DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* A long call gets fewer samples a second, and all its parts are thinned alike. */
static void halve(void)
{
    for (size_t i = 1; i < MAX_STACKS / 2; i++)
        memcpy(stacks[i], stacks[2 * i], sizeof *stacks);
    stack_count = MAX_STACKS / 2;
    mean_gap_ns *= 2;
}

static void on_timer(int signal_number)
{
    (void)signal_number;
    const int saved = errno;
    if (inside) {
        memset(stacks[stack_count], 0, sizeof *stacks);
        depth = 0;
        unwinding = 1;
        if (sigsetjmp(unwind_failed, 0) == 0)
            _Unwind_Backtrace(note_frame, NULL);
        unwinding = 0;
        if (++stack_count == MAX_STACKS)
            halve();
    }
    arm();
    errno = saved;
}

/* Assembly that moves the stack pointer unannounced misleads the unwinder. That costs only its callers. */
static void on_fault(int signal_number)
{
    if (unwinding)
        siglongjmp(unwind_failed, 1);
    signal(signal_number, SIG_DFL);
}

static void start_timer(void)
{
    sigaltstack(&(stack_t){.ss_sp = allocate(SIGNAL_STACK_BYTES), .ss_size = SIGNAL_STACK_BYTES}, NULL);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_ONSTACK | SA_RESTART},
              NULL);
    const struct sigaction guard = {.sa_handler = on_fault, .sa_flags = SA_ONSTACK | SA_NODEFER};
    sigaction(SIGSEGV, &guard, NULL);
    sigaction(SIGBUS, &guard, NULL);
    /* The clocks of CPU time fire only at the kernel's tick, which is a hundred times too coarse. */
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
        fail("cannot make a timer for the profile: %s", strerror(errno));
    jitter = clock_read();
    arm();
}

static void call(const kb_operation *op, uint64_t sample)
{
    random_seed(sample);
    if (op->prepare && op->prepare(op->arg, sample) != 0)
        fail("%s could not prepare its inputs", op->name);
    inside = 1;
    const int status = op->run(op->arg);
    inside = 0;
    if (status != 0 || (op->verify && op->verify(op->arg) != 0))
        fail("%s gave a wrong result", op->name);
}

static int put_segments(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            wire_put_text(object->dlpi_name);
            wire_put_number(object->dlpi_addr);
            wire_put_number(segment->p_vaddr);
            wire_put_number(segment->p_memsz);
        }
    }
    return 0;
}

static uint64_t cpu_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000000u + (uint64_t)used.tv_nsec;
}

/* profile(operation, first sample, CPU ns) -> (depth, stacks, then file, bias, start and size of all code)
 *
 * A worker does this once. Only whole calls are sampled, and not the first, which fills the caches. */
void command_profile(const message *m)
{
    const kb_operation *op = find_operation(wire_text(m, 1));
    uint64_t sample = wire_number(m, 2);
    const uint64_t wanted_ns = wire_number(m, 3);
    stacks = allocate(MAX_STACKS * sizeof *stacks);
    random_seed(0);
    if (op->setup && op->setup(op->arg) != 0)
        fail("%s could not be set up", op->name);
    call(op, sample++);
    start_timer();
    const uint64_t start = cpu_ns();
    /* Reading the clock costs more than the shortest calls do, so it is read ever less often. */
    for (uint64_t calls = 1; cpu_ns() - start < wanted_ns; calls += calls / 4 + 1)
        for (uint64_t i = 0; i < calls; i++)
            call(op, sample++);
    signal(SIGPROF, SIG_IGN);
    timer_delete(timer);
    wire_put_number(DEPTH);
    wire_put(stacks, stack_count * sizeof *stacks);
    dl_iterate_phdr(put_segments, NULL);
    free(stacks);
}
