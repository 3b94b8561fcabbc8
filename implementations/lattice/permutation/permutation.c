/* Keccak-f[1600] alone, as a primitive: the cost that a lattice KEM cannot go below. */
#include "common/keccak.h"
#include "kembench.h"
#include "lattice/batch.h"
#include "randombytes.h"

/* Each state has room to start on a cache line, as it does in a batch. */
static _Alignas(64) uint64_t states[8][32];

enum { STATE_BYTES = 200 };

static int draw(size_t count)
{
    (void)count;
    randombytes((uint8_t *)states, sizeof states);
    return 0;
}

static int permute(size_t count)
{
    uint64_t *const each[8] = {states[0], states[1], states[2], states[3],
                               states[4], states[5], states[6], states[7]};
    if (count == 1) {
        kb_keccak_f1600(states[0]);
        return 0;
    }
    for (size_t i = 0; i < count; i += KECCAK_LANES)
        keccak_f1600_lanes(each + i, (unsigned)count);
    return 0;
}

const kb_operation kb_operations[] = {
    {.name = "permute", .flags = KB_DEFAULT | KB_BATCHABLE, .arg = 1, .setup = draw, .run = permute},
    {.name = "permute-4", .flags = KB_DEFAULT | KB_BATCHABLE, .arg = 4, .setup = draw, .run = permute},
    {.name = "permute-8", .flags = KB_BATCHABLE, .arg = 8, .setup = draw, .run = permute},
    {0},
};

/* The first byte of each of one, four or eight otherwise zero states, to the permuted states. */
static int call_permute(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    *out_len = 0;
    if (in_len != 1 && in_len != 4 && in_len != 8)
        return 1;
    for (size_t i = 0; i < in_len; i++) {
        kb_keccak_clear(states[i]);
        states[i][0] = in[i];
    }
    permute(in_len);
    for (size_t i = 0; i < in_len; i++, *out_len += STATE_BYTES)
        memcpy(out + *out_len, states[i], STATE_BYTES);
    return 0;
}

const kb_function kb_functions[] = {{"permute", call_permute}, {0}};
