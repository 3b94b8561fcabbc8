/* A library that has the NIST interface under other names: LIBRARY_PREFIX_keypair, _enc and _dec. */
#include "crypto_kem.h"

#define PASTE(prefix, name)  prefix##_##name
#define EXPAND(prefix, name) PASTE(prefix, name)
#define THEIRS(name)         EXPAND(LIBRARY_PREFIX, name)

int THEIRS(keypair)(unsigned char *pk, unsigned char *sk);
int THEIRS(enc)(unsigned char *ct, unsigned char *ss, const unsigned char *pk);
int THEIRS(dec)(unsigned char *ss, const unsigned char *ct, const unsigned char *sk);

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    return THEIRS(keypair)(pk, sk);
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    return THEIRS(enc)(ct, ss, pk);
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    return THEIRS(dec)(ss, ct, sk);
}
