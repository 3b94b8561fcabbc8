/* The constant-time check for code that Valgrind cannot run: the CPU itself runs it one step at a time.
 *
 * A first run logs the address of each instruction and the registers that its memory operand is made of.
 * Further runs must give the same log. In those, whatever is marked secret is scrambled, and whatever is
 * marked public gets the value that it had in the first run, so only a secret can make a difference.
 * Each run is a forked process, and so starts from the same state. */
#define _GNU_SOURCE
#include "stepping.h"

#include "worker.h"

#if defined(KB_VALGRIND) && defined(__x86_64__)
#include <cpuid.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RUNS = 3, MAX_STEPS = 8 << 20, MAX_PUBLIC_BYTES = 1 << 28, TRAP_FLAG = 0x100 };
enum verdict { SAME, BRANCH, OPERAND, TOO_LONG, STOPPED };

static struct record {
    uint64_t verdict, place, drawn, taken;
    struct step {
        uint64_t at, operand;
    } steps[MAX_STEPS];
    uint8_t publics[MAX_PUBLIC_BYTES];
} * record;

/* By address in the build: bit i is gregs[i], bits 16 to 20 are a vector index, 21 and 22 its width. */
static uint32_t *operands;
static uintptr_t base, code_bytes;
static int follow_libraries;
/* Where XSAVE keeps the parts of the vector registers, by the number of the state component. */
static unsigned saved_at[8];

static int stepping;
static volatile int paused;
static unsigned run;
static size_t step_count, public_bytes;
static uint64_t place, noise;

static _Noreturn void conclude(enum verdict verdict)
{
    record->verdict = verdict;
    record->place = place;
    _exit(0);
}

static uint64_t absorb(uint64_t sum, uint64_t word)
{
    return (sum ^ sum >> 32 ^ word) * 0x9e3779b97f4a7c15u;
}

/* A component whose bit is clear in the header is all zeros, whatever its place holds. */
static uint64_t absorb_saved(uint64_t sum, const uint8_t *saved, unsigned component, size_t at, size_t len)
{
    for (size_t i = 0; i < len; i += 8) {
        uint64_t word = 0;
        if (saved[512] >> component & 1)
            memcpy(&word, saved + saved_at[component] + at + i, 8);
        sum = absorb(sum, word);
    }
    return sum;
}

static uint64_t operand_of(const mcontext_t *cpu, uint32_t parts)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < 16; i++)
        if (parts >> i & 1)
            sum = absorb(sum, (uint64_t)cpu->gregs[i]);
    const uint8_t *saved = (const uint8_t *)cpu->fpregs;
    const size_t vector = parts >> 16 & 31, width = parts >> 21 & 3;
    if (width && vector >= 16)
        return absorb_saved(sum, saved, 7, 64 * (vector - 16), (size_t)8 << width);
    if (width >= 1)
        sum = absorb_saved(sum, saved, 1, 16 * vector, 16);
    if (width >= 2)
        sum = absorb_saved(sum, saved, 2, 16 * vector, 16);
    return width == 3 ? absorb_saved(sum, saved, 6, 32 * vector, 32) : sum;
}

static void protect_code(int protection)
{
    if (mprotect((void *)base, code_bytes, protection) != 0) // NOLINT(performance-no-int-to-ptr)
        conclude(STOPPED);
}

static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    if (!run && ++record->taken >= MAX_STEPS)
        conclude(TOO_LONG);
    mcontext_t *cpu = &((ucontext_t *)context)->uc_mcontext;
    const uint64_t at = (uint64_t)cpu->gregs[REG_RIP] - base;
    const int own = at < code_bytes;
    if (paused)
        return;
    if (!own && !follow_libraries) {
        /* What is not compared runs at full speed, until it faults on the build's next instruction. */
        protect_code(PROT_READ);
        cpu->gregs[REG_EFL] &= ~TRAP_FLAG;
        return;
    }
    const struct step step = {at, own ? operand_of(cpu, operands[at]) : 0};
    struct step *logged = &record->steps[step_count++];
    if (!run)
        *logged = step;
    if (logged->at != step.at)
        conclude(BRANCH);
    if (own)
        place = at;
    if (logged->operand != step.operand)
        conclude(OPERAND);
}

static void on_return(int signal, siginfo_t *info, void *context)
{
    mcontext_t *cpu = &((ucontext_t *)context)->uc_mcontext;
    /* Any fault but the fetch of one of the build's instructions is a crash. */
    if ((uintptr_t)info->si_addr != (uintptr_t)cpu->gregs[REG_RIP] ||
        (uintptr_t)info->si_addr - base >= code_bytes)
        conclude(STOPPED);
    protect_code(PROT_READ | PROT_EXEC);
    if (!stepping)
        return;
    cpu->gregs[REG_EFL] |= TRAP_FLAG;
    on_step(signal, info, context);
}

static void set_trap_flag(uint64_t flag)
{
    __asm__ volatile("lea -128(%%rsp), %%rsp\n pushfq\n andq %1, (%%rsp)\n orq %0, (%%rsp)\n popfq\n"
                     "lea 128(%%rsp), %%rsp"
                     :
                     : "r"(flag), "i"(~TRAP_FLAG)
                     : "memory", "cc");
}

void stepping_switch(int on)
{
    stepping = on;
    if (record)
        set_trap_flag(on ? TRAP_FLAG : 0);
}

/* The second run flips every bit, so that it meets the other side of any branch on one. */
static void scramble(uint8_t *data, size_t len)
{
    for (size_t i = 0; run && i < len; i++) {
        noise = absorb(noise, i + 1);
        data[i] ^= run == 1 ? 0xff : (uint8_t)(noise >> 56);
    }
}

static void replay(uint8_t *data, size_t len)
{
    if (len > MAX_PUBLIC_BYTES - public_bytes)
        conclude(TOO_LONG);
    uint8_t *first = record->publics + public_bytes;
    public_bytes += len;
    if (!run)
        memcpy(first, data, len);
    else if (memcmp(data, first, len) != 0) /* a constant may lie in memory that cannot be written */
        memcpy(data, first, len);
}

static __attribute__((noinline)) void unwatched(void (*work)(uint8_t *, size_t), const void *data, size_t len)
{
    if (!record)
        return;
    paused = 1;
    set_trap_flag(0);
    work((uint8_t *)data, len);
    set_trap_flag(stepping ? TRAP_FLAG : 0);
    paused = 0;
}

void stepping_secret(const void *data, size_t len)
{
    unwatched(scramble, data, len);
}

void stepping_public(const void *data, size_t len)
{
    unwatched(replay, data, len);
}

uint64_t stepping_run(uint64_t (*body)(const message *), const message *m)
{
    if (!record) {
        return body(m);
    }
    for (run = 0; run < RUNS && record->verdict == SAME; run++) {
        const pid_t child = fork();
        if (child == 0) {
            noise = run;
            sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_return, .sa_flags = SA_SIGINFO}, NULL);
            const uint64_t drawn = body(m);
            stepping_switch(0);
            record->drawn = drawn;
            _exit(0);
        }
        int status;
        if (child < 0 || waitpid(child, &status, 0) != child)
            fail("cannot start a process");
        if (status != 0)
            record->verdict = STOPPED;
    }
    return record->drawn;
}

/* step(path of a loaded build, whether libraries' branches count, (address, operand) of 32 bits each)
 * makes the traces that follow step. The last address is that of the build's last instruction. */
void command_step(const message *m)
{
    base = loaded_at(wire_text(m, 1));
    follow_libraries = wire_number(m, 2) != 0;
    const field table = wire_field(m, 3);
    const uint32_t *entries = (const uint32_t *)(const void *)table.data;
    const size_t count = table.len / 8;
    code_bytes = count ? (uintptr_t)entries[2 * count - 2] + 1 : 0;
    operands = allocate(code_bytes * sizeof *operands + 1);
    for (size_t i = 0; i < count && entries[2 * i] < code_bytes; i++)
        operands[entries[2 * i]] = entries[2 * i + 1];

    saved_at[1] = 160;
    for (unsigned component = 2, unused; component < 8; component++)
        __cpuid_count(0xd, component, unused, saved_at[component], unused, unused);
    record =
        mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (record == MAP_FAILED)
        fail("cannot map memory for a trace");
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
}

/* step-verdict() -> (an enum verdict, the address of the build's instruction that it is about) */
void command_step_verdict(const message *m)
{
    (void)m;
    wire_put_number(record ? record->verdict : STOPPED);
    wire_put_number(record ? record->place : 0);
}

#else

void stepping_switch(int on)
{
    (void)on;
}

void stepping_secret(const void *data, size_t len)
{
    (void)data;
    (void)len;
}

void stepping_public(const void *data, size_t len)
{
    (void)data;
    (void)len;
}

uint64_t stepping_run(uint64_t (*body)(const message *), const message *m)
{
    return body(m);
}

void command_step(const message *m)
{
    (void)m;
    fail("only the constant-time check on x86-64 can step");
}

void command_step_verdict(const message *m)
{
    command_step(m);
}

#endif
