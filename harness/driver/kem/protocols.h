/* KE, UAKE and AKE over the subject KEM. A protocol's number is how many sides it authenticates. */
#ifndef PROTOCOLS_H
#define PROTOCOLS_H

#include <stddef.h>
#include <stdint.h>

enum { KE, UAKE, AKE, SESSION_KEY_BYTES = 32 };

typedef struct {
    size_t protocol;
    const uint8_t *server_pk, *server_sk, *client_pk, *client_sk; /* long-term */
    uint8_t *first, *second;                                      /* the two messages */
    size_t first_bytes, second_bytes;
    uint8_t *ephemeral_sk;
    uint8_t *client_secrets, *server_secrets; /* K_e || K_S || K_C */
    uint8_t client_key[SESSION_KEY_BYTES], server_key[SESSION_KEY_BYTES];
} exchange;

/* Sets the protocol, and makes the buffers the first time. */
void exchange_init(exchange *x, size_t protocol);

/* Each returns 0 if every KEM call did. The server derives its key after it has sent its message. */
int client_start(exchange *x);
int server_reply(exchange *x);
void server_derive(exchange *x);
int client_end(exchange *x);

#endif
