/* Four Keccak permutations at once, one in each 64-bit lane.
 *
 * The states are interleaved afresh for each call, which takes a twentieth of its time. To keep them so would
 * save less than half of that, since each squeezed block must be taken apart and each absorbed one put in. */
#include "common/avx2.h"
#include "common/keccak.h"
#include "keccak_x4_round.h"
#include "lattice/batch.h"

#define TEXT(...)          #__VA_ARGS__
#define EXPANDED_TEXT(...) TEXT(__VA_ARGS__)

/* The shuffles that rotate by 8 bits and by 56. */
static const _Alignas(32) uint64_t byte_orders[2][4] = {
    {0x0605040302010007, 0x0e0d0c0b0a09080f, 0x0605040302010007, 0x0e0d0c0b0a09080f},
    {0x0007060504030201, 0x080f0e0d0c0b0a09, 0x0007060504030201, 0x080f0e0d0c0b0a09},
};

/* A round takes the parity of column x in register x. */
// NOLINTBEGIN(bugprone-macro-parentheses): it is a declarator.
#define PARITY(x)                                                                                            \
    p##x __asm__("ymm" #x) = words[x] ^ words[(x) + 5] ^ words[(x) + 10] ^ words[(x) + 15] ^ words[(x) + 20]
// NOLINTEND(bugprone-macro-parentheses)

/* One round a turn: two are as fast alone, and 3% slower within a KEM. The count of rounds is even, so the
 * state ends where it began. */
static inline void rounds(__m256i words[25])
{
    __m256i frame[30], *other = frame; /* a second state, and theta's words */
    const uint64_t *constant = &kb_keccak_round_constants[KB_KECCAK_FIRST_ROUND];
    register __m256i PARITY(0), PARITY(1), PARITY(2), PARITY(3), PARITY(4);
    // clang-format off
    __asm__ volatile(
        ".p2align 6\n"
        "1:" EXPANDED_TEXT(KECCAK_ROUND(%[in], %[out], %[frame], %[constant], %[orders]))
        "xchg %[in], %[out]; add $8, %[constant]; cmp %[end], %[constant]; jne 1b"
        : [in] "+&r"(words), [out] "+&r"(other), [constant] "+&r"(constant),
          "+x"(p0), "+x"(p1), "+x"(p2), "+x"(p3), "+x"(p4)
        : [frame] "r"(frame), [orders] "r"(byte_orders), [end] "r"(&kb_keccak_round_constants[24])
        : "cc", "memory", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14",
          "xmm15");
    // clang-format on
}

/* Transposes 4 x 4 words. Loads move the halves, since shuffles across them and stores are both scarcer. */
static inline void transpose(void *const to[4], const void *const from[4])
{
#pragma GCC unroll 2
    for (unsigned half = 0; half < 2; half++) {
        const __m256i ac =
            _mm256_loadu2_m128i((const __m128i *)from[2] + half, (const __m128i *)from[0] + half);
        const __m256i bd =
            _mm256_loadu2_m128i((const __m128i *)from[3] + half, (const __m128i *)from[1] + half);
        _mm256_storeu_si256(to[2 * half], _mm256_unpacklo_epi64(ac, bd));
        _mm256_storeu_si256(to[2 * half + 1], _mm256_unpackhi_epi64(ac, bd));
    }
}

void keccak_f1600_x4(uint64_t *const states[4])
{
    uint64_t *const a = states[0], *const b = states[1], *const c = states[2], *const d = states[3];
    __m256i words[25];
#pragma GCC unroll 6
    for (unsigned i = 0; i < 24; i += 4)
        transpose((void *[]){words + i, words + i + 1, words + i + 2, words + i + 3},
                  (const void *[]){a + i, b + i, c + i, d + i});
    words[24] = _mm256_setr_epi64x((long long)a[24], (long long)b[24], (long long)c[24], (long long)d[24]);

    rounds(words);

#pragma GCC unroll 6
    for (unsigned i = 0; i < 24; i += 4)
        transpose((void *[]){a + i, b + i, c + i, d + i},
                  (const void *[]){words + i, words + i + 1, words + i + 2, words + i + 3});
    const __m256i last = words[24];
    a[24] = (uint64_t)last[0], b[24] = (uint64_t)last[1], c[24] = (uint64_t)last[2],
    d[24] = (uint64_t)last[3];
}
