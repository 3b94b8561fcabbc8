#include "records.h"

#include <openssl/evp.h>

#include "common/bytes.h"
#include "common/keccak.h"

enum { HEADER_BYTES = 5, TAG_BYTES = 16, FOR_CHANNEL = 6 };
enum { OPEN, SEAL };

static const char *const names[] = {"", "outer", "PK", "CT", "CONFIRM", "payload"};

void channel_open(channel *c, const uint8_t key[32])
{
    uint8_t input[1 + 32] = {FOR_CHANNEL};
    memcpy(input + 1, key, 32);
    kb_shake256((uint8_t *)c->key, sizeof c->key, input, sizeof input);
    c->sequence[0] = c->sequence[1] = 0;
}

static EVP_CIPHER_CTX *cipher(void)
{
    static EVP_CIPHER_CTX *context;
    if (!context) {
        context = EVP_CIPHER_CTX_new();
        if (context) /* a failure shows on first use */
            EVP_CipherInit_ex2(context, EVP_aes_256_gcm(), NULL, NULL, SEAL, NULL);
    }
    return context;
}

/* The tag follows the len bytes of `out` when sealing, and those of `in` when opening. 1 is success. */
static int apply(channel *c, int from_server, int direction, const uint8_t *header, uint8_t *out,
                 const uint8_t *in, size_t len)
{
    EVP_CIPHER_CTX *x = cipher();
    uint8_t nonce[12] = {0};
    int written = 0;
    kb_store64(nonce, c->sequence[from_server]++);
    return x && EVP_CipherInit_ex2(x, NULL, c->key[from_server], nonce, direction, NULL) &&
           (direction == SEAL ||
            EVP_CIPHER_CTX_ctrl(x, EVP_CTRL_AEAD_SET_TAG, TAG_BYTES, (void *)(in + len))) &&
           EVP_CipherUpdate(x, NULL, &written, header, HEADER_BYTES) &&
           (!len || EVP_CipherUpdate(x, out, &written, in, (int)len)) &&
           EVP_CipherFinal_ex(x, out, &written) &&
           (direction == OPEN || EVP_CIPHER_CTX_ctrl(x, EVP_CTRL_AEAD_GET_TAG, TAG_BYTES, out + len));
}

kb_progress record_send(kb_party *party, channel *c, uint8_t type, const uint8_t *body, size_t len)
{
    if (len > RECORD_MAX_BODY)
        return kb_party_fail(party, "a record holds at most %d bytes, not %zu", RECORD_MAX_BODY, len);
    uint8_t *record = kb_queue_add(&party->out, HEADER_BYTES + len + (c ? TAG_BYTES : 0));
    record[0] = type;
    kb_store32(record + 1, (uint32_t)len);
    if (!c)
        memcpy(record + HEADER_BYTES, body, len);
    else if (!apply(c, party->is_server, SEAL, record, record + HEADER_BYTES, body, len))
        return kb_party_fail(party, "OpenSSL cannot seal a record");
    return KB_DONE;
}

kb_progress record_receive(kb_party *party, channel *c, uint8_t type, uint8_t *body, size_t len)
{
    const size_t whole = HEADER_BYTES + len + (c ? TAG_BYTES : 0);
    if (kb_queue_length(&party->in) < HEADER_BYTES)
        return KB_WAITING;
    const uint8_t *record = party->in.data + party->in.start;
    if (record[0] != type)
        return kb_party_fail(party, "a record of type %d came in place of the %s record", record[0],
                             names[type]);
    if (kb_load32(record + 1) != len)
        return kb_party_fail(party, "the %s record has %lu bytes, not %zu", names[type],
                             (unsigned long)kb_load32(record + 1), len);
    if (kb_queue_length(&party->in) < whole)
        return KB_WAITING;
    kb_queue_take(&party->in, whole);
    if (!c)
        memcpy(body, record + HEADER_BYTES, len);
    else if (!apply(c, !party->is_server, OPEN, record, body, record + HEADER_BYTES, len))
        return kb_party_fail(party, "the %s record has a wrong tag: it was changed or replayed", names[type]);
    return KB_DONE;
}
