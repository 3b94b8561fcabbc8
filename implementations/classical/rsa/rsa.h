/* The RSA permutation on OpenSSL, with e = 65537. Integers are big-endian, of fixed width; 0 is success.
 *
 * pk is N. sk is P, Q, e^-1 mod (P - 1), e^-1 mod (Q - 1) and Q^-1 mod P. */
#ifndef RSA_H
#define RSA_H

#include <stdint.h>

enum { RSA_BYTES = CRYPTO_PUBLICKEYBYTES, RSA_HALF = RSA_BYTES / 2, RSA_SK_BYTES = 5 * RSA_HALF };

/* Not constant time: like every search for primes, it stops when it finds one. */
int rsa_generate(uint8_t pk[RSA_BYTES], uint8_t sk[RSA_SK_BYTES]);

/* Both fail unless in < N. Each keeps its last key in OpenSSL's form, as an application would. */
int rsa_forward(uint8_t out[RSA_BYTES], const uint8_t in[RSA_BYTES], const uint8_t pk[RSA_BYTES]);
int rsa_backward(uint8_t out[RSA_BYTES], const uint8_t in[RSA_BYTES], const uint8_t sk[RSA_SK_BYTES]);

#endif
