/* PQClean draws its randomness under a name of its own. */
#include <stddef.h>

#include "randombytes.h"

int PQCLEAN_randombytes(unsigned char *out, size_t len)
{
    randombytes(out, len);
    return 0;
}
