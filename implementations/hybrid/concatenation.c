/* The hybrid of TLS 1.3: the secret is one member's, then the other's. An error in either gives zeros. */
#include <string.h>

#include "crypto_kem.h"
#include "hybrid/halves.h"

static int zeros_on_error(uint8_t *ss, int status)
{
    if (status == 0)
        return 0;
    memset(ss, 0, half[PQ]->ss_bytes + half[CLASSICAL]->ss_bytes);
    return -1;
}

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    return halves_keypair(pk, sk);
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    return zeros_on_error(ss, halves_enc(ct, ss, pk));
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    return zeros_on_error(ss, halves_dec(ss, ct, sk));
}

const uint8_t *hybrid_member_keys(const uint8_t *sk)
{
    return sk;
}

const kb_operation kb_operations[] = {HALVES_OPERATIONS, {0}};

int kb_configure(kb_descriptor *descriptor, const kb_host *host)
{
    descriptor->keypair = crypto_kem_keypair;
    descriptor->enc = crypto_kem_enc;
    descriptor->dec = crypto_kem_dec;
    return halves_configure(descriptor, host);
}
