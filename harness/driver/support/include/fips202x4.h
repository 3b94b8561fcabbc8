/* Four SHAKEs at once, as liboqs's copies of Kyber call them. */
#ifndef KB_SUPPORT_FIPS202X4_H
#define KB_SUPPORT_FIPS202X4_H

#include "fips202.h"

typedef struct {
    uint64_t kb_lanes[25][4] __attribute__((aligned(32)));
} kb_four_states;

#define KB_DECLARE_SHAKE_X4(f)                                                                               \
    typedef kb_four_states f##incctx;                                                                        \
    void f##_inc_init(kb_four_states *) KB_SUPPORT(shake128x4_nothing);                                      \
    void f##_inc_ctx_release(kb_four_states *) KB_SUPPORT(shake128x4_nothing);                               \
    void f##_absorb_once(kb_four_states *, const uint8_t *, const uint8_t *, const uint8_t *,                \
                         const uint8_t *, size_t) KB_SUPPORT(f##_absorb);                                    \
    void f##_squeezeblocks(uint8_t *, uint8_t *, uint8_t *, uint8_t *, size_t, kb_four_states *)             \
        KB_SUPPORT(f##_squeeze)

KB_DECLARE_SHAKE_X4(shake128x4);
KB_DECLARE_SHAKE_X4(shake256x4);

#endif
