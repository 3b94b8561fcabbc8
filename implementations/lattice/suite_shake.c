/* The standard suite: SHAKE128 for the matrix, SHAKE256 for noise and the KDF. */
#include "common/keccak.h"
#include "suite.h"

enum { XOF_RATE = KB_SHAKE128_RATE, PRF_RATE = KB_SHAKE256_RATE };

/* The blocks that nearly always hold 256 good candidates. */
enum { XOF_BLOCKS = Q == 3329 ? 3 : 4 };
_Static_assert(XOF_BLOCKS *XOF_RATE <= XOF_SQUEEZE_ROOM, "no room for the first squeeze");

/* The padded block of seed || suffix. */
static inline void absorb(uint64_t words[25], unsigned rate, const uint8_t *seed, unsigned suffix,
                          unsigned suffix_bytes)
{
    keccak_clear(words);
    memcpy(words, seed, SEED_BYTES);
    words[SEED_BYTES / 8] = suffix | KB_PAD_SHAKE << 8 * suffix_bytes;
    words[rate / 8 - 1] = (uint64_t)1 << 63;
}

static unsigned read_entry(batch_task *task)
{
    task->progress = poly_sample_uniform(task->out, task->progress, (const uint8_t *)task->words, XOF_RATE);
    if (task->progress >= N)
        return 0;
    if (task->wanted > 1)
        task->wanted--;
    return task->wanted;
}

void suite_matrix(batch *b, poly entries[MATRIX_ENTRIES], const uint8_t rho[SEED_BYTES], int transposed)
{
    for (unsigned i = 0; i < K; i++) {
        for (unsigned j = 0; j < K; j++) {
            batch_task *task = batch_stream(b, &entries[K * i + j], read_entry, XOF_BLOCKS);
            task->wanted = XOF_BLOCKS;
            absorb(task->words, XOF_RATE, rho, transposed ? i | j << 8 : j | i << 8, 2);
        }
    }
}

static unsigned prf_blocks(unsigned bytes)
{
    return 1 + (bytes > PRF_RATE) + (bytes > 2 * PRF_RATE);
}

/* Noise of more than one block collects its bytes in the polynomial that it will become. */
static unsigned read_noise(batch_task *task)
{
    const unsigned eta = task->wanted, bytes = 64 * eta;
    if (bytes <= PRF_RATE) {
        poly_sample_noise(task->out, (const uint8_t *)task->words, eta);
        return 0;
    }
    memcpy((uint8_t *)task->out + task->progress, task->words, PRF_RATE);
    task->progress += PRF_RATE;
    if (task->progress < bytes)
        return prf_blocks(bytes - task->progress);
    uint8_t stream[64 * ETA1];
    memcpy(stream, task->out, sizeof stream);
    poly_sample_noise(task->out, stream, eta);
    return 0;
}

void suite_noise(batch *b, poly *noise, unsigned count, unsigned wide, const uint8_t seed[SEED_BYTES])
{
    for (unsigned n = 0; n < count; n++) {
        const unsigned eta = n < wide ? ETA1 : ETA2;
        batch_task *task = batch_stream(b, &noise[n], read_noise, prf_blocks(64 * eta));
        task->wanted = eta;
        absorb(task->words, PRF_RATE, seed, n, 1);
    }
}

void suite_kdf(uint8_t out[32], const uint8_t in[64])
{
    if (Q == 7681) /* Kyber 2018 */
        kb_sha3_256(out, in, 64);
    else
        kb_shake256(out, 32, in, 64);
}

static inline void squeeze(uint8_t *out, size_t len, uint64_t words[25], size_t rate)
{
    for (size_t done = 0; done < len; done += rate) {
        kb_keccak_f1600(words);
        memcpy(out + done, words, len - done < rate ? len - done : rate);
    }
}

void suite_xof_absorb(xof_state *state, const uint8_t rho[SEED_BYTES], uint8_t x, uint8_t y)
{
    absorb(state->words64, XOF_RATE, rho, x | y << 8, 2);
}

void suite_xof_squeeze(xof_state *state, uint8_t out[XOF_SQUEEZE_ROOM])
{
    squeeze(out, XOF_BLOCKS * XOF_RATE, state->words64, XOF_RATE);
}

void suite_prf(uint8_t *out, size_t len, const uint8_t seed[SEED_BYTES], uint8_t nonce)
{
    uint64_t words[25];
    absorb(words, PRF_RATE, seed, nonce, 1);
    squeeze(out, len, words, PRF_RATE);
}
