/* The two-way Keccak permutation on plain NEON, where a rotation is a shift and a shift-insert. */
#include <arm_neon.h>

#define ROTATE(word, bits)     vsriq_n_u64((word) << (bits), word, 64 - (bits))
#define ROTATE_XOR(a, b, bits) ROTATE((a) ^ (b), bits)

static inline uint64x2_t xor3(uint64x2_t a, uint64x2_t b, uint64x2_t c)
{
    return a ^ b ^ c;
}

static inline uint64x2_t xor_rotated(uint64x2_t a, uint64x2_t b)
{
    return a ^ vsriq_n_u64(b + b, b, 63); /* more pipes add than shift */
}

static inline uint64x2_t chi(uint64x2_t a, uint64x2_t b, uint64x2_t c)
{
    return a ^ (~b & c);
}

#include "keccak_x2.h"
