/* PQClean's AES, SUPERCOP's stream and NIST's seed expander, over OpenSSL's block cipher. */
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "include/aes.h"
#include "include/nistseedexpander.h"

enum { CHUNK = 1024 };

/* These interfaces cannot report a failure. */
static void expand(kb_aes *aes, EVP_CIPHER **cipher, const char *name, const uint8_t *key)
{
    if (!*cipher)
        *cipher = EVP_CIPHER_fetch(NULL, name, NULL);
    aes->kb_cipher = EVP_CIPHER_CTX_new();
    if (!aes->kb_cipher || !EVP_EncryptInit_ex2(aes->kb_cipher, *cipher, key, NULL, NULL))
        abort();
}

#define KEY_EXPANSION(bits)                                                                                  \
    void aes##bits##_ecb_keyexp(kb_aes *aes, const uint8_t *key)                                             \
    {                                                                                                        \
        static EVP_CIPHER *cipher;                                                                           \
        expand(aes, &cipher, "AES-" #bits "-ECB", key);                                                      \
    }

KEY_EXPANSION(128)
KEY_EXPANSION(192)
KEY_EXPANSION(256)

void aes256_ctx_release(kb_aes *aes)
{
    EVP_CIPHER_CTX_free(aes->kb_cipher);
}

void aes256_ecb(uint8_t *out, const uint8_t *in, size_t blocks, const kb_aes *aes)
{
    int written;
    if (!EVP_EncryptUpdate(aes->kb_cipher, out, &written, in, (int)(16 * blocks)))
        abort();
}

/* The key stream from byte `skip` < 16 of the block `first` on, added to `in` unless that is NULL. */
static void stream(uint8_t *out, const uint8_t *in, size_t len, const uint8_t first[16], size_t skip,
                   const kb_aes *aes)
{
    uint64_t counter[2], chunk[CHUNK / 8];
    memcpy(counter, first, 16);
    uint64_t high = __builtin_bswap64(counter[0]), low = __builtin_bswap64(counter[1]);
    for (size_t at = 0; at < len; skip = 0) {
        const size_t part = len - at < CHUNK - skip ? len - at : CHUNK - skip,
                     blocks = (skip + part + 15) / 16;
        for (size_t i = 0; i < blocks; i++) {
            chunk[2 * i] = __builtin_bswap64(high);
            chunk[2 * i + 1] = __builtin_bswap64(low);
            high += ++low == 0;
        }
        aes256_ecb((uint8_t *)chunk, (uint8_t *)chunk, blocks, aes);
        uint8_t *bytes = (uint8_t *)chunk + skip;
        for (size_t i = 0; in && i < part; i++)
            bytes[i] ^= in[at + i];
        memcpy(out + at, bytes, part);
        at += part;
    }
}

static int keyed_stream(uint8_t *out, const uint8_t *in, size_t len, const uint8_t *first, size_t skip,
                        const uint8_t *key)
{
    kb_aes aes;
    aes256_ecb_keyexp(&aes, key);
    stream(out, in, len, first, skip, &aes);
    aes256_ctx_release(&aes);
    return 0;
}

void aes256_ctr(uint8_t *out, size_t len, const uint8_t *nonce, const kb_aes *aes)
{
    uint8_t first[16] = {0};
    memcpy(first, nonce, AESCTR_NONCEBYTES);
    stream(out, NULL, len, first, 0, aes);
}

int kb_support_crypto_stream_aes256ctr(uint8_t *out, unsigned long long len, const uint8_t *first,
                                       const uint8_t *key)
{
    return keyed_stream(out, NULL, len, first, 0, key);
}

int kb_support_crypto_stream_aes256ctr_xor(uint8_t *out, const uint8_t *in, unsigned long long len,
                                           const uint8_t *first, const uint8_t *key)
{
    return keyed_stream(out, in, len, first, 0, key);
}

static void store_big_endian(uint8_t *out, uint64_t x)
{
    for (int i = 0; i < 4; i++)
        out[i] = (uint8_t)(x >> (24 - 8 * i));
}

int seedexpander_init(AES_XOF_struct *state, const uint8_t *seed, const uint8_t *diversifier, size_t limit)
{
    if (limit > UINT32_MAX)
        return -1;
    *state = (AES_XOF_struct){.kb_limit = limit};
    memcpy(state->kb_key, seed, 32);
    memcpy(state->kb_first, diversifier, 8);
    store_big_endian(state->kb_first + 8, limit);
    return 0;
}

int seedexpander(AES_XOF_struct *state, uint8_t *out, size_t len)
{
    const uint64_t at = state->kb_used;
    if (len >= state->kb_limit - at)
        return -3;
    state->kb_used += len;
    store_big_endian(state->kb_first + 12, at / 16);
    return keyed_stream(out, NULL, len, state->kb_first, at % 16, state->kb_key);
}
