/* Most attempts fail because the left square of the parity-check matrix is singular, so an attempt
 * builds only that square. The other columns and the control bits wait for the one that succeeds. */
#include "pke.h"

#include "benes.h"
#include "common/keccak.h"
#include "common/sort.h"
#include "crypto_declassify.h"
#include "elimination.h"
#include "fft.h"
#include "goppa.h"
#include "randombytes.h"

/* SHAKE256(0x40 || delta), as the specification cuts it up. */
typedef struct {
    uint8_t rejection[ERROR_BYTES], ordering[4 * Q], beta[2 * T], next_seed[SEED_BYTES];
} expansion;

typedef struct {
    gfvec g[POLY_VECS];
    uint16_t pi[Q];
    gf alpha[Q], scale[Q]; /* the support, and 1 / g there */
} goppa_code;

/* That an attempt is thrown away says nothing about the next, whose seed is independent of it. */
static bool succeeded(unsigned secret_outcome)
{
    crypto_declassify(&secret_outcome, sizeof secret_outcome);
    return secret_outcome;
}

static bool choose_polynomial(goppa_code *code, const expansion *random)
{
    gf beta[T];
    memcpy(beta, random->beta, sizeof beta);
    for (size_t i = 0; i < T; i++)
        beta[i] &= Q - 1;
    return succeeded(goppa_polynomial(code->g, beta));
}

/* Sorts the field by the random numbers, which must all differ. The values of 1 / g ride along. */
static bool choose_support(goppa_code *code, const expansion *random)
{
    gfvec values[FIELD_VECS], inverses[FIELD_VECS];
    fft_evaluate(values, code->g);
    gfvec_invert_all(inverses, values);
    gfvec_unpack(code->scale, inverses, Q);

    _Alignas(vec) int64_t items[Q];
    for (size_t i = 0; i < Q; i++)
        items[i] =
            (int64_t)((uint64_t)kb_load32(random->ordering + 4 * i) << 2 * M | i << M | code->scale[i]);
    kb_sort_int64(items, Q);

    uint64_t ties = 0;
    for (size_t j = 1; j < Q; j++)
        ties |= ((uint64_t)(items[j] ^ items[j - 1]) >> 2 * M) - 1;
    for (size_t j = 0; j < Q; j++) {
        code->pi[j] = items[j] >> M & (Q - 1);
        code->alpha[j] = fft_point(code->pi[j]);
        code->scale[j] = items[j] & (Q - 1);
    }
    return succeeded(~ties >> 63);
}

/* Columns first .. first + count - 1 of the matrix whose row m i + b is bit b of alpha^i / g(alpha),
 * not yet packed. Spare rows and columns of their tiles are zero. */
static void write_columns(strip *out, const goppa_code *code, size_t first, size_t count)
{
    for (size_t done = 0, t = 0; done < count; done += LANES, t++) {
        const size_t lanes = count - done < LANES ? count - done : LANES;
        gfvec alpha, power;
        gfvec_pack(&alpha, code->alpha + first + done, lanes);
        gfvec_pack(&power, code->scale + first + done, lanes);
        size_t r = 0;
        while (r < PK_ROWS) {
            for (unsigned b = 0; b < M; b++, r++)
                out->band[r / 64][t].row[r % 64] = power.plane[b];
            gfvec_mul(&power, &power, &alpha);
        }
        for (; r < 64 * BANDS; r++)
            out->band[r / 64][t].row[r % 64] = vec_splat(0);
    }
}

static void repack(strip *matrix, size_t tiles)
{
    for (size_t j = 0; j < BANDS; j++)
        for (size_t t = 0; t < tiles; t++)
            tile_repack(&matrix->band[j][t]);
}

static bool invert_square(row_operations *inverse, strip *square, const goppa_code *code)
{
    write_columns(square, code, 0, PK_ROWS);
    for (size_t r = PK_ROWS; r < 64 * BANDS; r++) /* the identity fills up the last band */
        square->band[BANDS - 1][STRIP_TILES - 1].word[r % 64][(BANDS - 1) % VEC_WORDS] = UINT64_C(1)
                                                                                         << r % 64;
    repack(square, STRIP_TILES);
    return succeeded(elimination_record(inverse, square));
}

static void write_public_key(uint8_t pk[PK_BYTES], strip *columns, const row_operations *inverse,
                             const goppa_code *code)
{
    enum { WIDTH = STRIP_TILES * LANES };
    for (size_t first = 0; first < PK_COLUMNS; first += WIDTH) {
        const size_t count = PK_COLUMNS - first < WIDTH ? PK_COLUMNS - first : WIDTH;
        const size_t tiles = CEIL_DIV(count, LANES), bytes = CEIL_DIV(count, 8), whole = bytes / VEC_BYTES;
        write_columns(columns, code, PK_ROWS + first, count);
        repack(columns, tiles);
        elimination_replay(columns, tiles, inverse);
        repack(columns, tiles);
        for (size_t r = 0; r < PK_ROWS; r++) {
            uint8_t *const row = pk + r * PK_ROW_BYTES + first / 8;
            const tile *const band = columns->band[r / 64];
            for (size_t t = 0; t < whole; t++)
                vec_store(row + t * VEC_BYTES, band[t].row[r % 64]);
            if (whole < tiles)
                memcpy(row + whole * VEC_BYTES, &band[whole].row[r % 64], bytes % VEC_BYTES);
        }
    }
}

void mceliece_keypair(uint8_t pk[PK_BYTES], uint8_t sk[SK_BYTES])
{
    uint8_t seed[1 + SEED_BYTES] = {0x40};
    expansion random;
    goppa_code code;
    strip matrix;
    row_operations inverse;
    _Static_assert(sizeof random == N / 8 + 4 * Q + 2 * T + 32, "the expansion has no gaps");

    randombytes(seed + 1, SEED_BYTES);
    for (;;) {
        kb_shake256((uint8_t *)&random, sizeof random, seed, sizeof seed);
        if (choose_polynomial(&code, &random) && choose_support(&code, &random) &&
            invert_square(&inverse, &matrix, &code))
            break;
        memcpy(seed + 1, random.next_seed, SEED_BYTES);
    }
    write_public_key(pk, &matrix, &inverse, &code);

    gf g[T];
    gfvec_unpack(g, code.g, T);
    memcpy(sk, seed + 1, SEED_BYTES);
    kb_store64(sk + SK_FIXED, 0xffffffff);
    memcpy(sk + SK_GOPPA, g, sizeof g);
    benes_control_bits(sk + SK_CONTROL, code.pi);
    memcpy(sk + SK_REJECTION, random.rejection, ERROR_BYTES);
}
