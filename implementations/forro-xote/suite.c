/* The XOF, PRF and KDF built on Forró or Xote. Nothing here is Keccak, so nothing is queued. */
#include "lattice/suite.h"

#include <string.h>

#include "cipher.h"
#include "lattice/calls.h"
#include "lattice/ranges.h"

enum { SQUEEZE_BLOCKS = 8, SQUEEZE_BYTES = SQUEEZE_BLOCKS * FORRO_BLOCK };

/* Reads a matrix entry from its first squeeze, and from further units if that falls short. */
static void read_entry(poly *entry, forro_state *xof, const uint8_t squeezed[SQUEEZE_BYTES])
{
    /* Bytes that do not fill a group of candidates wait for the next unit. */
    enum {
        GROUP = CANDIDATE_GROUP_BYTES,
        FIRST_SPARE = SQUEEZE_BYTES % GROUP,
        UNIT_SPARE = FORRO_UNIT % GROUP
    };
    uint8_t more[GROUP + FORRO_UNIT];
    size_t spare = FIRST_SPARE;
    unsigned count = poly_sample_uniform(entry, 0, squeezed, SQUEEZE_BYTES - spare);
    memcpy(more, squeezed + SQUEEZE_BYTES - spare, spare);
    while (count < N) {
        const size_t len = spare + FORRO_UNIT;
        forro_generate(xof, more + spare, FORRO_UNIT);
        count_call(CALL_XOF_SQUEEZE);
        spare += UNIT_SPARE;
        if (spare >= GROUP)
            spare -= GROUP;
        count = poly_sample_uniform(entry, count, more, len - spare);
        memmove(more, more + len - spare, spare);
    }
}

void suite_matrix(batch *b, poly entries[MATRIX_ENTRIES], const uint8_t rho[SEED_BYTES], int transposed)
{
    (void)b;
    forro_state xofs[MATRIX_ENTRIES];
    for (unsigned i = 0; i < K; i++) {
        for (unsigned j = 0; j < K; j++) {
            forro_init(&xofs[K * i + j], rho, transposed ? i | j << 8 : j | i << 8);
            count_call(CALL_XOF_ABSORB);
        }
    }
    forro_permute(xofs, MATRIX_ENTRIES);

    enum { TOGETHER = FORRO_WIDTH / SQUEEZE_BLOCKS };
    for (unsigned first = 0; first < MATRIX_ENTRIES; first += TOGETHER) {
        const unsigned count = MATRIX_ENTRIES - first < TOGETHER ? MATRIX_ENTRIES - first : TOGETHER;
        forro_state planned[FORRO_WIDTH];
        uint8_t squeezed[TOGETHER * SQUEEZE_BYTES];
        for (unsigned n = 0; n < count; n++) {
            forro_plan(&xofs[first + n], planned + n * SQUEEZE_BLOCKS, SQUEEZE_BLOCKS);
            count_call(CALL_XOF_SQUEEZE);
        }
        forro_blocks(squeezed, planned, count * SQUEEZE_BLOCKS);
        for (unsigned n = 0; n < count; n++)
            read_entry(&entries[first + n], &xofs[first + n], squeezed + n * SQUEEZE_BYTES);
    }
}

/* A noise polynomial takes eta blocks. */
void suite_noise(batch *b, poly *noise, unsigned count, unsigned wide, const uint8_t seed[SEED_BYTES])
{
    (void)b;
    if (count == 0)
        return;
    forro_state planned[ENCRYPT_NOISE * WIDEST_ETA];
    uint8_t stream[ENCRYPT_NOISE * WIDEST_ETA * FORRO_BLOCK];
    unsigned blocks = 0;
    for (unsigned n = 0; n < count; n++) {
        const unsigned eta = n < wide ? ETA1 : ETA2;
        forro_state prf;
        forro_init(&prf, seed, n);
        forro_plan(&prf, planned + blocks, eta);
        count_call(CALL_PRF);
        blocks += eta;
    }
    forro_blocks(stream, planned, blocks);
    const uint8_t *next = stream;
    for (unsigned n = 0; n < count; n++) {
        const unsigned eta = n < wide ? ETA1 : ETA2;
        poly_sample_noise(&noise[n], next, eta);
        next += eta * FORRO_BLOCK;
    }
}

/* Only the xor of the input's two halves matters; see docs/schemes/lattice.md. */
void suite_kdf(uint8_t out[32], const uint8_t in[64])
{
    forro_state state, other;
    forro_init(&state, in, 0);
    forro_init(&other, in + 32, 1);
    for (unsigned i = 0; i < 16; i++)
        state.w[i] ^= other.w[i];
    forro_generate(&state, out, 32);
    count_call(CALL_KDF);
}

void suite_xof_absorb(xof_state *state, const uint8_t rho[SEED_BYTES], uint8_t x, uint8_t y)
{
    forro_state xof;
    forro_init(&xof, rho, x | y << 8);
    forro_permute(&xof, 1);
    memcpy(state->words32, &xof, sizeof xof);
}

void suite_xof_squeeze(xof_state *state, uint8_t out[XOF_SQUEEZE_ROOM])
{
    forro_state xof;
    memcpy(&xof, state->words32, sizeof xof);
    forro_generate(&xof, out, SQUEEZE_BYTES);
    memcpy(state->words32, &xof, sizeof xof);
}

void suite_prf(uint8_t *out, size_t len, const uint8_t seed[SEED_BYTES], uint8_t nonce)
{
    forro_state prf;
    forro_init(&prf, seed, nonce);
    forro_generate(&prf, out, len);
}
