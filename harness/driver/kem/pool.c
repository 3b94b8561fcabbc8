/* Key pairs, each followed by its ciphertexts and their secrets, made once and kept in a file.
 * Warm-up has an input of its own: one more key if each has one ciphertext, else one more ciphertext. */
#define _GNU_SOURCE
#include "../timing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const uint8_t *pool;
static size_t keys, ciphertexts, stay;
int pool_may_fail;

static size_t stored_ciphertexts(void)
{
    return ciphertexts > 1 ? ciphertexts + 1 : 1;
}

static size_t entry_bytes(void)
{
    return subject->pk_bytes + subject->sk_bytes +
           stored_ciphertexts() * (subject->ct_bytes + subject->ss_bytes);
}

/* Far from the numbers of samples, which seed the timed key generations. */
static uint64_t seed_of(size_t key, size_t use)
{
    return ((uint64_t)1 << 62) + ((uint64_t)key << 20) + use;
}

static const char *read_shape(const message *m)
{
    require_kem();
    keys = wire_number(m, 2);
    ciphertexts = wire_number(m, 3);
    return wire_text(m, 1);
}

/* make-keys(path, key, ciphertexts) appends the entry of one key. Asked again, it reuses the pair. */
void command_make_keys(const message *m)
{
    static uint8_t *pair;
    static size_t held = SIZE_MAX;
    const char *path = read_shape(m);
    const size_t key = keys, pair_bytes = subject->pk_bytes + subject->sk_bytes;
    if (!pair)
        pair = allocate(pair_bytes);
    random_seed(seed_of(key, 0));
    if (held != key && stored_keypair(subject, pair, pair + subject->pk_bytes) != 0)
        fail("keypair returned an error");
    held = key;
    uint8_t *pk = memcpy(allocate(entry_bytes()), pair, pair_bytes), *ct = pk + pair_bytes;
    for (size_t i = 0; i < stored_ciphertexts(); i++, ct += subject->ct_bytes + subject->ss_bytes) {
        random_seed(seed_of(key, 1 + i));
        if (subject->enc(ct, ct + subject->ct_bytes, pk) != 0)
            fail("enc returned an error for a valid key");
    }
    FILE *file = fopen(path, "ab");
    if (!file || fwrite(pk, entry_bytes(), 1, file) != 1 || fclose(file) != 0)
        fail("cannot write %s: %s", path, strerror(errno));
    free(pk);
}

/* load-keys(path, keys, ciphertexts, samples for which a key stays, whether decapsulation may fail) */
void command_load_keys(const message *m)
{
    const char *path = read_shape(m);
    stay = wire_number(m, 4);
    pool_may_fail = wire_number(m, 5) != 0;
    const size_t bytes = (ciphertexts > 1 ? keys : keys + 1) * entry_bytes();
    const int file = open(path, O_RDONLY);
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0)
        fail("cannot read %s: %s", path, strerror(errno));
    if ((size_t)status.st_size != bytes)
        fail("%s is damaged; delete it", path);
    pool = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
    if (pool == MAP_FAILED)
        fail("cannot map %s: %s", path, strerror(errno));
    close(file);
}

pool_item pool_get(uint64_t sample)
{
    if (!pool)
        fail("no keys are loaded");
    const uint64_t turn = (sample & ~WARM_UP) / stay;
    size_t key = turn % keys, index = (sample % stay + turn / keys * stay) % ciphertexts;
    if (sample & WARM_UP && ciphertexts > 1)
        index = ciphertexts;
    else if (sample & WARM_UP)
        key = keys;
    const uint8_t *pk = pool + key * entry_bytes(), *sk = pk + subject->pk_bytes;
    const uint8_t *ct = sk + subject->sk_bytes + index * (subject->ct_bytes + subject->ss_bytes);
    return (pool_item){pk, sk, ct, ct + subject->ct_bytes, seed_of(key, 1 + index)};
}
