/* Between polynomials and bytes, on AVX-512: packing, compression and sampling.
 * A vector's 32 fields of d bits are 4d bytes. No load or store reaches beyond a polynomial's. */
#include <string.h>

#include "common/keccak.h"
#include "lattice/shuffles.h"
#include "vector.h"

/* A vector whose quarters all hold the bytes f(0, d) to f(15, d). */
#define BYTES(f, d) _mm512_broadcast_i32x4(_mm_setr_epi8(SIXTEEN_BYTES(f, d)))

typedef uint16_t lane_vec __attribute__((vector_size(64)));
typedef uint32_t wide_vec __attribute__((vector_size(64)));

#define NUMBER(i, first) ((first) + (i))
#define LANE_NUMBERS     ((lane_vec){SIXTEEN_BYTES(NUMBER, 0), SIXTEEN_BYTES(NUMBER, 16)})

/* For count < 64. */
static inline __mmask64 first_bytes(size_t count)
{
    return ((uint64_t)1 << count) - 1;
}

#if defined(__AVX512VBMI__) && defined(__AVX512VBMI2__)
#define PERMUTES_BYTES 1
#else
#define PERMUTES_BYTES 0
#endif

/* Whether all 64 bytes from the fields of vector `index` on lie within a polynomial's 32d. */
SPECIALISED int has_room(size_t index, unsigned d)
{
    return 4 * d * index + sizeof(vec) <= 32 * d;
}

/* Closes the gaps between the first d bytes of each quarter, whose other bytes are zero. Permutes move whole
 * lanes, so if d is odd every second quarter first moves up a byte, and shares a lane with the one before. */
SPECIALISED vec join_quarters(vec quarters, unsigned d)
{
    const lane_vec place = LANE_NUMBERS % (uint16_t)d, first = LANE_NUMBERS / (uint16_t)d * 16 + place;
    const lane_vec either = first + ((lane_vec)(place >= (uint16_t)(d / 2)) & (uint16_t)(8 - d / 2));
    if (d % 2 == 0)
        return _mm512_permutexvar_epi16((vec)either, quarters);
    const vec moved = _mm512_mask_blend_epi64(0xcc, quarters, _mm512_bslli_epi128(quarters, 1));
    return _mm512_permutexvar_epi16((vec)either, moved) |
           _mm512_maskz_permutexvar_epi16((1u << d | 1) << d / 2, (vec)first, moved);
}

/* From pairs of fields in 32 bits to consecutive fields. */
SPECIALISED vec join_pairs(vec twos, unsigned d)
{
    /* A run is as few fields as fill whole bytes. */
    const unsigned room = d % 4 ? 8 : 4, bytes = room * d / 16;
    vec runs = twos;
    if (d % 4)
        runs = _mm512_srli_epi64(_mm512_sllv_epi32(twos, _mm512_set1_epi64(32 - 2 * d)), 32 - 2 * d);
    if (d & 1) {
        /* Two runs of four fields share a byte. */
        const vec moved = _mm512_mask_slli_epi64(runs, 0xaa, runs, 4);
        return join_quarters(_mm512_shuffle_epi8(moved, BYTES(first_run, d)) |
                                 _mm512_shuffle_epi8(moved, BYTES(second_run, d)),
                             d);
    }
    const lane_vec even = 2 * LANE_NUMBERS, odd = even + 1;
    const uint16_t gap = (uint16_t)(room - bytes);
    const lane_vec order = (even + even / (uint16_t)bytes * gap) | (odd + odd / (uint16_t)bytes * gap) << 8;
#if PERMUTES_BYTES
    return _mm512_permutexvar_epi8((vec)order, runs);
#else
    return join_quarters(
        _mm512_shuffle_epi8(runs, _mm512_broadcast_i32x4(_mm512_castsi512_si128((vec)order))), d);
#endif
}

/* Writes the fields of vector `index`, and perhaps rubbish in the place of later ones. */
SPECIALISED void pack(uint8_t *out, size_t index, vec fields, unsigned d)
{
    if (d == 1) {
        const uint32_t bits = _mm512_test_epi16_mask(fields, fields);
        memcpy(out + sizeof bits * index, &bits, sizeof bits);
        return;
    }
    const vec bytes = join_pairs(_mm512_madd_epi16(fields, _mm512_set1_epi32(1 << (16 + d) | 1)), d);
    if (d == 4)
        memcpy(out + 4 * d * index, &bytes, 16);
    else if (has_room(index, d))
        _mm512_storeu_si512(out + 4 * d * index, bytes);
    else
        _mm512_mask_storeu_epi8(out + 4 * d * index, first_bytes(4 * d), bytes);
}

/* Lane i takes two bytes, from `ahead` bytes after the start of field i. Without a permute of bytes, each
 * quarter first gathers those of its eight fields. */
SPECIALISED vec bytes_of_fields(vec bytes, unsigned d, uint16_t ahead)
{
#if PERMUTES_BYTES
    const lane_vec first = (LANE_NUMBERS * (uint16_t)d >> 3) + ahead;
    return _mm512_permutexvar_epi8((vec)(first * 0x0101 + 0x0100), bytes);
#else
    const lane_vec start = (LANE_NUMBERS >> 3) * (uint16_t)d, field = LANE_NUMBERS & 7;
    const lane_vec first = (start & 1) + (field * (uint16_t)d >> 3) + ahead;
    const vec quarters = _mm512_permutexvar_epi16((vec)((start >> 1) + field), bytes);
    return _mm512_shuffle_epi8(quarters, (vec)(first * 0x0101 + 0x0100));
#endif
}

/* Field i is at the bottom of lane i, with rubbish above it. */
SPECIALISED vec spread(vec bytes, unsigned d)
{
    const lane_vec bit = LANE_NUMBERS * (uint16_t)d & 7;
    const vec low = _mm512_srlv_epi16(bytes_of_fields(bytes, d, 0), (vec)bit);
    if (d != 11 && d != 13)
        return low;
    /* These fields may reach a third byte. */
    return low | _mm512_sllv_epi16(bytes_of_fields(bytes, d, 2), (vec)(16 - bit));
}

/* The bytes of vector `index`, out of a polynomial's 32d. */
SPECIALISED vec load_fields(const uint8_t *in, unsigned index, unsigned d)
{
    if (d == 4)
        return _mm512_zextsi128_si512(_mm_loadu_si128((const __m128i *)in + index));
    if (has_room(index, d))
        return _mm512_loadu_si512(in + 4 * d * index);
    return _mm512_maskz_loadu_epi8(first_bytes(4 * d), in + 4 * d * index);
}

/* The fields of vector `index`, times 2^shift. */
SPECIALISED vec unpack(const uint8_t *in, unsigned index, unsigned d, unsigned shift)
{
    return _mm512_slli_epi16(spread(load_fields(in, index, d), d) & splat((1 << d) - 1), shift);
}

void poly_encode_part(uint8_t out[POLY_BYTES], const poly *p, size_t first, size_t end)
{
    for (size_t i = first / 32; i < end / 32; i++) {
        const vec x = vec_barrett_reduce(load(p->c, i));
        pack(out, i, _mm512_min_epu16(x, _mm512_add_epi16(x, splat(Q))), Q_BITS);
    }
}

void poly_encode(uint8_t out[POLY_BYTES], const poly *p)
{
    poly_encode_part(out, p, 0, N);
}

void poly_decode(poly *p, const uint8_t in[POLY_BYTES])
{
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++)
        store(p->c, i, unpack(in, i, Q_BITS, 0));
}

SPECIALISED void compress(uint8_t *out, const poly *p, unsigned d, int scale)
{
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++) {
        const vec x = load(p->c, i);
        vec estimate = _mm512_mulhi_epi16(x, splat(scale));
        if (scale > INT16_MAX) /* the multiplier was read as scale - R */
            estimate = _mm512_add_epi16(estimate, x);
        const vec remainder =
            _mm512_sub_epi16(_mm512_slli_epi16(x, d), _mm512_mullo_epi16(estimate, splat(Q)));
        const __mmask32 up = _mm512_cmpgt_epi16_mask(remainder, splat(Q / 2));
        pack(out, i, _mm512_mask_add_epi16(estimate, up, estimate, splat(1)) & splat((1 << d) - 1), d);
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
        store(p->c, i, _mm512_mulhrs_epi16(unpack(in, i, d, 15 - d), splat(Q)));
}

void poly_decompress(poly *p, const uint8_t *in, unsigned d)
{
#define CASE(width)                                                                                          \
    if (d == (width))                                                                                        \
        decompress(p, in, width);
    EACH_COMPRESSED_WIDTH(CASE)
#undef CASE
}

/* Entry i is the number of ones among the `count` bits of i from bit `first` on. */
SPECIALISED vec ones_table(unsigned first, unsigned count)
{
    const lane_vec bits = LANE_NUMBERS >> first & (uint16_t)((1 << count) - 1);
    return (vec)(bits - (bits >> 1) - (bits >> 2) - (bits >> 3) - (bits >> 4));
}

/* The tables are registers, so a look-up takes the same time for any index. It reads five bits. */
SPECIALISED void sample_noise(poly *p, const uint8_t *in, unsigned eta)
{
    const vec ones = ones_table(0, eta), whole = _mm512_sub_epi16(ones, ones_table(eta, eta));
    UNROLLED
    for (unsigned i = 0; i < VECTORS; i++) {
        const vec fields = spread(load_fields(in, i, 2 * eta), 2 * eta);
        if (2 * eta <= 5)
            store(p->c, i, _mm512_permutexvar_epi16(fields, whole));
        else
            store(p->c, i,
                  _mm512_sub_epi16(_mm512_permutexvar_epi16(fields, ones),
                                   _mm512_permutexvar_epi16(_mm512_srli_epi16(fields, eta), ones)));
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

enum { CANDIDATE_BITS = Q == 3329 ? 12 : 16 };

/* keep_good stores a vector that starts with the good ones among a vector of candidates, and counts those.
 * Compressing straight to memory is slow on Zen 4. In load_some, missing bytes read as ones, which no
 * coefficient is. */
#if PERMUTES_BYTES
typedef vec candidate_bytes;

static inline vec load_some(const uint8_t *in, size_t len)
{
    return _mm512_mask_loadu_epi8(_mm512_set1_epi8(-1), first_bytes(len), in);
}

static inline size_t keep_good(int16_t *out, vec bytes)
{
    const vec fields = (Q == 3329 ? spread(bytes, CANDIDATE_BITS) : bytes) & splat((1 << Q_BITS) - 1);
    const __mmask32 good = _mm512_cmplt_epi16_mask(fields, splat(Q));
    _mm512_storeu_si512(out, _mm512_mask_compress_epi16(fields, good, fields));
    return (size_t)__builtin_popcount(good);
}
#else
typedef __m256i candidate_bytes;

static inline __m256i load_some(const uint8_t *in, size_t len)
{
    return _mm256_mask_loadu_epi8(_mm256_set1_epi8(-1), (__mmask32)first_bytes(len), in);
}

static inline size_t keep_good(int16_t *out, __m256i bytes)
{
    const wide_vec bit = (wide_vec){SIXTEEN_BYTES(NUMBER, 0)} * CANDIDATE_BITS;
    const wide_vec pair = (bit >> 4) * 0x10001 + 0x10000;
    const wide_vec spans = (wide_vec)_mm512_permutexvar_epi16((vec)pair, _mm512_zextsi256_si512(bytes));
    const vec fields = (vec)(spans >> (bit & 15) & ((1 << Q_BITS) - 1));
    const __mmask16 good = _mm512_cmplt_epi32_mask(fields, _mm512_set1_epi32(Q));
    const vec kept = _mm512_mask_compress_epi32(fields, good, fields);
    _mm256_storeu_si256((__m256i *)out, _mm512_cvtepi32_epi16(kept));
    return (size_t)__builtin_popcount(good);
}
#endif

/* A full polynomial goes on sampling into its spare coefficients: to stop would be a mispredicted branch. */
SPECIALISED unsigned sample_uniform(poly *p, size_t count, const uint8_t *in, size_t len)
{
    enum { STEP = sizeof(candidate_bytes) / 16 * CANDIDATE_BITS };
    for (candidate_bytes bytes; len >= sizeof bytes; len -= STEP, in += STEP) {
        memcpy(&bytes, in, sizeof bytes);
        count += keep_good(&p->c[count < N ? count : N], bytes);
    }
    for (size_t done = 0; done < len; done += STEP)
        count += keep_good(&p->c[count < N ? count : N], load_some(in + done, len - done));
    return count < N ? (unsigned)count : N;
}

unsigned poly_sample_uniform(poly *p, unsigned count, const uint8_t *in, size_t len)
{
    if (len == KB_SHAKE128_RATE)
        return sample_uniform(p, count, in, KB_SHAKE128_RATE);
    return sample_uniform(p, count, in, len);
}
