/* The Niederreiter encryption under Classic McEliece and McEliece+. An error vector e is n bits. */
#ifndef MCELIECE_PKE_H
#define MCELIECE_PKE_H

#include <stdbool.h>
#include <stdint.h>

#include "common/keccak.h"
#include "params.h"

/* Classic McEliece's KeyGen. */
void mceliece_keypair(uint8_t pk[PK_BYTES], uint8_t sk[SK_BYTES]);

/* FixedWeight: a random e of weight t. */
void mceliece_fixed_weight(uint8_t e[ERROR_BYTES]);

/* Encode: syndrome = H e. Returns false if a padding bit of pk is set.
 * Meanwhile it absorbs `in`, since a back end may hash while it waits for the key to arrive from the cache.
 * The sponge must have SHAKE256's rate, and be at the start of a block. */
bool mceliece_encode_and_absorb(uint8_t syndrome[SYNDROME_BYTES], const uint8_t pk[PK_BYTES],
                                const uint8_t e[ERROR_BYTES], kb_sponge *sponge, const uint8_t *in,
                                size_t len);

static inline bool mceliece_encode(uint8_t syndrome[SYNDROME_BYTES], const uint8_t pk[PK_BYTES],
                                   const uint8_t e[ERROR_BYTES])
{
    return mceliece_encode_and_absorb(syndrome, pk, e, NULL, NULL, 0);
}

/* How Decode confirms a vector of weight t. Both tests accept the same syndromes. */
typedef enum {
    MCELIECE_BY_REENCRYPTION, /* it has the same power sums: one more transposed FFT */
    MCELIECE_BY_LENGTH,       /* Berlekamp-Massey ended with length t */
} mceliece_confirmation;

/* Decode, ignoring padding bits. Returns 1 if e has weight t and this syndrome. Otherwise returns 0,
 * and e means nothing. The result is secret. */
unsigned mceliece_decode(uint8_t e[ERROR_BYTES], const uint8_t syndrome[SYNDROME_BYTES],
                         const uint8_t sk[SK_BYTES], mceliece_confirmation confirmation);

static inline bool mceliece_padding_is_zero(const uint8_t syndrome[SYNDROME_BYTES])
{
    return PK_ROWS % 8 == 0 || syndrome[SYNDROME_BYTES - 1] >> PK_ROWS % 8 == 0;
}

#endif
