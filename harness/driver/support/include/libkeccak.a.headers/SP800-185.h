/* cSHAKE and KMAC, as the Keccak Code Package offers them. Lengths are in bits, and must be whole bytes. */
#ifndef KB_SUPPORT_SP800_185_H
#define KB_SUPPORT_SP800_185_H

#include "KeccakHash.h"

typedef Keccak_HashInstance cSHAKE_Instance, KMAC_Instance;

#define KB_DECLARE_STREAMING(f, final)                                                                       \
    int f##_Update(Keccak_HashInstance *, const uint8_t *, size_t) KB_SUPPORT(xkcp_update);                  \
    int f##_Final(Keccak_HashInstance *, uint8_t *) KB_SUPPORT(final);                                       \
    int f##_Squeeze(Keccak_HashInstance *, uint8_t *, size_t) KB_SUPPORT(xkcp_squeeze)

#define KB_DECLARE_SP800_185(bits)                                                                           \
    int cSHAKE##bits(const uint8_t *, size_t, uint8_t *, size_t, const uint8_t *, size_t, const uint8_t *,   \
                     size_t) KB_SUPPORT(xkcp_cshake##bits);                                                  \
    int cSHAKE##bits##_Initialize(cSHAKE_Instance *, size_t, const uint8_t *, size_t, const uint8_t *,       \
                                  size_t) KB_SUPPORT(xkcp_cshake##bits##_init);                              \
    int KMAC##bits(const uint8_t *, size_t, const uint8_t *, size_t, uint8_t *, size_t, const uint8_t *,     \
                   size_t) KB_SUPPORT(xkcp_kmac##bits);                                                      \
    int KMAC##bits##_Initialize(KMAC_Instance *, const uint8_t *, size_t, size_t, const uint8_t *, size_t)   \
        KB_SUPPORT(xkcp_kmac##bits##_init)

KB_DECLARE_SP800_185(128);
KB_DECLARE_SP800_185(256);
#ifndef KB_XKCP_SOURCE
KB_DECLARE_STREAMING(cSHAKE128, xkcp_final);
KB_DECLARE_STREAMING(cSHAKE256, xkcp_final);
KB_DECLARE_STREAMING(KMAC128, xkcp_kmac_final);
KB_DECLARE_STREAMING(KMAC256, xkcp_kmac_final);
#endif

#endif
