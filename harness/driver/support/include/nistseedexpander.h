/* NIST's AES-256-CTR expander. The state fits the 80 bytes that a submission's own rng.h gives it. */
#ifndef KB_SUPPORT_NISTSEEDEXPANDER_H
#define KB_SUPPORT_NISTSEEDEXPANDER_H

#include "kb_support.h"

#define RNG_SUCCESS 0

typedef struct {
    uint64_t kb_used, kb_limit;
    uint8_t kb_key[32], kb_first[16];
} AES_XOF_struct;

int seedexpander_init(AES_XOF_struct *, const uint8_t *, const uint8_t *,
                      size_t) __asm__("seedexpander_init");
int seedexpander(AES_XOF_struct *, uint8_t *, size_t) __asm__("seedexpander");

#endif
