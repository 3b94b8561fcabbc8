/* Support functions have private symbols, so they cannot meet a directory's own, in C or in C++.
 * Parameters in these headers are unnamed, because sources define macros as short as p and q. */
#ifndef KB_SUPPORT_KB_SUPPORT_H
#define KB_SUPPORT_KB_SUPPORT_H

#include <stddef.h>
#include <stdint.h>

#define KB_SUPPORT(name) __asm__("kb_support_" #name)

/* Room for a Keccak sponge or a SHA-2 state. */
typedef struct {
    uint64_t kb_words[28];
} kb_hash_state;

#endif
