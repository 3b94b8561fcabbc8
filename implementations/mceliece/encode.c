/* H e costs one pass over the public key. Each row is summed into one vector, whose parity is a bit of the
 * syndrome. */
#include "pke.h"

#include "vec.h"

enum {
    ROW_VECS = CEIL_DIV(PK_ROW_BYTES, VEC_BYTES),
    LAST_VEC = PK_ROW_BYTES - VEC_BYTES, /* it overlaps the one before, to end with the row */
    AHEAD = 2048,                        /* bytes to prefetch in advance */
};

/* The product of the key and the tail of e. */
typedef struct {
    vec tail[ROW_VECS]; /* bits mt .. n-1 of e, cut up as the rows are */
    vec ends;           /* the OR of the rows' last vectors, if they have padding */
    uint8_t parities[CEIL_DIV(PK_ROWS, LANES) * VEC_BYTES];
} product;

/* Where to prefetch while summing `count` rows from number `first`, staying inside the key. AVX2 does not. */
__attribute__((unused)) static inline const uint8_t *ahead_of(const uint8_t *pk, size_t first, size_t count)
{
    const size_t offset = first * PK_ROW_BYTES + AHEAD;
    return offset + count * PK_ROW_BYTES <= PK_BYTES ? pk + offset : pk;
}

/* Each of these defines multiply(product, pk, sponge, in, len). It may absorb some of the input as it goes,
 * and returns how many bytes. */
#if MCELIECE_VEC_BITS == 512 && defined(__AVX512VBMI2__) && defined(__AVX512VPOPCNTDQ__)
#include "encode_avx512.h"
#elif MCELIECE_VEC_BITS == 256
#include "encode_avx2.h"
#else
#include "encode_folded.h"
#endif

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

bool mceliece_encode_and_absorb(uint8_t syndrome[SYNDROME_BYTES], const uint8_t pk[PK_BYTES],
                                const uint8_t e[ERROR_BYTES], kb_sponge *sponge, const uint8_t *in,
                                size_t len)
{
    product p;
    cut_tail(p.tail, e);
    const size_t absorbed = multiply(&p, pk, sponge, in, len);
    if (absorbed < len)
        kb_sponge_absorb(sponge, in + absorbed, len - absorbed);

    for (size_t i = 0; i < SYNDROME_BYTES; i++)
        p.parities[i] ^= e[i];
    memcpy(syndrome, p.parities, SYNDROME_BYTES);
    if (PK_ROWS % 8 == 0)
        return true;
    syndrome[SYNDROME_BYTES - 1] &= (1u << PK_ROWS % 8) - 1;
    uint8_t end[VEC_BYTES];
    vec_store(end, p.ends);
    return end[VEC_BYTES - 1] >> PK_COLUMNS % 8 == 0;
}
