/* One KEM of liboqs, whichever its release. LIBOQS_KEM is its name there, such as ml_kem_768. */
#include <oqs/oqs.h>

#include "crypto_kem.h"
#include "kembench.h"

#define PASTE(kem, part)  OQS_KEM_##kem##_##part
#define EXPAND(kem, part) PASTE(kem, part)
#define THEIRS(part)      EXPAND(LIBOQS_KEM, part)

_Static_assert(THEIRS(length_public_key) == CRYPTO_PUBLICKEYBYTES, "liboqs has another pk size");
_Static_assert(THEIRS(length_secret_key) == CRYPTO_SECRETKEYBYTES, "liboqs has another sk size");
_Static_assert(THEIRS(length_ciphertext) == CRYPTO_CIPHERTEXTBYTES, "liboqs has another ct size");
_Static_assert(THEIRS(length_shared_secret) == CRYPTO_BYTES, "liboqs has another ss size");

int kb_configure(kb_descriptor *descriptor, const kb_host *host)
{
    (void)descriptor;
    OQS_init();
    OQS_randombytes_custom_algorithm(host->randombytes);
    return 0;
}

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    return THEIRS(keypair)(pk, sk);
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    return THEIRS(encaps)(ct, ss, pk);
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    return THEIRS(decaps)(ss, ct, sk);
}
