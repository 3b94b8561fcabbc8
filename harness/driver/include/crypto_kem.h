/* The NIST interface. The manifest's sizes arrive as CRYPTO_PUBLICKEYBYTES, CRYPTO_SECRETKEYBYTES,
 * CRYPTO_CIPHERTEXTBYTES and CRYPTO_BYTES. Buffers may have any alignment. 0 is success. */
#ifndef KEMBENCH_CRYPTO_KEM_H
#define KEMBENCH_CRYPTO_KEM_H

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk);
int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk);
int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk);

#endif
