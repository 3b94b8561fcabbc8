/* The permutation of the Keccak Code Package, on 200 bytes that the caller owns. Lengths are in bytes. */
#ifndef KB_SUPPORT_KECCAKP_1600_SNP_H
#define KB_SUPPORT_KECCAKP_1600_SNP_H

#include "../kb_support.h"

#define KeccakP1600_implementation   "kembench"
#define KeccakP1600_stateSizeInBytes 200
#define KeccakP1600_stateAlignment   8
#define KeccakP1600_StaticInitialize()

void KeccakP1600_Initialize(void *) KB_SUPPORT(xkcp_clear);
void KeccakP1600_AddByte(void *, uint8_t, unsigned) KB_SUPPORT(xkcp_add_byte);
void KeccakP1600_AddBytes(void *, const uint8_t *, unsigned, unsigned) KB_SUPPORT(xkcp_add);
void KeccakP1600_OverwriteBytes(void *, const uint8_t *, unsigned, unsigned) KB_SUPPORT(xkcp_overwrite);
void KeccakP1600_ExtractBytes(const void *, uint8_t *, unsigned, unsigned) KB_SUPPORT(xkcp_extract);
void KeccakP1600_Permute_24rounds(void *) KB_SUPPORT(xkcp_permute);

#endif
