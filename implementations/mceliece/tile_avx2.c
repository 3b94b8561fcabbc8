/* The tables of tile_tables.h on AVX2. */
#define TILE_SHARING 1
#include "tile_x86.h"

static inline vec look_up(const uint8_t table[16], vec x, unsigned h)
{
    const vec halves = x >> 4 * h & vec_splat(word_lanes_without(2));
    return (vec)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_load_si128((const __m128i *)table)),
                                    (__m256i)halves);
}
