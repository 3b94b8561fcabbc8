/* OpenSSL's ML-KEM, with keys as bytes like every other back end: each call imports or exports its key.
 * Parameters are named by their strings, which older headers have no macros for. */
#include <openssl/evp.h>
#include <openssl/provider.h>

#include "crypto_kem.h"
#include "kembench.h"
#include "randombytes.h"

#define QUOTE(size) "ML-KEM-" #size
#define NAME(size)  QUOTE(size)

static OSSL_LIB_CTX *library;
static EVP_PKEY_CTX *generator, *importer;

int kb_configure(kb_descriptor *descriptor, const kb_host *host)
{
    (void)descriptor;
    (void)host;
    library = OSSL_LIB_CTX_new();
#if OPENSSL_VERSION_PREREQ(3, 5)
    /* Otherwise each import of a secret key runs a whole encapsulation and decapsulation as a test. */
    OSSL_PARAM settings[] = {OSSL_PARAM_utf8_string("ml-kem.import_pct_type", "none", 4), OSSL_PARAM_END};
    if (!library || !OSSL_PROVIDER_load_ex(library, "default", settings))
        return -1;
#endif
    generator = EVP_PKEY_CTX_new_from_name(library, NAME(ML_KEM_SIZE), NULL);
    importer = EVP_PKEY_CTX_new_from_name(library, NAME(ML_KEM_SIZE), NULL);
    if (!generator || !importer)
        return -1;
    return EVP_PKEY_keygen_init(generator) > 0 && EVP_PKEY_fromdata_init(importer) > 0 ? 0 : -1;
}

/* A context that holds the only reference to the key, or NULL if OpenSSL refuses the key. */
static EVP_PKEY_CTX *import(const char *part, int selection, const unsigned char *bytes, size_t len)
{
    OSSL_PARAM given[] = {OSSL_PARAM_octet_string(part, (void *)bytes, len), OSSL_PARAM_END};
    EVP_PKEY *key = NULL;
    if (EVP_PKEY_fromdata(importer, &key, selection, given) <= 0)
        return NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(library, key, NULL);
    EVP_PKEY_free(key);
    return context;
}

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    unsigned char seed[64];
    randombytes(seed, sizeof seed);
    const OSSL_PARAM given[] = {OSSL_PARAM_octet_string("seed", seed, sizeof seed), OSSL_PARAM_END};
    OSSL_PARAM wanted[] = {OSSL_PARAM_octet_string("pub", pk, CRYPTO_PUBLICKEYBYTES),
                           OSSL_PARAM_octet_string("priv", sk, CRYPTO_SECRETKEYBYTES), OSSL_PARAM_END};
    EVP_PKEY *key = NULL;
    const int done = EVP_PKEY_CTX_set_params(generator, given) > 0 &&
                     EVP_PKEY_generate(generator, &key) > 0 && EVP_PKEY_get_params(key, wanted) > 0;
    EVP_PKEY_free(key);
    return done ? 0 : -1;
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    unsigned char message[32];
    randombytes(message, sizeof message);
    const OSSL_PARAM given[] = {OSSL_PARAM_octet_string("ikme", message, sizeof message), OSSL_PARAM_END};
    size_t ct_len = CRYPTO_CIPHERTEXTBYTES, ss_len = CRYPTO_BYTES;
    EVP_PKEY_CTX *context = import("pub", EVP_PKEY_PUBLIC_KEY, pk, CRYPTO_PUBLICKEYBYTES);
    const int done = context && EVP_PKEY_encapsulate_init(context, given) > 0 &&
                     EVP_PKEY_encapsulate(context, ct, &ct_len, ss, &ss_len) > 0;
    EVP_PKEY_CTX_free(context);
    return done ? 0 : -1;
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    size_t ss_len = CRYPTO_BYTES;
    EVP_PKEY_CTX *context = import("priv", EVP_PKEY_KEYPAIR, sk, CRYPTO_SECRETKEYBYTES);
    const int done = context && EVP_PKEY_decapsulate_init(context, NULL) > 0 &&
                     EVP_PKEY_decapsulate(context, ss, &ss_len, ct, CRYPTO_CIPHERTEXTBYTES) > 0;
    EVP_PKEY_CTX_free(context);
    return done ? 0 : -1;
}
