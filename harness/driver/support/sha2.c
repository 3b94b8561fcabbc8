/* PQClean's and SUPERCOP's SHA-2. OpenSSL's older interface needs no allocation or lookup in a timed call. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "include/kb_support.h"

_Static_assert(sizeof(SHA512_CTX) <= sizeof(kb_hash_state), "a state must fit its room");

#define SHA2(bits, block)                                                                                    \
    void kb_support_sha##bits##_init(void *state)                                                            \
    {                                                                                                        \
        SHA##bits##_Init(state);                                                                             \
    }                                                                                                        \
    void kb_support_sha##bits##_blocks(void *state, const uint8_t *in, size_t blocks)                        \
    {                                                                                                        \
        SHA##bits##_Update(state, in, (block)*blocks);                                                       \
    }                                                                                                        \
    void kb_support_sha##bits##_finalize(uint8_t *out, void *state, const uint8_t *in, size_t len)           \
    {                                                                                                        \
        SHA##bits##_Update(state, in, len);                                                                  \
        SHA##bits##_Final(out, state);                                                                       \
    }                                                                                                        \
    void kb_support_sha##bits(uint8_t *out, const uint8_t *in, size_t len)                                   \
    {                                                                                                        \
        kb_hash_state state;                                                                                 \
        kb_support_sha##bits##_init(&state);                                                                 \
        kb_support_sha##bits##_finalize(out, &state, in, len);                                               \
    }                                                                                                        \
    int kb_support_crypto_hash_sha##bits(uint8_t *out, const uint8_t *in, unsigned long long len)            \
    {                                                                                                        \
        kb_support_sha##bits(out, in, len);                                                                  \
        return 0;                                                                                            \
    }

SHA2(224, 64)
SHA2(256, 64)
SHA2(384, 128)
SHA2(512, 128)

void kb_support_sha256_clone(kb_hash_state *copy, const kb_hash_state *state)
{
    *copy = *state;
}

void kb_support_sha256_release(kb_hash_state *state)
{
    (void)state;
}
