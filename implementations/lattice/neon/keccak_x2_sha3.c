/* The two-way Keccak permutation with the SHA3 extension. */
#include <arm_neon.h>

#define ROTATE_XOR(a, b, bits) vxarq_u64(a, b, 64 - (bits)) /* the instruction rotates right */

static inline uint64x2_t xor3(uint64x2_t a, uint64x2_t b, uint64x2_t c)
{
    return veor3q_u64(a, b, c);
}

static inline uint64x2_t xor_rotated(uint64x2_t a, uint64x2_t b)
{
    return vrax1q_u64(a, b);
}

static inline uint64x2_t chi(uint64x2_t a, uint64x2_t b, uint64x2_t c)
{
    return vbcaxq_u64(a, c, b);
}

#include "keccak_x2.h"
