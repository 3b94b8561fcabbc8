/* Runs a build with its secrets marked, for Valgrind's memcheck to watch. */
#include "worker.h"

#include <string.h>

#ifdef KB_VALGRIND
#include <valgrind/memcheck.h>
#else
#define VALGRIND_DISABLE_ERROR_REPORTING
#define VALGRIND_ENABLE_ERROR_REPORTING
#endif

enum { ENCAPSULATIONS = 2 };

static void succeed(const char *name, int status)
{
    mark_public(&status, sizeof status); /* the caller sees it */
    if (status != 0)
        fail("%s returned %d for valid input", name, status);
}

/* memcheck-kem(operation, pk, mask of sk, sk). Decapsulation gets each ciphertext as it is and changed. */
void command_memcheck_kem(const message *m)
{
    require_kem();
    const char *name = wire_text(m, 1);
    const field pk = wire_field(m, 2), secret = wire_field(m, 3), sk = wire_field(m, 4);
    if (pk.len != subject->pk_bytes || secret.len != subject->sk_bytes || sk.len != subject->sk_bytes)
        fail("the key has the wrong length");
    uint8_t *own_pk = allocate(pk.len), *own_sk = allocate(sk.len);
    uint8_t *ct = allocate(subject->ct_bytes), *ss = allocate(subject->ss_bytes);
    random_seed(1);
    if (strcmp(name, "keygen") == 0) {
        succeed("keypair", subject->keypair(own_pk, own_sk));
        return;
    }
    const int decapsulates = strcmp(name, "decaps") == 0;
    memcpy(own_pk, pk.data, pk.len);
    memcpy(own_sk, sk.data, sk.len);
    for (size_t i = 0; i < sk.len; i++)
        if (secret.data[i])
            mark_secret(own_sk + i, 1);
    for (size_t i = 0; i < ENCAPSULATIONS; i++) {
        if (!decapsulates) {
            succeed("enc", subject->enc(ct, ss, own_pk));
            continue;
        }
        VALGRIND_DISABLE_ERROR_REPORTING;
        succeed("enc", subject->enc(ct, ss, own_pk));
        VALGRIND_ENABLE_ERROR_REPORTING;
        mark_public(ct, subject->ct_bytes);
        succeed("dec", subject->dec(ss, ct, own_sk));
        ct[i % 2 ? subject->ct_bytes - 1 : 0] ^= 1;
        subject->dec(ss, ct, own_sk);
    }
}

/* memcheck-operation(name). Only what would be timed is watched. */
void command_memcheck_operation(const message *m)
{
    const kb_operation *op = find_operation(wire_text(m, 1));
    random_seed(1);
    VALGRIND_DISABLE_ERROR_REPORTING;
    if ((op->setup && op->setup(op->arg) != 0) || (op->prepare && op->prepare(op->arg, 0) != 0))
        fail("%s could not prepare its inputs", op->name);
    VALGRIND_ENABLE_ERROR_REPORTING;
    succeed(op->name, op->run(op->arg));
}
