/* One TLS 1.3 handshake, as the protocol `tls` and the operations tls-client and tls-server. */
#ifndef TLS_HANDSHAKE_H
#define TLS_HANDSHAKE_H

#include <openssl/types.h>

#include "kembench.h"

/* Gives the descriptor those tables. `flags` are the two operations'. */
void tls_offer(kb_descriptor *descriptor, unsigned flags, OSSL_LIB_CTX *library, const char *group);

#endif
