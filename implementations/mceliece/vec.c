#include "vec.h"

ALWAYS_INLINE void exchange(vec *x, vec *y, unsigned bit)
{
    if (vec_shuffle_exchange(x, y, bit))
        return;
    const vec moved = (*x >> (1u << bit) ^ *y) & vec_splat(word_lanes_without(bit));
    *x ^= moved << (1u << bit);
    *y ^= moved;
}

/* The unrolled outer loops make the bit a constant, so that each case gets its own instructions. */
void vec_exchange(vec *x, vec *y, size_t count, unsigned bit)
{
    UNROLLED
    for (unsigned constant = 0; constant < LANE_BITS; constant++)
        for (size_t i = 0; constant == bit && i < count; i++) {
            vec a = x[i], b = y[i];
            exchange(&a, &b, constant);
            x[i] = a;
            y[i] = b;
        }
}

void vec_fold(vec *x, const vec *y, size_t count, unsigned bit)
{
    UNROLLED
    for (unsigned constant = 0; constant < LANE_BITS; constant++)
        for (size_t i = 0; constant == bit && i < count; i++) {
            vec a = x[i], b = y[i];
            exchange(&a, &b, constant);
            x[i] = a ^ b;
        }
}

void vec_unfold(vec *x, vec *y, size_t count, unsigned bit)
{
    UNROLLED
    for (unsigned constant = 0; constant < LANE_BITS; constant++)
        for (size_t i = 0; constant == bit && i < count; i++) {
            vec a = x[i], b = a;
            exchange(&a, &b, constant);
            x[i] = a;
            y[i] = b;
        }
}

void vec_transpose(vec *x, size_t count, unsigned bits)
{
    for (unsigned bit = 0; bit < bits; bit++) {
        const size_t half = (size_t)1 << bit;
        for (size_t i = 0; i < count; i += 2 * half)
            vec_exchange(x + i, x + i + half, half, bit);
    }
}

void word_transpose(uint64_t x[64], unsigned bits)
{
    for (unsigned bit = 0; bit < bits; bit++) {
        const size_t half = (size_t)1 << bit;
        for (size_t start = 0; start < 64; start += 2 * half)
            for (size_t i = start; i < start + half; i++) {
                const uint64_t moved = (x[i] >> half ^ x[i + half]) & word_lanes_without(bit);
                x[i] ^= moved << half;
                x[i + half] ^= moved;
            }
    }
}
