/* The Keccak work of one KEM operation, run in whatever order fills the most lanes.
 *
 * An operation hashes a few long inputs, block after block, and squeezes many short streams. Run apart, the
 * former leave three lanes of the four-way permutation empty. So callers queue each sponge as soon as its
 * input exists and wait for it as late as they can, and every permutation serves up to four of them. With one
 * lane, the same calls run the sponges in turn. The order depends on public values only. */
#ifndef LATTICE_BATCH_H
#define LATTICE_BATCH_H

#include <stddef.h>
#include <stdint.h>

enum { BATCH_CAPACITY = 32, BATCH_LONG = 4 };

typedef enum { SHA3_256, SHA3_512, SHAKE256_32, SHAKE256_96 } hash_function;

typedef struct batch_task batch_task;

/* Takes the block just squeezed from task->words. Returns how many more it expects to need; 0 ends the task.
 */
typedef unsigned batch_reader(batch_task *task);

struct batch_task {
    _Alignas(32) uint64_t words[25];
    batch_reader *read;
    void *out;
    const uint8_t *in;                   /* NULL once all of it is absorbed */
    unsigned in_len, in_ready, absorbed; /* bytes */
    unsigned rate, pad;
    unsigned wanted, progress; /* the reader's own */
};

/* Sets of tasks are bit masks. */
typedef struct {
    batch_task tasks[BATCH_CAPACITY];
    unsigned count;
    uint32_t runnable[BATCH_LONG]; /* by permutations left: 1, 2, 3, more */
    uint32_t starved, needed;
} batch;

void batch_init(batch *b);

/* Queues a stream of about `blocks` blocks. The caller fills in task->words with the padded input. */
batch_task *batch_stream(batch *b, void *out, batch_reader *read, unsigned blocks);

/* Queues a hash. Its input must stay in place until the hash has been waited for. */
void batch_hash(batch *b, hash_function function, uint8_t *out, const uint8_t *in, size_t len);

/* The same, for an input that is still being written. batch_supply says how many of its bytes are ready. */
batch_task *batch_hash_gradually(batch *b, hash_function function, uint8_t *out, const uint8_t *in,
                                 size_t len);
void batch_supply(batch *b, batch_task *hash, size_t ready);

/* Adds the tasks whose output starts within these bytes to what the next wait finishes. */
void batch_need(batch *b, const void *out, size_t len);

/* batch_need, then runs until everything needed is written. Other tasks advance in the spare lanes. */
void batch_wait(batch *b, const void *out, size_t len);
void batch_wait_all(batch *b);

/* From a back end that defines LATTICE_AVX2. A state may be named more than once. */
void keccak_f1600_x4(uint64_t *const states[4]);

#endif
