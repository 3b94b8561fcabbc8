/* Keccak on four interleaved states, which the AVX2 code of Kyber and ML-KEM links against. */
#ifdef __AVX2__
#include "common/bytes.h"
#include "common/keccak.h"

typedef uint64_t keccak_word __attribute__((vector_size(32)));

static inline __attribute__((always_inline)) keccak_word rotate(keccak_word x, unsigned n)
{
    return n ? x << n | x >> (64 - n) : x;
}

#define KECCAK_REGISTER     "v"
#define KECCAK_EARLY_PARITY 1
#include "common/keccak_round.h"

void KeccakP1600times4_PermuteAll_24rounds(keccak_word state[25])
{
    const keccak_word zero = {0};
    keccak_word other[25], parity[5];
    keccak_parity(parity, state);
    for (const uint64_t *c = kb_keccak_round_constants; c < kb_keccak_round_constants + 24; c += 2) {
        keccak_round(other, state, parity, zero + c[0]);
        keccak_round(state, other, parity, zero + c[1]);
    }
}

static void absorb(keccak_word state[25], size_t rate, const uint8_t *const in[4], size_t len)
{
    memset(state, 0, 25 * sizeof *state);
    size_t at = 0, word = 0;
    for (; at + 8 <= len; at += 8) {
        state[word++] ^= (keccak_word){kb_load64(in[0] + at), kb_load64(in[1] + at), kb_load64(in[2] + at),
                                       kb_load64(in[3] + at)};
        if (8 * word == rate) {
            KeccakP1600times4_PermuteAll_24rounds(state);
            word = 0;
        }
    }
    for (; at < len; at++)
        state[word] ^= (keccak_word){in[0][at], in[1][at], in[2][at], in[3][at]} << 8 * (at % 8);
    state[word] ^= (uint64_t)KB_PAD_SHAKE << 8 * (len % 8);
    state[rate / 8 - 1] ^= (uint64_t)1 << 63;
}

static void squeeze(uint8_t *const out[4], size_t blocks, size_t rate, keccak_word state[25])
{
    for (size_t block = 0; block < blocks; block++) {
        KeccakP1600times4_PermuteAll_24rounds(state);
        for (size_t lane = 0; lane < 4; lane++)
            for (size_t word = 0; word < rate / 8; word++)
                kb_store64(out[lane] + block * rate + 8 * word, state[word][lane]);
    }
}

#define SHAKE(bits)                                                                                          \
    void kb_support_shake##bits##x4_absorb(keccak_word *state, const uint8_t *a, const uint8_t *b,           \
                                           const uint8_t *c, const uint8_t *d, size_t len)                   \
    {                                                                                                        \
        absorb(state, KB_SHAKE##bits##_RATE, (const uint8_t *[]){a, b, c, d}, len);                          \
    }                                                                                                        \
    void kb_support_shake##bits##x4_squeeze(uint8_t *a, uint8_t *b, uint8_t *c, uint8_t *d, size_t blocks,   \
                                            keccak_word *state)                                              \
    {                                                                                                        \
        squeeze((uint8_t *[]){a, b, c, d}, blocks, KB_SHAKE##bits##_RATE, state);                            \
    }

SHAKE(128)
SHAKE(256)
#endif

void kb_support_shake128x4_nothing(void *state)
{
    (void)state;
}
