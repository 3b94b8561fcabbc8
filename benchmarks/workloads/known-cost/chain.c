/* 50,000 dependent instructions of one cycle each. The probe's chain is of multiplications. */
#include "kembench.h"

static int run(size_t rounds)
{
    uint64_t x = 1;
    __asm__ volatile("1: .rept 50\n rol $1, %0\n not %0\n .endr\n dec %1\n jnz 1b"
                     : "+r"(x), "+r"(rounds)
                     :
                     : "cc");
    return 0;
}

const kb_operation kb_operations[] = {{"chain", KB_DEFAULT, 500, NULL, NULL, run, NULL}, {0}};
