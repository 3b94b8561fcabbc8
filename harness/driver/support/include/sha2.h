/* PQClean's SHA-2. */
#ifndef KB_SUPPORT_SHA2_H
#define KB_SUPPORT_SHA2_H

#include "kb_support.h"

#define KB_DECLARE_SHA2(f)                                                                                   \
    typedef kb_hash_state f##ctx;                                                                            \
    void f(uint8_t *, const uint8_t *, size_t) KB_SUPPORT(f);                                                \
    void f##_inc_init(kb_hash_state *) KB_SUPPORT(f##_init);                                                 \
    void f##_inc_blocks(kb_hash_state *, const uint8_t *, size_t) KB_SUPPORT(f##_blocks);                    \
    void f##_inc_finalize(uint8_t *, kb_hash_state *, const uint8_t *, size_t) KB_SUPPORT(f##_finalize);     \
    void f##_inc_ctx_clone(kb_hash_state *, const kb_hash_state *) KB_SUPPORT(sha256_clone);                 \
    void f##_inc_ctx_release(kb_hash_state *) KB_SUPPORT(sha256_release)

KB_DECLARE_SHA2(sha224);
KB_DECLARE_SHA2(sha256);
KB_DECLARE_SHA2(sha384);
KB_DECLARE_SHA2(sha512);

#endif
