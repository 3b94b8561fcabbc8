/* SUPERCOP's small subroutines. */
#include <string.h>

#include "common/ct.h"
#include "salsa20.h"

int kb_support_crypto_verify(const uint8_t *a, const uint8_t *b, size_t len)
{
    return -(int)kb_ct_differ(a, b, len);
}

/* The positions are secret, so each one visits every word. */
int kb_support_crypto_xof_bitwrite16(uint8_t *out, long long out_len, const uint8_t *in, long long in_len)
{
    for (long long at = 0; at < out_len; at += 8) {
        uint64_t word = 0;
        for (long long i = 0; i + 1 < in_len; i += 2) {
            const uint64_t position = in[i] | (uint64_t)in[i + 1] << 8;
            const uint64_t here = kb_ct_barrier(((position >> 6 ^ (uint64_t)at >> 3) - 1) >> 63);
            word |= here << (position & 63);
        }
        uint8_t bytes[8];
        kb_store64(bytes, word);
        memcpy(out + at, bytes, (size_t)(out_len - at < 8 ? out_len - at : 8));
    }
    return 0;
}

int kb_support_crypto_stream_salsa20_xor(uint8_t *out, const uint8_t *in, unsigned long long len,
                                         const uint8_t *nonce, const uint8_t *key)
{
    uint8_t own_key[32], middle[16], block[64];
    memcpy(own_key, key, 32);
    memcpy(middle, nonce, 8);
    for (size_t at = 0; at < len; at += 64) {
        kb_store64(middle + 8, at / 64);
        kb_salsa20_block(block, own_key, middle);
        for (size_t i = 0; i < 64 && at + i < len; i++)
            out[at + i] = block[i] ^ (in ? in[at + i] : 0);
    }
    return 0;
}

int kb_support_crypto_stream_salsa20(uint8_t *out, unsigned long long len, const uint8_t *nonce,
                                     const uint8_t *key)
{
    return kb_support_crypto_stream_salsa20_xor(out, NULL, len, nonce, key);
}
