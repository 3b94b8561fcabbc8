/* CMAC of SP 800-38B with AES-256. It is one chain of rounds, so its time is their latency. */
#include <string.h>

#include "aes.h"
#include "mac/mac.h"

int kb_mac(uint8_t tag[KB_MAC_TAG_BYTES], const uint8_t key[KB_MAC_KEY_BYTES], const uint8_t *message,
           size_t len)
{
    block keys[AES_ROUNDS + 1];
    expand_key(keys, key);

    const size_t before = len ? (len - 1) / 16 : 0, rest = len - 16 * before;
    const block overflow = _mm_set_epi64x(0, 0x87);
    block subkey = doubled(reversed(encrypt(_mm_setzero_si128(), keys)), overflow);
    uint8_t padded[16] = {0};
    const uint8_t *end = message + 16 * before;
    if (rest < 16) {
        subkey = doubled(subkey, overflow);
        memcpy(padded, end, rest);
        padded[rest] = 0x80;
        end = padded;
    }
    const block last = load_block(end) ^ reversed(subkey);

    /* The next block and its first key go into the last round's key, which takes two steps off the chain. */
    block x = (before ? load_block(message) : last) ^ keys[0];
    for (size_t i = 1; i <= before; i++)
        x = rounds(x, keys, keys[AES_ROUNDS] ^ keys[0] ^ (i < before ? load_block(message + 16 * i) : last));
    _mm_storeu_si128((block *)tag, rounds(x, keys, keys[AES_ROUNDS]));
    return 0;
}
