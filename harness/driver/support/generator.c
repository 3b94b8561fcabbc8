/* kembench's generator under the symbol KB_GENERATOR. Only the low 32 bits of a length are read, which
 * serves callers that pass an int and those that pass a size_t. */
#include <stdint.h>

#ifdef KB_GENERATOR
int randombytes(unsigned char *out, unsigned long long len);

#ifdef KB_PARAMETERS
__attribute__((visibility("default"))) long generator(KB_PARAMETERS) __asm__(KB_GENERATOR);
long generator(KB_PARAMETERS)
{
    randombytes(out, len);
    return KB_RETURNS;
}
#else
__attribute__((visibility("default"))) long generator(void) __asm__(KB_GENERATOR);
long generator(void)
{
    uint32_t word;
    randombytes((unsigned char *)&word, sizeof word);
    return word >> 1;
}
#endif
#endif
