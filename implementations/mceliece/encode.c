/* H e costs one pass over the public key. Each row is summed into one vector, and a batch of those is
 * folded together into their parities. */
#include "pke.h"

#include "vec.h"

enum {
    ROW_VECS = CEIL_DIV(PK_ROW_BYTES, VEC_BYTES),
    LAST_VEC =
        PK_ROW_BYTES - VEC_BYTES, /* a row's last vector overlaps the one before, to end with the row */
    GROUP = 2,                    /* rows that share each load of e */
    AHEAD = 2048,                 /* bytes to prefetch in advance; worth about a tenth of the time */
};

#ifndef VEC_PARITIES
#define VEC_PARITIES LANES

static void vec_parities(uint8_t bits[VEC_BYTES], vec x[LANES])
{
    for (unsigned bit = LANE_BITS; bit-- > 0;)
        vec_fold(x, x + ((size_t)1 << bit), (size_t)1 << bit, bit);
    vec_store(bits, x[0]);
}
#endif

/* Bits mt .. n-1 of e, cut up as the rows are. */
static void cut_tail(vec tail[ROW_VECS], const uint8_t e[ERROR_BYTES])
{
    enum { WHOLE = (ROW_VECS - 1) * VEC_BYTES, SHIFT = PK_ROWS % 8 };
    uint8_t bytes[PK_ROW_BYTES + 8] = {0};
    memcpy(bytes, e + PK_ROWS / 8, PK_ROW_BYTES);
    for (size_t i = 0; SHIFT != 0 && i < PK_ROW_BYTES; i += 8)
        kb_store64(bytes + i, kb_load64(bytes + i) >> SHIFT | (uint64_t)bytes[i + 8] << (63 - SHIFT) << 1);
    memcpy(tail, bytes, WHOLE);
    memset(bytes + LAST_VEC, 0, WHOLE - LAST_VEC);
    tail[ROW_VECS - 1] = vec_load(bytes + LAST_VEC);
}

/* Where to prefetch while summing the rows from number `first`, staying inside the key. */
static inline const uint8_t *ahead_of(const uint8_t *pk, size_t first)
{
    const size_t offset = first * PK_ROW_BYTES + AHEAD;
    return offset + GROUP * PK_ROW_BYTES <= PK_BYTES ? pk + offset : pk;
}

/* Sums `count` rows from number `first`. Returns the OR of their last vectors, where any padding is. */
ALWAYS_INLINE vec sum_rows(vec *sums, const uint8_t *pk, size_t first, size_t count, const vec tail[ROW_VECS])
{
    const uint8_t *const rows = pk + first * PK_ROW_BYTES;
    vec sum[GROUP] = {0}, ends = vec_splat(0);
#pragma GCC unroll 32
    for (size_t v = 0; v < ROW_VECS - 1; v++) {
        if (LANES > 64) /* the portable loop is too slow to wait for memory */
            __builtin_prefetch(ahead_of(pk, first) + v * GROUP * VEC_BYTES);
        for (size_t r = 0; r < count; r++)
            sum[r] = vec_settle(sum[r] ^ (tail[v] & vec_load(rows + r * PK_ROW_BYTES + v * VEC_BYTES)));
    }
    for (size_t r = 0; r < count; r++) {
        const vec end = vec_load(rows + r * PK_ROW_BYTES + LAST_VEC);
        sums[r] = sum[r] ^ (tail[ROW_VECS - 1] & end);
        ends |= end;
    }
    return ends;
}

bool mceliece_encode(uint8_t syndrome[SYNDROME_BYTES], const uint8_t pk[PK_BYTES],
                     const uint8_t e[ERROR_BYTES])
{
    enum { BATCH = VEC_PARITIES };
    uint8_t parities[CEIL_DIV(PK_ROWS, BATCH) * BATCH / 8];
    vec tail[ROW_VECS], ends = vec_splat(0);
    cut_tail(tail, e);

    for (size_t first = 0; first < PK_ROWS; first += BATCH) {
        const size_t count = PK_ROWS % BATCH != 0 && PK_ROWS - first < BATCH ? PK_ROWS % BATCH : BATCH;
        vec sums[BATCH];
        size_t r = 0;
        for (; r + GROUP <= count; r += GROUP)
            ends |= sum_rows(sums + r, pk, first + r, GROUP, tail);
        if (PK_ROWS % GROUP != 0 && r < count)
            ends |= sum_rows(sums + r, pk, first + r, 1, tail);
        memset(sums + count, 0, (BATCH - count) * sizeof *sums);
        vec_parities(parities + first / 8, sums);
    }

    memcpy(syndrome, parities, SYNDROME_BYTES);
    for (size_t i = 0; i < SYNDROME_BYTES; i++)
        syndrome[i] ^= e[i];
    if (PK_ROWS % 8 == 0)
        return true;
    syndrome[SYNDROME_BYTES - 1] &= (1u << PK_ROWS % 8) - 1;
    uint8_t end[VEC_BYTES];
    vec_store(end, ends);
    return end[VEC_BYTES - 1] >> PK_COLUMNS % 8 == 0;
}
