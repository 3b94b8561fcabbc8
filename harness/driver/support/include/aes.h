/* PQClean's AES. */
#ifndef KB_SUPPORT_AES_H
#define KB_SUPPORT_AES_H

#include "kb_support.h"

#define AES128_KEYBYTES   16
#define AES192_KEYBYTES   24
#define AES256_KEYBYTES   32
#define AESCTR_NONCEBYTES 12
#define AES_BLOCKBYTES    16

typedef struct {
    void *kb_cipher;
} kb_aes;

#define KB_DECLARE_AES(f)                                                                                    \
    typedef kb_aes f##ctx;                                                                                   \
    void f##_ecb_keyexp(kb_aes *, const uint8_t *) KB_SUPPORT(f##_key);                                      \
    void f##_ctr_keyexp(kb_aes *, const uint8_t *) KB_SUPPORT(f##_key);                                      \
    void f##_ecb(uint8_t *, const uint8_t *, size_t, const kb_aes *) KB_SUPPORT(aes_ecb);                    \
    void f##_ctr(uint8_t *, size_t, const uint8_t *, const kb_aes *) KB_SUPPORT(aes_ctr);                    \
    void f##_ctx_release(kb_aes *) KB_SUPPORT(aes_release)

KB_DECLARE_AES(aes128);
KB_DECLARE_AES(aes192);
KB_DECLARE_AES(aes256);

#endif
