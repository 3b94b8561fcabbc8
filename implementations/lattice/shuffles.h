/* Tables for byte shuffles, as functions that give entry i. The compiler folds them to constants. */
#ifndef LATTICE_SHUFFLES_H
#define LATTICE_SHUFFLES_H

#include "modular.h"

/* The list f(0, d) to f(15, d). */
#define FOUR_BYTES(f, d, i) f(i, d), f((i) + 1, d), f((i) + 2, d), f((i) + 3, d)
#define SIXTEEN_BYTES(f, d)                                                                                  \
    FOUR_BYTES(f, d, 0), FOUR_BYTES(f, d, 4), FOUR_BYTES(f, d, 8), FOUR_BYTES(f, d, 12)

/* These close the gap between two runs of 4d bits that start at bytes 0 and 8; an index of -1 gives zero.
 * If d is odd the runs will share a byte, and the second must first move up by four bits. */
SPECIALISED char first_run(unsigned i, unsigned d)
{
    return (char)(i < (d + 1) / 2 ? (int)i : -1);
}

SPECIALISED char second_run(unsigned i, unsigned d)
{
    return (char)(i >= d / 2 && i < d ? (int)(8 + i - d / 2) : -1);
}

SPECIALISED char both_runs(unsigned i, unsigned d)
{
    return i < d / 2 ? first_run(i, d) : second_run(i, d);
}

/* The ones in a nibble, with the bits in `flipped` inverted first. */
SPECIALISED char ones(unsigned nibble, unsigned flipped)
{
    return (char)__builtin_popcount(nibble ^ flipped);
}

#endif
