/* Other projects' interfaces to SHA-3 and SHAKE, over the tree's Keccak. */
#include "common/keccak.h"
#include "include/libkeccak.a.headers/KeccakSponge.h"

_Static_assert(sizeof(kb_sponge) <= sizeof(kb_hash_state), "a sponge must fit its room");

static void start(kb_sponge *s, size_t rate, uint8_t pad, const uint8_t *in, size_t len)
{
    kb_sponge_init(s, rate);
    kb_sponge_absorb(s, in, len);
    kb_sponge_finish(s, pad);
}

static int hash(uint8_t *out, size_t out_len, size_t rate, uint8_t pad, const uint8_t *in, size_t len)
{
    kb_sponge s;
    start(&s, rate, pad, in, len);
    kb_sponge_squeeze(&s, out, out_len);
    return 0;
}

#define SHAKE(bits)                                                                                          \
    void kb_support_shake##bits##_inc_init(kb_sponge *s)                                                     \
    {                                                                                                        \
        kb_sponge_init(s, 200 - (bits) / 4);                                                                 \
    }                                                                                                        \
    void kb_support_shake##bits##_absorb(kb_sponge *s, const uint8_t *in, size_t len)                        \
    {                                                                                                        \
        start(s, 200 - (bits) / 4, KB_PAD_SHAKE, in, len);                                                   \
    }                                                                                                        \
    void kb_support_shake##bits(uint8_t *out, size_t out_len, const uint8_t *in, size_t len)                 \
    {                                                                                                        \
        kb_shake##bits(out, out_len, in, len);                                                               \
    }                                                                                                        \
    int kb_support_SHAKE##bits(uint8_t *out, size_t out_len, const uint8_t *in, size_t len)                  \
    {                                                                                                        \
        kb_shake##bits(out, out_len, in, len);                                                               \
        return 0;                                                                                            \
    }                                                                                                        \
    int kb_support_crypto_xof_shake##bits(uint8_t *out, long long out_len, const uint8_t *in, long long len) \
    {                                                                                                        \
        return kb_support_SHAKE##bits(out, (size_t)out_len, in, (size_t)len);                                \
    }

#define SHA3(bits)                                                                                           \
    void kb_support_sha3_##bits##_inc_init(kb_sponge *s)                                                     \
    {                                                                                                        \
        kb_sponge_init(s, 200 - (bits) / 4);                                                                 \
    }                                                                                                        \
    int kb_support_SHA3_##bits(uint8_t *out, const uint8_t *in, size_t len)                                  \
    {                                                                                                        \
        return hash(out, (bits) / 8, 200 - (bits) / 4, KB_PAD_SHA3, in, len);                                \
    }                                                                                                        \
    void kb_support_sha3_##bits(uint8_t *out, const uint8_t *in, size_t len)                                 \
    {                                                                                                        \
        kb_support_SHA3_##bits(out, in, len);                                                                \
    }                                                                                                        \
    int kb_support_crypto_hash_sha3##bits(uint8_t *out, const uint8_t *in, unsigned long long len)           \
    {                                                                                                        \
        return kb_support_SHA3_##bits(out, in, len);                                                         \
    }

SHAKE(128)
SHAKE(256)
SHA3(224)
SHA3(256)
SHA3(384)
SHA3(512)

void kb_support_sha3_absorb(kb_sponge *s, const uint8_t *in, size_t len)
{
    kb_sponge_absorb(s, in, len);
}

void kb_support_sha3_finish_shake(kb_sponge *s)
{
    kb_sponge_finish(s, KB_PAD_SHAKE);
}

void kb_support_sha3_squeeze(uint8_t *out, size_t len, kb_sponge *s)
{
    kb_sponge_squeeze(s, out, len);
}

void kb_support_sha3_blocks(uint8_t *out, size_t blocks, kb_sponge *s)
{
    kb_sponge_squeeze(s, out, blocks * s->rate);
}

void kb_support_sha3_digest(uint8_t *out, kb_sponge *s)
{
    kb_sponge_finish(s, KB_PAD_SHA3);
    kb_sponge_squeeze(s, out, (200 - s->rate) / 2);
}

void kb_support_sha3_clone(kb_sponge *copy, const kb_sponge *s)
{
    *copy = *s;
}

void kb_support_sha3_release(kb_sponge *s)
{
    (void)s;
}

int KeccakWidth1600_SpongeInitialize(KeccakWidth1600_SpongeInstance *s, unsigned rate, unsigned capacity)
{
    if (rate + capacity != 1600 || rate % 8 || rate == 0 || rate >= 1600)
        return 1;
    kb_sponge_init((kb_sponge *)s, rate / 8);
    s->kb_padded = 0;
    return 0;
}

int KeccakWidth1600_SpongeAbsorb(KeccakWidth1600_SpongeInstance *s, const uint8_t *in, size_t len)
{
    if (!s->kb_padded)
        kb_sponge_absorb((kb_sponge *)s, in, len);
    return s->kb_padded;
}

int KeccakWidth1600_SpongeAbsorbLastFewBits(KeccakWidth1600_SpongeInstance *s, uint8_t pad)
{
    if (s->kb_padded || !pad)
        return 1;
    kb_sponge_finish((kb_sponge *)s, pad);
    s->kb_padded = 1;
    return 0;
}

int KeccakWidth1600_SpongeSqueeze(KeccakWidth1600_SpongeInstance *s, uint8_t *out, size_t len)
{
    KeccakWidth1600_SpongeAbsorbLastFewBits(s, 1);
    kb_sponge_squeeze((kb_sponge *)s, out, len);
    return 0;
}

int KeccakWidth1600_Sponge(unsigned rate, unsigned capacity, const uint8_t *in, size_t len, uint8_t pad,
                           uint8_t *out, size_t out_len)
{
    if (rate + capacity != 1600 || rate % 8 || rate == 0 || rate >= 1600 || !pad)
        return 1;
    return hash(out, out_len, rate / 8, pad, in, len);
}
