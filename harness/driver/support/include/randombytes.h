/* SUPERCOP's returns nothing and counts; PQClean's takes a size_t. */
#ifndef KB_SUPPORT_RANDOMBYTES_H
#define KB_SUPPORT_RANDOMBYTES_H

#include "kb_support.h"

#ifdef SUPERCOP
void randombytes(unsigned char *, unsigned long long) KB_SUPPORT(randombytes);
#else
int randombytes(uint8_t *, size_t) __asm__("PQCLEAN_randombytes");
#endif
extern unsigned long long randombytes_calls KB_SUPPORT(randombytes_calls);
extern unsigned long long randombytes_bytes KB_SUPPORT(randombytes_bytes);

#endif
