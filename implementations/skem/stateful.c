/* A set in cpa, cca or eph, as timed operations on its transcript.
 *
 * SKEM_MODE is the mode. In eph, bit j of SKEM_SERVER_HOLDS says that the server holds member j's key,
 * and SKEM_IN_PROTOCOLS adds the round trips of protocol.c. */
#include <stdio.h>
#include <string.h>

#include "crypto_declassify.h"
#include "drill.h"
#include "transcript.h"

#ifdef SKEM_IN_PROTOCOLS
#include "skem/protocol.h"
#endif

#ifndef SKEM_SERVER_HOLDS
#define SKEM_SERVER_HOLDS 0
#endif

enum { MAX_OPERATIONS = 2 * SKEM_MAX_MEMBERS + 6 };

/* One party's work in `count` sessions of a cycle. It decapsulates for the members in `holds`. */
typedef struct {
    size_t first, count;
    uint64_t holds;
    int proven;
} span;

typedef struct {
    skem_state state;
    uint8_t *ct, key[SKEM_KEY_BYTES];
} outcome;

static skem_scheme scheme;
static span spans[MAX_OPERATIONS];
static const transcript *t;
static const recorded_session *cycle;
static outcome outcomes[SKEM_MAX_MEMBERS], setup_outcome;
static uint8_t *pk, *sk, *fresh_pk, *fresh_sk;

static void allocate(void)
{
    pk = transcript_allocate(scheme.pk_bytes);
    sk = transcript_allocate(scheme.sk_bytes);
    fresh_pk = transcript_allocate(scheme.pk_bytes);
    fresh_sk = transcript_allocate(scheme.sk_bytes);
    setup_outcome.ct = transcript_allocate(scheme.setup_bytes);
    for (size_t k = 0; k < scheme.n; k++)
        outcomes[k].ct = transcript_allocate(skem_ciphertext_bytes(&scheme, skem_member_at(k + 1, scheme.n)));
}

static int load(size_t arg)
{
    const span *part = &spans[arg];
    const size_t member = skem_member_at(part->first + 1, scheme.n);
    if (!pk)
        allocate();
    t = part->count == 1 ? transcript_of(UINT64_C(1) << member) : transcript_get();
    return t ? 0 : -1;
}

static int same(const outcome *result, const uint8_t *key, const skem_state *state)
{
    return !transcript_differ(result->key, key, SKEM_KEY_BYTES) &&
           !transcript_differ(&result->state, state, skem_state_bytes(&scheme));
}

static int setup_encaps(size_t arg)
{
    (void)arg;
    return skem_setup_encaps(&scheme, &setup_outcome.state, setup_outcome.ct, setup_outcome.key, t->pk);
}

static int setup_decaps(size_t arg)
{
    (void)arg;
    return skem_setup_decaps(&scheme, &setup_outcome.state, setup_outcome.key, t->setup_ct,
                             scheme.setup_bytes, t->sk);
}

/* An encapsulation is decapsulated once per process: doing so each time would empty the caches. */
static int verify_setup_encaps(size_t arg)
{
    outcome peer;
    if (spans[arg].proven)
        return 0;
    spans[arg].proven = 1;
    crypto_declassify(setup_outcome.ct, scheme.setup_bytes); /* it is sent */
    return skem_setup_decaps(&scheme, &peer.state, peer.key, setup_outcome.ct, scheme.setup_bytes, t->sk) ||
           !same(&setup_outcome, peer.key, &peer.state);
}

static int verify_setup_decaps(size_t arg)
{
    (void)arg;
    return !same(&setup_outcome, t->setup_key, &t->session[0].before);
}

static int holds(const span *part, size_t k)
{
    return (int)(part->holds >> cycle[k].member & 1);
}

static int prepare(size_t arg, uint64_t sample)
{
    static const uint8_t *copied;
    const span *part = &spans[arg];
    if (copied != t->pk) { /* a new recording has new keys */
        copied = t->pk;
        memcpy(pk, t->pk, scheme.pk_bytes);
        memcpy(sk, t->sk, scheme.sk_bytes);
    }
    cycle = &t->session[(sample & (t->cycles - 1)) * scheme.n];
    for (size_t k = part->first; k < part->first + part->count; k++) {
        const size_t j = cycle[k].member;
        memcpy(&outcomes[k].state, &cycle[k].before, skem_state_bytes(&scheme));
        if (scheme.mode != SKEM_EPH)
            continue;
        memcpy(sk + scheme.sk_at[j], cycle[k].sk + scheme.sk_at[j], scheme.member[j]->sk_bytes);
        if (!holds(part, k))
            memcpy(pk + scheme.pk_at[j], cycle[k].pk + scheme.pk_at[j], scheme.member[j]->pk_bytes);
    }
    return 0;
}

/* In eph the holder makes a key pair, but then decapsulates the recorded message with the recorded
 * pair. The work is the same, and the peer's encapsulation stays out of the timed call. */
static int run(size_t arg)
{
    const span *part = &spans[arg];
    int status = 0;
    for (size_t k = part->first; k < part->first + part->count; k++) {
        outcome *result = &outcomes[k];
        if (!holds(part, k)) {
            status |= skem_encaps(&scheme, &result->state, result->ct, result->key, pk);
            continue;
        }
        if (scheme.mode == SKEM_EPH)
            status |= skem_refresh(&scheme, &result->state, fresh_pk, fresh_sk);
        status |= skem_decaps(&scheme, &result->state, result->key, cycle[k].ct, cycle[k].ct_bytes, sk);
    }
    return status;
}

static int peer_agrees(size_t k)
{
    outcome peer = {.state = cycle[k].before};
    crypto_declassify(outcomes[k].ct, cycle[k].ct_bytes); /* it is sent */
    return skem_decaps(&scheme, &peer.state, peer.key, outcomes[k].ct, cycle[k].ct_bytes, sk) == 0 &&
           same(&outcomes[k], peer.key, &peer.state);
}

static int verify(size_t arg)
{
    span *part = &spans[arg];
    int right = 1;
    for (size_t k = part->first; k < part->first + part->count; k++)
        right &= holds(part, k) ? same(&outcomes[k], cycle[k].key, &cycle[k + 1].before)
                                : part->proven || peer_agrees(k);
    part->proven = 1;
    return !right;
}

static kb_operation operations[MAX_OPERATIONS + 1] = {
    {"setup-encaps", KB_DEFAULT, 0, load, NULL, setup_encaps, verify_setup_encaps},
    {"setup-decaps", KB_DEFAULT, 1, load, NULL, setup_decaps, verify_setup_decaps},
};

static void add(const char *name, size_t first, size_t count, uint64_t held)
{
    size_t i = 0;
    while (operations[i].name)
        i++;
    spans[i] = (span){first, count, held, 0};
    operations[i] = (kb_operation){name, KB_DEFAULT | KB_STEPS(count), i, load, prepare, run, verify};
}

static const kb_operation *list_operations(void)
{
    static char names[SKEM_MAX_MEMBERS][2][sizeof "round-255-encaps"];
    const uint64_t none = 0, all = ~none, server = SKEM_SERVER_HOLDS;
    const size_t n = scheme.n;
    add("encaps", 0, n, none);
    add("decaps", 0, n, all);
    if (scheme.mode == SKEM_EPH) {
        add("kex-client", 0, n, ~server);
        add("kex-server", 0, n, server);
    }
    for (size_t j = 0; j < n; j++) {
        const size_t place = (j ? j : n) - 1; /* a cycle starts with member 1 */
        snprintf(names[j][0], sizeof names[j][0], "round-%d-encaps", (uint8_t)j);
        snprintf(names[j][1], sizeof names[j][1], "round-%d-decaps", (uint8_t)j);
        add(names[j][0], place, 1, none);
        add(names[j][1], place, 1, all);
    }
    return operations;
}

static const kb_fact *list_facts(void)
{
    static kb_fact facts[6];
    uint64_t cycle_bytes = scheme.mode == SKEM_EPH ? scheme.pk_bytes - FE_BYTES : 0;
    for (size_t j = 0; j < scheme.n; j++)
        cycle_bytes += skem_ciphertext_bytes(&scheme, j);
    facts[0] = (kb_fact){"members", scheme.n};
    facts[1] = (kb_fact){"state-bytes", skem_state_bytes(&scheme)};
    facts[2] = (kb_fact){"setup-bytes", scheme.setup_bytes};
    facts[3] = (kb_fact){"cycle-bytes", cycle_bytes};
    facts[4] = (kb_fact){"key-bits", 8 * SKEM_KEY_BYTES};
    return facts;
}

const kb_function kb_functions[] = {
    {"drill", skem_drill},
#ifdef SKEM_IN_PROTOCOLS
    {"protocol-state", skem_protocol_state},
#endif
    {0},
};

int kb_configure(kb_descriptor *descriptor, const kb_host *host)
{
    if (skem_define(&scheme, SKEM_MODE, host->members, host->member_count) != 0)
        return -1;
    transcript_configure(&scheme, host->stored_keypair);
    descriptor->operations = list_operations();
    descriptor->facts = list_facts();
#ifdef SKEM_IN_PROTOCOLS
    descriptor->protocols = skem_protocols(&scheme, SKEM_SERVER_HOLDS, host->stored_keypair);
#endif
    return 0;
}
