/* The Fujisaki-Okamoto transform of round-3 Kyber and of Kyber 2018. Unlike ML-KEM's, it hashes its
 * randomness and derives the shared secret from the ciphertext too. */
#include "common/keccak.h"
#include "lattice/transform.h"

_Static_assert(KPKE_CT_BYTES == CRYPTO_CIPHERTEXTBYTES, "the declared ct size disagrees with the parameters");

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    uint8_t d[32], z[32];
    randombytes(d, sizeof d);
    randombytes(z, sizeof z);
    kpke_keypair(pk, sk, d, sizeof d, z);
    return 0;
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    kpke_encryption e;
    uint8_t random[32], m_h[64], key_coins[64], key_hash[64];
    randombytes(random, sizeof random);
    kpke_begin(&e, pk);
    batch_hash(&e.hashes, SHA3_256, m_h, random, sizeof random);
    batch_hash(&e.hashes, SHA3_256, m_h + 32, pk, KPKE_PK_BYTES);
    batch_wait(&e.hashes, m_h, sizeof m_h);
    batch_hash(&e.hashes, SHA3_512, key_coins, m_h, sizeof m_h);
    batch_wait(&e.hashes, key_coins, sizeof key_coins);
    kpke_encrypt(&e, ct, m_h, key_coins + 32);

    memcpy(key_hash, key_coins, 32);
    kb_sha3_256(key_hash + 32, ct, KPKE_CT_BYTES);
    suite_kdf(ss, key_hash);
    return 0;
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    kpke_encryption e;
    uint8_t m_h[64], key_coins[64], key_hash[64], again[KPKE_CT_BYTES];
    memcpy(m_h + 32, sk + SK_PK_HASH, 32);
    kpke_decrypt(m_h, ct, sk);

    kpke_begin(&e, sk + SK_PK);
    batch_hash(&e.hashes, SHA3_256, key_hash + 32, ct, KPKE_CT_BYTES);
    batch_hash(&e.hashes, SHA3_512, key_coins, m_h, sizeof m_h);
    batch_wait(&e.hashes, key_coins, sizeof key_coins);
    kpke_encrypt(&e, again, m_h, key_coins + 32);

    kb_ct_select(key_hash, key_coins, sk + SK_Z, 32, kb_ct_differ(ct, again, KPKE_CT_BYTES));
    suite_kdf(ss, key_hash);
    return 0;
}

const kb_operation kb_operations[] = {
    LATTICE_OPERATIONS,
    LATTICE_OPERATION("kdf", KB_BATCHABLE, lattice_draw, lattice_kdf),
    {0},
};

const kb_function kb_functions[] = {LATTICE_COUNTING, {0}};
