/* A directory's sizes, as its own header computes them. Compiled with its flags, perhaps as C++. */
#include <stddef.h>
#include <stdint.h>

#ifdef KB_PK
extern const size_t kb_sizes[4];
const size_t kb_sizes[4] = {KB_PK, KB_SK, KB_CT, KB_SS};

/* Where SUPERCOP's checksum changes a ciphertext. Like it, this puts no parentheses round the size. */
uint64_t kb_position(uint64_t) __asm__("kb_position");
uint64_t kb_position(uint64_t kb_word)
{
    return kb_word % KB_CT;
}
#endif
