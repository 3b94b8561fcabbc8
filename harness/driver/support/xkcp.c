/* The hashes, cSHAKE, KMAC (SP 800-185) and permutation of the Keccak Code Package, over the tree's Keccak.
 */
#define KB_XKCP_SOURCE
#include "common/keccak.h"
#include "include/libkeccak.a.headers/KeccakP-1600-SnP.h"
#include "include/libkeccak.a.headers/SP800-185.h"

static kb_sponge *sponge(Keccak_HashInstance *s)
{
    return (kb_sponge *)&s->kb_state;
}

HashReturn Keccak_HashInitialize(Keccak_HashInstance *s, unsigned rate, unsigned capacity, unsigned bits,
                                 uint8_t suffix)
{
    if (rate + capacity != 1600 || rate % 8 || rate == 0 || rate >= 1600 || bits % 8 || !suffix)
        return KECCAK_FAIL;
    kb_sponge_init(sponge(s), rate / 8);
    s->kb_digest_bytes = bits / 8;
    s->kb_suffix = suffix;
    s->kb_padded = 0;
    return KECCAK_SUCCESS;
}

HashReturn Keccak_HashUpdate(Keccak_HashInstance *s, const uint8_t *in, size_t bits)
{
    if (s->kb_padded || bits % 8)
        return KECCAK_FAIL;
    if (bits)
        kb_sponge_absorb(sponge(s), in, bits / 8);
    return KECCAK_SUCCESS;
}

HashReturn Keccak_HashFinal(Keccak_HashInstance *s, uint8_t *out)
{
    if (s->kb_padded)
        return KECCAK_FAIL;
    kb_sponge_finish(sponge(s), s->kb_suffix);
    s->kb_padded = 1;
    return Keccak_HashSqueeze(s, out, 8 * s->kb_digest_bytes);
}

/* Without a Final before it, the package pads with no suffix. */
HashReturn Keccak_HashSqueeze(Keccak_HashInstance *s, uint8_t *out, size_t bits)
{
    if (bits % 8)
        return KECCAK_FAIL;
    if (!s->kb_padded)
        kb_sponge_finish(sponge(s), 1);
    s->kb_padded = 1;
    if (bits)
        kb_sponge_squeeze(sponge(s), out, bits / 8);
    return KECCAK_SUCCESS;
}

/* left_encode or right_encode. Returns the bytes absorbed. */
static size_t absorb_number(Keccak_HashInstance *s, uint64_t x, int left)
{
    uint8_t bytes[10], count = 1;
    while (count < 8 && x >> 8 * count)
        count++;
    for (unsigned i = 0; i < count; i++)
        bytes[1 + i] = (uint8_t)(x >> 8 * (count - 1 - i));
    bytes[0] = bytes[1 + count] = count;
    kb_sponge_absorb(sponge(s), bytes + !left, count + 1u);
    return count + 1u;
}

/* bytepad of the encoded strings. */
static void absorb_padded(Keccak_HashInstance *s, size_t count, const uint8_t *const strings[],
                          const size_t bits[])
{
    static const uint8_t zeros[200];
    const size_t rate = sponge(s)->rate;
    size_t len = absorb_number(s, rate, 1);
    for (size_t i = 0; i < count; i++) {
        len += absorb_number(s, bits[i], 1) + bits[i] / 8;
        Keccak_HashUpdate(s, strings[i], bits[i]);
    }
    Keccak_HashUpdate(s, zeros, 8 * ((rate - len % rate) % rate));
}

static int start_cshake(Keccak_HashInstance *s, unsigned level, size_t out_bits, const uint8_t *name,
                        size_t name_bits, const uint8_t *custom, size_t custom_bits)
{
    const int named = name_bits || custom_bits;
    if ((out_bits | name_bits | custom_bits) % 8)
        return 1;
    Keccak_HashInitialize(s, 1600 - 2 * level, 2 * level, 0, named ? KB_PAD_CSHAKE : KB_PAD_SHAKE);
    s->kb_digest_bytes = out_bits / 8;
    if (named)
        absorb_padded(s, 2, (const uint8_t *[]){name, custom}, (size_t[]){name_bits, custom_bits});
    return 0;
}

int kb_support_xkcp_kmac_final(KMAC_Instance *s, uint8_t *out)
{
    if (s->kb_padded)
        return 1;
    absorb_number(s, 8 * s->kb_digest_bytes, 0);
    return Keccak_HashFinal(s, out);
}

#define SP800_185(level)                                                                                     \
    int cSHAKE##level##_Initialize(cSHAKE_Instance *s, size_t out_bits, const uint8_t *name,                 \
                                   size_t name_bits, const uint8_t *custom, size_t custom_bits)              \
    {                                                                                                        \
        return start_cshake(s, level, out_bits, name, name_bits, custom, custom_bits);                       \
    }                                                                                                        \
    int cSHAKE##level(const uint8_t *in, size_t bits, uint8_t *out, size_t out_bits, const uint8_t *name,    \
                      size_t name_bits, const uint8_t *custom, size_t custom_bits)                           \
    {                                                                                                        \
        cSHAKE_Instance s;                                                                                   \
        return start_cshake(&s, level, out_bits, name, name_bits, custom, custom_bits) ||                    \
               Keccak_HashUpdate(&s, in, bits) || Keccak_HashFinal(&s, out);                                 \
    }                                                                                                        \
    int KMAC##level##_Initialize(KMAC_Instance *s, const uint8_t *key, size_t key_bits, size_t out_bits,     \
                                 const uint8_t *custom, size_t custom_bits)                                  \
    {                                                                                                        \
        if (key_bits % 8 ||                                                                                  \
            start_cshake(s, level, out_bits, (const uint8_t *)"KMAC", 32, custom, custom_bits))              \
            return 1;                                                                                        \
        absorb_padded(s, 1, &key, &key_bits);                                                                \
        return 0;                                                                                            \
    }                                                                                                        \
    int KMAC##level(const uint8_t *key, size_t key_bits, const uint8_t *in, size_t bits, uint8_t *out,       \
                    size_t out_bits, const uint8_t *custom, size_t custom_bits)                              \
    {                                                                                                        \
        KMAC_Instance s;                                                                                     \
        return KMAC##level##_Initialize(&s, key, key_bits, out_bits, custom, custom_bits) ||                 \
               Keccak_HashUpdate(&s, in, bits) || kb_support_xkcp_kmac_final(&s, out);                       \
    }

SP800_185(128)
SP800_185(256)

void KeccakP1600_Initialize(void *state)
{
    memset(state, 0, 200);
}

void KeccakP1600_AddByte(void *state, uint8_t byte, unsigned at)
{
    ((uint8_t *)state)[at] ^= byte;
}

void KeccakP1600_AddBytes(void *state, const uint8_t *in, unsigned at, unsigned len)
{
    kb_keccak_xor((uint8_t *)state + at, in, len);
}

void KeccakP1600_OverwriteBytes(void *state, const uint8_t *in, unsigned at, unsigned len)
{
    memmove((uint8_t *)state + at, in, len);
}

void KeccakP1600_ExtractBytes(const void *state, uint8_t *out, unsigned at, unsigned len)
{
    memmove(out, (const uint8_t *)state + at, len);
}

void KeccakP1600_Permute_24rounds(void *state)
{
    kb_keccak_f1600(state);
}
