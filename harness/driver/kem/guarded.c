/* Single KEM calls for the checks. Each buffer lies between two unmapped pages and is surrounded by a
 * pattern. Placement 0 ends at the page, which stops reads too; placement 1 is at an odd address. */
#define _GNU_SOURCE
#include "../worker.h"
#include "trials.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_BUFFERS = 3, MARGIN = 65, SOILED_STACK = 256 << 10, SOIL = 0x5a };
/* glibc keeps up to 7 freed blocks of each of 64 sizes for its thread, and hands those out as they are. */
enum { CACHED_SIZES = 64, CACHED_BLOCKS = 7 };

typedef struct {
    const char *name;
    uint8_t *area, *data;
    size_t room, len;
    const uint8_t *original; /* of an input */
} buffer;

static buffer buffers[MAX_BUFFERS];
static size_t buffer_count, page;
static const char *operation;
static unsigned placement;
static struct sigaction earlier_handler;

/* What a buffer's area holds before a call. It differs between placements, so that output left unwritten
 * shows as a difference between them. Worker.filler is the same. */
static uint8_t pattern(const buffer *b, size_t index)
{
    return (uint8_t)(0xa5 + 59 * (index - (size_t)(b->data - b->area)) + 101 * (size_t)placement);
}

/* Fills the stack that the next call will use, so that an uninitialised variable differs by placement. Any
 * other call in between would overwrite the top of it. */
static __attribute__((noinline)) void soil_stack(void)
{
    uint8_t below[SOILED_STACK];
    memset(below, placement ? SOIL : 0, sizeof below);
    __asm__ volatile("" : : "r"(below) : "memory");
}

static void *held[CACHED_SIZES * CACHED_BLOCKS];

/* Has malloc fill new blocks with this byte, once the blocks that it would not fill are out of its cache. */
static void soil_heap(uint8_t filler)
{
    for (size_t i = 0; i < sizeof held / sizeof *held; i++)
        held[i] = malloc(24 + 16 * (i / CACHED_BLOCKS));
#ifdef M_PERTURB
    mallopt(M_PERTURB, (uint8_t)~filler);
#else
    (void)filler;
#endif
}

static void restore_heap(void)
{
#ifdef M_PERTURB
    mallopt(M_PERTURB, 0);
#endif
    for (size_t i = 0; i < sizeof held / sizeof *held; i++)
        free(held[i]);
}

/* soil-heap() fills every block that is allocated from now on. */
void command_soil_heap(const message *m)
{
    (void)m;
    soil_heap(SOIL);
}

static void say(const char *text)
{
    const ssize_t ignored = write(STDERR_FILENO, text, strlen(text));
    (void)ignored;
}

/* Names the buffer, then lets the fault happen again for whoever handled it before. */
static void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)context;
    const uintptr_t address = (uintptr_t)info->si_addr;
    for (size_t i = 0; i < buffer_count; i++) {
        const uintptr_t start = (uintptr_t)buffers[i].area;
        if (address >= start - page && address < start + buffers[i].room + page) {
            say("kembench: ");
            say(operation);
            say(address < start ? " went before the start of " : " went past the end of ");
            say(buffers[i].name);
            say("\n");
        }
    }
    sigaction(signal, &earlier_handler, NULL);
    if (info->si_code <= 0)
        raise(signal);
}

static void begin(const char *name, const message *m)
{
    require_kem();
    operation = name;
    placement = wire_number(m, 1) & 1;
    page = (size_t)sysconf(_SC_PAGESIZE);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO},
              &earlier_handler);
}

static uint8_t *output(const char *name, size_t len)
{
    const size_t room = (len + 2 * (size_t)MARGIN + page - 1) / page * page;
    uint8_t *mapping = mmap(NULL, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED || mprotect(mapping + page, room, PROT_READ | PROT_WRITE) != 0)
        fail("cannot map %zu bytes for %s", len, name);
    uint8_t *area = mapping + page;
    const buffer b = {name, area, area + (placement ? MARGIN : room - len), room, len, NULL};
    for (size_t i = 0; i < room; i++)
        area[i] = pattern(&b, i);
    buffers[buffer_count] = b;
    return buffers[buffer_count++].data;
}

static const uint8_t *input(const char *name, size_t len, field given)
{
    if (given.len != len)
        fail("%s has %zu bytes, not %zu", name, given.len, len);
    uint8_t *data = memcpy(output(name, len), given.data, len);
    buffers[buffer_count - 1].original = given.data;
    return data;
}

static void inspect(const buffer *b)
{
    const size_t start = (size_t)(b->data - b->area), end = start + b->len;
    for (size_t i = 0; i < start; i++)
        if (b->area[i] != pattern(b, i))
            fail("%s wrote before the start of %s", operation, b->name);
    for (size_t i = end; i < b->room; i++)
        if (b->area[i] != pattern(b, i))
            fail("%s wrote past the end of %s", operation, b->name);
    if (b->original && memcmp(b->data, b->original, b->len) != 0)
        fail("%s changed its input %s", operation, b->name);
}

/* Replies with the return value and the outputs. */
static void finish(int status)
{
    restore_heap();
    sigaction(SIGSEGV, &earlier_handler, NULL);
    wire_put_number((uint64_t)(int64_t)status);
    for (size_t i = 0; i < buffer_count; i++) {
        const buffer *b = &buffers[i];
        inspect(b);
        if (!b->original)
            wire_put(b->data, b->len);
        munmap(b->area - page, b->room + 2 * page);
    }
    buffer_count = 0;
}

/* keypair(placement) -> (return value, pk, sk) */
void command_keypair(const message *m)
{
    begin("keypair", m);
    uint8_t *pk = output("pk", subject->pk_bytes), *sk = output("sk", subject->sk_bytes);
    soil_heap(placement ? SOIL : 0);
    soil_stack();
    finish(stored_keypair(subject, pk, sk));
}

static int asks_for_checked(const message *m)
{
    return strstr(wire_text(m, 0), "-checked") != NULL;
}

/* enc(placement, pk) or enc-checked -> (return value, ct, ss) */
void command_enc(const message *m)
{
    begin("enc", m);
    uint8_t *ct = output("ct", subject->ct_bytes), *ss = output("ss", subject->ss_bytes);
    const uint8_t *pk = input("pk", subject->pk_bytes, wire_field(m, 2));
    const int checked = asks_for_checked(m);
    soil_heap(placement ? SOIL : 0);
    soil_stack();
    finish((checked ? subject->enc_checked : subject->enc)(ct, ss, pk));
}

/* dec(placement, ct, sk) or dec-checked -> (return value, ss) */
void command_dec(const message *m)
{
    begin("dec", m);
    uint8_t *ss = output("ss", subject->ss_bytes);
    const uint8_t *ct = input("ct", subject->ct_bytes, wire_field(m, 2));
    const uint8_t *sk = input("sk", subject->sk_bytes, wire_field(m, 3));
    const int checked = asks_for_checked(m);
    soil_heap(placement ? SOIL : 0);
    soil_stack();
    finish((checked ? subject->dec_checked : subject->dec)(ss, ct, sk));
}
