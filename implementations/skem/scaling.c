/* Cost against n: one encapsulation by n copies of the manifest's one member. Without a member, the
 * copies do no work, which leaves the combiner's own cost. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/ct.h"
#include "crypto_declassify.h"
#include "skem.h"

enum { IDLE_BYTES = 32, SIZES = 7, MODES = 3 };
_Static_assert(1 << (SIZES - 1) == SKEM_MAX_MEMBERS, "n doubles from 1 to the limit");

typedef struct {
    char name[sizeof "parallel-255"];
    skem_scheme scheme;
    skem_state sender, receiver;
    uint8_t *pk, *sk, *ct, key[SKEM_KEY_BYTES];
} pair;

static pair pairs[MODES * SIZES];
static skem_key_source *key_source;

static int idle_keypair(uint8_t *pk, uint8_t *sk)
{
    *pk = *sk = 0;
    return 0;
}

/* The secret is the ciphertext. It changes with each call, so that the update is put to the test. */
static int idle_enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk)
{
    static uint8_t calls;
    (void)pk;
    memset(ct, ++calls, IDLE_BYTES);
    memset(ss, calls, IDLE_BYTES);
    return 0;
}

static int idle_dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk)
{
    (void)sk;
    memcpy(ss, ct, IDLE_BYTES);
    return 0;
}

static int setup(size_t arg)
{
    pair *p = &pairs[arg];
    const skem_scheme *scheme = &p->scheme;
    p->pk = malloc(scheme->pk_bytes);
    p->sk = malloc(scheme->sk_bytes);
    p->ct = calloc(1, scheme->setup_bytes + SKEM_TAG_BYTES);
    if (!p->pk || !p->sk || !p->ct || skem_keypair(scheme, p->pk, p->sk, key_source) != 0)
        return -1;
    crypto_declassify(p->pk, scheme->pk_bytes); /* it is published */
    return skem_setup_encaps(scheme, &p->sender, p->ct, p->key, p->pk) ||
           skem_setup_decaps(scheme, &p->receiver, p->key, p->ct, scheme->setup_bytes, p->sk);
}

static int run(size_t arg)
{
    pair *p = &pairs[arg];
    return p->scheme.mode == SKEM_PARALLEL ? skem_setup_encaps(&p->scheme, NULL, p->ct, p->key, p->pk)
                                           : skem_encaps(&p->scheme, &p->sender, p->ct, p->key, p->pk);
}

static int verify(size_t arg)
{
    pair *p = &pairs[arg];
    const skem_scheme *scheme = &p->scheme;
    uint8_t key[SKEM_KEY_BYTES];
    const int status =
        scheme->mode == SKEM_PARALLEL
            ? skem_setup_decaps(scheme, NULL, key, p->ct, scheme->setup_bytes, p->sk)
            : skem_decaps(scheme, &p->receiver, key, p->ct, skem_ciphertext_bytes(scheme, 0), p->sk);
    unsigned differ = kb_ct_differ(key, p->key, sizeof key);
    crypto_declassify(&differ, sizeof differ); /* the outcome of a check */
    return status || differ;
}

int kb_configure(kb_descriptor *descriptor, const kb_host *host)
{
    static const kb_descriptor idle = {
        .abi = KB_ABI,
        .pk_bytes = 1,
        .sk_bytes = 1,
        .ct_bytes = IDLE_BYTES,
        .ss_bytes = IDLE_BYTES,
        .keypair = idle_keypair,
        .enc = idle_enc,
        .dec = idle_dec,
    };
    static const skem_mode modes[MODES] = {SKEM_CPA, SKEM_CCA, SKEM_PARALLEL};
    static const char *const mode_names[MODES] = {"cpa", "cca", "parallel"};
    static kb_operation operations[MODES * SIZES + 1];
    const kb_descriptor *copies[SKEM_MAX_MEMBERS];
    if (host->member_count > 1)
        return -1;
    for (size_t j = 0; j < SKEM_MAX_MEMBERS; j++)
        copies[j] = host->member_count ? host->members[0] : &idle;
    key_source = host->stored_keypair;
    for (size_t i = 0; i < MODES * SIZES; i++) {
        const uint8_t n = (uint8_t)(1 << i % SIZES);
        if (skem_define(&pairs[i].scheme, modes[i / SIZES], copies, n) != 0)
            return -1;
        snprintf(pairs[i].name, sizeof pairs[i].name, "%.8s-%d", mode_names[i / SIZES], n);
        operations[i] = (kb_operation){pairs[i].name, KB_DEFAULT, i, setup, NULL, run, verify};
    }
    descriptor->operations = operations;
    return 0;
}
