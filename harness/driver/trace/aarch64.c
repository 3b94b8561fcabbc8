/* Rewrites AArch64 code. Between two blocks x0 holds the next address, x1 to x3 are free, and the code's
 * own values of all four are on the stack, where nothing lives below sp. No added instruction sets flags. */
#define _GNU_SOURCE
#include "cache.h"

#ifdef __aarch64__
#include <string.h>
#include <sys/auxv.h>

enum { LINK = 30, SP = 31, MOST_SLOTS_OF_ONE = 2 };
#define LOAD  0xf9400000u /* ldr xt, [xn, #offset] */
#define STORE 0xf9000000u
#define PUSH  0xf81f0fe0u /* str xt, [sp, #-16]! */
#define POP   0xf84107e0u

static code_cache *cache;
static uintptr_t finish;

static void put(uint32_t instruction)
{
    memcpy(cache->end, &instruction, 4);
    cache->end += 4;
}

/* Four instructions: movz, then movk. */
static void set(unsigned reg, uint64_t value)
{
    for (unsigned i = 0; i < 4; i++)
        put((i ? 0xf2800000u : 0xd2800000u) | i << 21 | (uint32_t)(value >> 16 * i & 0xffff) << 5 | reg);
}

/* adrp of a place that starts a page. */
static void point(unsigned reg, const void *place)
{
    const uint32_t pages = (uint32_t)(((uintptr_t)place >> 12) - ((uintptr_t)cache->end >> 12));
    put(0x90000000u | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5 | reg);
}

/* Loads or stores a field of the cache, at which `base` points. */
static void move(uint32_t direction, unsigned reg, unsigned base, const uint64_t *field)
{
    put(direction | (uint32_t)(field - &cache->hash) << 10 | base << 5 | reg);
}

static uint64_t signed_field(uint32_t instruction, unsigned at, unsigned bits)
{
    const uint64_t sign = (uint64_t)1 << (bits - 1);
    return ((instruction >> at & (2 * sign - 1)) ^ sign) - sign;
}

static void expose(block *b, exposure kind, unsigned reg, unsigned whole)
{
    if (reg == SP) /* or the zero register */
        return;
    const unsigned base = reg == 0;
    const uint32_t words = 2 * (uint32_t)(&cache->slots[take_slot(b, kind)] - &cache->hash);
    put(PUSH | base);
    point(base, cache);
    put(STORE | words / 2 << 10 | base << 5 | reg);
    if (!whole)
        put(0xb900001fu | (words + 1) << 10 | base << 5); /* str wzr over the upper half */
    put(POP | base);
}

static int is_literal(uint32_t in)
{
    return (in & 0x3b000000) == 0x18000000;
}

static int is_sve_access(uint32_t in)
{
    return (in & 0x9e000000) == 0x84000000;
}

/* Not known are SVE's gathers and scatters, SME, memory copies in one instruction, and branches that
 * authenticate their address. */
static int is_known(uint32_t in)
{
    const unsigned form = in >> 13 & 7;
    if (is_sve_access(in))
        return in >> 25 == 0x52 || (in >> 25 == 0x72 && (form == 7 || (form == 2 && (in >> 22 & 7) != 6)));
    if ((in & 0xfe000000) == 0xd6000000)
        return (in & 0xff9ffc1f) == 0xd61f0000;
    return (in & 0x1e000000) != 0 && (in & 0x3b200c00) != 0x19000400;
}

static void expose_inputs(block *b, uint32_t in)
{
    const unsigned n = in >> 5 & 31, m = in >> 16 & 31, form = in >> 13 & 7;
    /* Another store would make a store-exclusive fail, and its address is that of the load before it. */
    if (is_literal(in) || (in & 0x3fc00000) == 0x08000000)
        return;
    if ((in & 0x0a000000) == 0x08000000 || is_sve_access(in))
        expose(b, ADDRESS, n, 1);
    if ((in & 0x3b200c00) == 0x38200800) /* with an index */
        expose(b, ADDRESS, m, form & 1);
    if (is_sve_access(in) && (form % 2 == 0 || form == 3))
        expose(b, ADDRESS, m, 1);
    if ((in & 0xfff80000) == 0xd5080000) /* such as dc zva */
        expose(b, ADDRESS, in & 31, 1);
    if ((in & 0x7fe0f800) == 0x1ac00800) {
        expose(b, DIVISION, n, in >> 31);
        expose(b, DIVISION, m, in >> 31);
    }
}

static void copy(uintptr_t at, uint32_t in)
{
    static const uint32_t loads[2][3] = {{0xb9400000, LOAD, 0xb9800000},
                                         {0xbd400000, 0xfd400000, 0x3dc00000}};
    const unsigned reg = in & 31, base = reg == 0;
    if ((in & 0x1f000000) == 0x10000000) { /* adr and adrp */
        const uint64_t distance = signed_field(in, 5, 19) << 2 | (in >> 29 & 3);
        set(reg, in >> 31 ? ((at >> 12) + distance) << 12 : at + distance);
    } else if (!is_literal(in)) {
        put(in);
    } else if (in >> 30 != 3) { /* which is a prefetch */
        put(PUSH | base);
        set(base, at + 4 * signed_field(in, 5, 19));
        put(loads[in >> 26 & 1][in >> 30] | base << 5 | reg);
        put(POP | base);
    }
}

static void save(void)
{
    put(0xa9be07e0); /* stp x0, x1, [sp, #-32]! */
    put(0xa9010fe2); /* stp x2, x3, [sp, #16] */
}

static void look_up(void)
{
    point(1, cache->buckets);
    put(0xd3424402); /* ubfx x2, x0, #2, #16 */
    put(0xf8627822); /* ldr x2, [x1, x2, lsl #3] */
    put(0xd61f0040); /* br x2 */
}

/* Five instructions. */
static void raise_trap(size_t number)
{
    set(2, number);
    put(0xd4200000); /* brk */
}

/* Ends a block, with the next address in x0. */
static void leave(const block *b)
{
    point(1, cache);
    move(LOAD, 2, 1, &cache->hash);
    for (unsigned i = 0; i < b->slot_count; i++) {
        move(LOAD, 3, 1, &cache->slots[i]);
        put(0x9ac35c42); /* crc32cx w2, w2, x3 */
    }
    put(0x9ac05c42); /* crc32cx w2, w2, x0 */
    move(STORE, 2, 1, &cache->hash);
    move(LOAD, 2, 1, &cache->steps_to_trap);
    put(0xd1000442); /* sub x2, x2, #1 */
    move(STORE, 2, 1, &cache->steps_to_trap);
    put(0xb5000002 | 6 << 5); /* cbnz x2, past the trap */
    raise_trap((size_t)(b - cache->blocks));
    look_up();
}

/* Ends the block if the instruction is a branch, and says whether it was. */
static int transfer(const block *b, uintptr_t at, uint32_t in)
{
    const int direct = (in & 0x7c000000) == 0x14000000, indirect = (in & 0xfe000000) == 0xd6000000;
    const int on_bit = (in & 0x7e000000) == 0x36000000;
    if (!direct && !indirect && !on_bit && (in & 0x7e000000) != 0x34000000 && in >> 24 != 0x54)
        return 0;
    save();
    if (direct) {
        set(0, at + 4 * signed_field(in, 0, 26));
    } else if (indirect) {
        put(0xaa0003e0 | (in >> 5 & 31) << 16); /* mov x0, xn */
    } else {
        const unsigned bits = on_bit ? 14 : 19;
        put((in & ~(((1u << bits) - 1) << 5)) | 6 << 5); /* the same condition, to the second `set` */
        set(0, at + 4);
        put(0x14000005); /* b past it */
        set(0, at + 4 * signed_field(in, 5, bits));
    }
    if (direct ? in >> 31 : indirect && in >> 21 & 1)
        set(LINK, at + 4);
    leave(b);
    return 1;
}

static int copy_block(block *b)
{
    uintptr_t at = b->start;
    for (unsigned i = 0; i < MAX_INSTRUCTIONS && b->slot_count + MOST_SLOTS_OF_ONE <= MAX_SLOTS; i++) {
        const uint32_t in = *(const uint32_t *)at; // NOLINT(performance-no-int-to-ptr)
        if (!is_known(in))
            break;
        b->last = at;
        expose_inputs(b, in);
        if (transfer(b, at, in))
            return 1;
        /* Advanced SIMD on three registers. With both sources the same it may be a mere move. */
        if ((in & 0x9f200400) == 0x0e200400 && (in >> 5 & 31) != (in >> 16 & 31))
            b->vectors = NEON;
        copy(at, in);
        at += 4;
    }
    save();
    set(0, at);
    leave(b);
    return at != b->start;
}

/* A call may change x16 and the link register, but nothing else is known to be free. */
static void call_untraced(const block *b)
{
    point(16, cache);
    move(STORE, LINK, 16, &cache->return_address);
    set(LINK, b->start);
    put(0xd63f03c0); /* blr x30 */
    save();
    point(1, cache);
    move(LOAD, 0, 1, &cache->return_address);
    leave(b);
}

uint8_t *rewrite_block(block *b)
{
    uint8_t *const entry = cache->end, **const bucket = &cache->buckets[b->start / 4 % BUCKETS];
    set(2, b->start);
    put(0xca000042); /* eor x2, x2, x0 */
    put(0xb4000042); /* cbz x2, past the b */
    put(0x14000000 | ((uint32_t)((*bucket - cache->end) / 4) & 0x3ffffff));
    put(0xa9410fe2); /* ldp x2, x3, [sp, #16] */
    put(0xa8c207e0); /* ldp x0, x1, [sp], #32 */
    if (b->start == finish) {
        put(POP | LINK);
        put(0xd65f03c0); /* ret */
    } else if (b->untraced) {
        call_untraced(b);
    } else if (!copy_block(b)) {
        return NULL;
    }
    return *bucket = entry;
}

uint8_t *rewrite_begin(code_cache *empty)
{
    cache = empty;
    for (size_t i = 0; i < BUCKETS; i++)
        cache->buckets[i] = cache->end;
    raise_trap(MISSING);
    uint8_t *const enter = cache->end;
    finish = (uintptr_t)enter;
    put(PUSH | LINK);
    set(LINK, finish);
    save();
    put(0xaa0303e0); /* mov x0, x3 */
    look_up();
    return enter;
}

int rewrite_mapping(void)
{
    return getauxval(AT_HWCAP) & HWCAP_CRC32 ? 0 : -1;
}

trap rewrite_trapped(ucontext_t *context)
{
    mcontext_t *cpu = &context->uc_mcontext;
    cpu->pc += 4;
    return (trap){cpu->regs[2], cpu->regs[0], cpu->sp};
}

void rewrite_resume(ucontext_t *context, const uint8_t *at)
{
    context->uc_mcontext.pc = (uintptr_t)at;
}

#endif
