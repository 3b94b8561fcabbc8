/* A MAC alone, as a primitive, on the lengths of ML-KEM's three ciphertexts. */
#include "kembench.h"
#include "mac/mac.h"
#include "randombytes.h"

static uint8_t key[KB_MAC_KEY_BYTES], message[1568], tag[KB_MAC_TAG_BYTES];

static int draw_message(size_t len)
{
    randombytes(message, len);
    return 0;
}

static int draw_key(size_t len, uint64_t n)
{
    (void)len, (void)n;
    randombytes(key, sizeof key);
    return 0;
}

static int run_cached(size_t len)
{
    return kb_mac(tag, key, message, len);
}

static int run_fetched(size_t len)
{
    return kb_mac_fetched(tag, key, message, len);
}

#define OPERATION(label, len, step)                                                                          \
    {                                                                                                        \
        .name = (label), .flags = KB_DEFAULT | KB_BATCHABLE, .arg = (len), .setup = draw_message,            \
        .prepare = draw_key, .run = (step)                                                                   \
    }

const kb_operation kb_operations[] = {
    OPERATION("mac-768", 768, run_cached),
    OPERATION("mac-1088", 1088, run_cached),
    OPERATION("mac-1568", 1568, run_cached),
    OPERATION("mac-768-fetched", 768, run_fetched),
    OPERATION("mac-1088-fetched", 1088, run_fetched),
    OPERATION("mac-1568-fetched", 1568, run_fetched),
    {0},
};

/* Both functions take key || message to the tag. */
static int call_cached(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    *out_len = in_len < sizeof key ? 0 : sizeof tag;
    return *out_len ? kb_mac(out, in, in + sizeof key, in_len - sizeof key) : 1;
}

static int call_fetched(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    *out_len = in_len < sizeof key ? 0 : sizeof tag;
    return *out_len ? kb_mac_fetched(out, in, in + sizeof key, in_len - sizeof key) : 1;
}

const kb_function kb_functions[] = {{"mac", call_cached}, {"mac-fetched", call_fetched}, {0}};
