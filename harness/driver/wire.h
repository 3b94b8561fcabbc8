/* Messages between the scheduler and a worker: a 64-bit count of fields, then each field as a 64-bit
 * length and its bytes. Numbers are fields of 8 bytes, and everything is little-endian. */
#ifndef WIRE_H
#define WIRE_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t *data; /* followed by a zero byte, so that text can be used as it is */
    size_t len;
} field;

typedef struct {
    size_t count;
    field *fields;
} message;

void wire_open(int in, int out);
message wire_receive(void);
void wire_free(message *m);

field wire_field(const message *m, size_t index);
uint64_t wire_number(const message *m, size_t index);
const char *wire_text(const message *m, size_t index);

/* A message is built field by field and then sent. */
void wire_put(const void *data, size_t len);
void wire_put_number(uint64_t value);
void wire_put_text(const char *text);
void wire_send(const char *tag);

/* Sends the reason and ends the worker: after a fault, nothing in the process can be trusted. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed and aligned to a cache line; never NULL. */
void *allocate(size_t len);

#endif
