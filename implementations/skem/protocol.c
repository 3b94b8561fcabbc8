#include "protocol.h"

#include "classical/x25519/curve.h"
#include "common/bytes.h"
#include "common/keccak.h"
#include "records.h"
#include "tls/endpoint.h"

enum { CLIENT, SERVER };
enum { INDEX_BYTES = 8, FOR_CONNECTION_KEY = 5, MAX_MOVES = 6 };

/* Also the byte that goes into k2. ALONE is the outer protocol without SKEM; its byte derives chained's k0.
 */
typedef enum { ALONE, SERIES, BESIDE, CHAINED } mode;

static const struct {
    const char *name;
    mode mode;
    int over_tls;
} kinds[] = {
    {"outer", ALONE, 0},     {"series", SERIES, 0},   {"beside", BESIDE, 0},
    {"chained", CHAINED, 0}, {"tls-outer", ALONE, 1}, {"tls-series", SERIES, 1},
};
enum { KINDS = sizeof kinds / sizeof *kinds };

/* What one side keeps between connections. Only a confirmed connection changes `state`. */
typedef struct {
    skem_state state;
    int set_up, has_previous;
    uint8_t previous[SKEM_KEY_BYTES]; /* the last connection's k2, which serves one attempt */
    uint8_t *pk, *sk, *body;
} memory;

typedef struct connection connection;

/* Both sides walk the same list of moves. One sends what the other receives. */
typedef struct {
    kb_progress (*make)(connection *c, int sending);
    int sender;
} move;

struct connection {
    kb_party *party;
    memory *own;
    mode mode;
    move moves[MAX_MOVES];
    size_t count, next;
    SSL *ssl;
    uint8_t scalar[X25519_BYTES], point[2][X25519_BYTES];
    uint8_t k0[SKEM_KEY_BYTES], k1[SKEM_KEY_BYTES], k2[SKEM_KEY_BYTES];
    channel under_k0, under_k2;
    skem_state state; /* last, since only its first part is used */
};

static const skem_scheme *scheme;
static uint64_t server_holds;
static skem_key_source *key_source;
static memory memories[KINDS][2];

static void hash_keys(uint8_t out[SKEM_KEY_BYTES], mode m, const uint8_t *first, const uint8_t *second)
{
    uint8_t input[2 + 2 * SKEM_KEY_BYTES] = {FOR_CONNECTION_KEY, (uint8_t)m};
    memcpy(input + 2, first, SKEM_KEY_BYTES);
    if (second)
        memcpy(input + 2 + SKEM_KEY_BYTES, second, SKEM_KEY_BYTES);
    kb_shake256(out, SKEM_KEY_BYTES, input, sizeof input - (second ? 0 : SKEM_KEY_BYTES));
    OPENSSL_cleanse(input, sizeof input);
}

static kb_progress take_k0(connection *c)
{
    if (c->mode == SERIES || c->mode == CHAINED)
        channel_open(&c->under_k0, c->k0);
    return KB_DONE;
}

static kb_progress trade_point(connection *c, int sending, uint8_t *point)
{
    if (!sending)
        return record_receive(c->party, NULL, RECORD_OUTER, point, X25519_BYTES);
    if (x25519_generate(c->scalar, point) != 0)
        return kb_party_fail(c->party, "OpenSSL cannot make an X25519 key");
    return record_send(c->party, NULL, RECORD_OUTER, point, X25519_BYTES);
}

/* The outer protocol x25519 is the key exchange KE over x25519-kem. */
static kb_progress client_point(connection *c, int sending)
{
    return trade_point(c, sending, c->point[CLIENT]);
}

static kb_progress server_point(connection *c, int sending)
{
    const kb_progress progress = trade_point(c, sending, c->point[SERVER]);
    if (progress != KB_DONE)
        return progress;
    const uint8_t *theirs = c->point[sending ? CLIENT : SERVER];
    if (x25519_hashed(c->k0, c->scalar, theirs, c->point[SERVER], c->point[CLIENT]) != 0)
        return kb_party_fail(c->party, "the peer's X25519 key share has low order");
    kb_shake256(c->k0, SKEM_KEY_BYTES, c->k0, SKEM_KEY_BYTES);
    return take_k0(c);
}

static kb_progress tls_handshake(connection *c, int sending)
{
    static tls_settings settings;
    (void)sending;
    if (!settings.client && tls_configure(&settings, NULL, "X25519", c->party) != 0)
        return KB_FAILED;
    const kb_progress progress = tls_step(&settings, &c->ssl, c->party);
    if (progress != KB_DONE)
        return progress;
    if (tls_export(c->ssl, c->k0, "EXPERIMENTAL-kembench-skem") != 0)
        return kb_party_fail(c->party, "OpenSSL cannot export a key");
    return take_k0(c);
}

/* PK and CT records hold the session's number, which is 0 in set-up, and then len bytes. */
static kb_progress trade_numbered(connection *c, int sending, uint8_t type, size_t len)
{
    const uint64_t i = c->own->set_up ? c->own->state.counter + 1 : 0;
    channel *inside = c->mode == BESIDE ? NULL : &c->under_k0;
    uint8_t *body = c->own->body;
    if (sending) {
        kb_store64(body, i);
        return record_send(c->party, inside, type, body, INDEX_BYTES + len);
    }
    const kb_progress progress = record_receive(c->party, inside, type, body, INDEX_BYTES + len);
    if (progress == KB_DONE && kb_load64(body) != i)
        return kb_party_fail(c->party, "a record of session %llu came in session %llu",
                             (unsigned long long)kb_load64(body), (unsigned long long)i);
    return progress;
}

static kb_progress public_key(connection *c, int sending)
{
    memory *own = c->own;
    const size_t j = c->state.next;
    uint8_t *part = own->set_up ? own->pk + scheme->pk_at[j] : own->pk;
    const size_t len = own->set_up ? scheme->member[j]->pk_bytes : scheme->pk_bytes;
    if (sending) {
        if (own->set_up ? skem_refresh(scheme, &c->state, own->pk, own->sk)
                        : skem_keypair(scheme, own->pk, own->sk, key_source))
            return kb_party_fail(c->party, "a member's key generation failed");
        memcpy(own->body + INDEX_BYTES, part, len);
    }
    const kb_progress progress = trade_numbered(c, sending, RECORD_PK, len);
    if (progress == KB_DONE && !sending) {
        memcpy(part, own->body + INDEX_BYTES, len);
        memcpy(own->sk, own->pk, FE_BYTES); /* r, which the server needs for the keys that it will hold */
    }
    return progress;
}

static kb_progress ciphertext(connection *c, int sending)
{
    memory *own = c->own;
    uint8_t *ct = own->body + INDEX_BYTES;
    const size_t len = own->set_up ? skem_ciphertext_bytes(scheme, c->state.next) : scheme->setup_bytes;
    if (sending && (own->set_up ? skem_encaps : skem_setup_encaps)(scheme, &c->state, ct, c->k1, own->pk))
        return kb_party_fail(c->party, "SKEM refused the peer's public key");
    const kb_progress progress = trade_numbered(c, sending, RECORD_CT, len);
    if (progress != KB_DONE)
        return progress;
    if (!sending && (own->set_up ? skem_decaps(scheme, &c->state, c->k1, ct, len, own->sk)
                                 : skem_setup_decaps(scheme, &c->state, c->k1, ct, len, own->sk)))
        return kb_party_fail(c->party, "SKEM refused the ciphertext: it or its public key was changed");
    hash_keys(c->k2, c->mode, c->k0, c->k1);
    channel_open(&c->under_k2, c->k2);
    return KB_DONE;
}

static kb_progress confirm(connection *c, int sending)
{
    return sending ? record_send(c->party, &c->under_k2, RECORD_CONFIRM, c->own->body, 0)
                   : record_receive(c->party, &c->under_k2, RECORD_CONFIRM, c->own->body, 0);
}

static void plan(connection *c, int over_tls)
{
    const int holder = c->own->set_up && server_holds >> c->state.next & 1 ? SERVER : CLIENT;
    const int key_goes_early = c->mode == BESIDE && holder == CLIENT;
    move *next = c->moves;
    if (over_tls) {
        *next++ = (move){tls_handshake, CLIENT};
    } else if (c->mode != CHAINED) {
        *next++ = (move){client_point, CLIENT};
        if (key_goes_early)
            *next++ = (move){public_key, holder};
        *next++ = (move){server_point, SERVER};
    }
    if (c->mode != ALONE) {
        if (!key_goes_early)
            *next++ = (move){public_key, holder};
        *next++ = (move){ciphertext, !holder};
        *next++ = (move){confirm, !holder};
        *next++ = (move){confirm, holder};
    }
    c->count = (size_t)(next - c->moves);
}

static size_t connection_bytes(void)
{
    return offsetof(connection, state) + skem_state_bytes(scheme);
}

static connection *begin(size_t kind, kb_party *party)
{
    memory *own = &memories[kind][party->is_server];
    if (!own->pk) {
        own->pk = calloc(1, scheme->pk_bytes);
        own->sk = calloc(1, scheme->sk_bytes);
        own->body = calloc(1, INDEX_BYTES + scheme->pk_bytes + scheme->setup_bytes + SKEM_TAG_BYTES);
    }
    connection *c = own->pk && own->sk && own->body ? malloc(sizeof *c) : NULL;
    if (!c)
        return NULL;
    memset(c, 0, offsetof(connection, state));
    memcpy(&c->state, &own->state, skem_state_bytes(scheme));
    c->party = party;
    c->own = own;
    /* A chain starts with `series`, and so does one that broke: no record key may be used twice. */
    c->mode = kinds[kind].mode == CHAINED && !own->has_previous ? SERIES : kinds[kind].mode;
    if (c->mode == CHAINED) {
        hash_keys(c->k0, ALONE, own->previous, NULL);
        take_k0(c);
    }
    own->has_previous = 0;
    OPENSSL_cleanse(own->previous, sizeof own->previous);
    plan(c, kinds[kind].over_tls);
    return c;
}

static void commit(const connection *c)
{
    memcpy(&c->own->state, &c->state, skem_state_bytes(scheme));
    memcpy(c->own->previous, c->k2, sizeof c->k2);
    if (!c->own->set_up)
        OPENSSL_cleanse(c->own->sk + FE_BYTES, scheme->sk_bytes - FE_BYTES);
    c->own->set_up = c->own->has_previous = 1;
}

static kb_progress step(size_t kind, kb_party *party)
{
    if (!party->connection)
        party->connection = begin(kind, party);
    connection *c = party->connection;
    if (!c)
        return kb_party_fail(party, "out of memory");
    while (c->next < c->count) {
        const move *m = &c->moves[c->next];
        const kb_progress progress = m->make(c, m->sender == party->is_server);
        if (progress != KB_DONE)
            return progress;
        if (++c->next == c->count && c->mode != ALONE)
            commit(c);
    }
    return KB_DONE;
}

static void close_party(size_t kind, kb_party *party)
{
    (void)kind;
    connection *c = party->connection;
    if (c->next == c->count)
        memcpy(party->key, c->mode == ALONE ? c->k0 : c->k2, SKEM_KEY_BYTES);
    SSL_free(c->ssl);
    OPENSSL_cleanse(c, connection_bytes());
    free(c);
}

const kb_protocol *skem_protocols(const skem_scheme *its_scheme, uint64_t holds, skem_key_source *source)
{
    static kb_protocol protocols[KINDS + 1];
    scheme = its_scheme;
    server_holds = holds;
    key_source = source;
    for (size_t i = 0; i < KINDS; i++)
        protocols[i] = (kb_protocol){kinds[i].name, i, (unsigned)scheme->n, step, close_party};
    return protocols;
}

int skem_protocol_state(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    for (size_t i = 0; i < KINDS; i++) {
        if (strlen(kinds[i].name) != in_len || memcmp(kinds[i].name, in, in_len) != 0)
            continue;
        for (size_t side = CLIENT; side <= SERVER; side++)
            kb_sha3_256(out + 32 * side, (const uint8_t *)&memories[i][side].state, skem_state_bytes(scheme));
        *out_len = 64;
        return 0;
    }
    return -1;
}
