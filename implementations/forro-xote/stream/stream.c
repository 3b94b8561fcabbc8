/* The cipher alone, as a primitive. */
#include "common/bytes.h"
#include "forro-xote/cipher.h"
#include "kembench.h"
#include "randombytes.h"

enum { STREAM_BYTES = 4096, KEY_IV_BYTES = 32 + 8 };

static uint8_t key_iv[KEY_IV_BYTES];
static _Alignas(32) uint8_t stream[STREAM_BYTES];

static void keystream(uint8_t *out, size_t len, const uint8_t *key_then_iv)
{
    forro_state state;
    forro_init(&state, key_then_iv, kb_load64(key_then_iv + 32));
    forro_generate(&state, out, len);
}

static int draw(size_t len, uint64_t n)
{
    (void)len, (void)n;
    randombytes(key_iv, sizeof key_iv);
    return 0;
}

static int run(size_t len)
{
    keystream(stream, len, key_iv);
    return 0;
}

const kb_operation kb_operations[] = {
    {.name = "keystream-4096",
     .flags = KB_DEFAULT | KB_BATCHABLE,
     .arg = STREAM_BYTES,
     .prepare = draw,
     .run = run},
    {0},
};

/* key || iv || a 32-bit little-endian length, to that much keystream. */
static int call_keystream(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    const size_t room = *out_len;
    *out_len = 0;
    if (in_len != KEY_IV_BYTES + 4 || kb_load32(in + KEY_IV_BYTES) > room)
        return 1;
    *out_len = kb_load32(in + KEY_IV_BYTES);
    keystream(out, *out_len, in);
    return 0;
}

const kb_function kb_functions[] = {{"keystream", call_keystream}, {0}};
