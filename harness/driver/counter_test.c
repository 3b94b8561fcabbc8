/* Takes the readings by which the scheduler judges a counter. */
#define _GNU_SOURCE
#include "timing.h"

/* Reads the counter and the clock at the same moment, as nearly as a few tries can get them. */
static void read_with_clock(uint64_t *count, uint64_t *time)
{
    const clockid_t clock = counter_stops_off_cpu ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
    uint64_t closest = UINT64_MAX;
    for (int try = 0; try < 8; try++) {
        const uint64_t before = time_on(clock), value = counter_read(), gap = time_on(clock) - before;
        if (gap < closest) {
            closest = gap;
            *count = value;
            *time = before + gap / 2;
        }
    }
}

/* test-counter() -> (readings, counted, nanoseconds). Pairs of readings lie around ever longer delays. */
void command_test_counter(const message *m)
{
    (void)m;
    enum { PAIRS = 2048 };
    static uint64_t readings[2 * PAIRS];
    uint64_t first = 0, start = 0, last = 0, end = 0;
    for (size_t i = 0; i < PAIRS; i++) {
        readings[2 * i] = counter_read();
        for (size_t delay = i; delay; delay--)
            __asm__ volatile("");
        readings[2 * i + 1] = counter_read();
    }
    /* The rate is taken around a spin in user mode, since counted cycles stand still in the kernel. */
    read_with_clock(&first, &start);
    do {
        probes_repeat_wide(1, 256);
        read_with_clock(&last, &end);
    } while (end - start < 5000000);
    wire_put(readings, sizeof readings);
    wire_put_number(last - first);
    wire_put_number(end - start);
}
