/* A protocol between a client and a server, written without any input or output of its own.
 *
 * The worker moves the bytes: over TCP for the operation NAME-rtt, and by hand when the harness counts
 * bytes and flights or plants a fault. */
#ifndef KEMBENCH_PROTOCOL_H
#define KEMBENCH_PROTOCOL_H

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kembench.h"

enum { KB_SESSION_KEY_BYTES = 32 };

/* The bytes from data + start to data + end are waiting. */
typedef struct kb_queue {
    uint8_t *data;
    size_t start, end, room;
} kb_queue;

/* One side of a connection. */
typedef struct kb_party {
    int is_server;
    kb_queue in, out;
    void *connection; /* the protocol's own; NULL until the first step */
    uint8_t key[KB_SESSION_KEY_BYTES];
    char error[256];
} kb_party;

typedef enum { KB_FAILED = -1, KB_DONE, KB_WAITING } kb_progress;

typedef struct kb_protocol {
    const char *name;
    size_t arg;
    unsigned connections; /* in one sample, whose figure is the time of one */
    /* Takes what it can from party->in, and adds what it has to say to party->out. */
    kb_progress (*step)(size_t arg, kb_party *party);
    /* Frees party->connection, however far it got. If it was done, party->key is then its session key. */
    void (*close)(size_t arg, kb_party *party);
} kb_protocol;

static inline size_t kb_queue_length(const kb_queue *queue)
{
    return queue->end - queue->start;
}

/* Makes the queue len bytes longer, and returns them for the caller to fill. */
static inline uint8_t *kb_queue_add(kb_queue *queue, size_t len)
{
    if (queue->start == queue->end)
        queue->start = queue->end = 0;
    if (queue->end + len >= queue->room) {
        queue->room = 2 * (queue->end + len) + 1;
        uint8_t *larger = realloc(queue->data, queue->room);
        if (!larger)
            abort();
        queue->data = larger;
    }
    queue->end += len;
    return queue->data + queue->end - len;
}

/* Removes len bytes, which must be there. They stay readable until the next kb_queue_add. */
static inline const uint8_t *kb_queue_take(kb_queue *queue, size_t len)
{
    queue->start += len;
    return queue->data + queue->start - len;
}

static inline void kb_queue_move(kb_queue *to, kb_queue *from)
{
    const size_t len = kb_queue_length(from);
    if (len)
        memcpy(kb_queue_add(to, len), kb_queue_take(from, len), len);
}

__attribute__((format(printf, 2, 3))) static inline kb_progress kb_party_fail(kb_party *party,
                                                                              const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(party->error, sizeof party->error, format, arguments);
    va_end(arguments);
    return KB_FAILED;
}

#endif
