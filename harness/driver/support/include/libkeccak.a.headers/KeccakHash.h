/* The hash interface of the Keccak Code Package. Lengths are in bits, and must be whole bytes. */
#ifndef KB_SUPPORT_KECCAKHASH_H
#define KB_SUPPORT_KECCAKHASH_H

#include "KeccakSponge.h"

typedef uint8_t BitSequence;
typedef size_t BitLength;
typedef enum { KECCAK_SUCCESS, KECCAK_FAIL, KECCAK_BAD_HASHLEN } HashReturn;

typedef struct {
    kb_hash_state kb_state;
    size_t kb_digest_bytes;
    uint8_t kb_suffix, kb_padded;
} Keccak_HashInstance;

HashReturn Keccak_HashInitialize(Keccak_HashInstance *, unsigned, unsigned, unsigned, uint8_t)
    KB_SUPPORT(xkcp_init);
HashReturn Keccak_HashUpdate(Keccak_HashInstance *, const uint8_t *, size_t) KB_SUPPORT(xkcp_update);
HashReturn Keccak_HashFinal(Keccak_HashInstance *, uint8_t *) KB_SUPPORT(xkcp_final);
HashReturn Keccak_HashSqueeze(Keccak_HashInstance *, uint8_t *, size_t) KB_SUPPORT(xkcp_squeeze);

#define Keccak_HashInitialize_SHAKE128(s) Keccak_HashInitialize(s, 1344, 256, 0, 0x1f)
#define Keccak_HashInitialize_SHAKE256(s) Keccak_HashInitialize(s, 1088, 512, 0, 0x1f)
#define Keccak_HashInitialize_SHA3_224(s) Keccak_HashInitialize(s, 1152, 448, 224, 0x06)
#define Keccak_HashInitialize_SHA3_256(s) Keccak_HashInitialize(s, 1088, 512, 256, 0x06)
#define Keccak_HashInitialize_SHA3_384(s) Keccak_HashInitialize(s, 832, 768, 384, 0x06)
#define Keccak_HashInitialize_SHA3_512(s) Keccak_HashInitialize(s, 576, 1024, 512, 0x06)

#endif
