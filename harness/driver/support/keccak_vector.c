/* XKCP has a permutation for AVX-512, so a build whose flags allow it gets ours. */
#ifdef __AVX512VL__
#include "common/keccak_avx512.c"
#else
#include "common/keccak.h"
#endif
