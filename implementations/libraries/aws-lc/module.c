/* AWS-LC compiles its module as one file. These are the parts that ML-KEM and X25519 need. */
#include <stdbool.h>

// clang-format off
#include "fipsmodule/service_indicator/internal.h"
#include "crypto.c" /* its constructor reads the CPU's features, and a linker would leave it out if it stood alone */
#include "fipsmodule/cpucap/cpucap.c"
#include "fipsmodule/cpucap/cpu_intel.c"
#include "fipsmodule/curve25519/curve25519_s2n_bignum_asm.c"
#include "fipsmodule/ml_kem/ml_kem.c"
#include "fipsmodule/sha/keccak1600.c"
#include "fipsmodule/sha/sha3.c"
