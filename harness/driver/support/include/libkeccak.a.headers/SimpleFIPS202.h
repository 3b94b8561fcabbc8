/* The one-call functions of the Keccak Code Package. */
#ifndef KB_SUPPORT_SIMPLEFIPS202_H
#define KB_SUPPORT_SIMPLEFIPS202_H

#include "../kb_support.h"

int SHAKE128(uint8_t *, size_t, const uint8_t *, size_t) KB_SUPPORT(SHAKE128);
int SHAKE256(uint8_t *, size_t, const uint8_t *, size_t) KB_SUPPORT(SHAKE256);
int SHA3_224(uint8_t *, const uint8_t *, size_t) KB_SUPPORT(SHA3_224);
int SHA3_256(uint8_t *, const uint8_t *, size_t) KB_SUPPORT(SHA3_256);
int SHA3_384(uint8_t *, const uint8_t *, size_t) KB_SUPPORT(SHA3_384);
int SHA3_512(uint8_t *, const uint8_t *, size_t) KB_SUPPORT(SHA3_512);

#endif
