/* A layer of stride 2^s pairs the items whose numbers differ in bit s, and its control bits are in
 * the order of the remaining bits. We keep the data in that same order, with bit s choosing the half
 * of the bitmap, so a layer is a masked swap of the two halves and the key is used as it lies. Going
 * between strides 2^s and 2^(s+1) then exchanges the choice of half with bit s of the position. */
#include "benes.h"

enum { HALF = FIELD_VECS / 2 };

static void regroup(bitmap *bits, unsigned s)
{
    vec *const low = bits->vecs, *const high = low + HALF;
    if (s < LANE_BITS) {
        vec_exchange(low, high, HALF, s);
        return;
    }
    const size_t stride = (size_t)1 << (s - LANE_BITS);
    for (size_t i = 0; i < HALF / 2; i++) {
        const size_t at = i + (i & -stride); /* i with a zero inserted at the stride's bit */
        const vec moved = low[at + stride];
        low[at + stride] = high[at];
        high[at] = moved;
    }
}

static void swap_halves(bitmap *bits, const uint8_t control[LAYER_BYTES])
{
    vec *const low = bits->vecs, *const high = low + HALF;
    for (size_t i = 0; i < HALF; i++) {
        const vec swap = (low[i] ^ high[i]) & vec_load(control + i * VEC_BYTES);
        low[i] ^= swap;
        high[i] ^= swap;
    }
}

/* The strides read the same in both directions, so only the order of the control bits differs. */
static void run(bitmap *bits, const uint8_t *first_layer, ptrdiff_t step)
{
    const uint8_t *layer = first_layer;
    for (unsigned s = M - 1; s-- > 0;) /* the natural order is that of the widest stride */
        regroup(bits, s);
    swap_halves(bits, layer);
    for (unsigned i = 0; i < 2 * M - 2; i++) {
        regroup(bits, i < M - 1 ? i : 2 * M - 3 - i);
        layer += step;
        swap_halves(bits, layer);
    }
    for (unsigned s = 0; s < M - 1; s++)
        regroup(bits, s);
}

void benes_forwards(bitmap *bits, const uint8_t control[CONTROL_BYTES])
{
    run(bits, control, LAYER_BYTES);
}

void benes_backwards(bitmap *bits, const uint8_t control[CONTROL_BYTES])
{
    run(bits, control + CONTROL_BYTES - LAYER_BYTES, -LAYER_BYTES);
}
