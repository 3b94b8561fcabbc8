/* Runs an operation: timed in slices, or once to see its stack and randomness. */
#define _GNU_SOURCE
#include "timing.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX_CALLS = 4096, MAX_SLICES = 256, MAX_OPERATIONS = 1024 };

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

/* As `fail`, but its tag tells the scheduler that the build is at fault, and not the machine or a peer. */
static void verify(const kb_operation *op, int status)
{
    if (status == 0 && (!op->verify || op->verify(op->arg) == 0))
        return;
    wire_put_text(op->name);
    wire_put_text(status ? " returned an error" : " gave a wrong result");
    wire_send("wrong");
    _exit(1);
}

/* Elapsed time, and how much of it the process ran. Its other threads count, since they work for the call. */
typedef struct {
    uint64_t wall, cpu;
} usage;

static usage usage_now(void)
{
    return (usage){clock_read(), time_on(CLOCK_PROCESS_CPUTIME_ID)};
}

static usage usage_since(usage start)
{
    const usage now = usage_now();
    return (usage){now.wall - start.wall, now.cpu - start.cpu};
}

/* `used`, if given, gets the usage of the run alone. */
static __attribute__((noinline)) uint64_t time_sample(const kb_operation *op, uint64_t sample, uint64_t batch,
                                                      usage *used)
{
    uint64_t (*const read)(void) = op->flags & OPERATION_ON_WALL_CLOCK ? clock_read : counter_read;
    int (*const run)(size_t) = op->run;
    const size_t arg = op->arg;
    int status = 0;
    prepare(op, sample);
    if (used)
        *used = usage_now();
    const uint64_t start = read();
    do
        status |= run(arg);
    while (--batch);
    const uint64_t end = read();
    if (used)
        *used = usage_since(*used);
    verify(op, status);
    if (end < start)
        fail("the counter ran backwards");
    return end - start;
}

/* The fields of `slice`, in order. */
typedef struct {
    const kb_operation *op;
    uint64_t first, warm_up_ns, calls, batch, scale;
    uint64_t slices;
    uint64_t ceiling;     /* the highest quiet quotient of the probes, in millionths; 0 waits for nothing */
    uint64_t patience_ns; /* for all waits together */
    uint64_t streak;      /* quiet probes in a row that end a wait; with 1, calls keep the core warm */
    uint64_t control_ns;  /* the longest control; set only for long calls */
    uint64_t throttled;   /* a warm-up goes on while its samples cost more than this, unless it is 0 */
} request;

static int is_quiet(const request *r, probe_reading probes)
{
    return !r->ceiling || probes.wide * 1000000 <= probes.chain * r->ceiling;
}

/* A short call warms its own key, which matters if that is large. A long call must not have met its key. */
static uint64_t warm(const request *r, uint64_t sample)
{
    return time_sample(r->op, (r->control_ns ? sample + SAMPLE_BLOCK + 1 : sample) | WARM_UP, r->batch, NULL);
}

/* A core may throttle vector code for many times as long as it usually does. */
static void warm_up(const request *r)
{
    enum { LONGEST = 8 };
    for (const uint64_t start = clock_read();;) {
        const int slow = warm(r, r->first) > r->throttled && r->throttled;
        if (clock_read() - start >= (slow ? LONGEST : 1) * r->warm_up_ns)
            return;
    }
}

/* Probes until the core is quiet, and adds the time to `waited`. Returns 0 if the patience ends first. */
static int await_quiet(const request *r, uint64_t sample, probe_reading *probes, uint64_t *waited)
{
    const uint64_t start = clock_read(), earlier = *waited;
    for (uint64_t streak = 0;;) {
        if (is_quiet(r, *probes)) {
            if (++streak >= r->streak)
                return 1;
        } else if (*waited >= r->patience_ns) {
            return 0;
        } else {
            streak = 0;
        }
        if (r->streak <= 1)
            warm(r, sample);
        *probes = probes_read((unsigned)r->scale);
        *waited = earlier + clock_read() - start;
    }
}

/* The wide probe's mean reading over `ns`, found as a long call's is: without the time off the CPU. */
static uint64_t control(const request *r, uint64_t ns)
{
    enum { ROUNDS = 16 };
    uint64_t count = 0, rounds = 0;
    const usage start = usage_now();
    usage used = {0, 0};
    const uint64_t first = counter_read();
    for (uint64_t stretch = ROUNDS; used.cpu < ns; used = usage_since(start)) {
        /* Few stretches, since reading the CPU time is a system call. */
        if (rounds)
            stretch = ROUNDS + rounds * (ns - used.cpu) / (used.cpu + 1);
        probes_repeat_wide((unsigned)r->scale, stretch);
        rounds += stretch;
        count = counter_read() - first;
    }
    const double share =
        counter_stops_off_cpu || used.cpu > used.wall ? 1 : (double)used.cpu / (double)used.wall;
    return rounds ? (uint64_t)((double)count * share / (double)rounds + 0.5) : 0;
}

/* Touches a loaded object's zeroed variables. Their page faults are the cost of a new process, and warm-up
 * on one input misses those that other inputs cause. */
static __attribute__((no_sanitize("address"))) int touch_variables(struct dl_phdr_info *object, size_t size,
                                                                   void *unused)
{
    enum { MOST_BYTES = 64 << 20 };
    (void)size, (void)unused;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *const segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        uint8_t *const start =
            (uint8_t *)(object->dlpi_addr + segment->p_vaddr); // NOLINT(performance-no-int-to-ptr)
        for (size_t at = segment->p_filesz; at < segment->p_memsz && at < MOST_BYTES; at += PAGE)
            __atomic_fetch_or((volatile uint8_t *)start + at, 0, __ATOMIC_RELAXED);
    }
    return 0;
}

static uint64_t optional_number(const message *m, size_t index, uint64_t otherwise)
{
    return index < m->count ? wire_number(m, index) : otherwise;
}

/* slice(operation, first sample, warm-up ns, calls, batch, probe scale
 *       [, slices, ceiling, patience ns, streak, control ns, cost when throttled])
 *   -> (wall ns, CPU ns, chain and wide before, chain and wide after, control, samples...) of each slice
 *      that was taken, all in one field, then the nanoseconds spent waiting
 *
 * The slices follow one another without a pause, so that one warm-up serves all and no quiet time is lost. */
void command_slice(const message *m)
{
    enum { HEAD = 7 };
    const request r = {
        ready_operation(wire_text(m, 1)),
        wire_number(m, 2),
        wire_number(m, 3),
        wire_number(m, 4),
        wire_number(m, 5),
        wire_number(m, 6),
        optional_number(m, 7, 1),
        optional_number(m, 8, 0),
        optional_number(m, 9, 0),
        optional_number(m, 10, 1),
        optional_number(m, 11, 0),
        optional_number(m, 12, 0),
    };
    if (r.calls > MAX_CALLS || r.slices > MAX_SLICES || !r.batch || !r.scale)
        fail("at most %d slices of %d calls, with a batch and a scale of at least 1", MAX_SLICES, MAX_CALLS);
    const size_t words = HEAD + r.calls;
    uint64_t *const replies = allocate(r.slices * words * sizeof *replies); /* takes the page faults now */
    const int warming = r.warm_up_ns > 1;                                   /* 1 only touches the variables */

    pool_touch();
    if (r.warm_up_ns)
        dl_iterate_phdr(touch_variables, NULL);
    if (warming)
        warm_up(&r);
    /* A process's first readings are slow, which would pass for time off the CPU and void a short slice. */
    usage_since(usage_now());
    probe_reading before = probes_read((unsigned)r.scale);
    uint64_t taken = 0, waited = 0;
    for (uint64_t sample = r.first; taken < r.slices; taken++, sample += r.calls) {
        /* A call that is shorter than a probe leaves the last reading fresh. */
        if (taken && warming && sample % SAMPLE_BLOCK == 0 && warm(&r, sample) > before.chain)
            before = probes_read((unsigned)r.scale);
        if (!await_quiet(&r, sample, &before, &waited))
            break;
        uint64_t *const reply = replies + taken * words;
        usage used = usage_now();
        for (uint64_t i = 0; i < r.calls; i++)
            reply[HEAD + i] = time_sample(r.op, sample + i, r.batch, r.control_ns ? &used : NULL);
        if (!r.control_ns)
            used = usage_since(used);
        const probe_reading after = probes_read((unsigned)r.scale);
        const uint64_t head[] = {used.wall, used.cpu, before.chain, before.wide, after.chain, after.wide};
        memcpy(reply, head, sizeof head);
        if (r.control_ns && is_quiet(&r, after))
            reply[HEAD - 1] = control(&r, used.cpu < r.control_ns ? used.cpu : r.control_ns);
        before = after;
    }
    wire_put(replies, taken * words * sizeof *replies);
    free(replies);
    wire_put_number(waited);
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

static uint64_t times_blocked(void)
{
    struct rusage used;
    return getrusage(RUSAGE_THREAD, &used) == 0 ? (uint64_t)used.ru_nvcsw : 0;
}

/* footprint(operation) -> (peak stack, random bytes, wall ns, CPU ns, CPU ns of other threads, times blocked)
 * Only the stack that was touched before is painted, so a `slice` of sample 0 must come first. */
void command_footprint(const message *m)
{
    const kb_operation *op = ready_operation(wire_text(m, 1));
    prepare(op, 0);
    int status = 0;
    const uint64_t drawn = random_drawn(), blocked = times_blocked();
    /* The thread's own time is read outermost, so that it is never less than that of a lone thread. */
    const uint64_t own_start = time_on(CLOCK_THREAD_CPUTIME_ID);
    const usage start = usage_now();
    const size_t stack = run_on_paint(op, &status);
    const usage used = usage_since(start);
    const uint64_t own = time_on(CLOCK_THREAD_CPUTIME_ID) - own_start;
    const uint64_t random_bytes_drawn = random_drawn() - drawn, blocks = times_blocked() - blocked;
    verify(op, status);
    wire_put_number(stack);
    wire_put_number(random_bytes_drawn);
    wire_put_number(used.wall);
    wire_put_number(used.cpu);
    wire_put_number(used.cpu > own ? used.cpu - own : 0);
    wire_put_number(blocks);
}
