/* The product for encode.c on any vectors: the sums of LANES rows are folded together into their parities. */
#ifndef MCELIECE_ENCODE_FOLDED_H
#define MCELIECE_ENCODE_FOLDED_H

enum {
    GROUP = LANES > 64 ? 2 : 4, /* rows that share each load of e */
    AHEAD = 2048,               /* bytes to prefetch in advance */
};

/* Where to prefetch while summing the rows from number `first`, staying inside the key. */
static inline const uint8_t *ahead_of(const uint8_t *pk, size_t first)
{
    const size_t offset = first * PK_ROW_BYTES + AHEAD;
    return offset + GROUP * PK_ROW_BYTES <= PK_BYTES ? pk + offset : pk;
}

/* Sums `count` rows from number `first`. Returns the OR of their last vectors. */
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

static size_t multiply(product *p, const uint8_t *pk, kb_sponge *sponge, const uint8_t *in, size_t len)
{
    (void)sponge, (void)in, (void)len;
    vec tail[ROW_VECS], ends = vec_splat(0);
    cut_tail(tail, p);
    for (size_t first = 0; first < PK_ROWS; first += LANES) {
        const size_t count = PK_ROWS % LANES != 0 && PK_ROWS - first < LANES ? PK_ROWS % LANES : LANES;
        vec sums[LANES];
        size_t r = 0;
        for (; r + GROUP <= count; r += GROUP)
            ends |= sum_rows(sums + r, pk, first + r, GROUP, tail);
        for (; PK_ROWS % GROUP != 0 && r < count; r++)
            ends |= sum_rows(sums + r, pk, first + r, 1, tail);
        memset(sums + count, 0, (LANES - count) * sizeof *sums);
        for (unsigned bit = LANE_BITS; bit-- > 0;)
            vec_fold(sums, sums + ((size_t)1 << bit), (size_t)1 << bit, bit);
        vec_store(p->parities + first / 8, sums[0]);
    }
    p->ends = PK_COLUMNS % 8 != 0 ? last_byte(ends) : 0;
    return 0;
}

#endif
