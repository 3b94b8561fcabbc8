/* "Verified fast formulas for control bits for permutation networks" (Bernstein), a level at a time.
 *
 * The level with w bits has q / 2^w permutations of 2^w items. They lie one after another in each
 * table, so that one call sorts them all. They are secret: tables are composed by sorting. */
#include "benes.h"
#include "common/sort.h"

typedef struct {
    _Alignas(vec) int32_t at[Q];
} table;

/* out(key(x)) = value(x). Outputs may be inputs, here and below. */
static void scatter(table *out, const table *key, const table *value, unsigned w)
{
    for (size_t x = 0; x < Q; x++)
        out->at[x] = key->at[x] << 16 | value->at[x];
    kb_sort_int32_runs(out->at, Q, (size_t)1 << w);
    for (size_t x = 0; x < Q; x++)
        out->at[x] &= 0xffff;
}

/* Scatters two tables in place, with one sort if three numbers fit a word. */
static void scatter_both(table *a, table *b, const table *key, unsigned w)
{
    if (w > 10) {
        scatter(a, key, a, w);
        scatter(b, key, b, w);
        return;
    }
    for (size_t x = 0; x < Q; x++)
        a->at[x] = key->at[x] << 20 | a->at[x] << 10 | b->at[x];
    kb_sort_int32_runs(a->at, Q, (size_t)1 << w);
    for (size_t x = 0; x < Q; x++) {
        b->at[x] = a->at[x] & 0x3ff;
        a->at[x] = a->at[x] >> 10 & 0x3ff;
    }
}

/* For 0 <= a, b < 2^30. `hidden_one` keeps the compiler from seeing a comparison that it could branch on. */
static inline int32_t smaller(int32_t a, int32_t b, int32_t hidden_one)
{
    return a + ((b - a) & -((int32_t)((uint32_t)(b - a) >> 31) & hidden_one));
}

/* The smallest number on each cycle of P, which is destroyed. Cycles have at most 2^(w-1) items, and
 * each round doubles the stretch that `least` covers. */
static void cycle_minima(table *least, table *P, unsigned w)
{
    const int32_t last = (1 << w) - 1, one = (int32_t)kb_ct_barrier(1);
    table inverse, ahead;
    for (size_t x = 0; x < Q; x++)
        least->at[x] = (int32_t)x & last;
    for (unsigned round = 0; round < w - 1; round++) {
        /* Every power of P has the inverse x -> P(x xor 1) xor 1. */
        for (size_t x = 0; x < Q; x += 2) {
            inverse.at[x] = P->at[x + 1] ^ 1;
            inverse.at[x + 1] = P->at[x] ^ 1;
        }
        ahead = round == 0 ? *P : *least;
        if (round == 0)
            scatter(P, &inverse, P, w);
        else if (round < w - 2)
            scatter_both(P, &ahead, &inverse, w);
        else
            scatter(&ahead, &inverse, &ahead, w);
        for (size_t x = 0; x < Q; x++)
            least->at[x] = smaller(least->at[x], ahead.at[x], one);
    }
}

/* A layer interleaves its permutations: bit j of number i comes from item 2j of table i. */
static void write_layer(uint8_t layer[LAYER_BYTES], const table *bits, unsigned w)
{
    const size_t last = (Q >> w) - 1;
    for (size_t byte = 0; byte < LAYER_BYTES; byte++) {
        unsigned packed = 0;
        for (unsigned bit = 0; bit < 8; bit++) {
            const size_t k = 8 * byte + bit;
            packed |= (bits->at[(k & last) << w | k >> (M - w) << 1] & 1u) << bit;
        }
        layer[byte] = (uint8_t)packed;
    }
}

/* Writes the outer layers of each permutation in p, and replaces it by its two inner permutations. */
static void peel(uint8_t first[LAYER_BYTES], uint8_t last[LAYER_BYTES], table *p, unsigned w)
{
    const int32_t top = (1 << w) - 1;
    table inverse, P, F;

    /* P takes p(y) xor 1 to p(y xor 1). */
    for (size_t y = 0; y < Q; y++) {
        inverse.at[y] = (int32_t)y & top;
        F.at[y] = p->at[y ^ 1];
    }
    scatter_both(&inverse, &F, p, w);
    for (size_t x = 0; x < Q; x++)
        P.at[x] = F.at[x ^ 1];

    cycle_minima(&F, &P, w);
    write_layer(first, &F, w);
    for (size_t x = 0; x < Q; x += 2) {
        F.at[x] = ((int32_t)x & top) ^ (F.at[x] & 1);
        F.at[x + 1] = F.at[x] ^ 1;
    }
    scatter(&F, &inverse, &F, w); /* now F after p */
    write_layer(last, &F, w);

    const int32_t one = (int32_t)kb_ct_barrier(1);
    for (size_t j = 0; j < Q / 2; j++) {
        const int32_t even = F.at[2 * j], odd = F.at[2 * j + 1], swap = (even ^ odd) & -(even & one);
        p->at[j] = (even ^ swap) >> 1;
        p->at[Q / 2 + j] = (odd ^ swap) >> 1;
    }
}

void benes_control_bits(uint8_t control[CONTROL_BYTES], const uint16_t pi[Q])
{
    table p;
    for (size_t x = 0; x < Q; x++)
        p.at[x] = pi[x];
    for (unsigned w = M; w > 1; w--)
        peel(control + (M - w) * LAYER_BYTES, control + (M + w - 2) * LAYER_BYTES, &p, w);
    write_layer(control + (M - 1) * LAYER_BYTES, &p, 1);
}
