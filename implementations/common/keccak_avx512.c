/* One state on its own is faster in a vector's first lane than in the general registers. This takes the place
 * of the permutation in keccak.c. */
#include <stdint.h>

typedef uint64_t keccak_word __attribute__((vector_size(16)));

#include "keccak_avx512.h"

void kb_keccak_f1600(uint64_t words[25])
{
    keccak_word state[25];
    KECCAK_UNROLLED
    for (unsigned i = 0; i < 25; i++)
        state[i] = (keccak_word){words[i], 0};
    keccak_rounds(state);
    KECCAK_UNROLLED
    for (unsigned i = 0; i < 25; i++) {
        /* Otherwise the compiler first gathers the words into wide vectors. */
        __asm__("vmovq %1, %0" : "=m"(words[i]) : "v"(state[i]));
    }
}
