#include "skem.h"

#include <stdio.h>
#include <string.h>

#include "common/bytes.h"
#include "common/ct.h"
#include "common/keccak.h"
#include "crypto_declassify.h"
#include "mac/mac.h"
#include "randombytes.h"

_Static_assert((int)SKEM_TAG_BYTES == KB_MAC_TAG_BYTES && (int)SKEM_KEY_BYTES == KB_MAC_KEY_BYTES, "KMAC");

/* The first byte of each use of the hash. */
enum { FOR_PARALLEL, FOR_CPA, FOR_CCA, FOR_SESSION_KEY, FOR_CHAIN };

/* A session's results, kept apart from the state until they are known to be right. */
typedef struct {
    uint8_t secret[SKEM_MAX_SECRET];
    fe x, g;
    uint8_t mac_key_and_key[2 * SKEM_KEY_BYTES], tag[SKEM_TAG_BYTES];
} session;

static void wipe(void *data, size_t len)
{
    memset(data, 0, len);
    __asm__ volatile("" : : "r"(data) : "memory");
}

static int refuse(uint8_t key[SKEM_KEY_BYTES])
{
    memset(key, 0, SKEM_KEY_BYTES);
    return -1;
}

/* A member's error is passed on to the caller, so it is public. */
static int failed(int status)
{
    crypto_declassify(&status, sizeof status);
    return status != 0;
}

static int read_r(fe *r, const uint8_t *pk_or_sk)
{
    uint8_t bytes[FE_BYTES];
    memcpy(bytes, pk_or_sk, FE_BYTES);
    crypto_declassify(bytes, FE_BYTES); /* r is in the public key */
    return fe_decode_unit(r, bytes);
}

static void hash_g(uint8_t *out, size_t len, uint8_t domain, const fe *g)
{
    uint8_t input[1 + FE_BYTES] = {domain};
    fe_encode(input + 1, g);
    kb_shake256(out, len, input, sizeof input);
    wipe(input, sizeof input);
}

/* Turns K_i into the session key k_i, and A_(i-1) into A_i. */
static void advance_chain(uint8_t chain[SKEM_KEY_BYTES], uint8_t key[SKEM_KEY_BYTES])
{
    uint8_t input[1 + 2 * SKEM_KEY_BYTES] = {FOR_SESSION_KEY};
    memcpy(input + 1, chain, SKEM_KEY_BYTES);
    memcpy(input + 1 + SKEM_KEY_BYTES, key, SKEM_KEY_BYTES);
    kb_shake256(key, SKEM_KEY_BYTES, input, sizeof input);
    input[0] = FOR_CHAIN;
    memcpy(input + 1 + SKEM_KEY_BYTES, key, SKEM_KEY_BYTES);
    kb_shake256(chain, SKEM_KEY_BYTES, input, sizeof input);
    wipe(input, sizeof input);
}

int skem_define(skem_scheme *scheme, skem_mode mode, const kb_descriptor *const *members, size_t n)
{
    if (n < 1 || n > SKEM_MAX_MEMBERS) {
        fprintf(stderr, "a set has 1 to %d members, not %zu\n", SKEM_MAX_MEMBERS, n);
        return -1;
    }
    *scheme = (skem_scheme){.mode = mode, .n = n, .pk_bytes = FE_BYTES, .sk_bytes = FE_BYTES};
    for (size_t j = 0; j < n; j++) {
        const kb_descriptor *member = members[j];
        if (!member->keypair || member->ss_bytes < SKEM_MIN_SECRET || member->ss_bytes > SKEM_MAX_SECRET) {
            fprintf(stderr, "member %zu is not a KEM with a secret of %d to %d bytes\n", j, SKEM_MIN_SECRET,
                    SKEM_MAX_SECRET);
            return -1;
        }
        scheme->member[j] = member;
        scheme->pk_at[j] = scheme->pk_bytes;
        scheme->sk_at[j] = scheme->sk_bytes;
        scheme->pk_bytes += member->pk_bytes;
        scheme->sk_bytes += member->sk_bytes;
        scheme->setup_bytes += member->ct_bytes;
    }
    return 0;
}

size_t skem_state_bytes(const skem_scheme *scheme)
{
    return offsetof(skem_state, slot) + scheme->n * sizeof(fe);
}

size_t skem_ciphertext_bytes(const skem_scheme *scheme, size_t j)
{
    return scheme->member[j]->ct_bytes + (scheme->mode == SKEM_CPA ? 0 : SKEM_TAG_BYTES);
}

int skem_keypair(const skem_scheme *scheme, uint8_t *pk, uint8_t *sk, skem_key_source *source)
{
    fe r;
    do {
        randombytes(pk, FE_BYTES);
        pk[FE_BYTES - 1] &= 1;
    } while (read_r(&r, pk) != 0);
    fe_encode(pk, &r);
    fe_encode(sk, &r);
    for (size_t j = 0; j < scheme->n; j++)
        if (failed(source(scheme->member[j], pk + scheme->pk_at[j], sk + scheme->sk_at[j])))
            return -1;
    return 0;
}

/* From the slots alone: G_0 by Horner's rule from the newest secret, which is member 0's. */
static void start(const skem_scheme *scheme, skem_state *fresh, uint8_t key[SKEM_KEY_BYTES], const fe *r)
{
    memset(fresh, 0, offsetof(skem_state, slot));
    for (size_t step = scheme->n; step > 0; step--) {
        fe_add(&fresh->g, &fresh->g, &fresh->slot[skem_member_at(step, scheme->n)]);
        fe_mul(&fresh->g, &fresh->g, r);
    }
    if (scheme->mode == SKEM_PARALLEL) {
        hash_g(key, SKEM_KEY_BYTES, FOR_PARALLEL, &fresh->g);
        return;
    }
    fresh->next = skem_member_at(1, scheme->n);
    fe_pow(&fresh->r_to_n, r, scheme->n);
    fe_invert(&fresh->r_inverse, r);
    memset(key, 0, SKEM_KEY_BYTES);
    if (scheme->mode == SKEM_EPH) {
        uint8_t keys[2 * SKEM_KEY_BYTES];
        hash_g(keys, sizeof keys, FOR_CCA, &fresh->g);
        memcpy(key, keys + SKEM_KEY_BYTES, SKEM_KEY_BYTES);
        wipe(keys, sizeof keys);
        advance_chain(fresh->chain, key);
    }
}

/* One of sent and received is NULL. */
static int set_up(const skem_scheme *scheme, skem_state *state, uint8_t key[SKEM_KEY_BYTES], uint8_t *sent,
                  const uint8_t *received, const uint8_t *pk_or_sk)
{
    skem_state fresh;
    uint8_t secret[SKEM_MAX_SECRET];
    fe r;
    int error = read_r(&r, pk_or_sk);
    for (size_t step = 1, at = 0; !error && step <= scheme->n; step++) {
        const size_t j = skem_member_at(step, scheme->n);
        const kb_descriptor *member = scheme->member[j];
        error = failed(sent ? member->enc(sent + at, secret, pk_or_sk + scheme->pk_at[j])
                            : member->dec(secret, received + at, pk_or_sk + scheme->sk_at[j]));
        fe_from_secret(&fresh.slot[j], secret, member->ss_bytes);
        at += member->ct_bytes;
    }
    if (!error) {
        start(scheme, &fresh, key, &r);
        if (scheme->mode != SKEM_PARALLEL)
            memcpy(state, &fresh, skem_state_bytes(scheme));
    }
    wipe(secret, sizeof secret);
    wipe(&fresh, skem_state_bytes(scheme));
    return error ? refuse(key) : 0;
}

int skem_setup_encaps(const skem_scheme *scheme, skem_state *state, uint8_t *ct, uint8_t key[SKEM_KEY_BYTES],
                      const uint8_t *pk)
{
    return set_up(scheme, state, key, ct, NULL, pk);
}

int skem_setup_decaps(const skem_scheme *scheme, skem_state *state, uint8_t key[SKEM_KEY_BYTES],
                      const uint8_t *ct, size_t ct_len, const uint8_t *sk)
{
    return ct_len == scheme->setup_bytes ? set_up(scheme, state, key, NULL, ct, sk) : refuse(key);
}

int skem_refresh(const skem_scheme *scheme, const skem_state *state, uint8_t *pk, uint8_t *sk)
{
    const size_t j = state->next;
    return -failed(scheme->member[j]->keypair(pk + scheme->pk_at[j], sk + scheme->sk_at[j]));
}

/* t_i = MAC(LE64(i) || c_i) */
static int authenticate(session *s, uint64_t i, const uint8_t *ct, size_t len)
{
    uint8_t message[8 + len];
    kb_store64(message, i);
    memcpy(message + 8, ct, len);
    return kb_mac(s->tag, s->mac_key_and_key, message, 8 + len);
}

/* The O(1) update, G_i = x_i r^n + G_(i-1) / r - x_(i-n), and what is derived from it. */
static int derive(const skem_scheme *scheme, const skem_state *state, size_t j, session *s, const uint8_t *ct)
{
    fe newest;
    fe_from_secret(&s->x, s->secret, scheme->member[j]->ss_bytes);
    fe_mul(&newest, &s->x, &state->r_to_n);
    fe_mul(&s->g, &state->g, &state->r_inverse);
    fe_add(&s->g, &s->g, &newest);
    fe_sub(&s->g, &s->g, &state->slot[j]);
    wipe(&newest, sizeof newest);
    if (scheme->mode == SKEM_CPA) {
        hash_g(s->mac_key_and_key + SKEM_KEY_BYTES, SKEM_KEY_BYTES, FOR_CPA, &s->g);
        return 0;
    }
    hash_g(s->mac_key_and_key, sizeof s->mac_key_and_key, FOR_CCA, &s->g);
    return authenticate(s, state->counter + 1, ct, scheme->member[j]->ct_bytes);
}

/* Commits the session, unless it ended in an error. */
static int finish(const skem_scheme *scheme, skem_state *state, size_t j, session *s, int error,
                  uint8_t key[SKEM_KEY_BYTES])
{
    if (!error) {
        state->counter++;
        state->next = skem_member_at(j + 1, scheme->n);
        state->g = s->g;
        state->slot[j] = s->x;
        memcpy(key, s->mac_key_and_key + SKEM_KEY_BYTES, SKEM_KEY_BYTES);
        if (scheme->mode == SKEM_EPH)
            advance_chain(state->chain, key);
    }
    wipe(s, sizeof *s);
    return error ? refuse(key) : 0;
}

int skem_encaps(const skem_scheme *scheme, skem_state *state, uint8_t *ct, uint8_t key[SKEM_KEY_BYTES],
                const uint8_t *pk)
{
    const size_t j = state->next;
    const kb_descriptor *member = scheme->member[j];
    session s;
    fe r;
    const int error = read_r(&r, pk) || failed(member->enc(ct, s.secret, pk + scheme->pk_at[j])) ||
                      derive(scheme, state, j, &s, ct);
    if (!error && scheme->mode != SKEM_CPA)
        memcpy(ct + member->ct_bytes, s.tag, SKEM_TAG_BYTES);
    return finish(scheme, state, j, &s, error, key);
}

int skem_decaps(const skem_scheme *scheme, skem_state *state, uint8_t key[SKEM_KEY_BYTES], const uint8_t *ct,
                size_t ct_len, uint8_t *sk)
{
    const size_t j = state->next;
    const kb_descriptor *member = scheme->member[j];
    session s;
    fe r;
    int error = ct_len != skem_ciphertext_bytes(scheme, j) || read_r(&r, sk) ||
                failed(member->dec(s.secret, ct, sk + scheme->sk_at[j])) || derive(scheme, state, j, &s, ct);
    if (!error && scheme->mode != SKEM_CPA) {
        error = (int)kb_ct_differ(s.tag, ct + member->ct_bytes, SKEM_TAG_BYTES);
        crypto_declassify(&error, sizeof error); /* rejection is explicit */
    }
    if (!error && scheme->mode == SKEM_EPH)
        wipe(sk + scheme->sk_at[j], member->sk_bytes);
    return finish(scheme, state, j, &s, error, key);
}
