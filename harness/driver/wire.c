#include "wire.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int input, output;
static uint8_t *pending;
static size_t pending_len, pending_room;
static uint64_t pending_count;

void wire_open(int in, int out)
{
    input = in;
    output = out;
}

void *allocate(size_t len)
{
    const size_t rounded = (len / 64 + 1) * 64;
    void *memory = aligned_alloc(64, rounded);
    if (!memory) {
        fprintf(stderr, "out of memory for %zu bytes\n", len);
        _exit(1);
    }
    return memset(memory, 0, rounded);
}

/* The scheduler closes the pipe to end a worker, so a short transfer is no error. */
static void read_all(void *data, size_t len)
{
    for (size_t done = 0; done < len;) {
        const ssize_t got = read(input, (uint8_t *)data + done, len - done);
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            _exit(0);
    }
}

static void write_all(const void *data, size_t len)
{
    for (size_t done = 0; done < len;) {
        const ssize_t put = write(output, (const uint8_t *)data + done, len - done);
        if (put > 0)
            done += (size_t)put;
        else if (errno != EINTR)
            _exit(0);
    }
}

message wire_receive(void)
{
    uint64_t count;
    read_all(&count, sizeof count);
    const message m = {count, allocate(count * sizeof(field))};
    for (size_t i = 0; i < count; i++) {
        uint64_t len;
        read_all(&len, sizeof len);
        m.fields[i] = (field){allocate(len + 1), len};
        read_all(m.fields[i].data, len);
    }
    return m;
}

void wire_free(message *m)
{
    for (size_t i = 0; i < m->count; i++)
        free(m->fields[i].data);
    free(m->fields);
}

field wire_field(const message *m, size_t index)
{
    if (index >= m->count)
        fail("the request has no field %zu", index);
    return m->fields[index];
}

uint64_t wire_number(const message *m, size_t index)
{
    const field f = wire_field(m, index);
    uint64_t value;
    if (f.len != sizeof value)
        fail("field %zu of the request is not a number", index);
    memcpy(&value, f.data, sizeof value);
    return value;
}

const char *wire_text(const message *m, size_t index)
{
    return (const char *)wire_field(m, index).data;
}

static void append(const void *data, size_t len)
{
    if (pending_len + len > pending_room) {
        pending_room = 2 * (pending_len + len);
        uint8_t *larger = allocate(pending_room);
        if (pending_len)
            memcpy(larger, pending, pending_len);
        free(pending);
        pending = larger;
    }
    if (len)
        memcpy(pending + pending_len, data, len);
    pending_len += len;
}

void wire_put(const void *data, size_t len)
{
    const uint64_t prefix = len;
    /* Room for the count, which is known only at the end. */
    if (!pending_len)
        append(&pending_count, sizeof pending_count);
    append(&prefix, sizeof prefix);
    append(data, len);
    pending_count++;
}

void wire_put_number(uint64_t value)
{
    wire_put(&value, sizeof value);
}

void wire_put_text(const char *text)
{
    wire_put(text, strlen(text));
}

/* The tag is the last field. One write, so that the scheduler wakes once. */
void wire_send(const char *tag)
{
    wire_put_text(tag);
    memcpy(pending, &pending_count, sizeof pending_count);
    write_all(pending, pending_len);
    pending_len = pending_count = 0;
}

void fail(const char *format, ...)
{
    char reason[1000];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments); // NOLINT(clang-analyzer-valist.Uninitialized)
    va_end(arguments);
    pending_len = pending_count = 0;
    wire_put_text(reason);
    wire_send("error");
    _exit(1);
}
