/* McEliece+: Niederreiter encryption of e, with a tag under a key derived from e.
 * Both keys are Classic McEliece's followed by h = SHAKE256(its public key). */
#include "crypto_kem.h"

#include <string.h>

#include "common/ct.h"
#include "common/keccak.h"
#include "lattice/batch.h"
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

/* The inputs of the three hashes, in whole blocks of SHAKE256. */
enum {
    RATE = KB_SHAKE256_RATE,
    KEY_BLOCKS = (HASH_BYTES + ERROR_BYTES) / RATE + 1,
    REJECTION_BLOCKS = (ERROR_BYTES + CT_BYTES) / RATE + 1,
};

/* a || b with SHAKE's padding, which must end in the last of the blocks. */
static inline void pad_pair(uint8_t *out, size_t blocks, const uint8_t *a, size_t a_len, const uint8_t *b,
                            size_t b_len)
{
    memset(out + (blocks - 1) * RATE, 0, RATE);
    memcpy(out, a, a_len);
    memcpy(out + a_len, b, b_len);
    out[a_len + b_len] = KB_PAD_SHAKE;
    out[blocks * RATE - 1] |= 0x80;
}

/* Makes `state` the padded input of the accepted secret. */
static void start_secret(uint64_t state[25], const derived_keys *keys, const uint8_t tag[KB_MAC_TAG_BYTES])
{
    kb_keccak_clear(state);
    pad_pair((uint8_t *)state, 1, keys->prekey, sizeof keys->prekey, tag, KB_MAC_TAG_BYTES);
}

static void permute_two(uint64_t a[25], uint64_t b[25])
{
#if KECCAK_LANES == 1
    kb_keccak_f1600(a);
    kb_keccak_f1600(b);
#else
    uint64_t *states[KECCAK_LANES];
    for (unsigned lane = 0; lane < KECCAK_LANES; lane++)
        states[lane] = lane == 0 ? a : b;
    keccak_f1600_lanes(states, 2);
#endif
}

/* The keys and then the accepted secret are hashed in one lane, and the rejection secret beside them. Each
 * secret is left at the start of its state. */
static void hash_both_outcomes(derived_keys *keys, uint64_t accepted[25], uint64_t rejected[25],
                               const uint8_t e[ERROR_BYTES], const uint8_t *ct, const uint8_t *sk)
{
    _Static_assert(REJECTION_BLOCKS > KEY_BLOCKS, "the second lane is the longer");
    uint8_t key_input[KEY_BLOCKS * RATE], rejection_input[REJECTION_BLOCKS * RATE];
    pad_pair(rejection_input, REJECTION_BLOCKS, sk + SK_REJECTION, ERROR_BYTES, ct, CT_BYTES);
    pad_pair(key_input, KEY_BLOCKS, sk + SK_BYTES, HASH_BYTES, e, ERROR_BYTES);
    kb_keccak_clear(accepted);
    kb_keccak_clear(rejected);
    for (size_t n = 0; n < REJECTION_BLOCKS; n++) {
        kb_keccak_xor((uint8_t *)rejected, rejection_input + n * RATE, RATE);
        if (n < KEY_BLOCKS) {
            kb_keccak_xor((uint8_t *)accepted, key_input + n * RATE, RATE);
        } else if (n == KEY_BLOCKS) {
            memcpy(keys, accepted, sizeof *keys);
            start_secret(accepted, keys, ct + SYNDROME_BYTES);
        }
        if (n <= KEY_BLOCKS)
            permute_two(accepted, rejected);
        else
            kb_keccak_f1600(rejected);
    }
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
    uint8_t key_input[KEY_BLOCKS * RATE];
    derived_keys keys;
    kb_sponge sponge;
    mceliece_fixed_weight(e);
    pad_pair(key_input, KEY_BLOCKS, pk + PK_BYTES, HASH_BYTES, e, sizeof e);
    kb_sponge_init(&sponge, RATE);
    const bool encoded = mceliece_encode_and_absorb(ct, pk, e, &sponge, key_input, sizeof key_input);
    memcpy(&keys, sponge.words, sizeof keys);
    if (!encoded || kb_mac(tag, keys.mac_key, ct, SYNDROME_BYTES) != 0) {
        memset(ct, 0, CT_BYTES);
        memset(ss, 0, SS_BYTES);
        return -1;
    }
    start_secret(sponge.words, &keys, tag);
    kb_keccak_f1600(sponge.words);
    memcpy(ss, sponge.words, SS_BYTES);
    return 0;
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    const uint8_t *const tag = ct + SYNDROME_BYTES;
    uint8_t e[ERROR_BYTES], expected_tag[KB_MAC_TAG_BYTES];
    _Alignas(64) uint64_t accepted[25], rejected[25];
    derived_keys keys;

    /* The tag cannot stand in for the decoder's verdict: anyone can predict what a failed decoding
     * leaves in e, and so make its tag. */
    const unsigned decoded = mceliece_decode(e, ct, sk, MCELIECE_BY_LENGTH);
    hash_both_outcomes(&keys, accepted, rejected, e, ct, sk);
    if (!mceliece_padding_is_zero(ct) || kb_mac(expected_tag, keys.mac_key, ct, SYNDROME_BYTES) != 0) {
        memset(ss, 0xff, SS_BYTES);
        return -1;
    }
    const unsigned authentic = 1 ^ kb_ct_differ(expected_tag, tag, KB_MAC_TAG_BYTES);
    kb_ct_select(ss, (const uint8_t *)rejected, (const uint8_t *)accepted, SS_BYTES, decoded & authentic);
    return 0;
}
