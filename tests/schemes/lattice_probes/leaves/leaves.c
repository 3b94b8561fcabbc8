/* Each leaf of poly.h, and the sponges. A leading byte of the input is the leaf's parameter. */
#include "../probe.h"
#include "common/bytes.h"
#include "common/keccak.h"
#include "lattice/batch.h"

static poly p;

PROBE(ntt)
{
    (void)in_len;
    take(&p, in);
    poly_ntt(&p);
    return give(out, out_len, &p, 1);
}

PROBE(intt)
{
    (void)in_len;
    take(&p, in);
    poly_intt(&p);
    return give(out, out_len, &p, 1);
}

/* a[0], b[0], a[1], b[1], ... */
PROBE(dot)
{
    poly a[4];
    poly_factor b[4];
    unsigned count = 0;
    for (; count < 4 && in_len >= 2 * WIRE; count++, in += 2 * WIRE, in_len -= 2 * WIRE) {
        take(&a[count], in);
        take(&p, in + WIRE);
        poly_prepare(&b[count], &p);
    }
    poly_dot(&p, a, b, count);
    return give(out, out_len, &p, 1);
}

/* A mask of the runs that end a part, then a and b, to the encoded product. While a part is written, a holds
 * other values beyond it. */
PROBE(parts)
{
    (void)in_len;
    poly a, product = {{0}};
    poly_factor b;
    uint8_t *bytes = tight(out, POLY_BYTES);
    take(&p, in + 1 + WIRE);
    poly_prepare(&b, &p);
    for (size_t first = 0, end = POLY_RUN; end <= N; end += POLY_RUN) {
        if (!(in[0] >> (end / POLY_RUN - 1) & 1))
            continue;
        a = (poly){{0}};
        memcpy(a.c, in + 1, end * sizeof *a.c);
        poly_dot_part(&product, &a, &b, 1, first, end);
        poly_encode_part(bytes, &product, first, end);
        first = end;
    }
    memcpy(out, bytes, *out_len = POLY_BYTES);
    release(bytes);
    return 0;
}

/* Q_BITS stands for poly_encode and poly_decode. */
PROBE(compress)
{
    (void)in_len;
    *out_len = 32 * in[0];
    uint8_t *bytes = tight(out, *out_len);
    take(&p, in + 1);
    if (in[0] == Q_BITS)
        poly_encode(bytes, &p);
    else
        poly_compress(bytes, &p, in[0]);
    memcpy(out, bytes, *out_len);
    release(bytes);
    return 0;
}

PROBE(decompress)
{
    uint8_t *bytes = tight(in + 1, in_len - 1);
    if (in[0] == Q_BITS)
        poly_decode(&p, bytes);
    else
        poly_decompress(&p, bytes, in[0]);
    release(bytes);
    return give(out, out_len, &p, 1);
}

PROBE(noise)
{
    uint8_t *bytes = tight(in + 1, in_len - 1);
    poly_sample_noise(&p, bytes, in[0]);
    release(bytes);
    return give(out, out_len, &p, 1);
}

/* Gives the coefficients so far. Those before the starting count are zero. */
PROBE(uniform)
{
    uint8_t *bytes = tight(in + 1, in_len - 1);
    poly sampled = {{0}};
    *out_len = sizeof(int16_t) * poly_sample_uniform(&sampled, in[0], bytes, in_len - 1);
    memcpy(out, sampled.c, *out_len);
    release(bytes);
    return 0;
}

/* Rate, padding byte, size of the pieces in and out, and the message, to 500 bytes. */
PROBE(sponge)
{
    const size_t piece = in[2];
    kb_sponge state;
    kb_sponge_init(&state, in[0]);
    for (size_t i = 3; i < in_len; i += piece)
        kb_sponge_absorb(&state, in + i, in_len - i < piece ? in_len - i : piece);
    kb_sponge_finish(&state, in[1]);
    *out_len = 500;
    for (size_t i = 0; i < *out_len; i += piece)
        kb_sponge_squeeze(&state, out + i, piece);
    return 0;
}

/* Records of a hash_function, a 32-bit length and a message, to 96 bytes each. All are queued with half of
 * their input; then each in turn gets the rest and is waited for. */
PROBE(hashes)
{
    batch b;
    batch_task *tasks[BATCH_CAPACITY];
    uint8_t *messages[BATCH_CAPACITY], digests[BATCH_CAPACITY][96] = {{0}};
    size_t count = 0;
    batch_init(&b);
    for (size_t at = 0; at < in_len; count++) {
        const size_t len = kb_load32(in + at + 1);
        messages[count] = tight(in + at + 5, len);
        memset(messages[count] + len / 2, 0, len - len / 2);
        tasks[count] = batch_hash_gradually(&b, in[at], digests[count], messages[count], len);
        batch_supply(&b, tasks[count], len / 2);
        at += 5 + len;
    }
    for (size_t i = 0, at = 0; i < count; i++) {
        const size_t len = kb_load32(in + at + 1);
        memcpy(messages[i], in + at + 5, len);
        batch_supply(&b, tasks[i], len);
        batch_wait(&b, digests[i], 1);
        memcpy(out + sizeof *digests * i, digests[i], sizeof *digests);
        release(messages[i]);
        at += 5 + len;
    }
    *out_len = count * sizeof *digests;
    return 0;
}

const kb_function kb_functions[] = {
    {"ntt", ntt},
    {"intt", intt},
    {"dot", dot},
    {"parts", parts},
    {"compress", compress},
    {"decompress", decompress},
    {"noise", noise},
    {"uniform", uniform},
    {"sponge", sponge},
    {"hashes", hashes},
    {0},
};
