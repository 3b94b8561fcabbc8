/* set_bits of fixed_weight.c on AVX2, four positions at a time. A position is a vector, a byte of it and a
 * bit of that. Those of the four that have a given vector and byte make a number below 16, and one byte
 * shuffle looks up their bits. */
#ifndef MCELIECE_SET_BITS_AVX2_H
#define MCELIECE_SET_BITS_AVX2_H

/* Bit k of a subset stands for position k of the four. */
typedef struct {
    vec_bytes in_vector, in_byte; /* the subset that lies in each */
    vec_bytes bits;               /* those of each subset, in both halves */
} four_positions;

/* Past the last position it repeats that one. */
static inline four_positions take_four(const uint16_t positions[T], size_t first)
{
    const vec_bytes numbers = vec_byte_numbers();
    const vec_bytes powers = (vec_bytes)vec_splat(0x8040201008040201);
    four_positions four = {0};
    UNROLLED
    for (size_t k = 0; k < 4; k++) {
        const uint8_t *const position =
            (const uint8_t *)&positions[T % 4 != 0 && first + k >= T ? T - 1 : first + k];
        const vec_bytes low = (vec_bytes){0} + position[0], high = (vec_bytes){0} + position[1];
        const uint8_t member = (uint8_t)(1 << k);
        four.in_vector |= (vec_bytes)(high == numbers) & member;
        four.in_byte |= (vec_bytes)((low & 0xf8) == numbers * 8) & member;
        four.bits |= vec_look_up(powers, low & 7) & (vec_bytes)((numbers & member) != 0);
    }
    return four;
}

static void set_bits(vec bits[GROUPED_VECS], const uint16_t positions[T])
{
    _Static_assert(ERROR_VECS <= sizeof(vec_bytes), "in_vector has a byte for each");
    four_positions fours[CEIL_DIV(T, 4)];
    for (size_t first = 0; first < T; first += 4)
        fours[first / 4] = take_four(positions, first);

    for (size_t v = 0; v < ERROR_VECS; v += GROUP) {
        vec sum[GROUP] = {0};
#pragma GCC unroll 1
        for (size_t i = 0; i < CEIL_DIV(T, 4); i++) {
            const uint8_t *const in_vector =
                (const uint8_t *)&fours[i] + v; /* spare vectors read on, in vain */
            UNROLLED
            for (size_t j = 0; j < GROUP; j++)
                sum[j] |= (vec)vec_look_up(fours[i].bits, fours[i].in_byte & in_vector[j]);
        }
        UNROLLED
        for (size_t j = 0; j < GROUP; j++)
            bits[v + j] = sum[j];
    }
}

#endif
