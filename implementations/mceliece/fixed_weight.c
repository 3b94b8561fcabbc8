/* A draw may reveal that it is thrown away, and which of its values are not below n. Neither says
 * anything about the positions that are kept. */
#include "pke.h"

#include "crypto_declassify.h"
#include "randombytes.h"
#include "vec.h"

enum { DRAWN = N == 1 << M ? T : 2 * T, ERROR_VECS = CEIL_DIV(N, LANES), PER_VEC = LANES / 16 };

/* Moves the first t values below n to the front of `kept`. Returns false if there are fewer. */
static bool draw(uint16_t kept[DRAWN])
{
    uint16_t values[DRAWN];
    uint8_t in_range[DRAWN];
    randombytes((uint8_t *)values, sizeof values);
    for (size_t i = 0; i < DRAWN; i++) {
        values[i] &= Q - 1;
        in_range[i] = (uint16_t)(values[i] - N) >> 15;
    }
    crypto_declassify(in_range, sizeof in_range);

    size_t count = 0;
    for (size_t i = 0; i < DRAWN && count < T; i += 2) {
        kept[count] = values[i];
        count += in_range[i];
        kept[count] = values[i + 1];
        count += in_range[i + 1];
    }
    return count >= T;
}

/* Round a circle of t places, any two are at most t/2 apart. */
static bool distinct(const uint16_t positions[T])
{
    enum { VECS = CEIL_DIV(T, PER_VEC) };
    uint16_t circle[2 * T];
    _Static_assert(VECS * PER_VEC + T / 2 <= 2 * T, "two turns are enough");
    memcpy(circle, positions, sizeof circle / 2);
    memcpy(circle + T, positions, sizeof circle / 2);

    vec equal = vec_splat(0);
    for (size_t distance = 1; distance <= T / 2; distance++) {
        UNROLLED
        for (size_t i = 0; i < VECS * PER_VEC; i += PER_VEC)
            equal |= vec_equal_fields(vec_load(circle + i), vec_load(circle + i + distance));
    }

    uint64_t words[VEC_WORDS], any = 0;
    vec_store(words, equal);
    for (size_t w = 0; w < VEC_WORDS; w++)
        any |= words[w] & 0x8000800080008000;
    unsigned repeated = kb_ct_nonzero(any);
    crypto_declassify(&repeated, sizeof repeated);
    return !repeated;
}

/* Vectors v .. v + GROUP - 1 of e stay in registers while all the positions go by. */
enum { GROUP = 7, GROUPED_VECS = CEIL_DIV(ERROR_VECS, GROUP) * GROUP };

#if MCELIECE_VEC_BITS == 256
#include "set_bits_avx2.h"
#else
static void set_bits(vec bits[GROUPED_VECS], const uint16_t positions[T])
{
    for (size_t v = 0; v < ERROR_VECS; v += GROUP) {
        vec sum[GROUP] = {0};
        for (size_t i = 0; i < T; i++) {
            UNROLLED
            for (size_t j = 0; j < GROUP; j++)
                sum[j] |= vec_one_bit(positions[i], v + j);
        }
        memcpy(bits + v, sum, sizeof sum);
    }
}
#endif

void mceliece_fixed_weight(uint8_t e[ERROR_BYTES])
{
    uint16_t positions[DRAWN];
    while (!draw(positions) || !distinct(positions))
        continue;

    vec bits[GROUPED_VECS];
    set_bits(bits, positions);
    memcpy(e, bits, ERROR_BYTES);
}
