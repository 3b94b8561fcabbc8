/* The vector intrinsics up to AVX2. GCC spends a third of a second on the others in <immintrin.h>, which is
 * longer than most files here take to compile. That header may still be included afterwards. */
#ifndef KB_AVX2_H
#define KB_AVX2_H

#if defined(__clang__) || defined(__AVX512F__) || defined(_IMMINTRIN_H_INCLUDED)
#include <immintrin.h>
#else
#include <smmintrin.h>
/* The next two refuse to be read without this. */
#define _IMMINTRIN_H_INCLUDED
#include <avxintrin.h>

#include <avx2intrin.h>
#undef _IMMINTRIN_H_INCLUDED
#endif

#endif
