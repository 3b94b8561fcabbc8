/* X-Wing (draft-connolly-cfrg-xwing-kem), over whichever builds of ML-KEM-768 and X25519 are its members.
 *
 * The members have no derandomized entry points in common, so their randomness is supplied to them. */
#include <stdio.h>
#include <string.h>

#include "classical/x25519/status.h"
#include "common/keccak.h"
#include "crypto_kem.h"
#include "hybrid/halves.h"
#include "randombytes.h"

enum { SEED_BYTES = 32, POINT_BYTES = 32, PK_M_BYTES = 1184, CT_M_BYTES = 1088, MEMBER_SK_BYTES = 2400 + 32 };
_Static_assert(CRYPTO_PUBLICKEYBYTES == PK_M_BYTES + POINT_BYTES, "pk = pkM || pkX");
_Static_assert(CRYPTO_CIPHERTEXTBYTES == CT_M_BYTES + POINT_BYTES, "ct = ctM || ctX");
_Static_assert(CRYPTO_SECRETKEYBYTES == SEED_BYTES && CRYPTO_BYTES == 32, "sk is a seed");

typedef struct {
    _Alignas(64) uint8_t sk[MEMBER_SK_BYTES];
    _Alignas(64) uint8_t pk[CRYPTO_PUBLICKEYBYTES];
} expanded_key;

static const kb_host *host;

/* The 96 bytes are ML-KEM's d and z, then the X25519 scalar. */
static int expand(uint8_t *pk, uint8_t *member_sk, const uint8_t seed[SEED_BYTES])
{
    uint8_t coins[96];
    kb_shake256(coins, sizeof coins, seed, SEED_BYTES);
    host->supply(coins, sizeof coins);
    const int status = half[PQ]->keypair(pk, member_sk) ||
                       half[CLASSICAL]->keypair(pk + PK_M_BYTES, member_sk + half[PQ]->sk_bytes);
    return host->supply(NULL, 0) || status ? -1 : 0;
}

/* `status` is that of the halves. The draft has no test for an all-zero ssX, so that is no error. */
static int combine(uint8_t *ss, int status, const uint8_t secrets[64], const uint8_t *ct, const uint8_t *pk)
{
    static const uint8_t label[] = {0x5c, 0x2e, 0x2f, 0x2f, 0x5e, 0x5c};
    uint8_t input[64 + 2 * POINT_BYTES + sizeof label];
    if (status != 0 && status != X25519_ZERO) {
        memset(ss, 0, CRYPTO_BYTES);
        return -1;
    }
    memcpy(input, secrets, 64);
    memcpy(input + 64, ct + CT_M_BYTES, POINT_BYTES);
    memcpy(input + 64 + POINT_BYTES, pk + PK_M_BYTES, POINT_BYTES);
    memcpy(input + 64 + 2 * POINT_BYTES, label, sizeof label);
    kb_sha3_256(ss, input, sizeof input);
    return 0;
}

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    uint8_t member_sk[MEMBER_SK_BYTES];
    randombytes(sk, SEED_BYTES);
    return expand(pk, member_sk, sk);
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    uint8_t coins[64], secrets[64];
    randombytes(coins, sizeof coins);
    host->supply(coins, sizeof coins);
    const int status = halves_enc(ct, secrets, pk);
    return combine(ss, host->supply(NULL, 0) ? -1 : status, secrets, ct, pk);
}

static int decapsulate(uint8_t *ss, const uint8_t *ct, const expanded_key *key)
{
    uint8_t secrets[64];
    return combine(ss, halves_dec(secrets, ct, key->sk), secrets, ct, key->pk);
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    expanded_key key;
    if (expand(key.pk, key.sk, sk) == 0)
        return decapsulate(ss, ct, &key);
    memset(ss, 0, CRYPTO_BYTES);
    return -1;
}

/* The samples' keys are expanded once, and known again by their place in the worker's memory. */
static const expanded_key *kept_key(const uint8_t *sk)
{
    enum { KEPT = 256 };
    static expanded_key keys[KEPT];
    static const uint8_t *seeds[KEPT];
    static size_t next;
    for (size_t i = 0; i < KEPT; i++)
        if (seeds[i] == sk)
            return &keys[i];
    next = (next + 1) % KEPT;
    seeds[next] = sk;
    expand(keys[next].pk, keys[next].sk, sk); /* a failure shows when the sample is verified */
    return &keys[next];
}

const uint8_t *hybrid_member_keys(const uint8_t *sk)
{
    return kept_key(sk)->sk;
}

static expanded_key timed_key;
static uint8_t timed_ct[CRYPTO_CIPHERTEXTBYTES], timed_ss[CRYPTO_BYTES];
static kb_sample inputs;

static int prepare_expanded(size_t arg, uint64_t sample)
{
    (void)arg;
    inputs = host->sample(sample);
    timed_key = *kept_key(inputs.sk);
    memcpy(timed_ct, inputs.ct, sizeof timed_ct);
    return 0;
}

static int run_expanded(size_t arg)
{
    (void)arg;
    return decapsulate(timed_ss, timed_ct, &timed_key);
}

static int verify_expanded(size_t arg)
{
    (void)arg;
    return memcmp(timed_ss, inputs.ss, sizeof timed_ss) != 0;
}

const kb_operation kb_operations[] = {
    {"decaps-expanded", 0, 0, half_setup, prepare_expanded, run_expanded, verify_expanded},
    HALVES_OPERATIONS,
    {0},
};

int kb_configure(kb_descriptor *descriptor, const kb_host *given)
{
    kb_descriptor both;
    host = given;
    if (halves_configure(&both, host) != 0)
        return -1;
    if (both.pk_bytes == descriptor->pk_bytes && both.ct_bytes == descriptor->ct_bytes &&
        both.sk_bytes == MEMBER_SK_BYTES && both.ss_bytes == 64 && half[PQ]->pk_bytes == PK_M_BYTES)
        return 0;
    fputs("kembench: the members of X-Wing must have the sizes of ML-KEM-768 and of x25519-dh\n", stderr);
    return -1;
}
