#include "rsa.h"

#include <openssl/bn.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>
#include <string.h>

#include "common/ct.h"
#include "crypto_declassify.h"
#include "randombytes.h"

enum { EXPONENT = 65537 };

/* The parts of sk in order, the rest of OpenSSL's key, then temporaries. */
enum { P, Q, DP, DQ, Q_INVERSE, D, N, E, P_LESS_1, Q_LESS_1, PHI, NUMBERS };
static const char *const names[] = {
    OSSL_PKEY_PARAM_RSA_FACTOR1,
    OSSL_PKEY_PARAM_RSA_FACTOR2,
    OSSL_PKEY_PARAM_RSA_EXPONENT1,
    OSSL_PKEY_PARAM_RSA_EXPONENT2,
    OSSL_PKEY_PARAM_RSA_COEFFICIENT1,
    OSSL_PKEY_PARAM_RSA_D,
    OSSL_PKEY_PARAM_RSA_N,
    OSSL_PKEY_PARAM_RSA_E,
};

/* The numbers live until the context is freed. */
static BN_CTX *new_numbers(BIGNUM *x[NUMBERS])
{
    BN_CTX *scratch = BN_CTX_new();
    if (!scratch)
        return NULL;
    BN_CTX_start(scratch);
    int done = 1;
    for (int i = 0; done && i < NUMBERS; i++) {
        x[i] = BN_CTX_get(scratch);
        done = x[i] != NULL;
        if (done && i != N && i != E)
            BN_set_flags(x[i], BN_FLG_CONSTTIME);
    }
    if (done && BN_set_word(x[E], EXPONENT))
        return scratch;
    BN_CTX_free(scratch);
    return NULL;
}

/* OpenSSL's test draws its witnesses from its own generator, so it does not disturb known answers. */
static int find_prime(BIGNUM *prime, BN_CTX *scratch)
{
    for (;;) {
        uint8_t bytes[RSA_HALF];
        randombytes(bytes, sizeof bytes);
        bytes[0] |= 0xc0; /* so that N has all its bits */
        bytes[RSA_HALF - 1] |= 1;
        if (!BN_bin2bn(bytes, RSA_HALF, prime))
            return 0;
        const int verdict = BN_mod_word(prime, EXPONENT) == 1 ? 0 : BN_check_prime(prime, scratch, NULL);
        if (verdict != 0)
            return verdict > 0;
    }
}

static int derive_from_primes(BIGNUM *x[NUMBERS], BN_CTX *scratch)
{
    return BN_mul(x[N], x[P], x[Q], scratch) && BN_sub(x[P_LESS_1], x[P], BN_value_one()) &&
           BN_sub(x[Q_LESS_1], x[Q], BN_value_one()) && BN_mul(x[PHI], x[P_LESS_1], x[Q_LESS_1], scratch) &&
           BN_mod_inverse(x[D], x[E], x[PHI], scratch);
}

int rsa_generate(uint8_t pk[RSA_BYTES], uint8_t sk[RSA_SK_BYTES])
{
    BIGNUM *x[NUMBERS];
    BN_CTX *scratch = new_numbers(x);
    int done = scratch && find_prime(x[P], scratch) && find_prime(x[Q], scratch) &&
               derive_from_primes(x, scratch) && BN_mod(x[DP], x[D], x[P_LESS_1], scratch) &&
               BN_mod(x[DQ], x[D], x[Q_LESS_1], scratch) &&
               BN_mod_inverse(x[Q_INVERSE], x[Q], x[P], scratch) && BN_bn2binpad(x[N], pk, RSA_BYTES) > 0;
    for (int i = P; done && i <= Q_INVERSE; i++)
        done = BN_bn2binpad(x[i], sk + i * RSA_HALF, RSA_HALF) > 0;
    BN_CTX_free(scratch);
    return done ? 0 : -1;
}

/* A context for unpadded RSA under the key whose parts are x[first] to x[E], or NULL. */
static EVP_PKEY_CTX *new_context(BIGNUM *const x[NUMBERS], int first, int (*init)(EVP_PKEY_CTX *))
{
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    int done = builder != NULL;
    for (int i = first; done && i <= E; i++)
        done = OSSL_PARAM_BLD_push_BN(builder, names[i], x[i]);
    OSSL_PARAM *parts = done ? OSSL_PARAM_BLD_to_param(builder) : NULL;
    EVP_PKEY_CTX *importer = EVP_PKEY_CTX_new_from_name(NULL, "RSA", NULL), *context = NULL;
    EVP_PKEY *key = NULL;
    if (parts && importer && EVP_PKEY_fromdata_init(importer) > 0 &&
        EVP_PKEY_fromdata(importer, &key, first == N ? EVP_PKEY_PUBLIC_KEY : EVP_PKEY_KEYPAIR, parts) > 0)
        context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    EVP_PKEY_free(key);
    EVP_PKEY_CTX_free(importer);
    OSSL_PARAM_free(parts);
    OSSL_PARAM_BLD_free(builder);
    if (context && init(context) > 0 && EVP_PKEY_CTX_set_rsa_padding(context, RSA_NO_PADDING) > 0)
        return context;
    EVP_PKEY_CTX_free(context);
    return NULL;
}

static EVP_PKEY_CTX *import_pk(const uint8_t *pk)
{
    BIGNUM *x[NUMBERS];
    BN_CTX *scratch = new_numbers(x);
    const int done = scratch && BN_bin2bn(pk, RSA_BYTES, x[N]);
    EVP_PKEY_CTX *context = done ? new_context(x, N, EVP_PKEY_encrypt_init) : NULL;
    BN_CTX_free(scratch);
    return context;
}

static EVP_PKEY_CTX *import_sk(const uint8_t *sk)
{
    BIGNUM *x[NUMBERS];
    BN_CTX *scratch = new_numbers(x);
    int done = scratch != NULL;
    for (int i = P; done && i <= Q_INVERSE; i++)
        done = BN_bin2bn(sk + i * RSA_HALF, RSA_HALF, x[i]) != NULL;
    done = done && derive_from_primes(x, scratch);
    EVP_PKEY_CTX *context = done ? new_context(x, P, EVP_PKEY_decrypt_init) : NULL;
    BN_CTX_free(scratch);
    return context;
}

typedef struct {
    uint8_t key[RSA_SK_BYTES];
    EVP_PKEY_CTX *context;
} last_key;

static EVP_PKEY_CTX *context_for(last_key *last, const uint8_t *key, size_t len,
                                 EVP_PKEY_CTX *(*import)(const uint8_t *))
{
    unsigned changed = kb_ct_differ(last->key, key, len);
    crypto_declassify(&changed, sizeof changed); /* which key is in use is no secret */
    if (changed) {
        EVP_PKEY_CTX_free(last->context);
        last->context = import(key);
        memcpy(last->key, key, len);
    }
    return last->context;
}

typedef int permutation(EVP_PKEY_CTX *, unsigned char *, size_t *, const unsigned char *, size_t);

static int apply(permutation *direction, EVP_PKEY_CTX *context, uint8_t *out, const uint8_t *in)
{
    size_t len = RSA_BYTES;
    int status = context ? direction(context, out, &len, in, RSA_BYTES) : 0;
    /* Without padding, both say only whether the key is well formed and in < N. */
    crypto_declassify(&status, sizeof status);
    crypto_declassify(&len, sizeof len);
    return status > 0 && len == RSA_BYTES ? 0 : -1;
}

int rsa_forward(uint8_t out[RSA_BYTES], const uint8_t in[RSA_BYTES], const uint8_t pk[RSA_BYTES])
{
    static _Thread_local last_key last;
    return apply(EVP_PKEY_encrypt, context_for(&last, pk, RSA_BYTES, import_pk), out, in);
}

int rsa_backward(uint8_t out[RSA_BYTES], const uint8_t in[RSA_BYTES], const uint8_t sk[RSA_SK_BYTES])
{
    static _Thread_local last_key last;
    return apply(EVP_PKEY_decrypt, context_for(&last, sk, RSA_SK_BYTES, import_sk), out, in);
}
