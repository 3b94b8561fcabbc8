/* A directory's sizes, as its own header computes them. Compiled with its flags, perhaps as C++. */
#include <stddef.h>
#include <stdint.h>

#ifdef KB_HEADER
#include KB_HEADER

extern const size_t kb_sizes[4];
const size_t kb_sizes[4] = {KB_SIZE(PUBLICKEYBYTES), KB_SIZE(SECRETKEYBYTES), KB_SIZE(CIPHERTEXTBYTES),
                            KB_SIZE(BYTES)};
#endif
