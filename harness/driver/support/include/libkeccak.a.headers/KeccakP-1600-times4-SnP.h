/* The Keccak Code Package's permutation of 4 states at once. */
#ifndef KB_SUPPORT_KECCAKP_1600_TIMES4_SNP_H
#define KB_SUPPORT_KECCAKP_1600_TIMES4_SNP_H

#include "../kb_parallel.h"

#define KeccakP1600times4_statesSizeInBytes 800
#define KeccakP1600times4_statesAlignment   32
KB_PARALLEL(KeccakP1600times4, 4)

#endif
