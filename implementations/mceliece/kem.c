/* Classic McEliece, round 4: ss = SHAKE256(1 || e || ct), or SHAKE256(0 || s || ct) to reject. */
#include "crypto_kem.h"

#include <string.h>

#include "common/ct.h"
#include "common/keccak.h"
#include "pke.h"

_Static_assert(PK_BYTES == CRYPTO_PUBLICKEYBYTES && SK_BYTES == CRYPTO_SECRETKEYBYTES &&
                   SYNDROME_BYTES == CRYPTO_CIPHERTEXTBYTES && SS_BYTES == CRYPTO_BYTES,
               "declared sizes disagree with the parameter set");

typedef struct {
    uint8_t accepted, e[ERROR_BYTES], ct[SYNDROME_BYTES];
} preimage;

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    mceliece_keypair(pk, sk);
    return 0;
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    preimage input;
    kb_sponge sponge;
    input.accepted = 1;
    mceliece_fixed_weight(input.e);
    kb_sponge_init(&sponge, KB_SHAKE256_RATE);
    if (!mceliece_encode_and_absorb(ct, pk, input.e, &sponge, (const uint8_t *)&input,
                                    offsetof(preimage, ct))) {
        memset(ct, 0, SYNDROME_BYTES);
        memset(ss, 0, SS_BYTES);
        return -1;
    }
    kb_sponge_absorb(&sponge, ct, SYNDROME_BYTES);
    kb_sponge_finish(&sponge, KB_PAD_SHAKE);
    kb_sponge_squeeze(&sponge, ss, SS_BYTES);
    return 0;
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    if (!mceliece_padding_is_zero(ct)) {
        memset(ss, 0xff, SS_BYTES);
        return -1;
    }
    preimage input;
    input.accepted = (uint8_t)mceliece_decode(input.e, ct, sk, MCELIECE_BY_REENCRYPTION);
    kb_ct_select(input.e, sk + SK_REJECTION, input.e, ERROR_BYTES, input.accepted);
    memcpy(input.ct, ct, SYNDROME_BYTES);
    kb_shake256(ss, SS_BYTES, (const uint8_t *)&input, sizeof input);
    return 0;
}
