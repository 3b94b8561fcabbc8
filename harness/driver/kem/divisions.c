/* Makes Valgrind's memcheck report a division that takes a secret, which by itself it does not.
 *
 * Each division is replaced by a breakpoint. Its handler sends the thread to a detour, which divides,
 * branches on the quotient and jumps back. Memcheck calls a quotient secret if either operand is, and so
 * reports that branch. Only the worker of the constant-time check does this, and only on x86-64. */
#define _GNU_SOURCE
#include "../stepping.h"
#include "../worker.h"

#if defined(KB_VALGRIND) && defined(__x86_64__)
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

/* A signal is slow under Valgrind, so a division is left alone after MAX_VISITS. */
enum { BREAKPOINT = 0xcc, DETOUR_BYTES = 64, MAX_INSTRUCTION = 15, MAX_VISITS = 20000 };

static struct site {
    uint8_t *at, *detour;
    unsigned visits;
} * sites;
static size_t site_count;

static void on_breakpoint(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    greg_t *next = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    for (struct site *site = sites; site < sites + site_count; site++) {
        if ((greg_t)site->at + 1 == *next) {
            *next = (greg_t)site->detour;
            if (++site->visits == MAX_VISITS) {
                site->at[0] = site->detour[0];
                VALGRIND_DISCARD_TRANSLATIONS(site->at, 1);
            }
            return;
        }
    }
    fail("the build has a breakpoint of its own");
}

static void divert(struct site *site, size_t len)
{
    /* A division leaves the flags undefined, so they are free to use. */
    static const uint8_t ending[] = {
        0x84, 0xc0,             /* test al, al */
        0x78, 0x01,             /* js past the nop */
        0x90,                   /* nop */
        0xff, 0x25, 0, 0, 0, 0, /* jmp to the address that follows */
    };
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE), back = (uintptr_t)site->at + len;
    uint8_t *start = site->at - (uintptr_t)site->at % page;
    if (len > MAX_INSTRUCTION || mprotect(start, page, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        fail("cannot watch a division");
    memcpy(site->detour, site->at, len);
    /* Opcode f6 or f7, ModRM 00 xxx 101, and the divisor's distance from the instruction. */
    if (len >= 6 && site->at[len - 6] >> 1 == 0x7b && (site->at[len - 5] & 0xc7) == 5) {
        int32_t distance;
        memcpy(&distance, site->at + len - 4, sizeof distance);
        const int64_t moved = distance + (site->at - site->detour);
        if (moved != (int32_t)moved)
            return;
        memcpy(site->detour + len - 4, &moved, sizeof distance);
    }
    memcpy(site->detour + len, ending, sizeof ending);
    memcpy(site->detour + len + sizeof ending, &back, sizeof back);
    site->at[0] = BREAKPOINT;
    VALGRIND_DISCARD_TRANSLATIONS(site->at, 1);
}

/* watch-divisions(path of a loaded build, then the address and length of each division in it)
 *   -> the address of the branch that speaks for each */
void command_watch_divisions(const message *m)
{
    const uintptr_t base = loaded_at(wire_text(m, 1));
    site_count = (m->count - 2) / 2;
    sites = allocate(site_count * sizeof *sites + 1);
    uint8_t *detours = mmap(NULL, site_count * DETOUR_BYTES + 1, PROT_READ | PROT_WRITE | PROT_EXEC,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (detours == MAP_FAILED)
        fail("cannot map memory to watch divisions");
    for (size_t i = 0; i < site_count; i++) {
        const size_t len = wire_number(m, 3 + 2 * i);
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives the base as a number
        uint8_t *at = (uint8_t *)(base + wire_number(m, 2 + 2 * i));
        sites[i] = (struct site){at, detours + i * DETOUR_BYTES, 0};
        divert(&sites[i], len);
        wire_put_number((uintptr_t)sites[i].detour + len + 2);
    }
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_breakpoint, .sa_flags = SA_SIGINFO}, NULL);
}

#else

void command_watch_divisions(const message *m)
{
    (void)m;
}

#endif
