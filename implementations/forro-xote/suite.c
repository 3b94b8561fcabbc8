/* The XOF, PRF and KDF built on Forró or Xote. Nothing here is Keccak, so nothing is queued. */
#include "lattice/suite.h"

#include <string.h>

#include "cipher.h"
#include "lattice/calls.h"
#include "lattice/ranges.h"

enum { SQUEEZE_BYTES = FORRO_GROUP * FORRO_BLOCK };

/* Reads a matrix entry from its first squeeze, which `xof` has not passed yet, and from further units if that
 * falls short. */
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
    if (count >= N)
        return;
    memcpy(more, squeezed + SQUEEZE_BYTES - spare, spare);
    forro_skip(xof, FORRO_GROUP);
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

/* Groups whose members all start as this key's stream with the IV 0. */
static void init_groups(forro_group *groups, size_t members, const uint8_t key[32])
{
    forro_group group = {0};
    forro_init(&group.base, key, 0);
    for (size_t n = 0; n < FORRO_GROUPS(members); n++)
        groups[n] = group;
}

void suite_matrix(batch *b, poly entries[MATRIX_ENTRIES], const uint8_t rho[SEED_BYTES], int transposed)
{
    (void)b;
    forro_group seeded[FORRO_GROUPS(MATRIX_ENTRIES)];
    init_groups(seeded, MATRIX_ENTRIES, rho);
    for (unsigned i = 0, n = 0; i < K; i++) {
        for (unsigned j = 0; j < K; j++, n++) {
            seeded[n / FORRO_GROUP].iv[n % FORRO_GROUP] = transposed ? i | j << 8 : j | i << 8;
            count_call(CALL_XOF_ABSORB);
        }
    }
    forro_state xofs[FORRO_ROOM(MATRIX_ENTRIES)];
    forro_permute(xofs, seeded, MATRIX_ENTRIES);

    enum { TOGETHER = FORRO_GROUPS(FORRO_WIDTH) };
    for (unsigned first = 0; first < MATRIX_ENTRIES; first += TOGETHER) {
        const unsigned count = MATRIX_ENTRIES - first < TOGETHER ? MATRIX_ENTRIES - first : TOGETHER;
        forro_group groups[TOGETHER];
        _Alignas(64) uint8_t squeezed[TOGETHER * SQUEEZE_BYTES];
        for (unsigned n = 0; n < count; n++) {
            groups[n] = forro_next_blocks(&xofs[first + n]);
            count_call(CALL_XOF_SQUEEZE);
        }
        forro_blocks(squeezed, groups, count * FORRO_GROUP);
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
    enum { MOST_BLOCKS = ENCRYPT_NOISE * WIDEST_ETA };
    forro_group groups[FORRO_GROUPS(MOST_BLOCKS)];
    _Alignas(64) uint8_t stream[FORRO_ROOM(MOST_BLOCKS) * FORRO_BLOCK];
    init_groups(groups, count * WIDEST_ETA, seed);
    unsigned blocks = 0;
    for (unsigned n = 0; n < count; n++) {
        for (unsigned block = 0; block < (n < wide ? ETA1 : ETA2); block++, blocks++) {
            groups[blocks / FORRO_GROUP].block[blocks % FORRO_GROUP] = block;
            groups[blocks / FORRO_GROUP].iv[blocks % FORRO_GROUP] = n;
        }
        count_call(CALL_PRF);
    }
    forro_blocks(stream, groups, blocks);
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
    forro_permute_one(&xof);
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
