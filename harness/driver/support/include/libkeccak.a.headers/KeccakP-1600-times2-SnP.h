/* The Keccak Code Package's permutation of 2 states at once. */
#ifndef KB_SUPPORT_KECCAKP_1600_TIMES2_SNP_H
#define KB_SUPPORT_KECCAKP_1600_TIMES2_SNP_H

#include "../kb_parallel.h"

#define KeccakP1600times2_statesSizeInBytes 400
#define KeccakP1600times2_statesAlignment   16
KB_PARALLEL(KeccakP1600times2, 2)

#endif
