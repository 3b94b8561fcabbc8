#include "drill.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "transcript.h"

typedef struct {
    const transcript *t;
    const recorded_session *s;
    skem_state state;
    uint8_t *sk, *ct;
} receiver;

static int is_zero(const uint8_t *bytes, size_t len)
{
    return !transcript_differ(bytes, &(uint8_t){0}, 1) && !transcript_differ(bytes, bytes + 1, len - 1);
}

/* Whether there is an error, a key of zeros and no other change. */
static int refuses(receiver *r, const uint8_t *ct, size_t len)
{
    const skem_scheme *scheme = &r->t->scheme;
    uint8_t key[SKEM_KEY_BYTES] = {1};
    return skem_decaps(scheme, &r->state, key, ct, len, r->sk) != 0 && is_zero(key, sizeof key) &&
           !transcript_differ(&r->state, &r->s->before, skem_state_bytes(scheme)) &&
           !transcript_differ(r->sk + FE_BYTES, r->s->sk + FE_BYTES, scheme->sk_bytes - FE_BYTES);
}

static int refuses_flip(receiver *r, size_t at)
{
    memcpy(r->ct, r->s->ct, r->s->ct_bytes);
    r->ct[at] ^= 1;
    return refuses(r, r->ct, r->s->ct_bytes);
}

static int refuses_bad_r(receiver *r)
{
    memset(r->sk, 0, FE_BYTES);
    const int verdict = refuses(r, r->s->ct, r->s->ct_bytes);
    memcpy(r->sk, r->s->sk, FE_BYTES);
    return verdict;
}

static const char *first_fault(receiver *r)
{
    const skem_scheme *scheme = &r->t->scheme;
    const recorded_session *s = r->s, *end = r->t->session + r->t->cycles * scheme->n;
    if (!refuses(r, s->ct, s->ct_bytes - 1))
        return "a short message was not refused cleanly";
    if (!refuses_bad_r(r))
        return "a key with r = 0 was not refused cleanly";
    if (scheme->mode != SKEM_CPA) {
        if (!refuses_flip(r, 0) || !refuses_flip(r, s->ct_bytes - 1))
            return "a tampered message was not refused cleanly";
        for (const recorded_session *other = r->t->session; other < end; other++)
            if (other != s && !refuses(r, other->ct, other->ct_bytes))
                return "a replayed or early message was not refused cleanly";
    }
    uint8_t key[SKEM_KEY_BYTES];
    if (skem_decaps(scheme, &r->state, key, s->ct, s->ct_bytes, r->sk) != 0 ||
        transcript_differ(key, s->key, sizeof key) ||
        transcript_differ(&r->state, &s[1].before, skem_state_bytes(scheme)))
        return "the right message was not accepted";
    const size_t j = s->member;
    if (scheme->mode == SKEM_EPH && !is_zero(r->sk + scheme->sk_at[j], scheme->member[j]->sk_bytes))
        return "the spent secret key was not wiped";
    return NULL;
}

int skem_drill(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    (void)in;
    (void)in_len;
    const transcript *t = transcript_get();
    if (!t) {
        *out_len = (size_t)snprintf((char *)out, *out_len, "the two sides do not agree");
        return -1;
    }
    const char *fault = NULL;
    size_t done = 0;
    while (!fault && done < t->cycles * t->scheme.n) {
        const recorded_session *s = &t->session[done++];
        receiver r = {t, s, s->before, transcript_allocate(t->scheme.sk_bytes),
                      transcript_allocate(s->ct_bytes)};
        memcpy(r.sk, s->sk, t->scheme.sk_bytes);
        fault = first_fault(&r);
        free(r.sk);
        free(r.ct);
    }
    *out_len = fault ? (size_t)snprintf((char *)out, *out_len, "session %zu: %s", done, fault) : 0;
    return fault ? -1 : 0;
}
