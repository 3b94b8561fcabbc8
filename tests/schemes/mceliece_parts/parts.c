/* Lets the tests reach inputs that no seed gives. Field elements are two bytes each. */
#include "common/sort.h"
#include "kembench.h"
#include "mceliece/benes.h"
#include "mceliece/berlekamp_massey.h"
#include "mceliece/elimination.h"
#include "mceliece/fft.h"
#include "mceliece/goppa.h"
#include "mceliece/pke.h"

static void read_elements(gfvec *out, const uint8_t *in, size_t len)
{
    gf elements[Q];
    memcpy(elements, in, len);
    gfvec_pack(out, elements, len / sizeof(gf));
}

static void write_elements(uint8_t *out, size_t *out_len, const gfvec *in, size_t count)
{
    gf elements[Q];
    gfvec_unpack(elements, in, count);
    *out_len = count * sizeof(gf);
    memcpy(out, elements, *out_len);
}

static int minimal_polynomial(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    gf beta[T];
    gfvec g[POLY_VECS];
    memcpy(beta, in, in_len);
    const unsigned found = goppa_polynomial(g, beta);
    write_elements(out, out_len, g, T);
    return (int)found;
}

static int power_sums(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    gfvec weights[FIELD_VECS], sums[SEQUENCE_VECS];
    read_elements(weights, in, in_len);
    fft_power_sums(sums, weights);
    write_elements(out, out_len, sums, 2 * T);
    return 0;
}

static int recurrence(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    gfvec sequence[SEQUENCE_VECS], poly[POLY_VECS];
    read_elements(sequence, in, in_len);
    const unsigned found = berlekamp_massey(poly, sequence);
    write_elements(out, out_len, poly, T);
    return (int)found;
}

static int control_bits(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    uint16_t pi[Q];
    memcpy(pi, in, in_len);
    benes_control_bits(out, pi);
    *out_len = CONTROL_BYTES;
    return 0;
}

/* Takes a square matrix by rows, and gives its inverse times itself. */
static int eliminate(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    static strip square, copy;
    static row_operations operations;
    for (size_t i = 0; i < in_len / 8; i++) {
        const size_t r = i / BANDS, w = i % BANDS;
        square.band[r / 64][w / VEC_WORDS].word[r % 64][w % VEC_WORDS] = kb_load64(in + 8 * i);
    }
    for (size_t i = 0; i < BANDS * STRIP_TILES; i++)
        tile_repack(&square.band[i / STRIP_TILES][i % STRIP_TILES]);
    copy = square;
    const unsigned invertible = elimination_record(&operations, &square);
    elimination_replay(&copy, STRIP_TILES, &operations);
    for (size_t i = 0; i < BANDS * STRIP_TILES; i++)
        tile_repack(&copy.band[i / STRIP_TILES][i % STRIP_TILES]);
    for (size_t i = 0; i < in_len / 8; i++) {
        const size_t r = i / BANDS, w = i % BANDS;
        kb_store64(out + 8 * i, copy.band[r / 64][w / VEC_WORDS].word[r % 64][w % VEC_WORDS]);
    }
    *out_len = in_len;
    return (int)invertible;
}

/* Takes pk, e and a message, and gives the syndrome and the message's hash. */
static int encode(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    enum { MESSAGE = PK_BYTES + ERROR_BYTES };
    kb_sponge sponge;
    kb_sponge_init(&sponge, KB_SHAKE256_RATE);
    const bool valid =
        mceliece_encode_and_absorb(out, in, in + PK_BYTES, &sponge, in + MESSAGE, in_len - MESSAGE);
    kb_sponge_finish(&sponge, KB_PAD_SHAKE);
    kb_sponge_squeeze(&sponge, out + SYNDROME_BYTES, 32);
    *out_len = SYNDROME_BYTES + 32;
    return valid;
}

/* Takes pk and e, and gives a syndrome for each place of the key within a cache line. */
static int encode_anywhere(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    (void)in_len;
    static _Alignas(64) uint8_t room[64 + PK_BYTES + 64];
    for (size_t offset = 0; offset < 64; offset++) {
        memset(room, 0xff, sizeof room);
        memcpy(room + offset, in, PK_BYTES);
        if (!mceliece_encode(out + offset * SYNDROME_BYTES, room + offset, in + PK_BYTES))
            return 0;
    }
    *out_len = 64 * SYNDROME_BYTES;
    return 1;
}

/* The last item is a guard, which the sort is not given. */
#define SORT(type)                                                                                           \
    static int sort_##type(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)                  \
    {                                                                                                        \
        static type##_t items[Q];                                                                            \
        memcpy(items, in, in_len);                                                                           \
        kb_sort_##type(items, in_len / sizeof *items - 1);                                                   \
        memcpy(out, items, in_len);                                                                          \
        *out_len = in_len;                                                                                   \
        return 0;                                                                                            \
    }
SORT(int32)
SORT(int64)
SORT(uint32)
SORT(uint64)

const kb_function kb_functions[] = {
    {"minimal-polynomial", minimal_polynomial},
    {"power-sums", power_sums},
    {"recurrence", recurrence},
    {"control-bits", control_bits},
    {"eliminate", eliminate},
    {"encode", encode},
    {"encode-anywhere", encode_anywhere},
    {"sort-int32", sort_int32},
    {"sort-int64", sort_int64},
    {"sort-uint32", sort_uint32},
    {"sort-uint64", sort_uint64},
    {NULL, NULL},
};
