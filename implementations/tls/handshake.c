#include "handshake.h"

#include "endpoint.h"

enum { CLIENT, SERVER };

static OSSL_LIB_CTX *library;
static const char *group;

static kb_progress step(size_t arg, kb_party *party)
{
    static tls_settings settings;
    (void)arg;
    if (!settings.client && tls_configure(&settings, library, group, party) != 0)
        return KB_FAILED;
    SSL *ssl = party->connection;
    const kb_progress progress = tls_step(&settings, &ssl, party);
    party->connection = ssl;
    return progress;
}

static void close_party(size_t arg, kb_party *party)
{
    (void)arg;
    if (SSL_is_init_finished(party->connection))
        tls_export(party->connection, party->key, "EXPERIMENTAL-kembench");
    SSL_free(party->connection);
}

/* A handshake is four turns: the client's, the server's, the client's and the server's. A side's two
 * turns cannot be timed in one piece, because the other side must answer between them. So a sample is
 * the first turn of one handshake and the second turn of the one before: the same work. */
typedef struct {
    kb_party side[2];
} handshake;

/* For each operation, the handshake that its next sample opens and the one that it ends. */
static struct {
    handshake both[2], *opening, *ending;
} timed[2];

/* Returns 0 if the turn ended as expected. */
static int turn(handshake *h, size_t side, kb_progress expected)
{
    kb_queue_move(&h->side[side].in, &h->side[!side].out);
    if (step(0, &h->side[side]) == expected)
        return 0;
    fprintf(stderr, "kembench: %s\n", h->side[side].error);
    return -1;
}

static int setup(size_t side)
{
    handshake *both = timed[side].both;
    both[0].side[SERVER].is_server = both[1].side[SERVER].is_server = 1;
    timed[side].opening = &both[0];
    timed[side].ending = &both[1];
    return turn(&both[1], CLIENT, KB_WAITING) || (side == SERVER && turn(&both[1], SERVER, KB_WAITING));
}

static int prepare(size_t side, uint64_t sample)
{
    (void)sample;
    if (side == CLIENT)
        return turn(timed[side].ending, SERVER, KB_WAITING);
    return turn(timed[side].ending, CLIENT, KB_DONE) || turn(timed[side].opening, CLIENT, KB_WAITING);
}

static int run(size_t side)
{
    return turn(timed[side].opening, side, KB_WAITING) || turn(timed[side].ending, side, KB_DONE);
}

/* Each side has checked the other's Finished message, so their keys agree. */
static int verify(size_t side)
{
    handshake *ended = timed[side].ending;
    const int status = side == CLIENT && turn(ended, SERVER, KB_DONE);
    for (size_t i = 0; i < 2; i++) {
        SSL_free(ended->side[i].connection);
        ended->side[i].connection = NULL;
    }
    timed[side].ending = timed[side].opening;
    timed[side].opening = ended;
    return status;
}

void tls_offer(kb_descriptor *descriptor, unsigned flags, OSSL_LIB_CTX *its_library, const char *its_group)
{
    static const kb_protocol protocols[] = {{"tls", 0, 1, step, close_party}, {0}};
    static kb_operation operations[3];
    operations[CLIENT] = (kb_operation){"tls-client", flags, CLIENT, setup, prepare, run, verify};
    operations[SERVER] = (kb_operation){"tls-server", flags, SERVER, setup, prepare, run, verify};
    library = its_library;
    group = its_group;
    descriptor->operations = operations;
    descriptor->protocols = protocols;
}
