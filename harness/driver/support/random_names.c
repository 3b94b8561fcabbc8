/* The other names of randombytes. A shared library of the project may call them too. */
#include <stddef.h>
#include <stdint.h>

int randombytes(unsigned char *out, unsigned long long len);

#pragma GCC visibility push(default)

unsigned long long kb_support_randombytes_calls, kb_support_randombytes_bytes;

void kb_support_randombytes(unsigned char *out, unsigned long long len)
{
    kb_support_randombytes_calls++;
    kb_support_randombytes_bytes += len;
    randombytes(out, len);
}

int PQCLEAN_randombytes(uint8_t *out, size_t len)
{
    return randombytes(out, len);
}

/* What NIST's rng.h declares when it is read as C++. */
int mangled_randombytes(unsigned char *out, unsigned long long len) __asm__("_Z11randombytesPhy");
int mangled_randombytes(unsigned char *out, unsigned long long len)
{
    return randombytes(out, len);
}

int mangled_with_size(unsigned char *out, size_t len) __asm__("_Z11randombytesPhm");
int mangled_with_size(unsigned char *out, size_t len)
{
    return randombytes(out, len);
}

void OQS_randombytes(uint8_t *out, size_t len)
{
    randombytes(out, len);
}

#pragma GCC visibility pop
