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

/* Words that are a whole vector apart or more go a vector at a time. */
void word_transpose(uint64_t x[64], unsigned bits)
{
    UNROLLED
    for (unsigned bit = 0; bit < 6; bit++) {
        const size_t half = (size_t)1 << bit, step = half < VEC_WORDS ? 1 : VEC_WORDS;
        for (size_t n = 0; bit < bits && n < 32; n += step) {
            uint64_t *const low = x + n + (n & -half), *const high = low + half;
            if (step == VEC_WORDS) {
                vec a = vec_load(low), b = vec_load(high);
                exchange(&a, &b, bit);
                vec_store(low, a);
                vec_store(high, b);
            } else {
                const uint64_t moved = (*low >> half ^ *high) & word_lanes_without(bit);
                *low ^= moved << half;
                *high ^= moved;
            }
        }
    }
}
