/* The stateful KEM combiner of Xu, Gao, Lim, Wang and Chang, over any KEMs.
 *
 * Both parties remember the last secret x of each of n members. Session i runs member i mod n alone,
 * and its key comes from G_i = x_(i-n+1) r + ... + x_i r^n mod 2^521 - 1.
 *
 * Functions return 0, or -1 with a key of zeros and the state as it was. */
#ifndef SKEM_H
#define SKEM_H

#include "field.h"
#include "kembench.h"

enum { SKEM_MAX_MEMBERS = 64, SKEM_KEY_BYTES = 32, SKEM_TAG_BYTES = 16 };
enum { SKEM_MIN_SECRET = 16, SKEM_MAX_SECRET = 64 };

typedef enum {
    SKEM_CPA,
    SKEM_CCA,      /* a tag on each ciphertext, and no step forward unless it is right */
    SKEM_EPH,      /* cca with a fresh key pair for each session, and keys that depend on all earlier ones */
    SKEM_PARALLEL, /* the stateless baseline: set-up alone, as an ordinary KEM */
} skem_mode;

/* pk and sk are r, then each member's key. */
typedef struct {
    skem_mode mode;
    size_t n;
    const kb_descriptor *member[SKEM_MAX_MEMBERS];
    size_t pk_at[SKEM_MAX_MEMBERS], sk_at[SKEM_MAX_MEMBERS];
    size_t pk_bytes, sk_bytes, setup_bytes;
} skem_scheme;

/* The same on both sides. Only the first n slots are used. */
typedef struct {
    uint64_t counter;
    uint64_t next; /* the next session's member, (counter + 1) mod n, kept so that nothing here divides */
    fe r_to_n, r_inverse;
    fe g;
    uint8_t chain[SKEM_KEY_BYTES];
    fe slot[SKEM_MAX_MEMBERS];
} skem_state;

/* Says why and fails unless there are 1 to 64 members, each a KEM with a secret of 16 to 64 bytes. */
int skem_define(skem_scheme *scheme, skem_mode mode, const kb_descriptor *const *members, size_t n);
size_t skem_state_bytes(const skem_scheme *scheme);
/* Of a session with member j, tag included. */
size_t skem_ciphertext_bytes(const skem_scheme *scheme, size_t j);

/* step mod n, for 1 <= step <= n. Set-up and each cycle run the members in the order 1, ..., n - 1, 0. */
static inline size_t skem_member_at(size_t step, size_t n)
{
    return step == n ? 0 : step;
}

/* Gen. The caller says where a member's key pair comes from, since some take minutes to make. */
typedef int skem_key_source(const kb_descriptor *member, uint8_t *pk, uint8_t *sk);
int skem_keypair(const skem_scheme *scheme, uint8_t *pk, uint8_t *sk, skem_key_source *source);

/* Set-up runs every member. It gives a key in eph and parallel, else zeros. parallel ignores state. */
int skem_setup_encaps(const skem_scheme *scheme, skem_state *state, uint8_t *ct, uint8_t key[SKEM_KEY_BYTES],
                      const uint8_t *pk);
int skem_setup_decaps(const skem_scheme *scheme, skem_state *state, uint8_t key[SKEM_KEY_BYTES],
                      const uint8_t *ct, size_t ct_len, const uint8_t *sk);

/* In eph, the holder of the next member's key calls this once before the session, and sends the new
 * part of pk. A rejection keeps the pair for the re-send; on acceptance skem_decaps wipes it from sk. */
int skem_refresh(const skem_scheme *scheme, const skem_state *state, uint8_t *pk, uint8_t *sk);

/* One session. */
int skem_encaps(const skem_scheme *scheme, skem_state *state, uint8_t *ct, uint8_t key[SKEM_KEY_BYTES],
                const uint8_t *pk);
int skem_decaps(const skem_scheme *scheme, skem_state *state, uint8_t key[SKEM_KEY_BYTES], const uint8_t *ct,
                size_t ct_len, uint8_t *sk);

#endif
