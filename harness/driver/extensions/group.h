/* An OpenSSL 3 provider that offers one KEM as a key-exchange group of TLS 1.3.
 *
 * The client's key share is pk, the server's is ct, and ss is the shared secret. */
#ifndef GROUP_H
#define GROUP_H

#include <openssl/core.h>

#include "kembench.h"

/* Call once, before OpenSSL starts the provider with group_provider_init. */
void group_define(const kb_descriptor *kem, const char *name, unsigned code_point);
OSSL_provider_init_fn group_provider_init;

#endif
