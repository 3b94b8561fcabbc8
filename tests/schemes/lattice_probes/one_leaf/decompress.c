/* A back end of one leaf. With EXCESS = q it is right modulo q, but out of its range. */
#include "lattice/poly.h"

void poly_decompress(poly *p, const uint8_t *in, unsigned d)
{
    for (unsigned i = 0; i < N; i++) {
        unsigned field = 0;
        for (unsigned bit = 0; bit < d; bit++)
            field |= (in[(d * i + bit) / 8] >> (d * i + bit) % 8 & 1u) << bit;
        p->c[i] = (int16_t)(((field * Q + (1u << d) / 2) >> d) + EXCESS);
    }
}
