/* Both ends of a TLS 1.3 handshake by OpenSSL, on a party's queues in place of a socket.
 *
 * The suite is TLS_AES_256_GCM_SHA384, without resumption. The server shows a self-signed Ed25519
 * certificate, which the client trusts. Its key is fixed and public, so that two machines agree on it. */
#ifndef TLS_ENDPOINT_H
#define TLS_ENDPOINT_H

#include <openssl/ssl.h>

#include "kembench_protocol.h"

typedef struct {
    SSL_CTX *client, *server;
    BIO_METHOD *queues;
} tls_settings;

/* For the one key-exchange group named. Returns 0, or -1 with the cause in party->error. */
int tls_configure(tls_settings *settings, OSSL_LIB_CTX *library, const char *group, kb_party *party);

/* Goes on with the handshake *ssl, which the first call makes. It takes no byte that follows the
 * handshake from the queue. The caller frees *ssl. */
kb_progress tls_step(const tls_settings *settings, SSL **ssl, kb_party *party);

/* A key from TLS's exporter (RFC 8446, section 7.5), without a context. */
int tls_export(SSL *ssl, uint8_t key[KB_SESSION_KEY_BYTES], const char *label);

#endif
