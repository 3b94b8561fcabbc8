/* Two KEMs side by side: keys, ciphertexts and secrets are the first member's, then the second's.
 *
 * With HYBRID_OF_ML_KEM, the first member is ML-KEM and encapsulation makes the key check of FIPS 203. */
#ifndef HYBRID_HALVES_H
#define HYBRID_HALVES_H

#include "kembench.h"

enum { PQ, CLASSICAL };
extern const kb_descriptor *half[2];

/* Sets `half` and the descriptor's sizes. Says why and fails unless the host has two KEMs as members. */
int halves_configure(kb_descriptor *descriptor, const kb_host *host);

/* Each returns 0, -1 for an error in the first half, or else the second half's own error. */
int halves_keypair(uint8_t *pk, uint8_t *sk);
int halves_enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk);
int halves_dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk);

/* Each hybrid defines this: the two members' secret keys, from one of its own. It is never timed. */
const uint8_t *hybrid_member_keys(const uint8_t *sk);

/* The operations that time one half, on the hybrid's own inputs. The argument is PQ or CLASSICAL. */
int half_setup(size_t which);
int half_prepare(size_t which, uint64_t sample);
int half_keygen(size_t which);
int half_encaps(size_t which);
int half_decaps(size_t which);
int half_verify_encaps(size_t which);

// clang-format off
#define HALF_OPERATIONS(name, which) \
    {name "-keygen", 0, which, half_setup, half_prepare, half_keygen, NULL}, \
    {name "-encaps", 0, which, half_setup, half_prepare, half_encaps, half_verify_encaps}, \
    {name "-decaps", 0, which, half_setup, half_prepare, half_decaps, NULL}
// clang-format on
#define HALVES_OPERATIONS HALF_OPERATIONS("pq", PQ), HALF_OPERATIONS("classical", CLASSICAL)

#endif
