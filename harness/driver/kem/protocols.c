#include "protocols.h"

#include "common/keccak.h"
#include "../worker.h"

void exchange_init(exchange *x, size_t protocol)
{
    require_kem();
    if (protocol > AKE)
        fail("unknown protocol %zu", protocol);
    if (!x->first) {
        x->first = allocate(subject->pk_bytes + subject->ct_bytes);
        x->second = allocate(2 * subject->ct_bytes);
        x->ephemeral_sk = allocate(subject->sk_bytes);
        x->client_secrets = allocate(3 * subject->ss_bytes);
        x->server_secrets = allocate(3 * subject->ss_bytes);
    }
    x->protocol = protocol;
    x->first_bytes = subject->pk_bytes + (protocol >= UAKE ? subject->ct_bytes : 0);
    x->second_bytes = (protocol == AKE ? 2 : 1) * subject->ct_bytes;
}

static void derive(uint8_t *key, const uint8_t *secrets, size_t protocol)
{
    kb_shake256(key, SESSION_KEY_BYTES, secrets, (protocol + 1) * subject->ss_bytes);
}

int client_start(exchange *x)
{
    int status = subject->keypair(x->first, x->ephemeral_sk);
    if (x->protocol >= UAKE)
        status |=
            subject->enc(x->first + subject->pk_bytes, x->client_secrets + subject->ss_bytes, x->server_pk);
    return status;
}

int server_reply(exchange *x)
{
    const size_t ss = subject->ss_bytes;
    int status = 0;
    if (x->protocol >= UAKE)
        status |= subject->dec(x->server_secrets + ss, x->first + subject->pk_bytes, x->server_sk);
    status |= subject->enc(x->second, x->server_secrets, x->first);
    if (x->protocol == AKE)
        status |= subject->enc(x->second + subject->ct_bytes, x->server_secrets + 2 * ss, x->client_pk);
    return status;
}

void server_derive(exchange *x)
{
    derive(x->server_key, x->server_secrets, x->protocol);
}

int client_end(exchange *x)
{
    const size_t ss = subject->ss_bytes;
    int status = subject->dec(x->client_secrets, x->second, x->ephemeral_sk);
    if (x->protocol == AKE)
        status |= subject->dec(x->client_secrets + 2 * ss, x->second + subject->ct_bytes, x->client_sk);
    derive(x->client_key, x->client_secrets, x->protocol);
    return status;
}
