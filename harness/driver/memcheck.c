/* Runs a build with its secrets marked, for Valgrind's memcheck to watch. */
#define _GNU_SOURCE
#include "stepping.h"
#include "worker.h"

#include <string.h>

#ifdef KB_VALGRIND
#include <valgrind/memcheck.h>
#else
#define VALGRIND_DISABLE_ERROR_REPORTING
#define VALGRIND_ENABLE_ERROR_REPORTING
#endif

static void succeed(const char *name, int status)
{
    mark_public(&status, sizeof status); /* the caller sees it */
    if (status != 0)
        fail("%s returned %d for valid input", name, status);
}

/* All of sk is secret, except a copy of pk. */
static void mark_key_pair(const uint8_t *pk, const uint8_t *sk)
{
    mark_public(pk, subject->pk_bytes);
    mark_public(sk, subject->sk_bytes);
    const uint8_t *copy = memmem(sk, subject->sk_bytes, pk, subject->pk_bytes);
    mark_secret(sk, subject->sk_bytes);
    if (copy)
        mark_public(copy, subject->pk_bytes);
}

static uint64_t trace_kem(const message *m)
{
    require_kem();
    uint8_t *pk = allocate(subject->pk_bytes), *sk = allocate(subject->sk_bytes);
    uint8_t *ct = allocate(subject->ct_bytes), *ss = allocate(subject->ss_bytes);
    const uint64_t count = wire_number(m, 1);
    random_seed(1);
    stepping_switch(1);
    succeed("keypair", stored_keypair(subject, pk, sk));
    stepping_switch(0);
    mark_key_pair(pk, sk);
    stepping_switch(1);
    for (uint64_t i = 0; i < count; i++) {
        succeed("enc", subject->enc(ct, ss, pk));
        mark_public(ct, subject->ct_bytes);
        succeed("dec", subject->dec(ss, ct, sk));
        ct[i % 2 ? subject->ct_bytes - 1 : 0] ^= 1;
        subject->dec(ss, ct, sk);
    }
    return random_drawn();
}

/* trace-kem(encapsulations): a key pair, then each ciphertext decapsulated as it is and changed. */
void command_trace_kem(const message *m)
{
    stepping_run(trace_kem, m);
}

static uint64_t trace_operation(const message *m)
{
    const kb_operation *op = find_operation(wire_text(m, 1));
    random_seed(1);
    VALGRIND_DISABLE_ERROR_REPORTING;
    if ((op->setup && op->setup(op->arg) != 0) || (op->prepare && op->prepare(op->arg, 0) != 0))
        fail("%s could not prepare its inputs", op->name);
    VALGRIND_ENABLE_ERROR_REPORTING;
    stepping_switch(1);
    succeed(op->name, op->run(op->arg));
    return random_drawn();
}

/* trace(operation) -> bytes of randomness drawn so far. Only what would be timed is watched. */
void command_trace(const message *m)
{
    wire_put_number(stepping_run(trace_operation, m));
}
