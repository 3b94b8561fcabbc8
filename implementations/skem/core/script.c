/* The function `play`: both sides of every mode, over members that give what a script dictates.
 *
 * In the script a string is a length byte and that many bytes:
 *     n, FE(r), n set-up secrets in the order in which they arise, then any number of
 *     00, secret, ciphertext         a session
 *     01, secret, ciphertext, tag    a message that cca and eph must refuse, with no change of state
 * The output is
 *     FE(1 / r), FE(r^n), FE(G_0), the parallel key, eph's key and chain value, and for each session
 *     FE(G_i), cpa's key, the tag, cca's key, eph's key and chain value. */
#include <string.h>

#include "skem/skem.h"

enum { BAD_SCRIPT = 1, REFUSED, SIDES_DIFFER, NOT_REFUSED };
enum { STATEFUL_MODES = SKEM_EPH + 1, MAX_STRING = 255 };

typedef struct {
    const uint8_t *data;
    size_t len;
} string;

typedef struct {
    skem_scheme scheme;
    skem_state sender, receiver;
    uint8_t key[SKEM_KEY_BYTES], ct[MAX_STRING + SKEM_TAG_BYTES];
} pair;

static string script, dictated_ct;
static uint8_t *output, *output_end;
static int overrun;

static kb_descriptor members[SKEM_MAX_MEMBERS];
static const uint8_t *secrets[SKEM_MAX_MEMBERS];
static uint8_t keys[FE_BYTES + SKEM_MAX_MEMBERS];
static pair pairs[SKEM_PARALLEL + 1];

static const uint8_t *take(size_t len)
{
    static const uint8_t zeros[MAX_STRING];
    overrun |= len > script.len;
    if (overrun)
        return zeros;
    script = (string){script.data + len, script.len - len};
    return script.data - len;
}

static string take_string(void)
{
    const size_t len = *take(1);
    return (string){take(len), len};
}

static void put(const uint8_t *bytes, size_t len)
{
    overrun |= len > (size_t)(output_end - output);
    if (!overrun)
        output = (uint8_t *)memcpy(output, bytes, len) + len;
}

static void put_element(const fe *a)
{
    uint8_t bytes[FE_BYTES];
    fe_encode(bytes, a);
    put(bytes, sizeof bytes);
}

static int dictate_secret(size_t j)
{
    const string secret = take_string();
    secrets[j] = secret.data;
    members[j].ss_bytes = secret.len;
    return secret.len < SKEM_MIN_SECRET || secret.len > SKEM_MAX_SECRET;
}

static int no_keypair(uint8_t *pk, uint8_t *sk)
{
    *pk = *sk = 0;
    return -1;
}

/* Members' keys are one byte each, so a key's place says whose it is. */
static int scripted_dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk)
{
    (void)ct;
    const size_t j = (size_t)(sk - keys) - FE_BYTES;
    memcpy(ss, secrets[j], members[j].ss_bytes);
    return 0;
}

static int scripted_enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk)
{
    memcpy(ct, dictated_ct.data, dictated_ct.len);
    return scripted_dec(ss, ct, pk);
}

static int agree(const pair *p, const uint8_t key[SKEM_KEY_BYTES])
{
    return memcmp(key, p->key, SKEM_KEY_BYTES) == 0 &&
           memcmp(&p->sender, &p->receiver, skem_state_bytes(&p->scheme)) == 0;
}

static int play_setup(void)
{
    const kb_descriptor *list[SKEM_MAX_MEMBERS];
    const size_t n = *take(1);
    if (n < 1 || n > SKEM_MAX_MEMBERS)
        return BAD_SCRIPT;
    memcpy(keys, take(FE_BYTES), FE_BYTES);
    dictated_ct = (string){keys, 0};
    for (size_t step = 1; step <= n; step++) {
        const size_t j = skem_member_at(step, n);
        members[j] = (kb_descriptor){
            .pk_bytes = 1, .sk_bytes = 1, .keypair = no_keypair, .enc = scripted_enc, .dec = scripted_dec};
        list[j] = &members[j];
        if (dictate_secret(j) != 0 || overrun)
            return BAD_SCRIPT;
    }
    memset(pairs, 0, sizeof pairs);
    for (skem_mode mode = SKEM_CPA; mode <= SKEM_PARALLEL; mode++) {
        pair *p = &pairs[mode];
        uint8_t key[SKEM_KEY_BYTES];
        if (skem_define(&p->scheme, mode, list, n) != 0 ||
            skem_setup_encaps(&p->scheme, &p->sender, p->ct, p->key, keys) != 0 ||
            skem_setup_decaps(&p->scheme, &p->receiver, key, p->ct, 0, keys) != 0)
            return REFUSED;
        if (!agree(p, key))
            return SIDES_DIFFER;
    }
    put_element(&pairs[SKEM_CPA].sender.r_inverse);
    put_element(&pairs[SKEM_CPA].sender.r_to_n);
    put_element(&pairs[SKEM_CPA].sender.g);
    put(pairs[SKEM_PARALLEL].key, SKEM_KEY_BYTES);
    put(pairs[SKEM_EPH].key, SKEM_KEY_BYTES);
    put(pairs[SKEM_EPH].sender.chain, SKEM_KEY_BYTES);
    return 0;
}

static int play_session(size_t j)
{
    for (pair *p = pairs; p < pairs + STATEFUL_MODES; p++) {
        uint8_t key[SKEM_KEY_BYTES];
        if (skem_encaps(&p->scheme, &p->sender, p->ct, p->key, keys) != 0 ||
            skem_decaps(&p->scheme, &p->receiver, key, p->ct, skem_ciphertext_bytes(&p->scheme, j), keys) !=
                0)
            return REFUSED;
        if (!agree(p, key))
            return SIDES_DIFFER;
    }
    put_element(&pairs[SKEM_CPA].sender.g);
    put(pairs[SKEM_CPA].key, SKEM_KEY_BYTES);
    put(pairs[SKEM_CCA].ct + dictated_ct.len, SKEM_TAG_BYTES);
    put(pairs[SKEM_CCA].key, SKEM_KEY_BYTES);
    put(pairs[SKEM_EPH].key, SKEM_KEY_BYTES);
    put(pairs[SKEM_EPH].sender.chain, SKEM_KEY_BYTES);
    return 0;
}

static int play_forgery(const uint8_t *tag)
{
    for (pair *p = pairs + SKEM_CCA; p < pairs + STATEFUL_MODES; p++) {
        uint8_t key[SKEM_KEY_BYTES] = {1};
        memcpy(p->ct, dictated_ct.data, dictated_ct.len);
        memcpy(p->ct + dictated_ct.len, tag, SKEM_TAG_BYTES);
        memset(p->key, 0, SKEM_KEY_BYTES);
        if (skem_decaps(&p->scheme, &p->receiver, key, p->ct, dictated_ct.len + SKEM_TAG_BYTES, keys) == 0 ||
            !agree(p, key))
            return NOT_REFUSED;
    }
    return 0;
}

static int play_event(void)
{
    const size_t j = pairs[SKEM_CPA].sender.next;
    const uint8_t forged = *take(1);
    if (forged > 1 || dictate_secret(j) != 0)
        return BAD_SCRIPT;
    dictated_ct = take_string();
    members[j].ct_bytes = dictated_ct.len;
    return forged ? play_forgery(take(SKEM_TAG_BYTES)) : play_session(j);
}

static int play(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    script = (string){in, in_len};
    output = out;
    output_end = out + *out_len;
    overrun = 0;
    int status = play_setup();
    while (status == 0 && !overrun && script.len)
        status = play_event();
    *out_len = (size_t)(output - out);
    return overrun ? BAD_SCRIPT : status;
}

const kb_function kb_functions[] = {{"play", play}, {0}};
