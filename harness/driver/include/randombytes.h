#ifndef KEMBENCH_RANDOMBYTES_H
#define KEMBENCH_RANDOMBYTES_H

/* The only source of randomness. Known answers depend on the size of each call. */
void randombytes(unsigned char *kb_out, unsigned long long kb_len);

#endif
