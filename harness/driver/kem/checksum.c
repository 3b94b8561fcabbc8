/* The inner loop of SUPERCOP's checksum: megabyte keys are too much for Python. */
#include "../worker.h"

#include <string.h>

#include "../support/salsa20.h"

/* salsa-chain(key, blocks of 16 bytes) -> key. Each block gives the key for the next. */
void command_salsa_chain(const message *m)
{
    const field key = wire_field(m, 1), blocks = wire_field(m, 2);
    uint8_t state[64];
    if (key.len != 32 || blocks.len % 16)
        fail("salsa-chain takes 32 bytes and whole blocks");
    memcpy(state, key.data, 32);
    for (size_t at = 0; at < blocks.len; at += 16)
        kb_salsa20_block(state, state, blocks.data + at);
    wire_put(state, 32);
}
