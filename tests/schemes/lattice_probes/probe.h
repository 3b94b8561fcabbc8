/* Helpers for the functions that show the lattice code's insides to the tests. */
#ifndef PROBE_H
#define PROBE_H

#include <stdlib.h>
#include <string.h>

#include "kembench.h"
#include "lattice/poly.h"

#define PROBE(name) static int name(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)

/* Polynomials travel as 256 little-endian int16_t. */
enum { WIRE = N * sizeof(int16_t) };

static inline void take(poly *p, const uint8_t *in)
{
    memcpy(p->c, in, WIRE);
}

static inline int give(uint8_t *out, size_t *out_len, const poly *polys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * WIRE, polys[i].c, WIRE);
    *out_len = count * WIRE;
    return 0;
}

/* A copy at an odd address that ends with its allocation, so that the sanitizers see any step past it. */
static inline uint8_t *tight(const uint8_t *data, size_t len)
{
    uint8_t *block = malloc(len + 1);
    if (!block)
        abort();
    memcpy(block + 1, data, len);
    return block + 1;
}

static inline void release(uint8_t *copy)
{
    free(copy - 1);
}

#endif
