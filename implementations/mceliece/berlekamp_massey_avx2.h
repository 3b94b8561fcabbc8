/* The steps of berlekamp_massey_bytes.h on AVX2. An element's products with all the values of each nibble are
 * tables for the byte shuffle, so no address depends on a secret. */
#ifndef MCELIECE_BERLEKAMP_MASSEY_AVX2_H
#define MCELIECE_BERLEKAMP_MASSEY_AVX2_H

typedef uint16_t elements __attribute__((vector_size(32)));

enum { NIBBLES = CEIL_DIV(M, 4) };

typedef struct {
    vec_bytes low, high;
} gfbytes;

/* Entry v of of_nibble[j] is the product with v z^(4j), in both halves. */
typedef struct {
    gfbytes of_nibble[NIBBLES];
} products;

/* The low m bits of x, plus top z^m for top < 16. */
static inline elements reduced(elements x, elements top)
{
    const vec_bytes v = vec_byte_numbers();
    const vec_bytes tails =
        (v & 1) * FIELD_TAIL ^ (v & 2) * FIELD_TAIL ^ (v & 4) * FIELD_TAIL ^ (v & 8) * FIELD_TAIL;
    return (x & (Q - 1)) ^ (elements)vec_look_up(tails, (vec_bytes)top);
}

ALWAYS_INLINE products products_of(elements a)
{
    const elements v = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const vec_bytes apart =
        (vec_bytes)(vec){0x0e0c0a0806040200, 0x0f0d0b0907050301, 0x0e0c0a0806040200, 0x0f0d0b0907050301};
    elements x = a * (v & 1) ^ a * (v & 2) ^ a * (v & 4) ^ a * (v & 8); /* below 2^16 */
    x = reduced(x, x >> M);
    products out;
    UNROLLED
    for (unsigned j = 0; j < NIBBLES; j++) {
        const __m256i sorted = (__m256i)vec_look_up((vec_bytes)x, apart);
        out.of_nibble[j].low = (vec_bytes)_mm256_permute4x64_epi64(sorted, 0x88);
        out.of_nibble[j].high = (vec_bytes)_mm256_permute4x64_epi64(sorted, 0xdd);
        x = reduced(x << 4, x >> (M - 4));
    }
    return out;
}

static inline vec_bytes nibble(gfbytes x, unsigned j)
{
    const vec_bytes byte = j < 2 ? x.low : x.high;
    return j == 2 && M == 12 ? byte : (vec_bytes)((vec)byte >> j % 2 * 4) & 15;
}

static inline vec_bytes choose(vec_bytes if_zero, vec_bytes if_one, vec mask)
{
    return (vec_bytes)_mm256_blendv_epi8((__m256i)if_zero, (__m256i)if_one, (__m256i)mask);
}

static inline vec_bytes next_bytes(vec_bytes x)
{
    const __m256i all = (__m256i)x;
    return (vec_bytes)_mm256_alignr_epi8(_mm256_permute2x128_si256(all, all, 0x81), all, 1);
}

/* Returns b c + d previous, and replaces previous by c where the recurrence grows. */
ALWAYS_INLINE gfbytes update(const products *b, gfbytes c, const products *d, vec_bytes previous[NIBBLES],
                             vec grows)
{
    gfbytes sum = {0};
    UNROLLED
    for (unsigned j = 0; j < NIBBLES; j++) {
        const vec_bytes x = nibble(c, j), y = previous[j];
        sum.low ^= vec_look_up(b->of_nibble[j].low, x) ^ vec_look_up(d->of_nibble[j].low, y);
        sum.high ^= vec_look_up(b->of_nibble[j].high, x) ^ vec_look_up(d->of_nibble[j].high, y);
        previous[j] = choose(y, x, grows);
        /* Otherwise GCC runs ahead with the look-ups, and spills them. */
        __asm__ volatile("" : "+x"(sum.low), "+x"(sum.high));
        __asm__ volatile("" : : "r"(previous), "r"(b) : "memory");
    }
    return sum;
}

static uint64_t run_on_bytes(gf *first, gf placed[PARTS * VEC_BYTES])
{
    gfbytes current[PARTS];
    vec_bytes previous[PARTS][NIBBLES] = {0};
    uint8_t bytes[PARTS][2][VEC_BYTES];
    for (size_t i = 0; i < PARTS; i++)
        for (size_t n = 0; n < VEC_BYTES; n++)
            bytes[i][0][n] = (uint8_t)placed[i * VEC_BYTES + n],
            bytes[i][1][n] = placed[i * VEC_BYTES + n] >> 8;
    memcpy(current, bytes, sizeof bytes);
    elements d = (elements){0} + *first;
    products times_b = products_of((elements){0} + 1);
    uint64_t len = 0;

    for (uint64_t k = 0; k < 2 * T; k++) {
        const vec grows = vec_splat(lengthen(&len, k, kb_ct_mask(kb_ct_nonzero(d[0]))));
        const products times_d = products_of(d);
        const gfbytes lowest = update(&times_b, current[0], &times_d, previous[0], grows);
        d = (elements)_mm256_broadcastw_epi16(
            _mm256_castsi256_si128(_mm256_unpacklo_epi8((__m256i)lowest.low, (__m256i)lowest.high)));
        UNROLLED
        for (size_t i = 1; i < PARTS; i++)
            current[i - 1] = update(&times_b, current[i], &times_d, previous[i], grows);
        current[PARTS - 1] = (gfbytes){next_bytes(lowest.low), next_bytes(lowest.high)};

        const size_t c0 = 2 * T - 2 - k; /* where B's last discrepancy gives way to B_0 = 0 */
        const vec_bytes others = (vec_bytes)(vec_byte_numbers() != (uint8_t)(c0 / PARTS));
        UNROLLED
        for (unsigned j = 0; j < NIBBLES; j++) {
            previous[c0 % PARTS][j] &= others;
            times_b.of_nibble[j].low = choose(times_b.of_nibble[j].low, times_d.of_nibble[j].low, grows);
            times_b.of_nibble[j].high = choose(times_b.of_nibble[j].high, times_d.of_nibble[j].high, grows);
        }
    }

    memcpy(bytes, current, sizeof bytes);
    for (size_t i = 0; i < PARTS; i++)
        for (size_t n = 0; n < VEC_BYTES; n++)
            placed[i * VEC_BYTES + n] = (gf)(bytes[i][0][n] | bytes[i][1][n] << 8);
    *first = d[0];
    return len;
}

#endif
