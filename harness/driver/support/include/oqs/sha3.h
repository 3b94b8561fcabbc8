/* liboqs's SHA-3 and SHAKE. */
#ifndef KB_SUPPORT_OQS_SHA3_H
#define KB_SUPPORT_OQS_SHA3_H

#include "common.h"

#define OQS_SHA3_SHAKE128_RATE 168
#define OQS_SHA3_SHAKE256_RATE 136
#define OQS_SHA3_SHA3_256_RATE 136
#define OQS_SHA3_SHA3_384_RATE 104
#define OQS_SHA3_SHA3_512_RATE 72

#define KB_DECLARE_OQS_SPONGE(f)                                                                             \
    typedef kb_hash_state OQS_SHA3_##f##_inc_ctx;                                                            \
    void OQS_SHA3_##f##_inc_init(kb_hash_state *) KB_SUPPORT(f##_inc_init);                                  \
    void OQS_SHA3_##f##_inc_ctx_reset(kb_hash_state *) KB_SUPPORT(f##_inc_init);                             \
    void OQS_SHA3_##f##_inc_absorb(kb_hash_state *, const uint8_t *, size_t) KB_SUPPORT(sha3_absorb);        \
    void OQS_SHA3_##f##_inc_ctx_clone(kb_hash_state *, const kb_hash_state *) KB_SUPPORT(sha3_clone);        \
    void OQS_SHA3_##f##_inc_ctx_release(kb_hash_state *) KB_SUPPORT(sha3_release)

#define KB_DECLARE_OQS_SHAKE(f)                                                                              \
    void OQS_SHA3_##f(uint8_t *, size_t, const uint8_t *, size_t) KB_SUPPORT(f);                             \
    void OQS_SHA3_##f##_inc_finalize(kb_hash_state *) KB_SUPPORT(sha3_finish_shake);                         \
    void OQS_SHA3_##f##_inc_squeeze(uint8_t *, size_t, kb_hash_state *) KB_SUPPORT(sha3_squeeze);            \
    KB_DECLARE_OQS_SPONGE(f)

#define KB_DECLARE_OQS_SHA3(f)                                                                               \
    void OQS_SHA3_##f(uint8_t *, const uint8_t *, size_t) KB_SUPPORT(f);                                     \
    void OQS_SHA3_##f##_inc_finalize(uint8_t *, kb_hash_state *) KB_SUPPORT(sha3_digest);                    \
    KB_DECLARE_OQS_SPONGE(f)

KB_DECLARE_OQS_SHAKE(shake128);
KB_DECLARE_OQS_SHAKE(shake256);
KB_DECLARE_OQS_SHA3(sha3_256);
KB_DECLARE_OQS_SHA3(sha3_384);
KB_DECLARE_OQS_SHA3(sha3_512);

#endif
