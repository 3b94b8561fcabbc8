/* Times the key exchanges: each phase by itself, and whole round trips over a connected socket. */
#include "protocols.h"
#include "../worker.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { CLIENT_START, SERVER, CLIENT_END, PHASES };

static exchange x;
static int peer = -1;
/* The xor of all session keys so far. The two sides compare theirs when the client hangs up. */
static uint8_t key_sum[SESSION_KEY_BYTES];

static void take_long_term_keys(uint64_t sample)
{
    const pool_item server = pool_get(sample), client = pool_get(sample + SAMPLE_BLOCK + 1);
    x.server_pk = server.pk;
    x.server_sk = server.sk;
    x.client_pk = client.pk;
    x.client_sk = client.sk;
}

static int run_phases(size_t from, size_t to)
{
    int status = 0;
    for (size_t phase = from; phase < to; phase++) {
        if (phase == SERVER) {
            status |= server_reply(&x);
            server_derive(&x);
        } else {
            status |= phase == CLIENT_START ? client_start(&x) : client_end(&x);
        }
    }
    return status;
}

/* A phase's argument is protocol * PHASES + phase. The other phases run around it, untimed. */
static int phase_prepare(size_t arg, uint64_t sample)
{
    exchange_init(&x, arg / PHASES);
    take_long_term_keys(sample);
    return run_phases(0, arg % PHASES);
}

static int phase_run(size_t arg)
{
    return run_phases(arg % PHASES, arg % PHASES + 1);
}

static int phase_verify(size_t arg)
{
    return run_phases(arg % PHASES + 1, PHASES) || memcmp(x.client_key, x.server_key, SESSION_KEY_BYTES) != 0;
}

/* exchange(protocol) -> (message 1, message 2, client's key, server's key), with fresh long-term keys. */
void command_exchange(const message *m)
{
    exchange_init(&x, wire_number(m, 1));
    const size_t pk = subject->pk_bytes, pair = pk + subject->sk_bytes;
    uint8_t *keys = allocate(2 * pair);
    int status = 0;
    for (size_t side = 0; side < x.protocol; side++)
        status |= subject->keypair(keys + side * pair, keys + side * pair + pk);
    x.server_pk = keys;
    x.server_sk = keys + pk;
    x.client_pk = keys + pair;
    x.client_sk = keys + pair + pk;
    if (status | run_phases(0, PHASES))
        fail("a KEM call returned an error during the key exchange");
    wire_put(x.first, x.first_bytes);
    wire_put(x.second, x.second_bytes);
    wire_put(x.client_key, SESSION_KEY_BYTES);
    wire_put(x.server_key, SESSION_KEY_BYTES);
    free(keys);
}

static _Noreturn void fail_on_socket(void)
{
    if (errno == EAGAIN)
        fail("the peer stalled");
    fail("the peer closed the connection early (%s)", strerror(errno));
}

static void send_all(const uint8_t *data, size_t len)
{
    for (size_t done = 0; done < len;) {
        const ssize_t put = send(peer, data + done, len - done, 0);
        if (put >= 0)
            done += (size_t)put;
        else if (errno != EINTR)
            fail_on_socket();
    }
}

/* Returns 0 if the peer hung up where `may_end` allows it, before the first byte. */
static int receive_all(uint8_t *data, size_t len, int may_end)
{
    for (size_t done = 0; done < len;) {
        const ssize_t got = recv(peer, data + done, len - done, 0);
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 && may_end && done == 0)
            return 0;
        else if (got == 0)
            fail("the peer closed the connection early, after %zu of %zu bytes", done, len);
        else if (errno != EINTR)
            fail_on_socket();
    }
    return 1;
}

static void add_key(const uint8_t *key)
{
    for (size_t i = 0; i < SESSION_KEY_BYTES; i++)
        key_sum[i] ^= key[i];
}

/* attach(socket, protocol). Both sides derive the same long-term keys from the pool's fixed seeds. */
void command_attach(const message *m)
{
    peer = (int)wire_number(m, 1);
    exchange_init(&x, wire_number(m, 2));
    take_long_term_keys(0);
}

static int round_trip_run(size_t protocol)
{
    if (peer < 0 || protocol != x.protocol)
        fail("no peer is attached for this protocol");
    const int status = client_start(&x);
    send_all(x.first, x.first_bytes);
    receive_all(x.second, x.second_bytes, 0);
    return status | client_end(&x);
}

static int round_trip_verify(size_t protocol)
{
    (void)protocol;
    add_key(x.client_key);
    return 0;
}

/* serve() answers until the client hangs up. */
void command_serve(const message *m)
{
    (void)m;
    random_seed(clock_read());
    while (receive_all(x.first, x.first_bytes, 1)) {
        if (server_reply(&x) != 0)
            fail("a KEM call returned an error on the server");
        send_all(x.second, x.second_bytes);
        server_derive(&x);
        add_key(x.server_key);
    }
    send_all(key_sum, sizeof key_sum);
}

void command_hang_up(const message *m)
{
    (void)m;
    uint8_t theirs[SESSION_KEY_BYTES];
    shutdown(peer, SHUT_WR);
    receive_all(theirs, sizeof theirs, 0);
    if (memcmp(theirs, key_sum, sizeof key_sum) != 0)
        fail("the client and the server derived different keys");
}

// clang-format off
#define PHASE(name, protocol, phase) \
    {name, 0, (protocol) * PHASES + (phase), NULL, phase_prepare, phase_run, phase_verify}
#define PROTOCOL(name, protocol) \
    PHASE(name "-client-start", protocol, CLIENT_START), \
    PHASE(name "-server", protocol, SERVER), \
    PHASE(name "-client-end", protocol, CLIENT_END), \
    {name "-rtt", OPERATION_ON_WALL_CLOCK, protocol, NULL, NULL, round_trip_run, round_trip_verify}
// clang-format on

const kb_operation exchange_operations[] = {
    PROTOCOL("ke", KE), PROTOCOL("uake", UAKE), PROTOCOL("ake", AKE), {0}};
