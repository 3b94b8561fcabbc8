/* Its member, but with DELAY_CYCLES more in each encapsulation. */
#include "kembench.h"

#ifndef DELAY_CYCLES
#define DELAY_CYCLES 0
#endif
#define TEXT(x)   #x
#define NUMBER(x) TEXT(x)

static const kb_descriptor *member;

/* The fences keep the delay from overlapping other work, so that it costs exactly its length. */
static int enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk)
{
    const int status = member->enc(ct, ss, pk);
    uint64_t x = 3;
    __asm__ volatile("lfence\n .rept 20 + " NUMBER(DELAY_CYCLES) " / 3\n imul %0, %0\n .endr\n lfence"
                     : "+r"(x));
    return status;
}

int kb_configure(kb_descriptor *descriptor, const kb_host *host)
{
    member = host->members[0];
    *descriptor = *member;
    descriptor->enc = enc;
    return 0;
}
