/* The sponge of the Keccak Code Package. */
#ifndef KB_SUPPORT_KECCAKSPONGE_H
#define KB_SUPPORT_KECCAKSPONGE_H

#include "../kb_support.h"

typedef struct {
    kb_hash_state kb_state;
    int kb_padded;
} KeccakWidth1600_SpongeInstance;

int KeccakWidth1600_SpongeInitialize(KeccakWidth1600_SpongeInstance *, unsigned, unsigned)
    KB_SUPPORT(KeccakW_init);
int KeccakWidth1600_SpongeAbsorb(KeccakWidth1600_SpongeInstance *, const uint8_t *, size_t)
    KB_SUPPORT(KeccakW_absorb);
int KeccakWidth1600_SpongeAbsorbLastFewBits(KeccakWidth1600_SpongeInstance *, uint8_t)
    KB_SUPPORT(KeccakW_pad);
int KeccakWidth1600_SpongeSqueeze(KeccakWidth1600_SpongeInstance *, uint8_t *, size_t)
    KB_SUPPORT(KeccakW_squeeze);
int KeccakWidth1600_Sponge(unsigned, unsigned, const uint8_t *, size_t, uint8_t, uint8_t *, size_t)
    KB_SUPPORT(KeccakW_all);

#endif
