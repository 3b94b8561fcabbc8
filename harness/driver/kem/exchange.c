/* Times the key exchanges: each phase by itself, and whole round trips over a connected socket. */
#include "link.h"
#include "parties.h"
#include "protocols.h"
#include "../worker.h"

#include <stdlib.h>
#include <string.h>

enum { CLIENT_START, SERVER, CLIENT_END, PHASES };

static exchange x;
/* Set if the link carries one of the build's own protocols, and no key exchange. */
static const kb_protocol *own_protocol;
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

static void add_key(const uint8_t *key)
{
    for (size_t i = 0; i < SESSION_KEY_BYTES; i++)
        key_sum[i] ^= key[i];
}

/* attach(socket, name of a protocol). Both sides derive the same long-term keys from the pool's seeds. */
void command_attach(const message *m)
{
    static const char *const names[] = {[KE] = "ke", [UAKE] = "uake", [AKE] = "ake"};
    link_attach((int)wire_number(m, 1));
    own_protocol = find_protocol(wire_text(m, 2));
    if (own_protocol)
        return;
    size_t protocol = KE;
    while (protocol <= AKE && strcmp(names[protocol], wire_text(m, 2)) != 0)
        protocol++;
    exchange_init(&x, protocol);
    take_long_term_keys(0);
}

static int round_trip_run(size_t protocol)
{
    if (!x.first || protocol != x.protocol)
        fail("no peer is attached for this protocol");
    const int status = client_start(&x);
    link_send(x.first, x.first_bytes);
    link_receive(x.second, x.second_bytes, 0);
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
    if (own_protocol) {
        serve_protocol(own_protocol);
        return;
    }
    while (link_receive(x.first, x.first_bytes, 1)) {
        if (server_reply(&x) != 0)
            fail("a KEM call returned an error on the server");
        link_send(x.second, x.second_bytes);
        server_derive(&x);
        add_key(x.server_key);
    }
    link_send(key_sum, sizeof key_sum);
}

void command_hang_up(const message *m)
{
    (void)m;
    uint8_t theirs[SESSION_KEY_BYTES];
    link_stop_sending();
    if (own_protocol)
        return;
    link_receive(theirs, sizeof theirs, 0);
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
