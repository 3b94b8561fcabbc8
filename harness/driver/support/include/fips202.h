/* PQClean's SHA-3 and SHAKE, with the few names that liboqs adds. */
#ifndef KB_SUPPORT_FIPS202_H
#define KB_SUPPORT_FIPS202_H

#include "kb_support.h"

#define SHAKE128_RATE 168
#define SHAKE256_RATE 136
#define SHA3_256_RATE 136
#define SHA3_384_RATE 104
#define SHA3_512_RATE 72

#define KB_DECLARE_SPONGE(f)                                                                                 \
    typedef kb_hash_state f##incctx;                                                                         \
    void f##_inc_init(kb_hash_state *) KB_SUPPORT(f##_inc_init);                                             \
    void f##_inc_ctx_reset(kb_hash_state *) KB_SUPPORT(f##_inc_init);                                        \
    void f##_inc_absorb(kb_hash_state *, const uint8_t *, size_t) KB_SUPPORT(sha3_absorb);                   \
    void f##_inc_ctx_clone(kb_hash_state *, const kb_hash_state *) KB_SUPPORT(sha3_clone);                   \
    void f##_inc_ctx_release(kb_hash_state *) KB_SUPPORT(sha3_release)

#define KB_DECLARE_SHAKE(f)                                                                                  \
    typedef kb_hash_state f##ctx;                                                                            \
    void f(uint8_t *, size_t, const uint8_t *, size_t) KB_SUPPORT(f);                                        \
    void f##_absorb(kb_hash_state *, const uint8_t *, size_t) KB_SUPPORT(f##_absorb);                        \
    void f##_absorb_once(kb_hash_state *, const uint8_t *, size_t) KB_SUPPORT(f##_absorb);                   \
    void f##_squeezeblocks(uint8_t *, size_t, kb_hash_state *) KB_SUPPORT(sha3_blocks);                      \
    void f##_ctx_clone(kb_hash_state *, const kb_hash_state *) KB_SUPPORT(sha3_clone);                       \
    void f##_ctx_release(kb_hash_state *) KB_SUPPORT(sha3_release);                                          \
    void f##_inc_finalize(kb_hash_state *) KB_SUPPORT(sha3_finish_shake);                                    \
    void f##_inc_squeeze(uint8_t *, size_t, kb_hash_state *) KB_SUPPORT(sha3_squeeze);                       \
    KB_DECLARE_SPONGE(f)

#define KB_DECLARE_SHA3(f)                                                                                   \
    void f(uint8_t *, const uint8_t *, size_t) KB_SUPPORT(f);                                                \
    void f##_inc_finalize(uint8_t *, kb_hash_state *) KB_SUPPORT(sha3_digest);                               \
    KB_DECLARE_SPONGE(f)

KB_DECLARE_SHAKE(shake128);
KB_DECLARE_SHAKE(shake256);
KB_DECLARE_SHA3(sha3_256);
KB_DECLARE_SHA3(sha3_384);
KB_DECLARE_SHA3(sha3_512);

#endif
