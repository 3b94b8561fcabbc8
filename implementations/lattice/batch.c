#include "batch.h"

#include "common/keccak.h"

#ifdef LATTICE_AVX2
enum { LANES = 4 };
#else
enum { LANES = 1 };
#endif

static const struct {
    uint8_t rate, pad, out_len;
} hash_functions[] = {
    [SHA3_256] = {KB_SHA3_256_RATE, KB_PAD_SHA3, 32},
    [SHA3_512] = {KB_SHA3_512_RATE, KB_PAD_SHA3, 64},
    [SHAKE256_32] = {KB_SHAKE256_RATE, KB_PAD_SHAKE, 32},
    [SHAKE256_96] = {KB_SHAKE256_RATE, KB_PAD_SHAKE, 96},
};

void batch_init(batch *b)
{
    b->count = b->starved = b->needed = 0;
    memset(b->runnable, 0, sizeof b->runnable);
}

static uint32_t member(const batch *b, const batch_task *task)
{
    return (uint32_t)1 << (task - b->tasks);
}

static void make_runnable(batch *b, const batch_task *task, unsigned permutations)
{
    if (permutations > 0)
        b->runnable[(permutations < BATCH_LONG ? permutations : BATCH_LONG) - 1] |= member(b, task);
}

static batch_task *add_task(batch *b, void *out, batch_reader *read)
{
    if (b->count == BATCH_CAPACITY)
        __builtin_trap();
    batch_task *task = &b->tasks[b->count++];
    task->read = read;
    task->out = out;
    task->in = NULL;
    task->progress = 0;
    return task;
}

batch_task *batch_stream(batch *b, void *out, batch_reader *read, unsigned blocks)
{
    batch_task *task = add_task(b, out, read);
    make_runnable(b, task, blocks);
    return task;
}

/* Gets a hash ready for its next permutation. Returns 0 if the input for that is not there yet. */
static inline unsigned absorb_block(batch *b, batch_task *task)
{
    const unsigned rate = task->rate, left = task->in_len - task->absorbed;
    const unsigned take = left < rate ? left : rate;
    if (task->absorbed + take > task->in_ready) {
        b->starved |= member(b, task);
        return 0;
    }
    kb_keccak_xor((uint8_t *)task->words, task->in + task->absorbed, take);
    task->absorbed += take;
    if (take < rate) {
        task->words[take / 8] ^= (uint64_t)task->pad << take % 8 * 8;
        task->words[rate / 8 - 1] ^= (uint64_t)1 << 63;
        task->in = NULL;
    }
    return 1 + (left >= rate) + (left >= 2 * rate) + (left >= 3 * rate);
}

static unsigned read_digest(batch_task *task)
{
    for (unsigned i = 0; i < task->wanted; i += 32)
        memcpy((uint8_t *)task->out + i, (const uint8_t *)task->words + i, 32);
    return 0;
}

batch_task *batch_hash_gradually(batch *b, hash_function function, uint8_t *out, const uint8_t *in,
                                 size_t len)
{
    batch_task *task = add_task(b, out, read_digest);
    kb_keccak_clear(task->words);
    task->in = in;
    task->in_len = (unsigned)len;
    task->in_ready = task->absorbed = 0;
    task->rate = hash_functions[function].rate;
    task->pad = hash_functions[function].pad;
    task->wanted = hash_functions[function].out_len;
    b->starved |= member(b, task);
    return task;
}

void batch_supply(batch *b, batch_task *hash, size_t ready)
{
    hash->in_ready = (unsigned)ready;
    if (b->starved & member(b, hash)) {
        b->starved &= ~member(b, hash);
        make_runnable(b, hash, absorb_block(b, hash));
    }
}

void batch_hash(batch *b, hash_function function, uint8_t *out, const uint8_t *in, size_t len)
{
    batch_supply(b, batch_hash_gradually(b, function, out, in, len), len);
}

/* Takes up to LANES tasks off the runnable sets. Long hashes come first, needed or not, because whatever
 * remains of them at the end runs alone. Then come the needed tasks and then the rest, each with the most
 * work first, so that they all end together. */
static unsigned choose(batch *b, batch_task *chosen[LANES])
{
    const uint32_t *left = b->runnable, needed = b->needed;
    const uint32_t ranks[] = {left[3],           left[2] & needed,  left[1] & needed, left[0] & needed,
                              left[2] & ~needed, left[1] & ~needed, left[0] & ~needed};
    uint32_t taken = 0;
    unsigned count = 0;
#pragma GCC unroll 7
    for (unsigned rank = 0; rank < 7; rank++) {
        for (uint32_t set = ranks[rank]; set && count < LANES; set &= set - 1) {
            chosen[count++] = &b->tasks[__builtin_ctz(set)];
            taken |= set & -set;
        }
    }
    for (unsigned i = 0; i < BATCH_LONG; i++)
        b->runnable[i] &= ~taken;
    return count;
}

/* What follows a permutation. Returns how many more the task can use now. */
static inline unsigned advance(batch *b, batch_task *task)
{
    return task->in ? absorb_block(b, task) : task->read(task);
}

static void run(batch *b)
{
    while (b->needed & (b->runnable[0] | b->runnable[1] | b->runnable[2] | b->runnable[3])) {
        batch_task *chosen[LANES] = {b->tasks};
        const unsigned count = choose(b, chosen);
#ifdef LATTICE_AVX2
        if (count > 1) {
            keccak_f1600_x4((uint64_t *const[4]){chosen[0]->words, chosen[1]->words,
                                                 chosen[count > 2 ? 2 : 0]->words, chosen[count - 1]->words});
            for (unsigned i = 0; i < count; i++)
                make_runnable(b, chosen[i], advance(b, chosen[i]));
            continue;
        }
#endif
        /* Nothing can share this task's permutations, so it runs as far as it can. */
        for (unsigned more = count; more; more = advance(b, chosen[0]))
            kb_keccak_f1600(chosen[0]->words);
    }
    /* Waiting for a hash whose input was never supplied is the caller's bug. */
    if (b->needed & b->starved)
        __builtin_trap();
    b->needed = 0;
}

void batch_need(batch *b, const void *out, size_t len)
{
    uint32_t needed = 0;
    for (unsigned i = b->count; i-- > 0;)
        needed = 2 * needed + ((uintptr_t)b->tasks[i].out - (uintptr_t)out < len);
    b->needed |= needed;
}

void batch_wait(batch *b, const void *out, size_t len)
{
    batch_need(b, out, len);
    run(b);
}

void batch_wait_all(batch *b)
{
    b->needed = UINT32_MAX;
    run(b);
}
