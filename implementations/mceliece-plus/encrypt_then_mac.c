/* McEliece+: Niederreiter encryption of e, with a tag under a key derived from e.
 * Both keys are Classic McEliece's followed by h = SHAKE256(its public key). */
#include "crypto_kem.h"

#include <string.h>

#include "common/ct.h"
#include "common/keccak.h"
#include "mac/mac.h"
#include "mceliece/pke.h"

enum { HASH_BYTES = 32, CT_BYTES = SYNDROME_BYTES + KB_MAC_TAG_BYTES };
_Static_assert(PK_BYTES + HASH_BYTES == CRYPTO_PUBLICKEYBYTES &&
                   SK_BYTES + HASH_BYTES == CRYPTO_SECRETKEYBYTES && CT_BYTES == CRYPTO_CIPHERTEXTBYTES &&
                   SS_BYTES == CRYPTO_BYTES,
               "declared sizes disagree with the parameter set");

typedef struct {
    uint8_t prekey[32], mac_key[KB_MAC_KEY_BYTES];
} derived_keys;

/* SHAKE256(a || b) */
static void hash_pair(void *out, size_t out_len, const uint8_t *a, size_t a_len, const uint8_t *b,
                      size_t b_len)
{
    kb_sponge sponge;
    kb_sponge_init(&sponge, KB_SHAKE256_RATE);
    kb_sponge_absorb(&sponge, a, a_len);
    kb_sponge_absorb(&sponge, b, b_len);
    kb_sponge_finish(&sponge, KB_PAD_SHAKE);
    kb_sponge_squeeze(&sponge, out, out_len);
}

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    mceliece_keypair(pk, sk);
    kb_shake256(pk + PK_BYTES, HASH_BYTES, pk, PK_BYTES);
    memcpy(sk + SK_BYTES, pk + PK_BYTES, HASH_BYTES);
    return 0;
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    uint8_t e[ERROR_BYTES], *const tag = ct + SYNDROME_BYTES;
    derived_keys keys;
    mceliece_fixed_weight(e);
    hash_pair(&keys, sizeof keys, pk + PK_BYTES, HASH_BYTES, e, sizeof e);
    if (!mceliece_encode(ct, pk, e) || kb_mac(tag, keys.mac_key, ct, SYNDROME_BYTES) != 0) {
        memset(ct, 0, CT_BYTES);
        memset(ss, 0, SS_BYTES);
        return -1;
    }
    hash_pair(ss, SS_BYTES, keys.prekey, sizeof keys.prekey, tag, KB_MAC_TAG_BYTES);
    return 0;
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    const uint8_t *const tag = ct + SYNDROME_BYTES;
    uint8_t e[ERROR_BYTES], expected_tag[KB_MAC_TAG_BYTES], accepted[SS_BYTES], rejected[SS_BYTES];
    derived_keys keys;

    /* The tag cannot stand in for the decoder's verdict: anyone can predict what a failed decoding
     * leaves in e, and so make its tag. */
    const unsigned decoded = mceliece_decode(e, ct, sk, MCELIECE_BY_LENGTH);
    hash_pair(&keys, sizeof keys, sk + SK_BYTES, HASH_BYTES, e, sizeof e);
    if (!mceliece_padding_is_zero(ct) || kb_mac(expected_tag, keys.mac_key, ct, SYNDROME_BYTES) != 0) {
        memset(ss, 0xff, SS_BYTES);
        return -1;
    }
    hash_pair(accepted, SS_BYTES, keys.prekey, sizeof keys.prekey, tag, KB_MAC_TAG_BYTES);
    hash_pair(rejected, SS_BYTES, sk + SK_REJECTION, ERROR_BYTES, ct, CT_BYTES);
    const unsigned authentic = 1 ^ kb_ct_differ(expected_tag, tag, KB_MAC_TAG_BYTES);
    kb_ct_select(ss, rejected, accepted, SS_BYTES, decoded & authentic);
    return 0;
}
