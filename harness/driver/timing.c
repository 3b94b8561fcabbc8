/* Runs an operation: timed in slices, or once to see its stack and randomness. */
#define _GNU_SOURCE
#include "worker.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MAX_CALLS = SAMPLE_BLOCK / 2, MAX_OPERATIONS = 1024 };

static int do_nothing(size_t arg)
{
    (void)arg;
    return 0;
}

/* The operation without a name is empty: it gives the overhead, and probes without a build. */
static const kb_operation *ready_operation(const char *name)
{
    static const kb_operation empty = {"", KB_BATCHABLE, 0, NULL, NULL, do_nothing, NULL};
    static const kb_operation *ready[MAX_OPERATIONS];
    static size_t count;
    const kb_operation *op = *name ? find_operation(name) : &empty;
    for (size_t i = 0; i < count; i++)
        if (ready[i] == op)
            return op;
    if (count == MAX_OPERATIONS)
        fail("more than %d operations", MAX_OPERATIONS);
    random_seed(0);
    if (op->setup && op->setup(op->arg) != 0)
        fail("%s could not be set up", name);
    return ready[count++] = op;
}

static void prepare(const kb_operation *op, uint64_t sample)
{
    random_seed(sample);
    if (op->prepare && op->prepare(op->arg, sample) != 0)
        fail("%s could not prepare its inputs", op->name);
}

static void verify(const kb_operation *op, int status)
{
    if (status != 0)
        fail("%s returned an error", op->name);
    if (op->verify && op->verify(op->arg) != 0)
        fail("%s gave a wrong result", op->name);
}

static __attribute__((noinline)) uint64_t time_sample(const kb_operation *op, uint64_t sample, uint64_t batch)
{
    uint64_t (*const read)(void) = op->flags & OPERATION_ON_WALL_CLOCK ? clock_read : counter_read;
    int (*const run)(size_t) = op->run;
    const size_t arg = op->arg;
    int status = 0;
    prepare(op, sample);
    const uint64_t start = read();
    do
        status |= run(arg);
    while (--batch);
    const uint64_t end = read();
    verify(op, status);
    if (end < start)
        fail("the counter ran backwards");
    return end - start;
}

static uint64_t cpu_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000000u + (uint64_t)used.tv_nsec;
}

/* slice(operation, block, warm-up ns, calls, batch, probe scale)
 *   -> (wall ns, CPU ns, chain and wide before, chain and wide after, samples...) in one field
 *
 * The block's sample numbers are walked from a place that depends on the block alone, so builds that
 * fit fewer calls in a slice still meet every input. Warm-up takes the half that is not timed. */
void command_slice(const message *m)
{
    const kb_operation *op = ready_operation(wire_text(m, 1));
    const uint64_t block = wire_number(m, 2), warm_up_ns = wire_number(m, 3), calls = wire_number(m, 4);
    const uint64_t batch = wire_number(m, 5), scale = wire_number(m, 6);
    if (calls > MAX_CALLS || !batch || !scale)
        fail("a slice has at most %d calls, and a batch and a scale of at least 1", MAX_CALLS);
    const uint64_t first = block * SAMPLE_BLOCK, offset = block * 0x9e3779b97f4a7c15u >> 59;
    uint64_t reply[6 + MAX_CALLS];

    const uint64_t cpu_start = cpu_time(), start = clock_read();
    for (uint64_t i = 0, now = start; now - start < warm_up_ns; i++, now = clock_read())
        time_sample(op, first + (offset + MAX_CALLS + i % MAX_CALLS) % SAMPLE_BLOCK, batch);
    const probe_reading before = probes_read((unsigned)scale);
    for (uint64_t i = 0; i < calls; i++)
        reply[6 + i] = time_sample(op, first + (offset + i) % SAMPLE_BLOCK, batch);
    const probe_reading after = probes_read((unsigned)scale);
    reply[0] = clock_read() - start;
    reply[1] = cpu_time() - cpu_start;
    reply[2] = before.chain;
    reply[3] = before.wide;
    reply[4] = after.chain;
    reply[5] = after.wide;
    wire_put(reply, (6 + calls) * sizeof *reply);
}

/* The lowest page of the stack that was ever touched: painting all 64 MiB would be slow. */
static uint8_t *lowest_used_page(void)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), pages = STACK_BYTES / page;
    unsigned char *resident = allocate(pages);
    size_t i = 0;
    if (mincore(stack_bottom, STACK_BYTES, resident) == 0)
        while (i + 1 < pages && !(resident[i] & 1))
            i++;
    free(resident);
    return stack_bottom + i * page;
}

/* Paints the unused stack, runs, and finds the lowest word that changed. */
static __attribute__((noinline, no_sanitize("address"))) size_t run_on_paint(const kb_operation *op,
                                                                             int *status)
{
    enum { OWN_FRAME = 256 };
    const uint64_t paint = 0x6b656d62656e6368u;
    volatile uint64_t *const bottom = (volatile uint64_t *)lowest_used_page();
    uint8_t *const top = __builtin_frame_address(0);
    volatile uint64_t *const end = (volatile uint64_t *)(top - OWN_FRAME), *word;
    for (word = bottom; word < end; word++)
        *word = paint;
    *status = op->run(op->arg);
    for (word = bottom; word < end && *word == paint;)
        word++;
    return (size_t)(top - (uint8_t *)word);
}

/* footprint(operation) -> (peak stack, random bytes, CPU nanoseconds of a first call) */
void command_footprint(const message *m)
{
    const kb_operation *op = ready_operation(wire_text(m, 1));
    prepare(op, 0);
    const uint64_t start = cpu_time();
    int status = op->run(op->arg);
    const uint64_t took = cpu_time() - start;
    verify(op, status);

    prepare(op, 0);
    const uint64_t drawn = random_drawn();
    const size_t stack = run_on_paint(op, &status);
    wire_put_number(stack);
    wire_put_number(random_drawn() - drawn);
    wire_put_number(took);
    verify(op, status);
}
