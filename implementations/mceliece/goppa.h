#ifndef MCELIECE_GOPPA_H
#define MCELIECE_GOPPA_H

#include "gf.h"

/* Returns 1, and x^t + g is the minimal polynomial of beta in F_q[y]/F(y), if that has degree t.
 * Otherwise returns 0. The coefficients of beta are below q. The result is secret. */
unsigned goppa_polynomial(gfvec g[POLY_VECS], const gf beta[T]);

#endif
