/* A library that has the NIST interface under other names: LIBRARY_PREFIX_keypair, _enc and _dec. */
#include "crypto_kem.h"
#include "kembench.h"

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

#ifdef LIBRARY_HAS_CHECKED
int THEIRS(enc_checked)(unsigned char *ct, unsigned char *ss, const unsigned char *pk);
int THEIRS(dec_checked)(unsigned char *ss, const unsigned char *ct, const unsigned char *sk);

int kb_enc_checked(uint8_t *ct, uint8_t *ss, const uint8_t *pk)
{
    return THEIRS(enc_checked)(ct, ss, pk);
}

int kb_dec_checked(uint8_t *ss, const uint8_t *ct, const uint8_t *sk)
{
    return THEIRS(dec_checked)(ss, ct, sk);
}
#endif
