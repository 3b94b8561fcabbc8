/* Diffie-Hellman on X25519 as a KEM: ss = SHA3-256(z || ct || pk). The curve is OpenSSL's. */
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <string.h>

#include "common/keccak.h"
#include "crypto_declassify.h"
#include "crypto_kem.h"
#include "randombytes.h"

enum { BYTES = 32 };
_Static_assert(CRYPTO_PUBLICKEYBYTES == BYTES && CRYPTO_CIPHERTEXTBYTES == BYTES, "each is one point");
_Static_assert(CRYPTO_SECRETKEYBYTES == 2 * BYTES && CRYPTO_BYTES == 32, "sk is the scalar, then pk");

/* Either part may be NULL. OpenSSL computes a point that is not given. */
static EVP_PKEY *import(const uint8_t *scalar, const uint8_t *point)
{
    static _Thread_local EVP_PKEY_CTX *importer;
    if (!importer)
        importer = EVP_PKEY_CTX_new_from_name(NULL, "X25519", NULL);
    OSSL_PARAM parts[] = {OSSL_PARAM_END, OSSL_PARAM_END, OSSL_PARAM_END}, *next = parts;
    if (scalar)
        *next++ = OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, (void *)scalar, BYTES);
    if (point)
        *next = OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, (void *)point, BYTES);
    EVP_PKEY *key = NULL;
    if (importer && EVP_PKEY_fromdata_init(importer) > 0)
        EVP_PKEY_fromdata(importer, &key, scalar ? EVP_PKEY_KEYPAIR : EVP_PKEY_PUBLIC_KEY, parts);
    return key;
}

static EVP_PKEY *generate(uint8_t scalar[BYTES], uint8_t point[BYTES])
{
    size_t len = BYTES;
    randombytes(scalar, BYTES);
    EVP_PKEY *key = import(scalar, NULL);
    if (key && EVP_PKEY_get_raw_public_key(key, point, &len) > 0) {
        crypto_declassify(point, BYTES); /* it is sent as pk or ct */
        return key;
    }
    EVP_PKEY_free(key);
    return NULL;
}

/* Frees own. OpenSSL refuses a point that makes z zero. */
static int agree(uint8_t *ss, EVP_PKEY *own, const uint8_t *peer_point, const uint8_t *ct, const uint8_t *pk)
{
    uint8_t hashed[3 * BYTES];
    size_t len = BYTES;
    EVP_PKEY *peer = own ? import(NULL, peer_point) : NULL;
    EVP_PKEY_CTX *context = peer ? EVP_PKEY_CTX_new_from_pkey(NULL, own, NULL) : NULL;
    const int done = context && EVP_PKEY_derive_init(context) > 0 &&
                     EVP_PKEY_derive_set_peer_ex(context, peer, 0) > 0 &&
                     EVP_PKEY_derive(context, hashed, &len) > 0;
    EVP_PKEY_CTX_free(context);
    EVP_PKEY_free(peer);
    EVP_PKEY_free(own);
    if (!done) {
        memset(ss, 0, CRYPTO_BYTES);
        return -1;
    }
    memcpy(hashed + BYTES, ct, BYTES);
    memcpy(hashed + 2 * BYTES, pk, BYTES);
    kb_sha3_256(ss, hashed, sizeof hashed);
    return 0;
}

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    EVP_PKEY *key = generate(sk, pk);
    if (!key)
        return -1;
    EVP_PKEY_free(key);
    memcpy(sk + BYTES, pk, BYTES);
    return 0;
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    uint8_t scalar[BYTES];
    return agree(ss, generate(scalar, ct), pk, ct, pk);
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    return agree(ss, import(sk, sk + BYTES), ct, ct, sk + BYTES);
}
