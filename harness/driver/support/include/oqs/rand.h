/* liboqs's name for randombytes. */
#ifndef KB_SUPPORT_OQS_RAND_H
#define KB_SUPPORT_OQS_RAND_H

#include "common.h"

void OQS_randombytes(uint8_t *, size_t) __asm__("OQS_randombytes");

#endif
