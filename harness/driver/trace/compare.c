/* Set 0 is the reference. Whatever another set declassifies is given the reference's value, so that only a
 * secret can make its trace differ. A set whose call returns another status is passed over: its caller is
 * told of that difference anyway.
 *
 * The sets run one after another in one process, which is fast. But a build may keep state between calls,
 * so a difference counts only if it comes back, twice, in processes that are forked from the same state. */
#define _GNU_SOURCE
#include "compare.h"

#include <alloca.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../secrets.h"
#include "../worker.h"

#define NEVER  UINT64_MAX
#define SECOND UINT64_C(1000000000)

enum { LEAST_SETS = 3, SLOWDOWN = 100, WALL_PER_CPU = 10, RED_ZONE = 128, OWN_FRAMES_BYTES = 1 << 15 };
enum { CHECKPOINTS = 1024, SEED_SEARCH_STEPS = 8192, MAX_COPIES = 64, MAX_SEARCHED_BYTES = 1 << 18 };

typedef struct {
    int finished, threaded;
    trace trace;
    uint64_t output, secret_bytes, nanoseconds;
} result;

typedef struct {
    uint64_t hash, slots[MAX_SLOTS];
    size_t block;
} checkpoint;

/* What the forked processes leave for this one. */
static struct {
    result result;
    uint64_t set, compared;
    int out_of_time;
    size_t recorded[2];
    checkpoint checkpoints[2][2 * CHECKPOINTS];
    /* The ends of the reference's pk, and each step at which one of them appears somewhere in memory. */
    uint8_t seeds[2][SEED_BYTES];
    struct copy {
        uint64_t step, last_seen;
        uint8_t *at;
        const uint8_t *seed;
    } copies[MAX_COPIES];
    size_t copy_count;
} * shared;

static const experiment *plan;
static uint8_t *stack_top;
static uint64_t set, time_limit, began;

/* `visit` is called at the steps next, next + stride and so on. The process ends after step `last`. */
typedef struct {
    void (*visit)(uint64_t step, const trap *at);
    uint64_t next, stride, last;
} schedule;
static schedule watch;

static uint64_t nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static uint64_t children_nanoseconds(void)
{
    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    timeradd(&used.ru_utime, &used.ru_stime, &used.ru_utime);
    return (uint64_t)used.ru_utime.tv_sec * SECOND + (uint64_t)used.ru_utime.tv_usec * 1000;
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t observe(uint64_t step, const trap *at)
{
    if (step > watch.last)
        _exit(0);
    if (watch.visit && step == watch.next) {
        watch.visit(step, at);
        watch.next += watch.stride;
    }
    uint64_t next = least(watch.visit ? watch.next : NEVER, watch.last == NEVER ? NEVER : watch.last + 1);
    for (const struct copy *c = shared->copies; set && c < shared->copies + shared->copy_count; c++) {
        if (c->step == step)
            memcpy(c->at, c->seed, SEED_BYTES);
        else if (c->step > step)
            next = least(next, c->step);
    }
    return next;
}

static __attribute__((noinline)) trace call_set(int traced)
{
    const call c = plan->prepare(set);
    if (traced)
        return tracer_call(&c, observe);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the tracer holds addresses as numbers
    int (*const function)(uintptr_t, uintptr_t, uintptr_t) =
        (int (*)(uintptr_t, uintptr_t, uintptr_t))c.function;
    return (trace){.status = function(c.arguments[0], c.arguments[1], c.arguments[2])};
}

/* Every call starts at the same place on the stack, however this function was reached. */
static __attribute__((noinline)) trace run_set(uint64_t number, int traced)
{
    volatile uint8_t *gap = alloca((size_t)((uint8_t *)__builtin_frame_address(0) - stack_top));
    gap[0] = 0;
    const struct timeval limit = {(time_t)(time_limit / SECOND), (suseconds_t)(time_limit % SECOND / 1000)};
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = limit}, NULL);
    secrets_begin(set = number);
    const trace found = call_set(traced);
    gap[0] = 0;
    return found;
}

/* Returns true in the new process, and false in this one once that has ended. The worker's other thread holds
 * no lock, so fork's handlers are not needed, and under qemu they can loop for ever. */
static int forked(void)
{
    const pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child < 0 || (child > 0 && waitpid(child, NULL, 0) != child))
        fail("cannot start a process");
    if (child == 0)
        wire_open(-1, -1); /* only this one answers the scheduler */
    return child == 0;
}

static result run_alone(uint64_t number, int traced, schedule watched)
{
    shared->result = (result){0};
    if (forked()) {
        watch = watched;
        result r = {.finished = 1, .trace = run_set(number, traced), .secret_bytes = secrets_varied()};
        r.secret_bytes += random_drawn();
        const uint64_t all_threads = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
        r.nanoseconds = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
        r.threaded = all_threads > r.nanoseconds + SECOND / 1000; /* qemu has a thread of its own */
        secrets_end();
        if (!number)
            r.output = plan->output();
        if (!number && plan->pk_bytes >= SEED_BYTES) {
            memcpy(shared->seeds[0], plan->pk, SEED_BYTES);
            memcpy(shared->seeds[1], plan->pk + plan->pk_bytes - SEED_BYTES, SEED_BYTES);
        }
        shared->result = r;
        _exit(0);
    }
    return shared->result;
}

static result trace_alone(uint64_t number)
{
    return run_alone(number, 1, (schedule){.last = NEVER});
}

static int same(trace a, trace b)
{
    return a.hash == b.hash && a.steps == b.steps;
}

/* The budget is of CPU time, which a busy machine does not stretch. The wall clock stops a build that waits.
 */
static int is_late(uint64_t number, uint64_t spent)
{
    const uint64_t waited = (nanoseconds(CLOCK_MONOTONIC) - began) / WALL_PER_CPU;
    return shared->out_of_time = number >= LEAST_SETS && (spent > plan->budget || waited > plan->budget);
}

/* Goes through the sets in one process, and leaves shared->set at the first that it could not clear. */
static void run_together(void)
{
    if (!forked())
        return;
    watch = (schedule){.last = NEVER};
    run_set(1, 1); /* a build may set itself up in its first call */
    const trace reference = run_set(0, 1);
    for (; shared->set < plan->sets; shared->set++) {
        if (is_late(shared->set, nanoseconds(CLOCK_THREAD_CPUTIME_ID)))
            break;
        const trace other = run_set(shared->set, 1);
        if (other.status == reference.status && !same(other, reference))
            _exit(0);
        shared->compared += other.status == reference.status;
    }
    shared->set = plan->sets;
    _exit(0);
}

/* Returns the first set whose trace is not the reference's, or 0. */
static uint64_t first_different(const result *reference, result *other)
{
    shared->set = shared->compared = 1;
    shared->out_of_time = 0;
    began = nanoseconds(CLOCK_MONOTONIC);
    if (plan->repeatable && reference->nanoseconds < plan->budget / 2) {
        run_together();
        if (shared->set < plan->sets)
            trace_alone(0); /* to record its declassified values again */
    }
    const uint64_t started = children_nanoseconds(), first = shared->set;
    for (uint64_t number = first; number < plan->sets; number++) {
        if (number > first && is_late(number, children_nanoseconds() - started))
            break;
        *other = trace_alone(number);
        if (other->finished && other->trace.status != reference->trace.status)
            continue;
        if (!other->finished || !same(other->trace, reference->trace))
            return number;
        shared->compared++;
    }
    return 0;
}

static void record(uint64_t step, const trap *at)
{
    (void)step;
    checkpoint *point = &shared->checkpoints[set != 0][shared->recorded[set != 0]++];
    point->hash = tracer->hash;
    point->block = at->block;
    memcpy(point->slots, tracer->slots, sizeof point->slots);
}

/* Records both traces after step `from`, and returns how many of their checkpoints agree. */
static size_t agreeing(uint64_t other, uint64_t from, uint64_t stride, uint64_t to)
{
    shared->recorded[0] = shared->recorded[1] = 0;
    const schedule checkpoints = {record, from + stride, stride, to};
    run_alone(0, 1, checkpoints);
    run_alone(other, 1, checkpoints);
    size_t i = 0;
    while (i < least(shared->recorded[0], shared->recorded[1]) &&
           shared->checkpoints[0][i].hash == shared->checkpoints[1][i].hash)
        i++;
    return i;
}

static int on_heap(uint64_t address)
{
    return address >> 32 && address - (uintptr_t)stack_bottom >= STACK_BYTES && !module_at(address).path;
}

static void describe(comparison *found, size_t parted)
{
    static const char *const names[] = {
        [BRANCH] = "branch", [ADDRESS] = "address", [MASK] = "mask", [DIVISION] = "division"};
    const checkpoint *a = &shared->checkpoints[0][parted], *b = &shared->checkpoints[1][parted];
    const block *at = &tracer->blocks[a->block];
    unsigned slot = 0;
    while (slot < at->slot_count && a->slots[slot] == b->slots[slot])
        slot++;
    const exposure kind = slot < at->slot_count ? at->sites[slot].kind : BRANCH;
    found->verdict = names[kind];
    found->places[0] = slot < at->slot_count ? at->start + at->sites[slot].offset : at->last;
    found->on_heap = kind == ADDRESS && (a->slots[slot] - b->slots[slot]) % 16 == 0 &&
                     on_heap(a->slots[slot]) && on_heap(b->slots[slot]);
    const uintptr_t home = module_at(at->start).base;
    for (size_t i = parted, count = 1; i-- > 0 && count < MAX_PLACES;) {
        const uintptr_t end = tracer->blocks[shared->checkpoints[0][i].block].last;
        if (module_at(end).base != home)
            found->places[count++] = end;
    }
}

/* Narrows down the step at which another set's trace parts from the reference's, and returns it, or 0. */
static uint64_t locate(comparison *found, uint64_t other, uint64_t steps)
{
    uint64_t from = 0, to = steps;
    while (to - from > CHECKPOINTS) {
        const uint64_t stride = (to - from + CHECKPOINTS - 1) / CHECKPOINTS;
        from += stride * agreeing(other, from, stride, to);
        to = from + stride;
    }
    from -= least(from, CHECKPOINTS); /* the steps before it show who called a library */
    const size_t parted = agreeing(other, from, 1, to);
    if (parted == least(shared->recorded[0], shared->recorded[1]))
        return 0;
    describe(found, parted);
    return from + parted + 1;
}

/* Padding could match a secret by chance, but random bytes cannot. */
static int looks_random(const uint8_t *seed)
{
    unsigned distinct = 0;
    for (size_t i = 0; i < SEED_BYTES; i++)
        distinct += !memchr(seed, seed[i], i);
    return distinct > SEED_BYTES / 2;
}

static void note_copies(uint64_t step, const uint8_t *seed, const uint8_t *from, const uint8_t *to)
{
    for (uint8_t *at; (at = memmem(from, (size_t)(to - from), seed, SEED_BYTES)); from = at + SEED_BYTES) {
        struct copy *c = shared->copies, *const end = c + shared->copy_count;
        while (c < end && (c->at != at || c->last_seen + 1 < step))
            c++;
        if (c < end)
            c->last_seen = step;
        else if (shared->copy_count < MAX_COPIES)
            shared->copies[shared->copy_count++] = (struct copy){step, step, at, seed};
    }
}

static void find_seeds(uint64_t step, const trap *at)
{
    const size_t depth = (uintptr_t)stack_top - at->stack + RED_ZONE;
    for (size_t end = 0; end < 2; end++) {
        const uint8_t *seed = shared->seeds[end], *in_pk = plan->pk + end * (plan->pk_bytes - SEED_BYTES);
        if (looks_random(seed) && depth <= MAX_SEARCHED_BYTES) {
            note_copies(step, seed, stack_top - depth, stack_top);
            note_copies(step, seed, in_pk, in_pk + SEED_BYTES);
        }
    }
}

/* A matrix seed is public, and lies at one end of pk. Wherever the reference holds those bytes shortly
 * before the traces part, the other sets are given them too, as crypto_declassify would do. */
static int declassify_seeds(uint64_t parted)
{
    if (plan->pk_bytes >= SEED_BYTES)
        run_alone(0, 1, (schedule){find_seeds, 1 + parted - least(parted, SEED_SEARCH_STEPS), 1, parted - 1});
    return shared->copy_count > 0;
}

static int repeats(uint64_t number, const result *first)
{
    const result again = trace_alone(number);
    return again.finished == first->finished && same(again.trace, first->trace);
}

static comparison stopped(const char *otherwise)
{
    const char *verdict = tracer->threaded ? "threads" : tracer->unknown ? "unknown" : otherwise;
    return (comparison){.verdict = verdict, .places = {tracer->unknown}};
}

/* Returns the step at which two traces part, or 0. */
static uint64_t compare_sets(comparison *found, const result *reference)
{
    result other;
    const uint64_t number = first_different(reference, &other);
    *found = (comparison){.verdict = number ? "unsteady" : "same", .sets = shared->compared};
    found->out_of_time = shared->out_of_time;
    if (!number || !repeats(0, reference) || !repeats(number, &other))
        return 0;
    found->sets++;
    const uint64_t parted = locate(found, number, reference->trace.steps);
    if (!parted)
        *found = stopped(other.finished ? "unsteady" : "crashed");
    return parted;
}

comparison compare(const experiment *e)
{
    if (!shared)
        shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED || !secrets_open() || !tracer_reset())
        return (comparison){.verdict = "unsupported"};
    plan = e;
    stack_top = (uint8_t *)__builtin_frame_address(0) - OWN_FRAMES_BYTES;
    shared->copy_count = 0;

    time_limit = e->longest;
    const uint64_t started = children_nanoseconds();
    const result plain = run_alone(0, 0, (schedule){0});
    if (!plain.finished)
        return stopped(children_nanoseconds() - started > e->longest / 10 * 9 ? "slow" : "crashed");
    if (plain.threaded || !plain.secret_bytes)
        return stopped(plain.threaded ? "threads" : "no secret");
    time_limit = SLOWDOWN * plain.nanoseconds + 2 * SECOND;
    const result reference = trace_alone(0);
    if (!reference.finished || reference.output != plain.output ||
        reference.trace.status != plain.trace.status)
        return stopped("altered");

    comparison found;
    const uint64_t parted = compare_sets(&found, &reference);
    if (parted && declassify_seeds(parted))
        found.public_seed = compare_sets(&found, &reference) != parted;
    return found;
}
