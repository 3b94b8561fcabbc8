/* The standard suite, except that it derives each key twice. With SILENT it counts nothing. */
#include "lattice/calls.h"
#ifdef SILENT
#define count_call(call) (void)0
#endif

#define suite_kdf shake_kdf
#include "lattice/suite_shake.c" // NOLINT(bugprone-suspicious-include)
#undef suite_kdf

void suite_kdf(uint8_t out[32], const uint8_t in[64])
{
    shake_kdf(out, in);
    shake_kdf(out, in);
}
