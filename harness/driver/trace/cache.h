/* The rewritten code, and what the tracer shares with the rewriter of each architecture.
 *
 * Code is rewritten a block at a time, when it is first reached. The copy runs the same instructions, and
 * before each it stores in a slot every register that forms an address or enters a division. At its end it
 * folds the slots and the address of the next block into a hash, counts one step, and looks that block up.
 * None of this changes a register or a flag that the code can see. */
#ifndef TRACE_CACHE_H
#define TRACE_CACHE_H

#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

enum { MAX_SLOTS = 40, BUCKETS = 1 << 16, MAX_BLOCKS = 1 << 18, CODE_BYTES = 96 << 20 };
/* A block ends after this many instructions, and so its copy is shorter than MAX_BLOCK_BYTES. */
enum { MAX_INSTRUCTIONS = 200, MAX_BLOCK_BYTES = 1 << 15 };
/* The number that a trap gives when no block starts at the next address. */
enum { MISSING = MAX_BLOCKS };

typedef enum { BRANCH, ADDRESS, MASK, DIVISION } exposure;
/* The vector instructions that compute, as opposed to those that only copy or clear. Wider comes later. */
typedef enum { SCALAR, SSE, NEON, AVX, AVX2, AVX512 } vector_code;

typedef struct {
    uintptr_t start, last; /* its first and last instruction, in the original */
    int untraced;          /* it stands for a whole function, which is called as it is */
    vector_code vectors;   /* the widest among its instructions */
    unsigned slot_count;
    struct {
        uint16_t offset; /* of the instruction that fills the slot, from `start` */
        uint8_t kind;    /* an exposure */
    } sites[MAX_SLOTS];
} block;

/* Shared with forked processes, so that each gains from what the earlier ones rewrote. */
typedef struct {
    uint64_t hash, steps_to_trap, saved[3], return_address, slots[MAX_SLOTS];
    uint8_t *end; /* of the code so far */
    size_t block_count;
    uintptr_t unknown; /* an instruction that could not be rewritten */
    int threaded;      /* the code was about to start a thread */
    /* A block that is looked up for another address passes on to the one that was in its bucket before. */
    _Alignas(4096) uint8_t *buckets[BUCKETS];
    block blocks[MAX_BLOCKS];
    _Alignas(4096) uint8_t code[CODE_BYTES];
} code_cache;

/* A stopped thread: the block that it has finished, or MISSING, and where it goes next. */
typedef struct {
    size_t block;
    uintptr_t next, stack;
} trap;

/* Flags for mmap, or -1 if code cannot be rewritten on this CPU. */
int rewrite_mapping(void);
/* Fills the buckets of an empty cache, and returns a function that calls its fourth argument, traced, with
 * the first three. */
uint8_t *rewrite_begin(code_cache *cache);
/* Copies the block at b->start and returns the copy, or NULL if its first instruction is unknown. */
uint8_t *rewrite_block(block *b);
trap rewrite_trapped(ucontext_t *context);
void rewrite_resume(ucontext_t *context, const uint8_t *at);

/* Takes the next slot of a block, for the instruction at b->last. */
static inline unsigned take_slot(block *b, exposure kind)
{
    b->sites[b->slot_count].offset = (uint16_t)(b->last - b->start);
    b->sites[b->slot_count].kind = (uint8_t)kind;
    return b->slot_count++;
}

#endif
