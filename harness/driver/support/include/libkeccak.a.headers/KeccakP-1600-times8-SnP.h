/* The Keccak Code Package's permutation of 8 states at once. */
#ifndef KB_SUPPORT_KECCAKP_1600_TIMES8_SNP_H
#define KB_SUPPORT_KECCAKP_1600_TIMES8_SNP_H

#include "../kb_parallel.h"

#define KeccakP1600times8_statesSizeInBytes 1600
#define KeccakP1600times8_statesAlignment   64
KB_PARALLEL(KeccakP1600times8, 8)

#endif
