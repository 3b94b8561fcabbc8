/* Gaussian elimination by blocks, in constant time. The row operations that turn a square matrix into
 * the identity are recorded, and replayed on other columns. All tiles are in packed form. */
#ifndef MCELIECE_ELIMINATION_H
#define MCELIECE_ELIMINATION_H

#include "params.h"
#include "tile.h"

enum { BANDS = CEIL_DIV(PK_ROWS, 64), STRIP_TILES = CEIL_DIV(BANDS, VEC_WORDS) };

/* 64 BANDS rows, and at least as many columns. */
typedef struct {
    tile band[BANDS][STRIP_TILES];
} strip;

/* Step p first sets band p = normalise[p] (sum of gather[p][j] band j, over j >= p), and then adds
 * clear[p][j] band p to each band j below it. The bands above are cleared likewise, after the last step. */
typedef struct {
    block gather[BANDS][BANDS], normalise[BANDS], clear[BANDS][BANDS];
} row_operations;

/* Destroys the square. Returns 1 if it was invertible, else 0. The result is secret. */
unsigned elimination_record(row_operations *operations, strip *square);

/* Multiplies the first `tiles` tiles of each band by the inverse of that square. */
void elimination_replay(strip *columns, size_t tiles, const row_operations *operations);

#endif
