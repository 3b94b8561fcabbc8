/* The handshake with OpenSSL's own X25519 group: what a KEM's handshake is compared with. */
#include "tls/handshake.h"

int kb_configure(kb_descriptor *descriptor, const kb_host *host)
{
    (void)host;
    tls_offer(descriptor, KB_DEFAULT, NULL, "X25519");
    return 0;
}
