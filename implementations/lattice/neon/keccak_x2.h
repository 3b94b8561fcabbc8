/* Two Keccak permutations at once, one in each 64-bit lane, with the state in 25 of the 32 registers.
 * Before including this, define the four steps that the SHA3 extension has instructions for:
 *
 *     xor3(a, b, c)             a ^ b ^ c
 *     xor_rotated(a, b)         a ^ (b rotated left by 1)
 *     ROTATE_XOR(a, b, bits)    (a ^ b) rotated left by a constant
 *     chi(a, b, c)              a ^ (~b & c) */
#include "common/keccak.h"
#include "lattice/batch.h"

/* Keeps the steps in the order written, which needs no more registers than there are. */
static inline __attribute__((always_inline)) uint64x2_t in_order(uint64x2_t word)
{
    __asm__ volatile("" : "+w"(word));
    return word;
}

/* Pi moves the words round one cycle of 24. Following it backwards, each word goes to the register that the
 * one before has just left. */
#define MOVE(to, from, bits) b[to] = in_order(ROTATE_XOR(a[from], theta[(from) % 5], bits))

static inline __attribute__((always_inline)) void keccak_round(uint64x2_t a[25], const uint64_t *constant)
{
    uint64x2_t parity[5], theta[5], b[25];
#pragma GCC unroll 5
    for (unsigned x = 0; x < 5; x++)
        parity[x] = in_order(xor3(xor3(a[x], a[x + 5], a[x + 10]), a[x + 15], a[x + 20]));
#pragma GCC unroll 5
    for (unsigned i = 0; i < 5; i++) {
        const unsigned x = 2 * i % 5; /* in this order each parity is finished with soonest */
        theta[x] = in_order(xor_rotated(parity[(x + 4) % 5], parity[(x + 1) % 5]));
    }

    b[0] = in_order(a[0] ^ theta[0]);
    MOVE(10, 1, 1), MOVE(1, 6, 44), MOVE(6, 9, 20), MOVE(9, 22, 61), MOVE(22, 14, 39), MOVE(14, 20, 18);
    MOVE(20, 2, 62), MOVE(2, 12, 43), MOVE(12, 13, 25), MOVE(13, 19, 8), MOVE(19, 23, 56), MOVE(23, 15, 41);
    MOVE(15, 4, 27), MOVE(4, 24, 14), MOVE(24, 21, 2), MOVE(21, 8, 55), MOVE(8, 16, 45), MOVE(16, 5, 36);
    MOVE(5, 3, 28), MOVE(3, 18, 21), MOVE(18, 17, 15), MOVE(17, 11, 10), MOVE(11, 7, 6), MOVE(7, 10, 3);

#pragma GCC unroll 25
    for (unsigned i = 0; i < 25; i++) {
        const uint64x2_t *const row = b + i / 5 * 5;
        a[i] = in_order(chi(b[i], row[(i + 1) % 5], row[(i + 2) % 5]));
    }
    a[0] ^= vld1q_dup_u64(constant);
}

void keccak_f1600_x2(uint64_t *const states[2])
{
    uint64_t *const first = states[0], *const second = states[1];
    uint64x2_t a[25];
#pragma GCC unroll 12
    for (unsigned i = 0; i < 24; i += 2) {
        const uint64x2_t x = vld1q_u64(first + i), y = vld1q_u64(second + i);
        a[i] = vzip1q_u64(x, y), a[i + 1] = vzip2q_u64(x, y);
    }
    a[24] = (uint64x2_t){first[24], second[24]};

#pragma GCC unroll 1
    for (unsigned i = KB_KECCAK_FIRST_ROUND; i < 24; i++)
        keccak_round(a, &kb_keccak_round_constants[i]);

#pragma GCC unroll 12
    for (unsigned i = 0; i < 24; i += 2) {
        vst1q_u64(first + i, vzip1q_u64(a[i], a[i + 1]));
        vst1q_u64(second + i, vzip2q_u64(a[i], a[i + 1]));
    }
    first[24] = a[24][0], second[24] = a[24][1];
}
