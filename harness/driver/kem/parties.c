/* Runs one side of a protocol: over the link, or a step at a time for the harness.
 *
 * One socket carries many connections in turn. The client puts the byte CONNECT before each, where TCP
 * would have its own handshake, so that a server which speaks first cannot start before the clock does.
 * After each sample it sends COMPARE, and waits for the xor of the server's session keys. So a wrong key
 * is found at once, and the server is idle when the next sample starts. */
#include "parties.h"

#include "link.h"
#include "../worker.h"

enum { CONNECT = 'C', COMPARE = 'K', CHUNK_BYTES = 1 << 16 };

static kb_party parties[2] = {{.is_server = 0}, {.is_server = 1}};
static kb_party *const client = &parties[0], *const server = &parties[1];
static uint8_t party_key_sum[KB_SESSION_KEY_BYTES];

static void flush(kb_party *party)
{
    const size_t len = kb_queue_length(&party->out);
    if (len)
        link_send(kb_queue_take(&party->out, len), len);
}

/* Returns 0 if the peer has hung up. */
static size_t fill(kb_party *party)
{
    const size_t got = link_receive_some(kb_queue_add(&party->in, CHUNK_BYTES), CHUNK_BYTES);
    party->in.end -= CHUNK_BYTES - got;
    return got;
}

/* Returns when this side is done. Its last flight is then still to be sent. */
static void converse(const kb_protocol *protocol, kb_party *party)
{
    for (;;) {
        const kb_progress progress = protocol->step(protocol->arg, party);
        if (progress == KB_DONE)
            return;
        if (progress == KB_FAILED)
            fail("%s", party->error);
        flush(party);
        if (!fill(party))
            fail("the peer closed the connection early");
    }
}

static void close_party(const kb_protocol *protocol, kb_party *party)
{
    memset(party->key, 0, sizeof party->key);
    if (party->connection)
        protocol->close(protocol->arg, party);
    party->connection = NULL;
}

static void conclude(const kb_protocol *protocol, kb_party *party)
{
    flush(party);
    close_party(protocol, party);
    for (size_t i = 0; i < sizeof party_key_sum; i++)
        party_key_sum[i] ^= party->key[i];
}

static void connect_once(const kb_protocol *protocol)
{
    *kb_queue_add(&client->out, 1) = CONNECT;
    converse(protocol, client);
}

/* An operation's argument is the address of its protocol. */
static const kb_protocol *protocol_at(size_t arg)
{
    return (const kb_protocol *)arg;
}

static int run(size_t arg)
{
    const kb_protocol *protocol = protocol_at(arg);
    connect_once(protocol);
    for (unsigned i = 1; i < protocol->connections; i++) {
        conclude(protocol, client);
        connect_once(protocol);
    }
    return 0;
}

static int verify(size_t arg)
{
    *kb_queue_add(&client->out, 1) = COMPARE;
    conclude(protocol_at(arg), client);
    while (kb_queue_length(&client->in) < sizeof party_key_sum)
        if (!fill(client))
            fail("the peer closed the connection early");
    if (memcmp(kb_queue_take(&client->in, sizeof party_key_sum), party_key_sum, sizeof party_key_sum) != 0)
        fail("the client and the server derived different keys");
    return 0;
}

/* The first connection is not timed: it may set up what the others build on. */
static int set_up_party(size_t arg)
{
    connect_once(protocol_at(arg));
    return verify(arg);
}

const kb_operation *round_trip_operations(const kb_protocol *protocols)
{
    size_t count = 0;
    while (protocols && protocols[count].name)
        count++;
    kb_operation *operations = allocate((count + 1) * sizeof *operations);
    for (size_t i = 0; i < count; i++) {
        const size_t room = strlen(protocols[i].name) + sizeof "-rtt";
        char *name = allocate(room);
        snprintf(name, room, "%s-rtt", protocols[i].name);
        const unsigned flags = OPERATION_ON_WALL_CLOCK | KB_STEPS(protocols[i].connections);
        operations[i] = (kb_operation){name, flags, (size_t)&protocols[i], set_up_party, NULL, run, verify};
    }
    return operations;
}

void serve_protocol(const kb_protocol *protocol)
{
    while (kb_queue_length(&server->in) || fill(server)) {
        const uint8_t request = *kb_queue_take(&server->in, 1);
        if (request == COMPARE) {
            link_send(party_key_sum, sizeof party_key_sum);
        } else if (request == CONNECT) {
            converse(protocol, server);
            conclude(protocol, server);
        } else {
            fail("the client sent bytes between two connections");
        }
    }
}

static const kb_protocol *named_protocol(const message *m)
{
    const kb_protocol *protocol = find_protocol(wire_text(m, 1));
    if (!protocol)
        fail("the build has no protocol %s", wire_text(m, 1));
    return protocol;
}

/* party-step(protocol, is server, bytes received) -> (progress, bytes to send, error) */
void command_party_step(const message *m)
{
    const kb_protocol *protocol = named_protocol(m);
    kb_party *party = wire_number(m, 2) ? server : client;
    const field received = wire_field(m, 3);
    memcpy(kb_queue_add(&party->in, received.len), received.data, received.len);
    const kb_progress progress = protocol->step(protocol->arg, party);
    const size_t len = kb_queue_length(&party->out);
    wire_put_number((uint64_t)(int64_t)progress);
    wire_put(len ? kb_queue_take(&party->out, len) : party->key, len);
    wire_put_text(progress == KB_FAILED ? party->error : "");
}

/* party-close(protocol, is server) -> (session key, or zeros) */
void command_party_close(const message *m)
{
    kb_party *party = wire_number(m, 2) ? server : client;
    close_party(named_protocol(m), party);
    party->in.start = party->in.end;
    wire_put(party->key, sizeof party->key);
}
