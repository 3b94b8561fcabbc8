/* Key pairs that were made once and kept in a file, for builds whose own take too long. */
#include "../worker.h"

#include <stdio.h>
#include <string.h>

typedef struct stored {
    const kb_descriptor *kem;
    const uint8_t *pair;
    const struct stored *next;
} stored;

static const stored *first;

/* store-key(path) gives the last build loaded the pk and sk in a file. */
void command_store_key(const message *m)
{
    require_kem();
    const char *path = wire_text(m, 1);
    const size_t len = subject->pk_bytes + subject->sk_bytes;
    uint8_t *pair = allocate(len + 1);
    FILE *file = fopen(path, "rb");
    if (!file || fread(pair, 1, len + 1, file) != len)
        fail("%s is damaged; delete it", path);
    fclose(file);
    stored *entry = allocate(sizeof *entry);
    *entry = (stored){subject, pair, first};
    first = entry;
}

int stored_keypair(const kb_descriptor *kem, uint8_t *pk, uint8_t *sk)
{
    const stored *entry = first;
    while (entry && entry->kem != kem)
        entry = entry->next;
    if (!entry)
        return kem->keypair(pk, sk);
    memcpy(pk, entry->pair, kem->pk_bytes);
    memcpy(sk, entry->pair + kem->pk_bytes, kem->sk_bytes);
    mark_secret(sk, kem->sk_bytes);
    return 0;
}
