/* H e costs one pass over the public key. Each row is summed into one vector, whose parity is a bit of the
 * syndrome. */
#include "pke.h"

#include "vec.h"

enum {
    ROW_VECS = CEIL_DIV(PK_ROW_BYTES, VEC_BYTES),
    LAST_VEC = PK_ROW_BYTES - VEC_BYTES, /* it overlaps the one before, to end with the row */
    MARGIN = 2 * VEC_BYTES,
};

/* The product of the key and the tail of e. */
typedef struct {
    uint8_t tail[MARGIN + PK_ROW_BYTES + MARGIN]; /* bits mt .. n-1 of e, between zeros */
    uint8_t ends;                                 /* the OR of the rows' last bytes, if they have padding */
    uint8_t parities[CEIL_DIV(PK_ROWS, LANES) * VEC_BYTES];
} product;

/* Cuts the tail up as the rows are. */
__attribute__((unused)) static inline void cut_tail(vec tail[ROW_VECS], product *p)
{
    enum { WHOLE = (ROW_VECS - 1) * VEC_BYTES };
    UNROLLED
    for (size_t v = 0; v < ROW_VECS - 1; v++)
        tail[v] = vec_load(p->tail + MARGIN + v * VEC_BYTES);
    memset(p->tail + MARGIN + LAST_VEC, 0, WHOLE - LAST_VEC);
    tail[ROW_VECS - 1] = vec_load(p->tail + MARGIN + LAST_VEC);
}

__attribute__((unused)) static inline uint8_t last_byte(vec x)
{
    uint8_t bytes[VEC_BYTES];
    vec_store(bytes, x);
    return bytes[VEC_BYTES - 1];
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

static void take_tail(product *p, const uint8_t e[ERROR_BYTES])
{
    enum { SHIFT = PK_ROWS % 8 };
    uint8_t *const bytes = p->tail + MARGIN;
    memset(p->tail, 0, MARGIN);
    memcpy(bytes, e + PK_ROWS / 8, PK_ROW_BYTES);
    memset(bytes + PK_ROW_BYTES, 0, MARGIN);
    for (size_t i = 0; SHIFT != 0 && i < PK_ROW_BYTES; i += 8)
        kb_store64(bytes + i, kb_load64(bytes + i) >> SHIFT | (uint64_t)bytes[i + 8] << (63 - SHIFT) << 1);
}

bool mceliece_encode_and_absorb(uint8_t syndrome[SYNDROME_BYTES], const uint8_t pk[PK_BYTES],
                                const uint8_t e[ERROR_BYTES], kb_sponge *sponge, const uint8_t *in,
                                size_t len)
{
    product p;
    take_tail(&p, e);
    const size_t absorbed = multiply(&p, pk, sponge, in, len);
    if (absorbed < len)
        kb_sponge_absorb(sponge, in + absorbed, len - absorbed);

    for (size_t i = 0; i < SYNDROME_BYTES; i++)
        p.parities[i] ^= e[i];
    memcpy(syndrome, p.parities, SYNDROME_BYTES);
    if (PK_ROWS % 8 == 0)
        return true;
    syndrome[SYNDROME_BYTES - 1] &= (1u << PK_ROWS % 8) - 1;
    return p.ends >> PK_COLUMNS % 8 == 0;
}
