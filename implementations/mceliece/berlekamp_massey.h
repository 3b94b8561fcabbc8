#ifndef MCELIECE_BERLEKAMP_MASSEY_H
#define MCELIECE_BERLEKAMP_MASSEY_H

#include "gf.h"

/* Finds the shortest linear recurrence of 2t terms; lanes beyond them must be zero. If its length is
 * t, returns 1, and x^t + poly is its characteristic polynomial. Otherwise returns 0; when the length
 * is less than t, that polynomial comes multiplied by a power of x. The result is secret. */
unsigned berlekamp_massey(gfvec poly[POLY_VECS], const gfvec sequence[SEQUENCE_VECS]);

#endif
