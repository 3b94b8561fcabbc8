/* BoringSSL's ML-KEM behind the NIST interface. Only its internal functions take coins, or a secret key in
 * the format of FIPS 203. It compiles its module as one file, of which these two parts are needed. */
#include "fipsmodule/keccak/keccak.cc.inc"
#include "fipsmodule/mlkem/mlkem.cc.inc"

extern "C" int randombytes(uint8_t *out, unsigned long long len);

#define EXPORT(size)                                                                                         \
    extern "C" int boringssl_mlkem##size##_keypair(uint8_t *pk, uint8_t *sk)                                 \
    {                                                                                                        \
        uint8_t seed[MLKEM_SEED_BYTES];                                                                      \
        MLKEM##size##_private_key key;                                                                       \
        CBB out;                                                                                             \
        randombytes(seed, sizeof seed);                                                                      \
        BCM_mlkem##size##_generate_key_external_seed(pk, &key, seed);                                        \
        CBB_init_fixed(&out, sk, BCM_MLKEM##size##_PRIVATE_KEY_BYTES);                                       \
        return bcm_success(BCM_mlkem##size##_marshal_private_key(&out, &key)) ? 0 : -1;                      \
    }                                                                                                        \
                                                                                                             \
    extern "C" int boringssl_mlkem##size##_enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk)                  \
    {                                                                                                        \
        uint8_t message[BCM_MLKEM_ENCAP_ENTROPY];                                                            \
        MLKEM##size##_public_key key;                                                                        \
        CBS in;                                                                                              \
        CBS_init(&in, pk, MLKEM##size##_PUBLIC_KEY_BYTES);                                                   \
        if (!bcm_success(BCM_mlkem##size##_parse_public_key(&key, &in)))                                     \
            return -1;                                                                                       \
        randombytes(message, sizeof message);                                                                \
        BCM_mlkem##size##_encap_external_entropy(ct, ss, &key, message);                                     \
        return 0;                                                                                            \
    }                                                                                                        \
                                                                                                             \
    extern "C" int boringssl_mlkem##size##_dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk)            \
    {                                                                                                        \
        MLKEM##size##_private_key key;                                                                       \
        CBS in;                                                                                              \
        CBS_init(&in, sk, BCM_MLKEM##size##_PRIVATE_KEY_BYTES);                                              \
        if (!bcm_success(BCM_mlkem##size##_parse_private_key(&key, &in)))                                    \
            return -1;                                                                                       \
        const size_t ct_len = MLKEM##size##_CIPHERTEXT_BYTES;                                                \
        return bcm_success(BCM_mlkem##size##_decap(ss, ct, ct_len, &key)) ? 0 : -1;                          \
    }

using namespace bssl;
EXPORT(768)
EXPORT(1024)
