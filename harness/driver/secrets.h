/* How the tracer makes the marks of secrets.c act. Outside a set of secrets they do nothing. */
#ifndef SECRETS_H
#define SECRETS_H

#include <stddef.h>
#include <stdint.h>

/* Maps the record of public values, which forked processes share. Returns 0 if it cannot. */
int secrets_open(void);
/* In set 0, mark_public records its bytes. In any other it writes those back, and mark_secret scrambles. */
void secrets_begin(uint64_t set);
void secrets_end(void);
/* The bytes that differ from set to set, apart from those that randombytes gave. */
void secrets_count(size_t len);
uint64_t secrets_varied(void);

#endif
