/* What SUPERCOP generates for each directory. */
#ifndef KB_SUPPORT_CRYPTO_KEM_H
#define KB_SUPPORT_CRYPTO_KEM_H

/* An api.h often has no guard. */
#ifndef CRYPTO_BYTES
#include "api.h"
#endif

#ifdef SUPERCOP
#define crypto_kem_keypair CRYPTO_NAMESPACE(keypair)
#define crypto_kem_enc     CRYPTO_NAMESPACE(enc)
#define crypto_kem_dec     CRYPTO_NAMESPACE(dec)
#endif
#define crypto_kem_PUBLICKEYBYTES  CRYPTO_PUBLICKEYBYTES
#define crypto_kem_SECRETKEYBYTES  CRYPTO_SECRETKEYBYTES
#define crypto_kem_CIPHERTEXTBYTES CRYPTO_CIPHERTEXTBYTES
#define crypto_kem_BYTES           CRYPTO_BYTES
#define crypto_kem_PRIMITIVE       KB_PRIMITIVE
#define crypto_kem_IMPLEMENTATION  KB_IMPLEMENTATION
#ifdef CRYPTO_VERSION
#define crypto_kem_VERSION CRYPTO_VERSION
#else
#define crypto_kem_VERSION "-"
#endif

#ifdef __cplusplus
extern "C" {
#endif
int crypto_kem_keypair(unsigned char *, unsigned char *);
int crypto_kem_enc(unsigned char *, unsigned char *, const unsigned char *);
int crypto_kem_dec(unsigned char *, const unsigned char *, const unsigned char *);
#ifdef __cplusplus
}
#endif

#endif
