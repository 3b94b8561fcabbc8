/* X25519 by OpenSSL. Not for several threads at once.
 *
 * The EVP functions look up the algorithm and make a context for every key, which would be timed with
 * the curve. So this calls the functions of OpenSSL's default provider itself, and keeps what can be kept.
 * One key object remains in each call, because OpenSSL cannot give an existing one another scalar. */
#ifndef X25519_OPENSSL_H
#define X25519_OPENSSL_H

#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/params.h>
#include <openssl/provider.h>
#include <string.h>

#include "crypto_declassify.h"
#include "status.h"

typedef struct {
    void *provider, *exchange, *peer;
    OSSL_FUNC_keymgmt_new_fn *new_key;
    OSSL_FUNC_keymgmt_import_fn *import;
    OSSL_FUNC_keymgmt_get_params_fn *get;
    OSSL_FUNC_keymgmt_set_params_fn *set;
    OSSL_FUNC_keymgmt_free_fn *free_key;
    OSSL_FUNC_keyexch_init_fn *use_key;
    OSSL_FUNC_keyexch_derive_fn *derive;
} x25519_library;

/* Never NULL: an entry that is missing has no function. */
static inline const OSSL_DISPATCH *x25519_entry(const OSSL_PROVIDER *provider, int operation, int id)
{
    static const OSSL_DISPATCH missing;
    int no_cache = 0;
    const OSSL_ALGORITHM *a = OSSL_PROVIDER_query_operation(provider, operation, &no_cache);
    for (; a && a->algorithm_names; a++)
        if (strcspn(a->algorithm_names, ":") == 6 && strncmp(a->algorithm_names, "X25519", 6) == 0)
            for (const OSSL_DISPATCH *entry = a->implementation; entry->function_id; entry++)
                if (entry->function_id == id)
                    return entry;
    return &missing;
}

/* NULL if this OpenSSL has no X25519. */
static inline const x25519_library *x25519_open(void)
{
    static x25519_library the;
    if (the.provider)
        return &the;
    const OSSL_PROVIDER *p = OSSL_PROVIDER_load(OSSL_LIB_CTX_new(), "default");
    if (!p)
        return NULL;
#define KEYS(name, id)     OSSL_FUNC_keymgmt_##name(x25519_entry(p, OSSL_OP_KEYMGMT, OSSL_FUNC_KEYMGMT_##id))
#define EXCHANGE(name, id) OSSL_FUNC_keyexch_##name(x25519_entry(p, OSSL_OP_KEYEXCH, OSSL_FUNC_KEYEXCH_##id))
    OSSL_FUNC_keyexch_newctx_fn *new_exchange = EXCHANGE(newctx, NEWCTX);
    OSSL_FUNC_keyexch_set_peer_fn *use_peer = EXCHANGE(set_peer, SET_PEER);
    x25519_library found = {
        .provider = OSSL_PROVIDER_get0_provider_ctx(p),
        .new_key = KEYS(new, NEW),
        .import = KEYS(import, IMPORT),
        .get = KEYS(get_params, GET_PARAMS),
        .set = KEYS(set_params, SET_PARAMS),
        .free_key = KEYS(free, FREE),
        .use_key = EXCHANGE(init, INIT),
        .derive = EXCHANGE(derive, DERIVE),
    };
#undef KEYS
#undef EXCHANGE
    if (!new_exchange || !use_peer || !found.new_key || !found.import || !found.get || !found.set ||
        !found.free_key || !found.use_key || !found.derive)
        return NULL;
    found.exchange = new_exchange(found.provider);
    found.peer = found.new_key(found.provider);
    if (!found.exchange || !found.peer || !use_peer(found.exchange, found.peer))
        return NULL;
    the = found;
    return &the;
}

static inline int x25519_openssl_public_point(uint8_t point[X25519_BYTES], uint8_t scalar[X25519_BYTES])
{
    const x25519_library *x = x25519_open();
    void *key = x ? x->new_key(x->provider) : NULL;
    if (!key)
        return -1;
    const OSSL_PARAM given[] = {OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, scalar, X25519_BYTES),
                                OSSL_PARAM_END};
    OSSL_PARAM wanted[] = {OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, point, X25519_BYTES),
                           OSSL_PARAM_END};
    const int done = x->import(key, OSSL_KEYMGMT_SELECT_KEYPAIR, given) && x->get(key, wanted);
    x->free_key(key);
    return done ? 0 : -1;
}

static inline int x25519_openssl_multiply(uint8_t z[X25519_BYTES], const uint8_t *scalar,
                                          const uint8_t *point)
{
    const x25519_library *x = x25519_open();
    void *key = x ? x->new_key(x->provider) : NULL;
    /* Given no public point, OpenSSL would compute ours. Nothing reads it, so the peer's stands in. */
    const OSSL_PARAM own[] = {OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, (void *)scalar, X25519_BYTES),
                              OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, (void *)point, X25519_BYTES),
                              OSSL_PARAM_END};
    const OSSL_PARAM peer[] = {
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, (void *)point, X25519_BYTES),
        OSSL_PARAM_END};
    size_t len = 0;
    int status = -1;
    if (key && x->import(key, OSSL_KEYMGMT_SELECT_KEYPAIR, own) && x->set(x->peer, peer) &&
        x->use_key(x->exchange, key, NULL)) {
        int derived = x->derive(x->exchange, z, &len, X25519_BYTES);
        crypto_declassify(&derived, sizeof derived); /* only the point decides whether z is zero */
        status = derived ? 0 : X25519_ZERO;
    }
    if (key)
        x->free_key(key);
    if (status != 0) {
        ERR_clear_error();
        memset(z, 0, X25519_BYTES);
    }
    return status;
}

#endif
