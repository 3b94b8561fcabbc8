/* set_bits of fixed_weight.c on AVX2, four positions at a time. A position is a vector, a byte of it and a
 * bit of that. Those of the four that have a given vector and byte make a number below 16, and one byte
 * shuffle looks up their bits. */
#ifndef MCELIECE_SET_BITS_AVX2_H
#define MCELIECE_SET_BITS_AVX2_H

typedef int8_t bytes __attribute__((vector_size(32)));

/* Bit k of a subset stands for position k of the four. */
typedef struct {
    bytes in_vector, in_byte; /* the subset that lies in each */
    bytes bits;               /* those of each subset, in both halves */
} four_positions;

static inline bytes shuffle(bytes table, bytes entries)
{
    return (bytes)_mm256_shuffle_epi8((__m256i)table, (__m256i)entries);
}

/* Past the last position it repeats that one. */
static inline four_positions take_four(const uint16_t positions[T], size_t first)
{
    const bytes numbers = (bytes)((vec){0, 8, 16, 24} * 0x0101010101010101 + 0x0706050403020100);
    const bytes powers = (bytes)vec_splat(0x8040201008040201);
    four_positions four = {0};
    UNROLLED
    for (size_t k = 0; k < 4; k++) {
        const int8_t *const position =
            (const int8_t *)&positions[T % 4 != 0 && first + k >= T ? T - 1 : first + k];
        const bytes low = (bytes)_mm256_set1_epi8(position[0]), high = (bytes)_mm256_set1_epi8(position[1]);
        const int8_t member = (int8_t)(1 << k);
        four.in_vector |= (high == numbers) & member;
        four.in_byte |= ((low & -8) == (bytes)((vec)numbers << 3)) & member;
        four.bits |= shuffle(powers, low & 7) & ((numbers & member) != 0);
    }
    return four;
}

static void set_bits(vec bits[GROUPED_VECS], const uint16_t positions[T])
{
    _Static_assert(ERROR_VECS <= sizeof(bytes), "in_vector has a byte for each");
    four_positions fours[CEIL_DIV(T, 4)];
    for (size_t first = 0; first < T; first += 4)
        fours[first / 4] = take_four(positions, first);

    for (size_t v = 0; v < ERROR_VECS; v += GROUP) {
        vec sum[GROUP] = {0};
#pragma GCC unroll 1
        for (size_t i = 0; i < CEIL_DIV(T, 4); i++) {
            const int8_t *const in_vector =
                (const int8_t *)&fours[i] + v; /* spare vectors read on, in vain */
            UNROLLED
            for (size_t j = 0; j < GROUP; j++)
                sum[j] |= (vec)shuffle(fours[i].bits, fours[i].in_byte & in_vector[j]);
        }
        UNROLLED
        for (size_t j = 0; j < GROUP; j++)
            bits[v + j] = sum[j];
    }
}

#endif
