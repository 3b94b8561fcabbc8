/* The build's randombytes. */
#include "worker.h"

#include <string.h>

static enum { BY_WORDS, AS_STREAM, FROM_SCHEDULER } drawing;
static uint64_t state, drawn, spare, streamed, flipped;
static unsigned spare_bytes;

/* A Weyl sequence through a multiply-and-shift mixer: a few cycles for 8 bytes, and no secret. */
static uint64_t mix(uint64_t x)
{
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93u;
    x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93u;
    return x ^ (x >> 32);
}

static uint64_t next_word(void)
{
    state += 0x9e3779b97f4a7c15u; /* 2^64 / the golden ratio */
    return mix(state);
}

void random_seed(uint64_t seed)
{
    drawing = BY_WORDS;
    state = mix(seed + 1);
}

void random_stream(uint64_t seed, uint64_t flipped_bit)
{
    random_seed(seed);
    drawing = AS_STREAM;
    streamed = spare_bytes = 0;
    flipped = flipped_bit;
}

uint64_t random_drawn(void)
{
    return drawn;
}

static void ask_scheduler(uint8_t *out, size_t len)
{
    wire_put_number(len);
    wire_send("random");
    message reply = wire_receive();
    if (wire_field(&reply, 0).len != len)
        fail("randombytes asked for %zu bytes and got %zu", len, reply.fields[0].len);
    if (len)
        memcpy(out, reply.fields[0].data, len);
    wire_free(&reply);
}

/* The same bytes however they are cut into calls. */
static void stream(uint8_t *out, size_t len)
{
    for (size_t i = 0; i < len; i++, spare >>= 8, spare_bytes--) {
        if (!spare_bytes) {
            spare = next_word();
            spare_bytes = sizeof spare;
        }
        out[i] = (uint8_t)(spare ^ (uint64_t)(streamed++ == flipped / 8) << flipped % 8);
    }
}

void random_bytes(uint8_t *out, size_t len)
{
    drawn += len;
    if (drawing != BY_WORDS) {
        (drawing == AS_STREAM ? stream : ask_scheduler)(out, len);
        return;
    }
#ifdef KB_VALGRIND
    uint8_t *const start = out;
#endif
    for (; len >= 8; out += 8, len -= 8) {
        const uint64_t word = next_word();
        memcpy(out, &word, 8);
    }
    if (len) {
        const uint64_t word = next_word();
        memcpy(out, &word, len);
    }
#ifdef KB_VALGRIND
    mark_secret(start, (size_t)(out - start) + len);
#endif
}

/* random(seed) starts the cheap generator, as one stream. random() sends each call to the scheduler. */
void command_random(const message *m)
{
    if (m->count > 1)
        random_stream(wire_number(m, 1), NO_BIT);
    else
        drawing = FROM_SCHEDULER;
}
