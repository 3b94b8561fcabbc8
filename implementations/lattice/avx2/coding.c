/* Between polynomials and bytes, on AVX2: packing, compression and sampling.
 * Eight fields of d bits are d bytes, so each half of a vector has a run of bytes to itself. */
#include <string.h>

#include "lattice/shuffles.h"
#include "vector.h"

#include "lattice/compaction.h"

/* A vector whose halves both hold the bytes f(0, d) to f(15, d). */
#define BYTES(f, d) _mm256_setr_epi8(SIXTEEN_BYTES(f, d), SIXTEEN_BYTES(f, d))

static inline vec load_halves(const uint8_t *low, const uint8_t *high)
{
    return _mm256_loadu2_m128i((const __m128i *)high, (const __m128i *)low);
}

/* Writes a run, and rubbish after it if that stays within the bytes of `vectors` vectors. */
SPECIALISED void write_run(uint8_t *out, unsigned run, unsigned vectors, __m128i bytes, unsigned d)
{
    if (d * run + 16 <= 2 * d * vectors)
        _mm_storeu_si128((__m128i *)(out + d * run), bytes);
    else
        memcpy(out + d * run, &bytes, d);
}

/* Writes the fields of vector `index`, out of `vectors`. Call it on them in order. */
SPECIALISED void pack(uint8_t *out, unsigned index, unsigned vectors, vec fields, unsigned d)
{
    const vec twos = _mm256_madd_epi16(fields, _mm256_set1_epi32(1 << (16 + d) | 1));
    const vec fours = _mm256_srli_epi64(_mm256_sllv_epi32(twos, _mm256_set1_epi64x(32 - 2 * d)), 32 - 2 * d);
    vec eights;
    if (d & 1) {
        /* The two runs share a byte. */
        const vec moved = _mm256_sllv_epi64(fours, _mm256_setr_epi64x(0, 4, 0, 4));
        eights = _mm256_or_si256(_mm256_shuffle_epi8(moved, BYTES(first_run, d)),
                                 _mm256_shuffle_epi8(moved, BYTES(second_run, d)));
    } else {
        eights = _mm256_shuffle_epi8(fours, BYTES(both_runs, d));
    }
    write_run(out, 2 * index, vectors, _mm256_castsi256_si128(eights), d);
    write_run(out, 2 * index + 1, vectors, _mm256_extracti128_si256(eights, 1), d);
}

/* Each 32-bit lane gathers the four bytes that hold two fields. */
SPECIALISED char gather(unsigned i, unsigned d)
{
    return (char)(2 * d * (i / 4) / 8 + i % 4);
}

/* The fields of vector `index`, reading only within the polynomial's 32d bytes. */
SPECIALISED vec unpack(const uint8_t *in, unsigned index, unsigned d)
{
    const unsigned last = 32 * d - 16, low = 2 * d * index, high = low + d;
    vec bytes;
    if (high <= last) {
        bytes = _mm256_shuffle_epi8(load_halves(in + low, in + high), BYTES(gather, d));
    } else {
        const unsigned start = low < last ? low : last;
        const vec skip =
            _mm256_set_m128i(_mm_set1_epi8((char)(high - last)), _mm_set1_epi8((char)(low - start)));
        bytes =
            _mm256_shuffle_epi8(load_halves(in + start, in + last), _mm256_add_epi8(BYTES(gather, d), skip));
    }
    const __m128i offsets = _mm_setr_epi32(0, 2 * d % 8, 4 * d % 8, 6 * d % 8);
    const vec twos = d % 4 ? _mm256_srlv_epi32(bytes, _mm256_set_m128i(offsets, offsets)) : bytes;
    return _mm256_and_si256(_mm256_blend_epi16(twos, _mm256_slli_epi32(twos, 16 - d), 0xaa),
                            splat((1 << d) - 1));
}

SPECIALISED void encode(uint8_t *out, const int16_t *c, unsigned vectors)
{
    UNROLLED
    for (unsigned i = 0; i < vectors; i++) {
        const vec x = vec_barrett_reduce(load(c, i));
        pack(out, i, vectors, _mm256_min_epu16(x, _mm256_add_epi16(x, splat(Q))), Q_BITS);
    }
}

void poly_encode(uint8_t out[POLY_BYTES], const poly *p)
{
    encode(out, p->c, VECTORS);
}

void poly_encode_part(uint8_t out[POLY_BYTES], const poly *p, size_t first, size_t end)
{
    for (size_t i = first; i < end; i += POLY_RUN)
        encode(out + i / 8 * Q_BITS, p->c + i, POLY_RUN / 16);
}

void poly_decode(poly *p, const uint8_t in[POLY_BYTES])
{
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++)
        store(p->c, i, unpack(in, i, Q_BITS));
}

SPECIALISED void compress(uint8_t *out, const poly *p, unsigned d, int scale)
{
    const vec q = splat_opaque(Q);
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++) {
        const vec x = load(p->c, i);
        vec estimate = _mm256_mulhi_epi16(x, splat(scale));
        if (scale > INT16_MAX) /* the multiplier was read as scale - R */
            estimate = _mm256_add_epi16(estimate, x);
        const vec remainder = _mm256_sub_epi16(_mm256_slli_epi16(x, d), _mm256_mullo_epi16(estimate, q));
        const vec rounded = _mm256_sub_epi16(estimate, _mm256_cmpgt_epi16(remainder, splat(Q / 2)));
        pack(out, i, VECTORS, _mm256_and_si256(rounded, splat((1 << d) - 1)), d);
    }
}

void poly_compress(uint8_t *out, const poly *p, unsigned d)
{
#define CASE(width)                                                                                          \
    if (d == (width))                                                                                        \
        compress(out, p, width, COMPRESS_SCALE(width));
    EACH_COMPRESSED_WIDTH(CASE)
#undef CASE
}

SPECIALISED void decompress(poly *p, const uint8_t *in, unsigned d)
{
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++)
        store(p->c, i, _mm256_mulhrs_epi16(_mm256_slli_epi16(unpack(in, i, d), 15 - d), splat(Q)));
}

void poly_decompress(poly *p, const uint8_t *in, unsigned d)
{
#define CASE(width)                                                                                          \
    if (d == (width))                                                                                        \
        decompress(p, in, width);
    EACH_COMPRESSED_WIDTH(CASE)
#undef CASE
}

/* Sixteen fields of 12 bits. */
static inline vec unpack_twelve(const uint8_t in[24])
{
    const __m128i spread = _mm_setr_epi8(0, 1, 1, 2, 3, 4, 4, 5, 6, 7, 7, 8, 9, 10, 10, 11);
    const vec twos = _mm256_shuffle_epi8(load_halves(in, in + 8),
                                         _mm256_set_m128i(_mm_add_epi8(spread, _mm_set1_epi8(4)), spread));
    return _mm256_srli_epi16(_mm256_mullo_epi16(twos, _mm256_set1_epi32(1 << 16 | 16)), 4);
}

/* With the upper half of a field inverted, the coefficient is the number of ones, less eta. The counts come
 * from a shuffle within a register, which takes the same time for any index. */
SPECIALISED void sample_noise(poly *p, const uint8_t *in, unsigned eta)
{
    const vec nibble = _mm256_set1_epi8(15);
    if (eta == 2) {
        const vec values = _mm256_sub_epi8(BYTES(ones, 12), _mm256_set1_epi8(2));
        UNROLLED
        for (unsigned i = 0; i < VECTORS; i += 2) {
            const vec bytes = _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)(in + 8 * i)));
            const vec fields = _mm256_and_si256(_mm256_or_si256(bytes, _mm256_slli_epi16(bytes, 4)), nibble);
            const vec noise = _mm256_shuffle_epi8(values, fields);
            store(p->c, i, _mm256_cvtepi8_epi16(_mm256_castsi256_si128(noise)));
            store(p->c, i + 1, _mm256_cvtepi8_epi16(_mm256_extracti128_si256(noise, 1)));
        }
        return;
    }
    if (eta == 3) {
        /* Every field gets a byte, and both its halves a look-up. */
        const vec seven = _mm256_set1_epi8(7);
        UNROLLED
        for (unsigned i = 0; i < VECTORS; i += 2) {
            const vec twos = unpack_twelve(in + 12 * i);
            const vec fields = (twos & splat(63)) | (_mm256_slli_epi16(twos, 2) & splat(63 << 8));
            const vec noise =
                _mm256_sub_epi8(_mm256_shuffle_epi8(BYTES(ones, 0), fields & seven),
                                _mm256_shuffle_epi8(BYTES(ones, 0), _mm256_srli_epi16(fields, 3) & seven));
            store(p->c, i, _mm256_cvtepi8_epi16(_mm256_castsi256_si128(noise)));
            store(p->c, i + 1, _mm256_cvtepi8_epi16(_mm256_extracti128_si256(noise, 1)));
        }
        return;
    }
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++) {
        const vec fields = _mm256_xor_si256(unpack(in, i, 2 * eta), splat(((1 << eta) - 1) << eta));
        const vec low = _mm256_shuffle_epi8(BYTES(ones, 0), _mm256_and_si256(fields, nibble));
        const vec high = _mm256_shuffle_epi8(BYTES(ones, 0), _mm256_srli_epi16(fields, 4) & nibble);
        vec count = _mm256_add_epi8(low, high);
        if (eta > 4) /* the field reaches into a second byte */
            count = _mm256_maddubs_epi16(count, _mm256_set1_epi8(1));
        store(p->c, i, _mm256_sub_epi16(count, splat((int)eta)));
    }
}

void poly_sample_noise(poly *p, const uint8_t *in, unsigned eta)
{
#define CASE(width)                                                                                          \
    if (eta == (width))                                                                                      \
        sample_noise(p, in, width);
    EACH_NOISE_WIDTH(CASE)
#undef CASE
}

enum { CANDIDATE_VECTOR_BYTES = Q == 3329 ? 24 : 32 };

static inline vec candidates(const uint8_t *in)
{
    if (Q == 3329)
        return unpack_twelve(in);
    return _mm256_loadu_si256((const vec *)in) & splat((1 << Q_BITS) - 1);
}

/* The candidates below Q, at the start of each half. Each 16 of `bits` have as many ones as a half has. */
typedef struct {
    vec coefficients;
    size_t bits;
} accepted;

/* Keeps GCC from holding a word's halves apart, for which a run has too few registers. */
static inline size_t opaque_word(size_t word)
{
    __asm__("" : "+r"(word));
    return word;
}

/* Takes 16 candidates. A table does the compaction, because pext is microcoded on AMD processors before
 * Zen 3. */
static inline accepted accept(const uint8_t *in)
{
    const vec fields = candidates(in);
    const vec good = _mm256_packs_epi16(_mm256_sub_epi16(fields, splat(Q)), _mm256_setzero_si256());
    const size_t offsets = opaque_word(sizeof *compaction * (uint32_t)_mm256_movemask_epi8(good));
    const uint8_t *const table = (const uint8_t *)compaction;
    const vec order = load_halves(table + (offsets & 0xffff), table + (offsets >> 16));
    return (accepted){_mm256_shuffle_epi8(fields, order), opaque_word(offsets)};
}

/* Stores up to 16 coefficients past `count`. */
static inline size_t append(poly *p, size_t count, accepted more)
{
    /* GCC would split all of a run's vectors ahead of the branch, and run out of registers. */
    __asm__ volatile("" : "+x"(more.coefficients));
    _mm_storeu_si128((__m128i *)&p->c[count], _mm256_castsi256_si128(more.coefficients));
    const size_t middle = count + (size_t)__builtin_popcountll(more.bits & 0xffff);
    _mm_storeu_si128((__m128i *)&p->c[middle], _mm256_extracti128_si256(more.coefficients, 1));
    return count + (size_t)__builtin_popcountll(more.bits);
}

static inline size_t at_most_n(size_t count)
{
    return count < N ? count : N;
}

/* A full polynomial goes on sampling into its spare coefficients: to stop would be a mispredicted branch.
 *
 * A run's loads all come before its stores, whose addresses are known late. Otherwise Zen 3 holds them back
 * on a tenth of the stack's placements, and always without store bypass, which costs up to a quarter. */
unsigned poly_sample_uniform(poly *p, unsigned count, const uint8_t *in, size_t len)
{
    enum {
        STEP = CANDIDATE_VECTOR_BYTES,
        RUN = Q == 3329 ? 7 : 5
    }; /* a run is what a SHAKE128 block holds */
    size_t kept = count;
    for (; len >= RUN * STEP; len -= RUN * STEP, in += RUN * STEP) {
        accepted run[RUN];
        UNROLLED
        for (unsigned i = 0; i < RUN; i++)
            run[i] = accept(in + i * STEP);
        if (kept + 16 * RUN <= N) {
            UNROLLED
            for (unsigned i = 0; i < RUN; i++)
                kept = append(p, kept, run[i]);
        } else {
            UNROLLED
            for (unsigned i = 0; i < RUN; i++)
                kept = at_most_n(append(p, kept, run[i]));
        }
    }
    for (; len >= STEP; len -= STEP, in += STEP)
        kept = at_most_n(append(p, kept, accept(in)));
    return sample_uniform_singly(p, (unsigned)kept, in, len);
}
