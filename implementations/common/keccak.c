#include "keccak.h"

#include "bytes.h"

/* Bit 2^j - 1 of constant i is rc(j + 7i) of FIPS 202, Algorithm 5. */
const uint64_t kb_keccak_round_constants[24] = {
    0x0000000000000001, 0x0000000000008082, 0x800000000000808a, 0x8000000080008000, 0x000000000000808b,
    0x0000000080000001, 0x8000000080008081, 0x8000000000008009, 0x000000000000008a, 0x0000000000000088,
    0x0000000080008009, 0x000000008000000a, 0x000000008000808b, 0x800000000000008b, 0x8000000000008089,
    0x8000000000008003, 0x8000000000008002, 0x8000000000000080, 0x000000000000800a, 0x800000008000000a,
    0x8000000080008081, 0x8000000000008080, 0x0000000080000001, 0x8000000080008008,
};

typedef uint64_t keccak_word;

static inline uint64_t rotate(uint64_t x, unsigned n)
{
    return x << n | x >> (-n & 63);
}

#include "keccak_round.h"

void kb_keccak_f1600(uint64_t words[25])
{
    uint64_t other[25];
    for (int i = 0; i < 24; i += 2) {
        keccak_round(other, words, kb_keccak_round_constants[i]);
        keccak_round(words, other, kb_keccak_round_constants[i + 1]);
    }
}

void kb_sponge_init(kb_sponge *sponge, size_t rate)
{
    *sponge = (kb_sponge){.rate = rate};
}

void kb_sponge_absorb(kb_sponge *sponge, const uint8_t *in, size_t in_len)
{
    while (in_len > 0) {
        uint8_t *state = (uint8_t *)sponge->words + sponge->position;
        const size_t room = sponge->rate - sponge->position;
        const size_t take = in_len < room ? in_len : room;
        size_t i = 0;
        for (; i + 8 <= take; i += 8)
            kb_store64(state + i, kb_load64(state + i) ^ kb_load64(in + i));
        for (; i < take; i++)
            state[i] ^= in[i];
        in += take;
        in_len -= take;
        sponge->position += take;
        if (take == room) {
            kb_keccak_f1600(sponge->words);
            sponge->position = 0;
        }
    }
}

void kb_sponge_finish(kb_sponge *sponge, uint8_t pad)
{
    uint8_t *state = (uint8_t *)sponge->words;
    state[sponge->position] ^= pad;
    state[sponge->rate - 1] ^= 0x80;
    sponge->position = sponge->rate;
}

void kb_sponge_squeeze(kb_sponge *sponge, uint8_t *out, size_t out_len)
{
    while (out_len > 0) {
        if (sponge->position == sponge->rate) {
            kb_keccak_f1600(sponge->words);
            sponge->position = 0;
        }
        const size_t left = sponge->rate - sponge->position;
        const size_t take = out_len < left ? out_len : left;
        memcpy(out, (const uint8_t *)sponge->words + sponge->position, take);
        out += take;
        out_len -= take;
        sponge->position += take;
    }
}

static void hash(uint8_t *out, size_t out_len, const uint8_t *in, size_t in_len, size_t rate, uint8_t pad)
{
    kb_sponge sponge;
    kb_sponge_init(&sponge, rate);
    kb_sponge_absorb(&sponge, in, in_len);
    kb_sponge_finish(&sponge, pad);
    kb_sponge_squeeze(&sponge, out, out_len);
}

void kb_shake128(uint8_t *out, size_t out_len, const uint8_t *in, size_t in_len)
{
    hash(out, out_len, in, in_len, KB_SHAKE128_RATE, KB_PAD_SHAKE);
}

void kb_shake256(uint8_t *out, size_t out_len, const uint8_t *in, size_t in_len)
{
    hash(out, out_len, in, in_len, KB_SHAKE256_RATE, KB_PAD_SHAKE);
}

void kb_sha3_256(uint8_t out[32], const uint8_t *in, size_t in_len)
{
    hash(out, 32, in, in_len, KB_SHA3_256_RATE, KB_PAD_SHA3);
}

void kb_sha3_512(uint8_t out[64], const uint8_t *in, size_t in_len)
{
    hash(out, 64, in, in_len, KB_SHA3_512_RATE, KB_PAD_SHA3);
}
