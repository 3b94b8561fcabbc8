/* The extension that puts the worker's subject into TLS 1.3 handshakes. */
#include <openssl/crypto.h>
#include <openssl/provider.h>

#include "group.h"
#include "tls/handshake.h"

/* For private use, so that no group of OpenSSL's own can be taken in its place. */
enum { CODE_POINT = 0xfe00 };
static const char NAME[] = "kembench";

int kb_configure(kb_descriptor *descriptor, const kb_host *host)
{
    group_define(host->members[0], NAME, CODE_POINT);
    /* The default library context, as in an application, and so without the machine's configuration. */
    if (!OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL) ||
        !OSSL_PROVIDER_add_builtin(NULL, NAME, group_provider_init) || !OSSL_PROVIDER_load(NULL, "default") ||
        !OSSL_PROVIDER_load(NULL, NAME))
        return -1;
    tls_offer(descriptor, 0, NULL, NAME);
    return 0;
}
