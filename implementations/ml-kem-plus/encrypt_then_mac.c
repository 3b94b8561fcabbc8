/* ML-KEM+: decapsulation checks a MAC instead of encrypting again.
 * A key pair must not decapsulate more than once; see docs/schemes/lattice.md. */
#include "common/keccak.h"
#include "mac/mac.h"

#define LATTICE_TAG_BYTES KB_MAC_TAG_BYTES
#include "lattice/transform.h"

_Static_assert(KPKE_CT_BYTES + KB_MAC_TAG_BYTES == CRYPTO_CIPHERTEXTBYTES, "the declared ct size is wrong");

/* The parts of XOF(m || H(pk)). */
enum { PREKEY = 0, COINS = 32, MAC_KEY = 64, DERIVED_BYTES = 96 };

static void kdf(uint8_t ss[32], const uint8_t key[32], const uint8_t tag[KB_MAC_TAG_BYTES])
{
    uint8_t key_tag[32 + KB_MAC_TAG_BYTES];
    memcpy(key_tag, key, 32);
    memcpy(key_tag + 32, tag, KB_MAC_TAG_BYTES);
    kb_sha3_256(ss, key_tag, sizeof key_tag);
    count_call(CALL_KDF);
}

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    uint8_t d_z[64];
    randombytes(d_z, sizeof d_z);
    kpke_keypair_fips203(pk, sk, d_z);
    return 0;
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    kpke_encryption e;
    uint8_t m_h[64], derived[DERIVED_BYTES], *const tag = ct + KPKE_CT_BYTES;
    randombytes(m_h, 32);
    kpke_begin(&e, pk);
    batch_hash(&e.hashes, SHA3_256, m_h + 32, pk, KPKE_PK_BYTES);
    batch_wait(&e.hashes, m_h, sizeof m_h);
    batch_hash(&e.hashes, SHAKE256_96, derived, m_h, sizeof m_h);
    batch_wait(&e.hashes, derived, sizeof derived);
    kpke_encrypt(&e, ct, m_h, derived + COINS);
    if (kb_mac(tag, derived + MAC_KEY, ct, KPKE_CT_BYTES) != 0)
        return -1;
    kdf(ss, derived + PREKEY, tag);
    return 0;
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    const uint8_t *const tag = ct + KPKE_CT_BYTES;
    uint8_t m_h[64], derived[DERIVED_BYTES], expected[KB_MAC_TAG_BYTES], key[32];
    memcpy(m_h + 32, sk + SK_PK_HASH, 32);
    kpke_decrypt(m_h, ct, sk);
    kb_shake256(derived, sizeof derived, m_h, sizeof m_h);
    if (kb_mac(expected, derived + MAC_KEY, ct, KPKE_CT_BYTES) != 0)
        return -1;
    kb_ct_select(key, derived + PREKEY, sk + SK_Z, 32, kb_ct_differ(tag, expected, sizeof expected));
    kdf(ss, key, tag);
    return 0;
}

static int run_kdf(size_t arg)
{
    (void)arg;
    static uint8_t ss[32];
    kdf(ss, lattice_input, lattice_input + 32);
    return 0;
}

const kb_operation kb_operations[] = {
    LATTICE_OPERATIONS,
    LATTICE_OPERATION("kdf", KB_BATCHABLE, lattice_draw, run_kdf),
    {0},
};

const kb_function kb_functions[] = {LATTICE_COUNTING, {0}};
