/* Each function of suite.h. Inputs start with a 32-byte seed. */
#include "lattice/suite.h"
#include "../probe.h"
#include "common/bytes.h"

/* Then 1 if transposed. */
PROBE(matrix)
{
    (void)in_len;
    batch b;
    poly entries[MATRIX_ENTRIES];
    batch_init(&b);
    suite_matrix(&b, entries, in, in[32]);
    batch_wait_all(&b);
    return give(out, out_len, entries, MATRIX_ENTRIES);
}

/* Then the count, and how many are wide. */
PROBE(noise)
{
    (void)in_len;
    batch b;
    poly polys[ENCRYPT_NOISE];
    batch_init(&b);
    suite_noise(&b, polys, in[32], in[33], in);
    batch_wait_all(&b);
    return give(out, out_len, polys, in[32]);
}

PROBE(kdf)
{
    (void)in_len;
    suite_kdf(out, in);
    *out_len = 32;
    return 0;
}

/* Then the nonce and a 32-bit length. */
PROBE(prf)
{
    (void)in_len;
    *out_len = kb_load32(in + 33);
    suite_prf(out, *out_len, in, in[32]);
    return 0;
}

/* Then x and y. Gives 64 bytes of the state, and two squeezes, each padded to XOF_SQUEEZE_ROOM. */
PROBE(xof)
{
    (void)in_len;
    xof_state state;
    *out_len = sizeof state.words32 + 2 * XOF_SQUEEZE_ROOM;
    memset(out, 0, *out_len);
    suite_xof_absorb(&state, in, in[32], in[33]);
    memcpy(out, state.words32, sizeof state.words32);
    suite_xof_squeeze(&state, out + sizeof state.words32);
    suite_xof_squeeze(&state, out + sizeof state.words32 + XOF_SQUEEZE_ROOM);
    return 0;
}

#ifdef FORRO_XOTE
#include "forro-xote/cipher.h"

/* A raw state and a 32-bit length, to the state afterwards and the keystream. */
PROBE(generate)
{
    (void)in_len;
    forro_state state;
    memcpy(&state, in, sizeof state);
    const size_t len = kb_load32(in + sizeof state);
    uint8_t *stream = tight(out, len);
    forro_generate(&state, stream, len);
    memcpy(out, &state, sizeof state);
    memcpy(out + sizeof state, stream, len);
    release(stream);
    *out_len = sizeof state + len;
    return 0;
}
#endif

const kb_function kb_functions[] = {
#ifdef FORRO_XOTE
    {"generate", generate},
#endif
    {"matrix", matrix},     {"noise", noise}, {"kdf", kdf}, {"prf", prf}, {"xof", xof}, {0},
};
