#include "halves.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "crypto_declassify.h"

const kb_descriptor *half[2];
static const kb_host *host;

/* Where one half's timed calls read and write. */
static struct {
    uint8_t *pk, *sk, *ct, *ss, *peer_ss;
    int proven;
} timed[2];

static uint8_t *aligned(size_t len)
{
    uint8_t *buffer = aligned_alloc(64, (len + 63) & ~(size_t)63);
    if (!buffer)
        abort();
    return buffer;
}

int halves_configure(kb_descriptor *descriptor, const kb_host *given)
{
    host = given;
    if (host->member_count != 2 || !host->members[PQ]->keypair || !host->members[CLASSICAL]->keypair) {
        fputs("kembench: a hybrid has two KEMs as its members, such as [\"my-kem\", \"x25519-dh\"]\n",
              stderr);
        return -1;
    }
    const kb_descriptor *a = half[PQ] = host->members[PQ], *b = half[CLASSICAL] = host->members[CLASSICAL];
    descriptor->pk_bytes = a->pk_bytes + b->pk_bytes;
    descriptor->sk_bytes = a->sk_bytes + b->sk_bytes;
    descriptor->ct_bytes = a->ct_bytes + b->ct_bytes;
    descriptor->ss_bytes = a->ss_bytes + b->ss_bytes;
    return 0;
}

/* A member's error is passed on to the caller, so it is public. */
static int told(int status)
{
    crypto_declassify(&status, sizeof status);
    return status;
}

/* FIPS 203, section 7.2: every 12-bit coefficient, up to the 32 bytes of rho, is below q. */
static int refuses_key(const uint8_t *pk)
{
    uint16_t wrapped = 0;
#ifdef HYBRID_OF_ML_KEM
    enum { Q = 3329 };
    const size_t len = half[PQ]->pk_bytes - 32;
    for (size_t i = 0; i < len; i += 3) {
        wrapped |= (uint16_t)(Q - 1 - (pk[i] | (pk[i + 1] & 15) << 8));
        wrapped |= (uint16_t)(Q - 1 - (pk[i + 1] >> 4 | pk[i + 2] << 4));
    }
#else
    (void)pk;
#endif
    return wrapped >> 15;
}

static int pq_enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk)
{
    return refuses_key(pk) || told(half[PQ]->enc(ct, ss, pk));
}

int halves_keypair(uint8_t *pk, uint8_t *sk)
{
    if (told(host->stored_keypair(half[PQ], pk, sk)))
        return -1;
    return told(host->stored_keypair(half[CLASSICAL], pk + half[PQ]->pk_bytes, sk + half[PQ]->sk_bytes));
}

int halves_enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk)
{
    const kb_descriptor *a = half[PQ];
    if (pq_enc(ct, ss, pk))
        return -1;
    return told(half[CLASSICAL]->enc(ct + a->ct_bytes, ss + a->ss_bytes, pk + a->pk_bytes));
}

int halves_dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk)
{
    const kb_descriptor *a = half[PQ];
    if (told(a->dec(ss, ct, sk)))
        return -1;
    return told(half[CLASSICAL]->dec(ss + a->ss_bytes, ct + a->ct_bytes, sk + a->sk_bytes));
}

/* Lets the hybrid expand the samples' keys now. Just before a sample, that would teach the branch
 * predictor the sample's matrix. */
int half_setup(size_t which)
{
    enum { USUAL_KEYS = 64 };
    (void)which;
    for (uint64_t sample = 0; sample < USUAL_KEYS; sample++)
        hybrid_member_keys(host->sample(sample).sk);
    return 0;
}

int half_prepare(size_t which, uint64_t sample)
{
    const kb_descriptor *own = half[which], *before = which == PQ ? &(kb_descriptor){0} : half[PQ];
    if (!timed[which].pk) {
        timed[which].pk = aligned(own->pk_bytes);
        timed[which].sk = aligned(own->sk_bytes);
        timed[which].ct = aligned(own->ct_bytes);
        timed[which].ss = aligned(own->ss_bytes);
        timed[which].peer_ss = aligned(own->ss_bytes);
    }
    const kb_sample inputs = host->sample(sample);
    memcpy(timed[which].sk, hybrid_member_keys(inputs.sk) + before->sk_bytes, own->sk_bytes);
    memcpy(timed[which].pk, inputs.pk + before->pk_bytes, own->pk_bytes);
    memcpy(timed[which].ct, inputs.ct + before->ct_bytes, own->ct_bytes);
    return 0;
}

int half_keygen(size_t which)
{
    return half[which]->keypair(timed[which].pk, timed[which].sk);
}

int half_encaps(size_t which)
{
    return (which == PQ ? pq_enc : half[which]->enc)(timed[which].ct, timed[which].ss, timed[which].pk);
}

int half_decaps(size_t which)
{
    return half[which]->dec(timed[which].ss, timed[which].ct, timed[which].sk);
}

/* Once per process: a decapsulation after each sample would displace the encapsulation's code. */
int half_verify_encaps(size_t which)
{
    if (timed[which].proven)
        return 0;
    timed[which].proven = 1;
    return half[which]->dec(timed[which].peer_ss, timed[which].ct, timed[which].sk) ||
           memcmp(timed[which].peer_ss, timed[which].ss, half[which]->ss_bytes) != 0;
}
