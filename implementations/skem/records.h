/* The records that carry SKEM inside another protocol. The format is this project's own.
 *
 *     header = type || LE32(length of the body)
 *     plain  = header || body
 *     sealed = header || AES-256-GCM(body, with the header as associated data) || tag */
#ifndef SKEM_RECORDS_H
#define SKEM_RECORDS_H

#include "kembench_protocol.h"

enum { RECORD_OUTER = 1, RECORD_PK, RECORD_CT, RECORD_CONFIRM, RECORD_PAYLOAD };
enum { RECORD_MAX_BODY = 1 << 24 };

/* Index 0 is from the client to the server. A record's nonce is its number in its direction. */
typedef struct {
    uint8_t key[2][32];
    uint64_t sequence[2];
} channel;

void channel_open(channel *c, const uint8_t key[32]);

/* A record is plain if `c` is NULL. Each of these returns KB_DONE, or KB_FAILED with the cause. */
kb_progress record_send(kb_party *party, channel *c, uint8_t type, const uint8_t *body, size_t len);
/* The record must have this type and length. KB_WAITING, with nothing taken, until it is all there. */
kb_progress record_receive(kb_party *party, channel *c, uint8_t type, uint8_t *body, size_t len);

#endif
