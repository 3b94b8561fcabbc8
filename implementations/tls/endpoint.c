#include "endpoint.h"

#include <openssl/err.h>

static kb_progress explain(kb_party *party, const char *what)
{
    const char *detail = "";
    const char *reason = ERR_reason_error_string(ERR_peek_error_data(&detail, NULL));
    if (ERR_GET_LIB(ERR_peek_error()) == ERR_LIB_USER)
        reason = detail; /* the KEM's provider has only its own words */
    kb_party_fail(party, "%s: %s", what, reason ? reason : "OpenSSL gave no reason");
    ERR_clear_error();
    return KB_FAILED;
}

static int queue_write(BIO *bio, const char *data, size_t len, size_t *written)
{
    kb_party *party = BIO_get_data(bio);
    memcpy(kb_queue_add(&party->out, len), data, len);
    *written = len;
    return 1;
}

static int queue_read(BIO *bio, char *data, size_t room, size_t *got)
{
    kb_party *party = BIO_get_data(bio);
    const size_t waiting = kb_queue_length(&party->in);
    *got = waiting < room ? waiting : room;
    BIO_clear_retry_flags(bio);
    if (!*got) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(data, kb_queue_take(&party->in, *got), *got);
    return 1;
}

static long queue_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* Ed25519 signs deterministically and at one length, so every handshake has the same size. */
static int certify(X509 *certificate, EVP_PKEY *key)
{
    X509_NAME *name = X509_get_subject_name(certificate);
    return X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) &&
           X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const uint8_t *)"kembench", -1, -1, 0) &&
           X509_set_issuer_name(certificate, name) &&
           ASN1_TIME_set_string_X509(X509_getm_notBefore(certificate), "19700101000000Z") &&
           ASN1_TIME_set_string_X509(X509_getm_notAfter(certificate), "99991231235959Z") &&
           X509_set_pubkey(certificate, key) && X509_sign(certificate, key, NULL);
}

static int restrict_to(SSL_CTX *context, const char *group)
{
    if (!context)
        return 0;
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
    return SSL_CTX_set_num_tickets(context, 0) && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
           SSL_CTX_set_ciphersuites(context, "TLS_AES_256_GCM_SHA384") &&
           SSL_CTX_set1_sigalgs_list(context, "ed25519") && SSL_CTX_set1_groups_list(context, group);
}

int tls_configure(tls_settings *settings, OSSL_LIB_CTX *library, const char *group, kb_party *party)
{
    static const uint8_t seed[32];
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL); /* the machine's policy must not change a figure */
    EVP_PKEY *key = EVP_PKEY_new_raw_private_key_ex(library, "ED25519", NULL, seed, sizeof seed);
    X509 *certificate = X509_new_ex(library, NULL);
    const tls_settings made = {
        SSL_CTX_new_ex(library, NULL, TLS_client_method()),
        SSL_CTX_new_ex(library, NULL, TLS_server_method()),
        BIO_meth_new(BIO_TYPE_SOURCE_SINK, "queues"),
    };
    const int done = key && certificate && certify(certificate, key) && restrict_to(made.client, group) &&
                     restrict_to(made.server, group) && SSL_CTX_use_certificate(made.server, certificate) &&
                     SSL_CTX_use_PrivateKey(made.server, key) &&
                     X509_STORE_add_cert(SSL_CTX_get_cert_store(made.client), certificate) && made.queues &&
                     BIO_meth_set_write_ex(made.queues, queue_write) &&
                     BIO_meth_set_read_ex(made.queues, queue_read) &&
                     BIO_meth_set_ctrl(made.queues, queue_control);
    X509_free(certificate);
    EVP_PKEY_free(key);
    if (!done)
        return explain(party, "OpenSSL cannot set up TLS 1.3");
    SSL_CTX_set_verify(made.client, SSL_VERIFY_PEER, NULL);
    *settings = made;
    return 0;
}

static SSL *begin(const tls_settings *settings, kb_party *party)
{
    SSL *ssl = SSL_new(party->is_server ? settings->server : settings->client);
    BIO *bio = ssl ? BIO_new(settings->queues) : NULL;
    if (!bio) {
        SSL_free(ssl);
        return NULL;
    }
    BIO_set_data(bio, party);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    if (party->is_server)
        SSL_set_accept_state(ssl);
    else
        SSL_set_connect_state(ssl);
    return ssl;
}

kb_progress tls_step(const tls_settings *settings, SSL **ssl, kb_party *party)
{
    if (!*ssl)
        *ssl = begin(settings, party);
    if (!*ssl)
        return explain(party, "OpenSSL cannot make a connection");
    const int result = SSL_do_handshake(*ssl);
    if (result == 1)
        return KB_DONE;
    if (SSL_get_error(*ssl, result) == SSL_ERROR_WANT_READ)
        return KB_WAITING;
    return explain(party,
                   party->is_server ? "the server's handshake failed" : "the client's handshake failed");
}

int tls_export(SSL *ssl, uint8_t key[KB_SESSION_KEY_BYTES], const char *label)
{
    return SSL_export_keying_material(ssl, key, KB_SESSION_KEY_BYTES, label, strlen(label), NULL, 0, 0) == 1
               ? 0
               : -1;
}
