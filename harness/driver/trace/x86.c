/* Rewrites x86-64 code. Between two blocks rax holds the next address, rcx is free, and the code's own
 * values of both are in cache->saved. The cache lies in the lowest 2 GiB, so no register is needed to
 * address it. Every instruction that is added leaves the flags alone, crc32 and jrcxz among them. */
#define _GNU_SOURCE
#include "cache.h"

#ifdef __x86_64__
#include <string.h>
#include <sys/mman.h>

#include "x86_decode.h"

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI };
enum { STORE = 0x89, LOAD = 0x8b, CALL = 0xe8, RETURN = 0xc3, INDIRECT = 0xff };
/* A gather's base, its mask and eight words of its index. */
enum { MOST_SLOTS_OF_ONE = 10 };

static code_cache *cache;
static uintptr_t finish;

static void put(const void *bytes, size_t len)
{
    memcpy(cache->end, bytes, len);
    cache->end += len;
}

#define PUT(...) put((const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static void put_32(uintptr_t value)
{
    put(&value, 4);
}

/* ModRM, SIB and displacement for a register and a place in the cache. */
static void put_place(unsigned reg, const void *place)
{
    PUT((reg & 7) << 3 | 4, 0x25);
    put_32((uintptr_t)place);
}

static void move(uint8_t direction, unsigned reg, const void *place)
{
    PUT(0x48 | (reg >> 3) << 2, direction);
    put_place(reg, place);
}

/* Ten bytes. */
static void set(unsigned reg, uint64_t value)
{
    PUT(0x48 | reg >> 3, 0xb8 | (reg & 7));
    put(&value, 8);
}

static uintptr_t after(const x86_instruction *in)
{
    return (uintptr_t)in->bytes + in->length;
}

/* The address that lies at the distance in these 1 or 4 bytes of the instruction. */
static uintptr_t relative(const x86_instruction *in, unsigned at, unsigned len)
{
    int32_t distance = (in->bytes[at] ^ 0x80) - 0x80;
    if (len == 4)
        memcpy(&distance, in->bytes + at, 4);
    return after(in) + (uintptr_t)(intptr_t)distance;
}

/* rax = the operand that the instruction's ModRM names, of this many bytes. */
static void load_operand(const x86_instruction *in, unsigned width)
{
    if (in->relative)
        set(RAX, relative(in, in->modrm_at + 1, 4));
    if (in->segment)
        PUT(in->segment);
    if (in->address_32 && !in->relative)
        PUT(0x67);
    if (in->rex || width == 8)
        PUT(0x40 | (width == 8) << 3 | (in->relative ? 0 : in->rex & 3));
    if (width < 4)
        PUT(0x0f, 0xb5 + width); /* movzx */
    else
        PUT(LOAD);
    PUT(in->relative ? 0 : in->bytes[in->modrm_at] & 0xc7);
    if (!in->relative)
        put(in->bytes + in->modrm_at + 1, in->operand_end - in->modrm_at - 1);
}

static void expose(block *b, exposure kind, unsigned reg)
{
    move(STORE, reg, &cache->slots[take_slot(b, kind)]);
}

static void expose_operand(block *b, exposure kind, const x86_instruction *in, unsigned width)
{
    move(STORE, RAX, &cache->saved[RAX]);
    load_operand(in, width);
    expose(b, kind, RAX);
    move(LOAD, RAX, &cache->saved[RAX]);
}

/* The rest of a register may be left over from a secret. */
static void expose_part(block *b, exposure kind, unsigned reg, unsigned width)
{
    const uint8_t modrm = (uint8_t)(0xc0 | (reg & 7));
    const x86_instruction in = {.bytes = &modrm, .rex = (uint8_t)(0x40 | reg >> 3), .operand_end = 1};
    expose_operand(b, kind, &in, width);
}

static void expose_vector_index(block *b, const x86_instruction *in)
{
    const unsigned reg = (unsigned)in->index;
    if (in->encoding == EVEX)
        PUT(0x62, 0xf1 ^ (reg & 8) << 4 ^ (reg & 16), 0xfe, 0x48, 0x7f); /* vmovdqu64 of the zmm */
    else
        PUT(0xc5, 0xfe ^ (reg & 8) << 4, 0x7f); /* vmovdqu of the ymm */
    put_place(reg, &cache->slots[b->slot_count]);
    for (unsigned i = 0; i < in->index_bytes; i += 8)
        take_slot(b, ADDRESS);
}

/* The bytes of the vector that one bit of a mask stands for, if the mask decides which memory is touched,
 * and else 0. Compilers turn any selection into a masked operation with a constant, a spilled register or
 * an aligned vector, so those do not count. */
static unsigned masked_bytes(const x86_instruction *in)
{
    const unsigned op = in->opcode;
    if (in->encoding == LEGACY || (in->encoding == EVEX && !in->opmask))
        return 0;
    if (in->index_bytes)
        return in->w || op % 2 ? 8 : 4;
    if (in->encoding == VEX) /* vmaskmov and vpmaskmov */
        return in->map != 2 ? 0 : op >> 2 == 0x2c >> 2 ? 4u << op % 2 : (op | 2) == 0x8e ? 4u << in->w : 0;
    if (in->map == 2) /* expand and compress */
        return op >> 2 == 0x88 >> 2 ? 4u << in->w : op >> 1 == 0x62 >> 1 ? 1u << in->w : 0;
    if (in->map != 1 || in->relative || (in->base == RSP && in->index == NO_REGISTER))
        return 0;
    if ((op | 0x10) == 0x7f && in->pp >= 2) /* vmovdqu */
        return (in->pp == 2 ? 4u : 1u) << in->w;
    return op >> 1 == 0x10 >> 1 && in->pp < 2 ? 4u << in->w : 0; /* vmovups and vmovupd */
}

static void expose_mask(block *b, const x86_instruction *in)
{
    const unsigned lanes = in->vector_bytes / masked_bytes(in);
    move(STORE, RAX, &cache->saved[RAX]);
    if (in->encoding == EVEX) {
        PUT(0xc4, 0xe1, 0xfb, 0x93, 0xc0 | in->opmask); /* kmovq rax, mask */
    } else {
        const unsigned doubles = in->index_bytes ? in->w : masked_bytes(in) == 8;
        PUT(0xc4, 0xe1 ^ (in->vvvv & 8) << 2, 0x78 | (in->vector_bytes == 32) << 2 | doubles);
        PUT(0x50, 0xc0 | (in->vvvv & 7)); /* vmovmskps or vmovmskpd eax, mask */
    }
    /* Its further bits may be left over from a secret. */
    if (in->encoding == EVEX || in->index_bytes) {
        move(STORE, RCX, &cache->saved[RCX]);
        set(RCX, UINT64_MAX >> (64 - lanes));
        PUT(0xc4, 0xe2, 0xfa, 0xf5, 0xc1); /* pext rax, rax, rcx */
        move(LOAD, RCX, &cache->saved[RCX]);
    }
    expose(b, MASK, RAX);
    move(LOAD, RAX, &cache->saved[RAX]);
}

static unsigned operand_bytes(const x86_instruction *in)
{
    return in->w ? 8 : in->operand_16 ? 2 : 4;
}

/* movs, cmps, stos, lods and scas. */
static int is_string(const x86_instruction *in)
{
    return in->map == 0 && in->opcode >= 0xa4 && in->opcode <= 0xaf && in->opcode >> 1 != 0xa8 >> 1;
}

/* lea and the long nops. */
static int only_computes_address(const x86_instruction *in)
{
    return in->encoding == LEGACY && (in->map ? in->map == 1 && in->opcode == 0x1f : in->opcode == 0x8d);
}

/* Displacements are constant, and the stack pointer follows from the path, so neither is exposed. */
static void expose_inputs(block *b, const x86_instruction *in)
{
    const unsigned op = in->opcode;
    if (in->memory && !only_computes_address(in)) {
        if (in->base != NO_REGISTER && in->base != RSP)
            expose(b, ADDRESS, (unsigned)in->base);
        if (in->index_bytes)
            expose_vector_index(b, in);
        else if (in->index != NO_REGISTER)
            expose(b, ADDRESS, (unsigned)in->index);
        if (masked_bytes(in))
            expose_mask(b, in);
        if (in->encoding == LEGACY && in->map == 1 && (op & 0xe7) == 0xa3) /* bt reaches past its operand */
            expose_part(b, ADDRESS, in->reg | in->r << 3, operand_bytes(in));
    }
    if (is_string(in)) {
        if (op <= 0xa7 || op >> 1 == 0xac >> 1)
            expose(b, ADDRESS, RSI);
        if (op >> 1 != 0xac >> 1)
            expose(b, ADDRESS, RDI);
        if (in->repeated)
            expose(b, BRANCH, RCX);
    }
    if (in->map == 0 && op >> 1 == 0xf6 >> 1 && in->reg >= 6) {
        expose_operand(b, DIVISION, in, op == 0xf6 ? 1 : operand_bytes(in));
        expose_part(b, DIVISION, RAX, op == 0xf6 ? 2 : operand_bytes(in));
        if (op == 0xf7)
            expose_part(b, DIVISION, RDX, operand_bytes(in));
    }
}

/* An address relative to the instruction is given by a register that the instruction does not name. */
static void copy(const x86_instruction *in)
{
    if (!in->relative) {
        put(in->bytes, in->length);
        return;
    }
    const unsigned named = 1u << in->reg | 1u << (in->vvvv & 7);
    const unsigned low = ~named >> RSI & 1 ? RSI : ~named >> RDI & 1 ? RDI : RBX, reg = low | in->b << 3;
    move(STORE, reg, &cache->saved[2]);
    set(reg, relative(in, in->modrm_at + 1, 4));
    put(in->bytes, in->modrm_at);
    PUT(0x80 | in->reg << 3 | low, 0, 0, 0, 0);
    put(in->bytes + in->operand_end, in->length - in->operand_end);
    move(LOAD, reg, &cache->saved[2]);
}

/* Ten bytes. */
static void look_up(void)
{
    PUT(0x0f, 0xb7, 0xc8, 0xff, 0x24, 0xcd); /* movzx ecx, ax; jmp [8 rcx + buckets] */
    put_32((uintptr_t)cache->buckets);
}

static void raise_trap(size_t number)
{
    PUT(0xb9);
    put_32(number);
    PUT(0xcc); /* mov ecx, number; int3 */
}

/* Ends a block, with the next address in rax. A call also pushes the address to return to. */
static void leave(const block *b, uintptr_t pushed)
{
    move(STORE, RCX, &cache->saved[RCX]);
    if (pushed) {
        set(RCX, pushed);
        PUT(0x51); /* push rcx */
    }
    move(LOAD, RCX, &cache->hash);
    for (unsigned i = 0; i < b->slot_count; i++) {
        PUT(0xf2, 0x48, 0x0f, 0x38, 0xf1); /* crc32 rcx, slot */
        put_place(RCX, &cache->slots[i]);
    }
    PUT(0xf2, 0x48, 0x0f, 0x38, 0xf1, 0xc8); /* crc32 rcx, rax */
    move(STORE, RCX, &cache->hash);
    move(LOAD, RCX, &cache->steps_to_trap);
    PUT(0x48, 0x8d, 0x49, 0xff); /* lea rcx, [rcx - 1] */
    move(STORE, RCX, &cache->steps_to_trap);
    PUT(0xe3, 10); /* jrcxz to the trap */
    look_up();
    raise_trap((size_t)(b - cache->blocks));
    look_up();
}

/* Ends the block if the instruction is a jump, a call or a return, and says whether it was. */
static int transfer(const block *b, const x86_instruction *in)
{
    const unsigned op = in->opcode, plain = in->map == 0;
    const int near = in->encoding == LEGACY && in->map == 1 && op >> 4 == 8;
    const int conditional = near || (plain && (op >> 4 == 7 || op >> 2 == 0xe0 >> 2));
    const int direct = plain && (op == CALL || op == 0xe9 || op == 0xeb);
    const int indirect = plain && op == INDIRECT && (in->reg == 2 || in->reg == 4);
    if (!conditional && !direct && !indirect && !(plain && op == RETURN))
        return 0;
    move(STORE, RAX, &cache->saved[RAX]);
    if (conditional || direct) {
        const unsigned len = near || op == CALL || op == 0xe9 ? 4 : 1;
        set(RAX, relative(in, in->length - len, len));
    } else if (indirect) {
        load_operand(in, 8);
    } else {
        PUT(0x58); /* pop rax */
    }
    if (conditional) {
        if (in->address_32)
            PUT(0x67);
        PUT(near ? op - 0x10 : op, 10); /* the same condition, to skip the next instruction */
        set(RAX, after(in));
    }
    leave(b, (direct && op == CALL) || (indirect && in->reg == 2) ? after(in) : 0);
    return 1;
}

/* Packed integer arithmetic decides: shifts, the rows d to f of map 1 without movq and pxor, and map 2. */
static vector_code vectors_of(const x86_instruction *in)
{
    const unsigned op = in->opcode;
    const int packed = (op >= 0x71 && op <= 0x73) || (op > 0xd0 && op != 0xd6 && op != 0xef);
    if (!(in->map == 1 ? packed : in->map == 2 && op < 0xf0))
        return SCALAR;
    return in->encoding == EVEX ? AVX512 : in->encoding == LEGACY ? SSE : in->vector_bytes == 32 ? AVX2 : AVX;
}

static int copy_block(block *b)
{
    uintptr_t at = b->start;
    for (unsigned i = 0; i < MAX_INSTRUCTIONS && b->slot_count + MOST_SLOTS_OF_ONE <= MAX_SLOTS; i++) {
        x86_instruction in;
        if (!x86_decode(&in, (const uint8_t *)at)) // NOLINT(performance-no-int-to-ptr)
            break;
        b->last = at;
        if (vectors_of(&in) > b->vectors)
            b->vectors = vectors_of(&in);
        expose_inputs(b, &in);
        if (transfer(b, &in))
            return 1;
        copy(&in);
        if (is_string(&in) && in.repeated) /* where a comparison stopped */
            expose(b, BRANCH, RCX);
        at = after(&in);
    }
    move(STORE, RAX, &cache->saved[RAX]);
    set(RAX, at);
    leave(b, 0);
    return at != b->start;
}

/* The function finds its return address replaced, and its arguments where they were. */
static void call_untraced(const block *b)
{
    PUT(0x8f); /* pop */
    put_place(0, &cache->return_address);
    PUT(INDIRECT);
    put_place(2, &b->start);
    move(STORE, RAX, &cache->saved[RAX]);
    move(LOAD, RAX, &cache->return_address);
    leave(b, 0);
}

uint8_t *rewrite_block(block *b)
{
    uint8_t *const entry = cache->end, **const bucket = &cache->buckets[b->start % BUCKETS];
    set(RCX, -b->start);
    PUT(0x48, 0x8d, 0x0c, 0x01, 0xe3, 5, 0xe9); /* lea rcx, [rcx + rax]; jrcxz past the jmp; jmp */
    put_32((uintptr_t)(*bucket - (cache->end + 4)));
    move(LOAD, RAX, &cache->saved[RAX]);
    move(LOAD, RCX, &cache->saved[RCX]);
    if (b->start == finish)
        PUT(0x59, RETURN); /* pop rcx */
    else if (b->untraced)
        call_untraced(b);
    else if (!copy_block(b))
        return NULL;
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
    set(RAX, finish);
    PUT(0x50, 0x50, 0x48, LOAD, 0xc1); /* push rax twice, which keeps the stack aligned; mov rax, rcx */
    look_up();
    return enter;
}

int rewrite_mapping(void)
{
    return __builtin_cpu_supports("sse4.2") ? MAP_32BIT : -1;
}

trap rewrite_trapped(ucontext_t *context)
{
    const greg_t *reg = context->uc_mcontext.gregs;
    return (trap){(size_t)reg[REG_RCX], (uintptr_t)reg[REG_RAX], (uintptr_t)reg[REG_RSP]};
}

void rewrite_resume(ucontext_t *context, const uint8_t *at)
{
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)at;
}

#endif
