/* The parallel permutations of the Keccak Code Package. */
#include <string.h>

#include "common/bytes.h"
#include "common/keccak.h"
#include "include/kb_parallel.h"

void KeccakP1600times4_PermuteAll_24rounds(void *states);

#ifdef __AVX2__
enum { GROUP = 4 };
#define PERMUTE_GROUP KeccakP1600times4_PermuteAll_24rounds
#else
enum { GROUP = 1 };
#define PERMUTE_GROUP kb_keccak_f1600
#endif

void kb_parallel_permute(unsigned width, void *states)
{
    if (width == GROUP) {
        PERMUTE_GROUP(states);
        return;
    }
    const size_t used = 8 * (size_t)(width < GROUP ? width : GROUP);
    for (size_t first = 0; first < width; first += GROUP) {
        _Alignas(32) uint64_t group[25 * GROUP] = {0};
        for (size_t i = 0; i < 25; i++)
            memcpy(group + GROUP * i, (uint8_t *)states + 8 * (i * width + first), used);
        PERMUTE_GROUP(group);
        for (size_t i = 0; i < 25; i++)
            memcpy((uint8_t *)states + 8 * (i * width + first), group + GROUP * i, used);
    }
}

static size_t place(size_t width, size_t state, size_t byte)
{
    return 8 * (byte / 8 * width + state) + byte % 8;
}

void kb_parallel_add(unsigned width, void *states, unsigned state, const uint8_t *in, unsigned at,
                     unsigned len)
{
    for (size_t i = 0; i < len; i++)
        ((uint8_t *)states)[place(width, state, at + i)] ^= in[i];
}

void kb_parallel_extract(unsigned width, const void *states, unsigned state, uint8_t *out, unsigned at,
                         unsigned len)
{
    size_t i = 0;
    for (; at % 8 == 0 && i + 8 <= len; i += 8)
        memcpy(out + i, (const uint8_t *)states + place(width, state, at + i), 8);
    for (; i < len; i++)
        out[i] = ((const uint8_t *)states)[place(width, state, at + i)];
}

/* Each state's data lies `step` words after the last one's. `kept` masks what was there. */
void kb_parallel_write_all(unsigned width, void *states, const uint8_t *in, unsigned words, unsigned step,
                           uint64_t kept)
{
    for (size_t i = 0; i < words; i++)
        for (size_t j = 0; j < width; j++) {
            uint8_t *word = (uint8_t *)states + 8 * (i * width + j);
            kb_store64(word, (kb_load64(word) & kept) ^ kb_load64(in + 8 * (j * step + i)));
        }
}

void kb_parallel_read_all(unsigned width, const void *states, uint8_t *out, unsigned words, unsigned step)
{
    for (size_t j = 0; j < width; j++)
        kb_parallel_extract(width, states, (unsigned)j, out + 8 * j * step, 0, 8 * words);
}
