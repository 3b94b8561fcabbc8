#include "transcript.h"

#include <stdlib.h>
#include <string.h>

#include "common/ct.h"
#include "crypto_declassify.h"

static transcript the;
static skem_key_source *key_source;
/* The scheme that is being recorded: stand-ins take the place of the members that nobody asked for. */
static skem_scheme recording;
/* The keys of set-up, then in eph those of each cycle. */
static uint8_t *pks[1 + TRANSCRIPT_EPH_CYCLES], *sks[1 + TRANSCRIPT_EPH_CYCLES], *spent;

void transcript_configure(const skem_scheme *scheme, skem_key_source *source)
{
    the.scheme = *scheme;
    the.cycles = scheme->mode == SKEM_EPH ? TRANSCRIPT_EPH_CYCLES : TRANSCRIPT_CYCLES;
    key_source = source;
}

uint8_t *transcript_allocate(size_t len)
{
    uint8_t *memory = calloc(1, len);
    if (!memory)
        abort();
    return memory;
}

int transcript_differ(const void *a, const void *b, size_t len)
{
    unsigned verdict = kb_ct_differ(a, b, len);
    crypto_declassify(&verdict, sizeof verdict); /* the outcome of a check */
    return (int)verdict;
}

static int no_keypair(uint8_t *pk, uint8_t *sk)
{
    (void)pk, (void)sk;
    return 0;
}

static int no_enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk)
{
    (void)ct, (void)pk;
    memset(ss, 0, SKEM_MIN_SECRET);
    return 0;
}

static int no_dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk)
{
    (void)ct;
    return no_enc(NULL, ss, sk);
}

/* A stand-in takes as much room in keys and messages as its member, and does no work. */
static void choose(uint64_t members)
{
    static kb_descriptor stand_ins[SKEM_MAX_MEMBERS];
    recording = the.scheme;
    for (size_t j = 0; j < recording.n; j++) {
        if (members >> j & 1)
            continue;
        stand_ins[j] = *recording.member[j];
        stand_ins[j].keypair = no_keypair;
        stand_ins[j].enc = no_enc;
        stand_ins[j].dec = no_dec;
        stand_ins[j].ss_bytes = SKEM_MIN_SECRET;
        recording.member[j] = &stand_ins[j];
    }
}

/* Before any member runs: what OpenSSL allocates depends on its secrets, and would move these buffers. */
static void allocate(void)
{
    const skem_scheme *scheme = &the.scheme;
    the.setup_ct = transcript_allocate(scheme->setup_bytes);
    spent = transcript_allocate(scheme->sk_bytes);
    for (size_t set = 0; set <= (scheme->mode == SKEM_EPH ? the.cycles : 0); set++) {
        pks[set] = transcript_allocate(scheme->pk_bytes);
        sks[set] = transcript_allocate(scheme->sk_bytes);
    }
    the.pk = pks[0];
    the.sk = sks[0];
    for (size_t i = 0, member = 0; i < the.cycles * scheme->n; i++) {
        recorded_session *s = &the.session[i];
        s->member = member = skem_member_at(member + 1, scheme->n);
        s->ct_bytes = skem_ciphertext_bytes(scheme, s->member);
        s->ct = transcript_allocate(s->ct_bytes);
    }
}

static int record_setup(skem_state *sender, skem_state *receiver)
{
    const skem_scheme *scheme = &recording;
    uint8_t key[SKEM_KEY_BYTES];
    if (skem_keypair(scheme, the.pk, the.sk, key_source) != 0)
        return -1;
    crypto_declassify(the.pk, scheme->pk_bytes); /* it is published */
    if (skem_setup_encaps(scheme, sender, the.setup_ct, the.setup_key, the.pk) != 0)
        return -1;
    crypto_declassify(the.setup_ct, scheme->setup_bytes); /* it is sent */
    return skem_setup_decaps(scheme, receiver, key, the.setup_ct, scheme->setup_bytes, the.sk) ||
           transcript_differ(key, the.setup_key, sizeof key);
}

static int record_session(recorded_session *s, skem_state *sender, skem_state *receiver, uint8_t *pk,
                          uint8_t *sk)
{
    const skem_scheme *scheme = &recording;
    s->before = *sender;
    s->pk = pk;
    s->sk = sk;
    if (scheme->mode == SKEM_EPH && skem_refresh(scheme, receiver, pk, sk) != 0)
        return -1;
    crypto_declassify(pk, scheme->pk_bytes); /* its new part is sent */
    if (skem_encaps(scheme, sender, s->ct, s->key, pk) != 0)
        return -1;
    crypto_declassify(s->ct, s->ct_bytes); /* it is sent */

    uint8_t key[SKEM_KEY_BYTES];
    memcpy(spent, sk, scheme->sk_bytes);
    const int status = skem_decaps(scheme, receiver, key, s->ct, s->ct_bytes, spent);
    return status || transcript_differ(key, s->key, sizeof key) ||
           transcript_differ(sender, receiver, skem_state_bytes(scheme));
}

static int record(void)
{
    static skem_state sender, receiver;
    const skem_scheme *scheme = &recording;
    allocate();
    if (record_setup(&sender, &receiver) != 0)
        return -1;
    const size_t sessions = the.cycles * scheme->n;
    uint8_t *pk = the.pk, *sk = the.sk;
    for (size_t i = 0, set = 0; i < sessions; i++) {
        if (scheme->mode == SKEM_EPH &&
            sender.next == skem_member_at(1, scheme->n)) { /* a cycle replaces each member's key once */
            set++;
            pk = memcpy(pks[set], pk, scheme->pk_bytes);
            sk = memcpy(sks[set], sk, scheme->sk_bytes);
        }
        if (record_session(&the.session[i], &sender, &receiver, pk, sk) != 0)
            return -1;
    }
    the.session[sessions].before = sender;
    return 0;
}

const transcript *transcript_of(uint64_t members)
{
    static uint64_t real;
    static int status;
    if (members & ~real && status == 0) {
        real = real ? UINT64_MAX : members;
        choose(real);
        status = record();
    }
    return status == 0 ? &the : NULL;
}

const transcript *transcript_get(void)
{
    return transcript_of(UINT64_MAX);
}
