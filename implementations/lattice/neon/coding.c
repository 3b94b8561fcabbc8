/* Between polynomials and bytes, on NEON: packing, compression and sampling.
 * Eight fields of d bits are d bytes, so each vector has a run of bytes to itself. */
#include <string.h>

#include "lattice/shuffles.h"
#include "vector.h"

#include "lattice/compaction.h"

/* A vector of the bytes f(0, d) to f(15, d). */
#define BYTES(f, d) ((uint8x16_t){SIXTEEN_BYTES(f, d)})

/* The first d bytes of the result hold the eight fields. */
SPECIALISED uint8x16_t pack(vec fields, unsigned d)
{
    const uint32x4_t pairs = (uint32x4_t)fields;
    const uint64x2_t twos = (uint64x2_t)vbslq_u32(vdupq_n_u32((1u << d) - 1), pairs, pairs >> (16 - d));
    const uint64x2_t fours = vbslq_u64(vdupq_n_u64((1u << 2 * d) - 1), twos, twos >> (32 - 2 * d));
    if (d % 2 == 0)
        return vqtbl1q_u8((uint8x16_t)fours, BYTES(both_runs, d));
    const uint8x16_t moved = (uint8x16_t)vshlq_u64(fours, (int64x2_t){0, 4});
    return vqtbl1q_u8(moved, BYTES(first_run, d)) | vqtbl1q_u8(moved, BYTES(second_run, d));
}

/* How many runs can be moved with 16 bytes without leaving the polynomial's 32d. */
SPECIALISED size_t roomy_runs(unsigned d)
{
    size_t runs = VECTORS;
    for (size_t room = d; room < 16; room += d)
        runs--;
    return runs;
}

SPECIALISED vec canonical(vec x)
{
    x = vec_barrett_reduce(x);
    return (vec)vminq_u16((uint16x8_t)x, (uint16x8_t)(x + splat(Q)));
}

/* With half of COMPRESS_SCALE the estimate is within 1/2 of x 2^d / q, which is still enough. */
SPECIALISED vec compressed(vec x, unsigned d, int scale)
{
    const vec estimate = vqdmulhq_s16(x, splat(scale));
    const vec remainder = less_q_times((vec)((uint16x8_t)x << d), estimate);
    return (estimate - (vec)vcgtq_s16(remainder, splat(Q / 2))) & splat((1 << d) - 1);
}

SPECIALISED uint8x16_t run_of(const poly *p, size_t index, unsigned d, int scale)
{
    const vec x = load(p->c, index);
    return pack(d == Q_BITS ? canonical(x) : compressed(x, d, scale), d);
}

/* Each run overwrites the rubbish after the one before. */
SPECIALISED void write_runs(uint8_t *out, const poly *p, unsigned d, int scale)
{
    KB_UNROLL(4)
    for (size_t i = 0; i < roomy_runs(d); i++)
        vst1q_u8(out + d * i, run_of(p, i, d, scale));
    for (size_t i = roomy_runs(d); i < VECTORS; i++) {
        const uint8x16_t run = run_of(p, i, d, scale);
        memcpy(out + d * i, &run, d);
    }
}

void poly_encode(uint8_t out[POLY_BYTES], const poly *p)
{
    write_runs(out, p, Q_BITS, 0);
}

void poly_encode_part(uint8_t out[POLY_BYTES], const poly *p, size_t first, size_t end)
{
    for (size_t i = first / 8; i < end / 8; i++) {
        const uint8x16_t run = run_of(p, i, Q_BITS, 0);
        if (i < roomy_runs(Q_BITS))
            vst1q_u8(out + Q_BITS * i, run);
        else
            memcpy(out + Q_BITS * i, &run, Q_BITS);
    }
}

void poly_compress(uint8_t *out, const poly *p, unsigned d)
{
#define CASE(width)                                                                                          \
    if (d == (width))                                                                                        \
        write_runs(out, p, width, COMPRESS_SCALE((width)-1));
    EACH_COMPRESSED_WIDTH(CASE)
#undef CASE
}

/* Each coefficient gathers the two bytes in which its field starts. */
SPECIALISED char gather(unsigned i, unsigned d)
{
    return (char)(d * (i / 2) / 8 + i % 2);
}

/* The fields of the run that starts `skip` bytes into `bytes`. */
SPECIALISED vec unpack(uint8x16_t bytes, size_t skip, unsigned d)
{
    const uint8x16_t places = BYTES(gather, d) + vdupq_n_u8((uint8_t)skip);
    const vec offsets = (vec){0, 1, 2, 3, 4, 5, 6, 7} * splat((int)d) & splat(7);
    uint16x8_t fields = vshlq_u16((uint16x8_t)vqtbl1q_u8(bytes, places), -offsets);
    if (d == 11 || d == 13) /* some fields reach into a third byte */
        fields |= vshlq_u16((uint16x8_t)vqtbl1q_u8(bytes, places + vdupq_n_u8(2)), splat(16) - offsets);
    return (vec)fields & splat((1 << d) - 1);
}

typedef enum { AS_THEY_ARE, DECOMPRESSED, AS_NOISE } reading;

SPECIALISED vec coefficients(vec fields, unsigned d, reading how)
{
    if (how == DECOMPRESSED)
        return vqrdmulhq_s16(fields << (15 - d), splat(Q));
    if (how == AS_THEY_ARE)
        return fields;
    /* With the upper half of a field inverted, the coefficient is the number of ones, less eta. */
    const unsigned eta = d / 2;
    const uint8x16_t counts = vcntq_u8((uint8x16_t)(fields ^ splat(((1 << eta) - 1) << eta)));
    return (d > 8 ? (vec)vpaddlq_u8(counts) : (vec)counts) - splat((int)eta);
}

SPECIALISED void read_runs(poly *p, const uint8_t *in, unsigned d, reading how)
{
    const size_t last = 32 * d - 16;
    KB_UNROLL(4)
    for (size_t i = 0; i < roomy_runs(d); i++)
        store(p->c, i, coefficients(unpack(vld1q_u8(in + d * i), 0, d), d, how));
    const uint8x16_t end = vld1q_u8(in + last);
    for (size_t i = roomy_runs(d); i < VECTORS; i++)
        store(p->c, i, coefficients(unpack(end, d * i - last, d), d, how));
}

void poly_decode(poly *p, const uint8_t in[POLY_BYTES])
{
    read_runs(p, in, Q_BITS, AS_THEY_ARE);
}

void poly_decompress(poly *p, const uint8_t *in, unsigned d)
{
#define CASE(width)                                                                                          \
    if (d == (width))                                                                                        \
        read_runs(p, in, width, DECOMPRESSED);
    EACH_COMPRESSED_WIDTH(CASE)
#undef CASE
}

/* For eta = 2 a field is a nibble. Its value comes from a look-up within a register, which takes the same
 * time for any index. */
static inline void sample_nibbles(poly *p, const uint8_t *in)
{
    const int8x16_t values = (int8x16_t)BYTES(ones, 12) - vdupq_n_s8(2);
    for (size_t i = 0; i < VECTORS; i += 4) {
        const uint8x16_t bytes = vld1q_u8(in + 4 * i);
        const int8x16_t even = vqtbl1q_s8(values, bytes & 15), odd = vqtbl1q_s8(values, bytes >> 4);
        const int8x16_t first = vzip1q_s8(even, odd), second = vzip2q_s8(even, odd);
        store(p->c, i, vmovl_s8(vget_low_s8(first)));
        store(p->c, i + 1, vmovl_high_s8(first));
        store(p->c, i + 2, vmovl_s8(vget_low_s8(second)));
        store(p->c, i + 3, vmovl_high_s8(second));
    }
}

void poly_sample_noise(poly *p, const uint8_t *in, unsigned eta)
{
#define CASE(width)                                                                                          \
    if (eta == (width) && (width) != 2)                                                                      \
        read_runs(p, in, 2 * (width), AS_NOISE);
    EACH_NOISE_WIDTH(CASE)
#undef CASE
    if (eta == 2)
        sample_nibbles(p, in);
}

/* Stores up to 8 coefficients past `count`. One sum across the vector gives the set of good candidates in its
 * low byte, and their number in its high byte. */
static inline size_t keep_good(poly *p, size_t count, vec fields)
{
    const uint16x8_t weights = {0x101, 0x102, 0x104, 0x108, 0x110, 0x120, 0x140, 0x180};
    const size_t good = vaddvq_u16(vcltq_s16(fields, splat(Q)) & weights);
    const uint8x16_t order = vld1q_u8((const uint8_t *)compaction[good & 0xff]);
    vst1q_s16(&p->c[count], (vec)vqtbl1q_u8((uint8x16_t)fields, order));
    return count + (good >> 8);
}

/* The eight that start `skip` bytes into `bytes`. For q = 7681 they fill all 16. */
static inline vec candidates(uint8x16_t bytes, size_t skip)
{
    return Q == 3329 ? unpack(bytes, skip, Q_BITS) : (vec)bytes & splat((1 << Q_BITS) - 1);
}

unsigned poly_sample_uniform(poly *p, unsigned count, const uint8_t *in, size_t len)
{
    enum { RUN = Q == 3329 ? 12 : 16, STEP = 2 * RUN };
    size_t kept = count;
    for (; len >= STEP && kept < N; len -= STEP, in += STEP) {
        const uint8x16_t first = vld1q_u8(in), second = vld1q_u8(in + STEP - 16);
        kept = keep_good(p, kept, candidates(first, 0));
        kept = keep_good(p, kept, candidates(second, 16 - RUN));
    }
    return sample_uniform_singly(p, (unsigned)kept, in, len);
}
