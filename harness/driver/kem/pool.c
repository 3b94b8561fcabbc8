/* Key pairs, each followed by its ciphertexts and their secrets, made once and kept in a file. */
#include "../worker.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const uint8_t *pool;
static size_t keys, ciphertexts;

static size_t entry_bytes(void)
{
    return subject->pk_bytes + subject->sk_bytes + ciphertexts * (subject->ct_bytes + subject->ss_bytes);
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

/* make-keys(path, key, ciphertexts) appends the entry of one key. */
void command_make_keys(const message *m)
{
    const char *path = read_shape(m);
    const size_t key = keys;
    uint8_t *pk = allocate(entry_bytes()), *sk = pk + subject->pk_bytes, *ct = sk + subject->sk_bytes;
    random_seed(seed_of(key, 0));
    if (stored_keypair(subject, pk, sk) != 0)
        fail("keypair returned an error");
    for (size_t i = 0; i < ciphertexts; i++, ct += subject->ct_bytes + subject->ss_bytes) {
        random_seed(seed_of(key, 1 + i));
        if (subject->enc(ct, ct + subject->ct_bytes, pk) != 0)
            fail("enc returned an error for a valid key");
    }
    FILE *file = fopen(path, "ab");
    if (!file || fwrite(pk, entry_bytes(), 1, file) != 1 || fclose(file) != 0)
        fail("cannot write %s: %s", path, strerror(errno));
    free(pk);
}

/* load-keys(path, keys, ciphertexts) */
void command_load_keys(const message *m)
{
    const char *path = read_shape(m);
    const int file = open(path, O_RDONLY);
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0)
        fail("cannot read %s: %s", path, strerror(errno));
    if ((size_t)status.st_size != keys * entry_bytes())
        fail("%s is damaged; delete it", path);
    pool = mmap(NULL, keys * entry_bytes(), PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
    if (pool == MAP_FAILED)
        fail("cannot map %s: %s", path, strerror(errno));
    close(file);
}

/* With one ciphertext per key, the key changes on every sample. Otherwise it stays for a slice. */
pool_item pool_get(uint64_t sample)
{
    if (!pool)
        fail("no keys are loaded");
    const uint64_t stay = ciphertexts > 1 ? SAMPLE_BLOCK : 1, turn = sample / stay;
    const size_t key = turn % keys, index = (sample % stay + turn / keys * stay) % ciphertexts;
    const uint8_t *pk = pool + key * entry_bytes(), *sk = pk + subject->pk_bytes;
    const uint8_t *ct = sk + subject->sk_bytes + index * (subject->ct_bytes + subject->ss_bytes);
    return (pool_item){pk, sk, ct, ct + subject->ct_bytes, seed_of(key, 1 + index)};
}
