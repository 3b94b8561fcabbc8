/* Step p finds its pivots in a copy of 64 columns, where a row is one word. All the other columns
 * then follow by products of blocks, which is where the time goes. */
#include "elimination.h"

enum { BAND_VECS = 64 / VEC_WORDS };

/* One word for each row of the matrix. */
typedef union {
    block band[BANDS];
    uint64_t row[64 * BANDS];
    vec vecs[BAND_VECS * BANDS];
} panel;

static void copy_block(block *out, const tile *from, size_t word)
{
    for (size_t r = 0; r < 64; r++)
        out->row[r] = from->word[r][word];
}

/* Makes the top block of the first `bands` bands invertible, and each of its leading minors too, by
 * adding at most one lower row to each of its rows. Sets bit i of added[r] if row r goes into row i.
 * Destroys `rows`. Returns 1 if there was a pivot for every column. */
static unsigned find_pivots(panel *added, panel *rows, size_t bands)
{
    const size_t vecs = bands * BAND_VECS;
    uint64_t found_all = 1, pivot = 0, accepted[VEC_WORDS] = {0};
    memset(added, 0, bands * sizeof(block));

    for (unsigned i = 0; i < 64; i++) {
        /* The pass that searches this column also clears the one before, with that column's pivot. */
        const unsigned before = (i + 63) % 64;
        const vec clearing = vec_splat(pivot);
        pivot = rows->row[i] ^ (pivot & kb_ct_mask(rows->row[i] >> before & 1));
        rows->row[i] = 0;

        /* Each word of the vector offers the first of its own rows that has a one in this column. */
        const vec column = vec_splat(UINT64_C(1) << i);
        vec offered = vec_splat(0), found = vec_splat(0);
        for (size_t v = i / VEC_WORDS; v < vecs; v++) {
            const vec cleared = rows->vecs[v] ^ (clearing & vec_word_mask(rows->vecs[v], before));
            const vec first = vec_word_mask(cleared, i) & ~found;
            rows->vecs[v] = cleared;
            found |= first;
            offered |= cleared & first;
            added->vecs[v] |= column & first;
        }
        uint64_t offers[VEC_WORDS];
        vec_store(offers, offered);
        for (size_t w = 0; w < VEC_WORDS; w++) {
            const uint64_t wanted = kb_ct_mask(~pivot >> i & 1);
            pivot ^= offers[w] & wanted;
            accepted[w] |= UINT64_C(1) << i & wanted;
        }
        found_all &= pivot >> i;
    }
    for (size_t v = 0; v < vecs; v++)
        added->vecs[v] &= vec_load(accepted);
    return (unsigned)found_all;
}

/* Gauss-Jordan in place, for a block that needs no search for pivots. Column i of the inverse takes
 * the place of the column that step i clears. */
static void invert(block *a)
{
    for (unsigned i = 0; i < 64; i++) {
        const uint64_t pivot = a->row[i];
        const vec change = vec_splat(pivot & ~(UINT64_C(1) << i));
        for (size_t r = 0; r < 64; r += VEC_WORDS) {
            const vec rows = vec_load(a->row + r);
            vec_store(a->row + r, rows ^ (change & vec_word_mask(rows, i)));
        }
        a->row[i] = pivot;
    }
}

/* Both halves of a step work on `count` tiles of each band, starting at tile `from`. */
static void gather(tile *pivots, const strip *m, size_t from, size_t count, const row_operations *ops,
                   size_t p)
{
    memset(pivots, 0, count * sizeof *pivots);
    for (size_t j = p; j < BANDS; j++)
        tiles_add_product(pivots, &ops->gather[p][j], m->band[j] + from, count);
}

static void clear_below(strip *m, const tile *pivots, size_t from, size_t count, const row_operations *ops,
                        size_t p)
{
    tile *const band = m->band[p] + from;
    memset(band, 0, count * sizeof *band);
    tiles_add_product(band, &ops->normalise[p], pivots, count);
    for (size_t j = p + 1; j < BANDS; j++)
        tiles_add_product(m->band[j] + from, &ops->clear[p][j], band, count);
}

unsigned elimination_record(row_operations *operations, strip *square)
{
    unsigned invertible = 1;
    for (size_t p = 0; p < BANDS; p++) {
        const size_t from = p / VEC_WORDS, word = p % VEC_WORDS, count = STRIP_TILES - from;
        panel rows, added;
        for (size_t j = 0; j < BANDS; j++)
            copy_block(&operations->clear[p][j], &square->band[j][from], word);
        for (size_t j = p; j < BANDS; j++) {
            rows.band[j - p] = operations->clear[p][j];
            block_repack(&rows.band[j - p]);
        }
        invertible &= find_pivots(&added, &rows, BANDS - p);

        for (size_t i = 0; i < 64; i++)
            added.row[i] |= UINT64_C(1) << i; /* each row keeps itself */
        for (size_t j = p; j < BANDS; j++) {
            block *const choice = &operations->gather[p][j];
            *choice = added.band[j - p];
            word_transpose(choice->row, 6);
            block_repack(choice);
        }
        tile pivots[STRIP_TILES];
        gather(pivots, square, from, count, operations, p);

        block *const normalise = &operations->normalise[p];
        copy_block(normalise, pivots, word);
        block_repack(normalise);
        invert(normalise);
        block_repack(normalise);
        clear_below(square, pivots, from, count, operations, p);
    }
    return invertible;
}

void elimination_replay(strip *columns, size_t tiles, const row_operations *operations)
{
    for (size_t p = 0; p < BANDS; p++) {
        tile pivots[STRIP_TILES];
        gather(pivots, columns, 0, tiles, operations, p);
        clear_below(columns, pivots, 0, tiles, operations, p);
    }
    for (size_t p = BANDS; p-- > 0;)
        for (size_t j = 0; j < p; j++)
            tiles_add_product(columns->band[j], &operations->clear[p][j], columns->band[p], tiles);
}
