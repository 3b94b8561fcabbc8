/* The three things that can count: the core's cycle counter, its fixed-rate timer and the OS clock. */
#define _GNU_SOURCE
#include "timing.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

uint64_t (*counter_read)(void) = clock_read;
int counter_stops_off_cpu;

uint64_t time_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

uint64_t clock_read(void)
{
    return time_on(CLOCK_MONOTONIC);
}

/* The fences keep the timed code from starting before, or ending after, a reading. */
#if defined(__x86_64__)
#define TIMER "rdtsc"
static uint64_t timer_read(void)
{
    uint32_t low, high;
    __asm__ volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}
#elif defined(__aarch64__)
#define TIMER "cntvct_el0"
static uint64_t timer_read(void)
{
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0; isb" : "=r"(ticks) : : "memory");
    return ticks;
}
#endif

static int perf_file = -1;

/* The kernel's share of the system call is not counted, and the rest is part of the overhead. */
static uint64_t perf_read(void)
{
    struct {
        uint64_t value, enabled, running;
    } reading;
    if (read(perf_file, &reading, sizeof reading) != sizeof reading)
        fail("the cycle counter was taken away by another user of it");
    if (reading.running != reading.enabled)
        fail("the cycle counter is multiplexed with other events");
    return reading.value;
}

#if defined(__x86_64__)
static const volatile struct perf_event_mmap_page *perf_page;

/* Reads the counter's register, so that no system call disturbs the caches beside a sample. The page says
 * which register it is and what to add, and its lock changes if the kernel has moved the event meanwhile. */
static uint64_t perf_read_register(void)
{
    for (;;) {
        const uint32_t lock = perf_page->lock, index = perf_page->index;
        if (!index || !perf_page->cap_user_rdpmc)
            return perf_read();
        uint32_t low, high;
        __asm__ volatile("lfence; rdpmc; lfence" : "=a"(low), "=d"(high) : "c"(index - 1) : "memory");
        const unsigned unused = 64u - perf_page->pmc_width;
        const int64_t counted = (int64_t)(((uint64_t)high << 32 | low) << unused) >> unused;
        const uint64_t value = (uint64_t)perf_page->offset + (uint64_t)counted;
        if (perf_page->lock == lock)
            return value;
    }
}
#endif

/* `pmu` is the type of the measured core's PMU where the cores differ, else 0. */
static void perf_open(uint32_t type, uint64_t event, uint64_t pmu)
{
    struct perf_event_attr attributes = {
        .type = type,
        .size = sizeof attributes,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .pinned = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    /* Apple's PMU demands exclude_guest and some others refuse it. Older Arm kernels refuse a PMU's type. */
    perf_file = -1;
    for (unsigned try = 0; try < 4 && perf_file < 0; try++) {
        attributes.exclude_guest = try % 2 == 0;
        attributes.config = try < 2 ? pmu << 32 | event : event;
        perf_file = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
    }
    if (perf_file < 0)
        fail("perf_event_open: %s", errno == ENOENT ? "this CPU shows no cycle counter" : strerror(errno));
    counter_read = perf_read;
    counter_stops_off_cpu = 1;
#if defined(__x86_64__)
    perf_page = mmap(NULL, (size_t)sysconf(_SC_PAGESIZE), PROT_READ, MAP_SHARED, perf_file, 0);
    if (perf_page != MAP_FAILED)
        counter_read = perf_read_register;
#endif
}

/* counter(kind[, PMU]) -> name. `perf-task-clock` lets the tests use perf_event where no cycles are counted.
 */
void command_counter(const message *m)
{
    const char *kind = wire_text(m, 1);
    /* A parent may have turned speculative store bypass off, which slows some code by a quarter. */
    prctl(PR_SET_SPECULATION_CTRL, PR_SPEC_STORE_BYPASS, PR_SPEC_ENABLE, 0, 0);
    if (strcmp(kind, "perf") == 0) {
        perf_open(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, m->count > 2 ? wire_number(m, 2) : 0);
        wire_put_text("perf_event");
    } else if (strcmp(kind, "perf-task-clock") == 0) {
        perf_open(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, 0);
        wire_put_text("task-clock");
#ifdef TIMER
    } else if (strcmp(kind, "timer") == 0) {
        counter_read = timer_read;
        wire_put_text(TIMER);
#endif
    } else if (strcmp(kind, "clock") == 0) {
        counter_read = clock_read;
        wire_put_text("CLOCK_MONOTONIC");
    } else {
        fail("no %s counter on this architecture", kind);
    }
}
