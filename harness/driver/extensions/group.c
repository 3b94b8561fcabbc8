#include "group.h"

#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/params.h>
#include <openssl/prov_ssl.h>
#include <string.h>

/* OpenSSL uses this only to admit the group under its security levels. It is no claim. */
enum { SECURITY_BITS = 128 };

static const kb_descriptor *kem;
static const kb_function *key_check;
static char *name;
static unsigned code_point;

/* Either part is NULL until it is known. */
typedef struct {
    uint8_t *pk, *sk;
} key;

/* A key generation under way, and an encapsulation or decapsulation. */
typedef struct {
    int selection;
} generation;
typedef struct {
    const key *key;
} exchange;

#define REFUSE(...) (ERR_raise_data(ERR_LIB_USER, ERR_R_OPERATION_FAIL, __VA_ARGS__), 0)

static void *key_new(void *provider)
{
    (void)provider;
    return OPENSSL_zalloc(sizeof(key));
}

static void key_free(void *data)
{
    key *k = data;
    if (!k)
        return;
    OPENSSL_free(k->pk);
    OPENSSL_clear_free(k->sk, kem->sk_bytes);
    OPENSSL_free(k);
}

static int key_has(const void *data, int selection)
{
    const key *k = data;
    return k && (k->pk || !(selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY)) &&
           (k->sk || !(selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY));
}

static const OSSL_PARAM key_parameters[] = {
    OSSL_PARAM_int(OSSL_PKEY_PARAM_BITS, NULL),
    OSSL_PARAM_int(OSSL_PKEY_PARAM_SECURITY_BITS, NULL),
    OSSL_PARAM_int(OSSL_PKEY_PARAM_MAX_SIZE, NULL),
    OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, NULL, 0),
    OSSL_PARAM_END,
};

static const OSSL_PARAM *key_gettable(void *provider)
{
    (void)provider;
    return key_parameters;
}

static const OSSL_PARAM *key_settable(void *provider)
{
    (void)provider;
    return key_parameters + 3;
}

static int put_number(OSSL_PARAM *wanted, const char *which, size_t value)
{
    OSSL_PARAM *found = OSSL_PARAM_locate(wanted, which);
    return !found || OSSL_PARAM_set_size_t(found, value);
}

static int key_get(void *data, OSSL_PARAM wanted[])
{
    const key *k = data;
    OSSL_PARAM *share = OSSL_PARAM_locate(wanted, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY);
    return put_number(wanted, OSSL_PKEY_PARAM_BITS, 8 * kem->pk_bytes) &&
           put_number(wanted, OSSL_PKEY_PARAM_SECURITY_BITS, SECURITY_BITS) &&
           put_number(wanted, OSSL_PKEY_PARAM_MAX_SIZE, kem->ct_bytes) &&
           (!share || (k->pk && OSSL_PARAM_set_octet_string(share, k->pk, kem->pk_bytes)));
}

/* A TLS server must check an ML-KEM key (FIPS 203, section 7.2), which our ML-KEM leaves to its caller. */
static int passes_key_check(const uint8_t *pk)
{
    uint8_t nothing[1];
    size_t len = 0;
    return !key_check || key_check->call(nothing, &len, pk, kem->pk_bytes) == 0;
}

static int key_set(void *data, const OSSL_PARAM given[])
{
    key *k = data;
    const OSSL_PARAM *share = OSSL_PARAM_locate_const(given, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY);
    if (!share)
        return 1;
    if (k->pk || share->data_type != OSSL_PARAM_OCTET_STRING)
        return REFUSE("a key takes one key share");
    if (share->data_size != kem->pk_bytes)
        return REFUSE("the client's key share has %zu bytes, not %zu", share->data_size, kem->pk_bytes);
    if (!passes_key_check(share->data))
        return REFUSE("the client's key share is not a valid public key");
    k->pk = OPENSSL_memdup(share->data, share->data_size);
    return k->pk != NULL;
}

static void *generation_new(void *provider, int selection, const OSSL_PARAM given[])
{
    (void)provider;
    (void)given;
    return OPENSSL_memdup(&(generation){selection}, sizeof(generation));
}

/* TLS names the group, but there is only one. */
static int generation_set(void *data, const OSSL_PARAM given[])
{
    (void)data;
    (void)given;
    return 1;
}

static const OSSL_PARAM *generation_settable(void *data, void *provider)
{
    static const OSSL_PARAM settable[] = {OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, NULL, 0),
                                          OSSL_PARAM_END};
    (void)data;
    (void)provider;
    return settable;
}

/* The server asks for parameters alone, and gets an empty key to put the client's share in. */
static void *generate(void *data, OSSL_CALLBACK *progress, void *argument)
{
    (void)progress;
    (void)argument;
    key *k = key_new(NULL);
    if (!k || !(((generation *)data)->selection & OSSL_KEYMGMT_SELECT_KEYPAIR))
        return k;
    k->pk = OPENSSL_malloc(kem->pk_bytes);
    k->sk = OPENSSL_malloc(kem->sk_bytes);
    if (k->pk && k->sk && (kem->keypair(k->pk, k->sk) == 0 || REFUSE("the KEM's key generation failed")))
        return k;
    key_free(k);
    return NULL;
}

static void release(void *data)
{
    OPENSSL_free(data);
}

static void *exchange_new(void *provider)
{
    (void)provider;
    return OPENSSL_zalloc(sizeof(exchange));
}

static int exchange_begin(void *data, void *its_key, const OSSL_PARAM given[])
{
    (void)given;
    ((exchange *)data)->key = its_key;
    return 1;
}

/* Without an output, each of these only tells its lengths. */
static int encapsulate(void *data, unsigned char *ct, size_t *ct_len, unsigned char *ss, size_t *ss_len)
{
    const key *k = ((exchange *)data)->key;
    if (ct_len)
        *ct_len = kem->ct_bytes;
    if (ss_len)
        *ss_len = kem->ss_bytes;
    return !ct || (k->pk && kem->enc(ct, ss, k->pk) == 0) || REFUSE("the KEM refused the client's key share");
}

static int decapsulate(void *data, unsigned char *ss, size_t *ss_len, const unsigned char *ct, size_t ct_len)
{
    const key *k = ((exchange *)data)->key;
    if (ct_len != kem->ct_bytes)
        return REFUSE("the server's key share has %zu bytes, not %zu", ct_len, kem->ct_bytes);
    if (ss_len)
        *ss_len = kem->ss_bytes;
    return !ss || (k->sk && kem->dec(ss, ct, k->sk) == 0) || REFUSE("the KEM refused the server's key share");
}

// clang-format off
#define ENTRY(id, function) {OSSL_FUNC_##id, (void (*)(void))(function)}
// clang-format on

static const OSSL_DISPATCH key_functions[] = {
    ENTRY(KEYMGMT_NEW, key_new),
    ENTRY(KEYMGMT_FREE, key_free),
    ENTRY(KEYMGMT_HAS, key_has),
    ENTRY(KEYMGMT_GET_PARAMS, key_get),
    ENTRY(KEYMGMT_GETTABLE_PARAMS, key_gettable),
    ENTRY(KEYMGMT_SET_PARAMS, key_set),
    ENTRY(KEYMGMT_SETTABLE_PARAMS, key_settable),
    ENTRY(KEYMGMT_GEN_INIT, generation_new),
    ENTRY(KEYMGMT_GEN_SET_PARAMS, generation_set),
    ENTRY(KEYMGMT_GEN_SETTABLE_PARAMS, generation_settable),
    ENTRY(KEYMGMT_GEN, generate),
    ENTRY(KEYMGMT_GEN_CLEANUP, release),
    {0},
};

static const OSSL_DISPATCH exchange_functions[] = {
    ENTRY(KEM_NEWCTX, exchange_new),
    ENTRY(KEM_FREECTX, release),
    ENTRY(KEM_ENCAPSULATE_INIT, exchange_begin),
    ENTRY(KEM_ENCAPSULATE, encapsulate),
    ENTRY(KEM_DECAPSULATE_INIT, exchange_begin),
    ENTRY(KEM_DECAPSULATE, decapsulate),
    {0},
};

static OSSL_ALGORITHM keys[2], exchanges[2];

static const OSSL_ALGORITHM *algorithms(void *provider, int operation, int *no_cache)
{
    (void)provider;
    *no_cache = 0;
    if (operation == OSSL_OP_KEYMGMT)
        return keys;
    return operation == OSSL_OP_KEM ? exchanges : NULL;
}

static int capabilities(void *provider, const char *capability, OSSL_CALLBACK *tell, void *argument)
{
    (void)provider;
    if (strcmp(capability, "TLS-GROUP") != 0)
        return 1;
    unsigned bits = SECURITY_BITS, is_kem = 1;
    int oldest = TLS1_3_VERSION, newest = 0, no_dtls = -1;
    const OSSL_PARAM group[] = {
        OSSL_PARAM_utf8_string(OSSL_CAPABILITY_TLS_GROUP_NAME, name, strlen(name)),
        OSSL_PARAM_utf8_string(OSSL_CAPABILITY_TLS_GROUP_NAME_INTERNAL, name, strlen(name)),
        OSSL_PARAM_utf8_string(OSSL_CAPABILITY_TLS_GROUP_ALG, name, strlen(name)),
        OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_ID, &code_point),
        OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_SECURITY_BITS, &bits),
        OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_IS_KEM, &is_kem),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MIN_TLS, &oldest),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MAX_TLS, &newest),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MIN_DTLS, &no_dtls),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MAX_DTLS, &no_dtls),
        OSSL_PARAM_END,
    };
    return tell(group, argument);
}

static int describe(void *provider, OSSL_PARAM wanted[])
{
    (void)provider;
    OSSL_PARAM *title = OSSL_PARAM_locate(wanted, OSSL_PROV_PARAM_NAME);
    return put_number(wanted, OSSL_PROV_PARAM_STATUS, 1) &&
           (!title || OSSL_PARAM_set_utf8_ptr(title, "A KEM built by kembench, for experiments only"));
}

void group_define(const kb_descriptor *its_kem, const char *its_name, unsigned its_code_point)
{
    kem = its_kem;
    name = (char *)its_name; /* OSSL_PARAM has no constant strings */
    code_point = its_code_point;
    for (const kb_function *f = kem->functions; f && f->name; f++)
        if (strcmp(f->name, "check-pk") == 0)
            key_check = f;
    keys[0] = (OSSL_ALGORITHM){name, "provider=kembench", key_functions, NULL};
    exchanges[0] = (OSSL_ALGORITHM){name, "provider=kembench", exchange_functions, NULL};
}

int group_provider_init(const OSSL_CORE_HANDLE *core, const OSSL_DISPATCH *in, const OSSL_DISPATCH **out,
                        void **provider)
{
    static const OSSL_DISPATCH functions[] = {
        ENTRY(PROVIDER_QUERY_OPERATION, algorithms),
        ENTRY(PROVIDER_GET_CAPABILITIES, capabilities),
        ENTRY(PROVIDER_GET_PARAMS, describe),
        {0},
    };
    (void)in;
    *out = functions;
    *provider = (void *)core;
    return 1;
}
