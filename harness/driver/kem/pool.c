/* Key pairs, each followed by its ciphertexts and their secrets, made once and kept by the scheduler.
 * Warm-up has an input of its own: one more key if each has one ciphertext, else one more ciphertext. */
#define _GNU_SOURCE
#include "../timing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static uint8_t *pool;
static size_t pool_bytes, keys, ciphertexts, stay;
static uint64_t pool_salt;
int pool_may_fail;

static size_t stored_ciphertexts(size_t count)
{
    return count > 1 ? count + 1 : 1;
}

static size_t entry_bytes(size_t count)
{
    return subject->pk_bytes + subject->sk_bytes +
           stored_ciphertexts(count) * (subject->ct_bytes + subject->ss_bytes);
}

/* Far from the numbers of samples, which seed the timed key generations. A scan's pool has a salt. */
static uint64_t seed_of(uint64_t salt, size_t key, size_t use)
{
    return ((uint64_t)1 << 62) + (salt << 40) + ((uint64_t)key << 20) + use;
}

/* A key's pk and sk. Making one can take minutes, so the loaded pool's and the last one made are reused. */
static const uint8_t *pair_of(uint64_t salt, size_t key)
{
    static uint8_t *pair;
    static size_t held = SIZE_MAX;
    if (key < keys)
        return pool + key * entry_bytes(ciphertexts);
    if (!pair)
        pair = allocate(subject->pk_bytes + subject->sk_bytes);
    random_seed(seed_of(salt, key, 0));
    if (held != key && stored_keypair(subject, pair, pair + subject->pk_bytes) != 0)
        fail("keypair returned an error");
    held = key;
    return pair;
}

/* make-keys(first key, keys, ciphertexts of each, salt) -> one entry for each key */
void command_make_keys(const message *m)
{
    require_kem();
    const size_t first = wire_number(m, 1), end = first + wire_number(m, 2), count = wire_number(m, 3);
    const uint64_t salt = wire_number(m, 4);
    const size_t pair_bytes = subject->pk_bytes + subject->sk_bytes;
    uint8_t *const pk = allocate(entry_bytes(count));
    for (size_t key = first; key < end; key++) {
        uint8_t *ct = (uint8_t *)memcpy(pk, pair_of(salt, key), pair_bytes) + pair_bytes;
        for (size_t i = 0; i < stored_ciphertexts(count); i++, ct += subject->ct_bytes + subject->ss_bytes) {
            random_seed(seed_of(salt, key, 1 + i));
            if (subject->enc(ct, ct + subject->ct_bytes, pk) != 0)
                fail("enc returned an error for a valid key");
        }
        wire_put(pk, entry_bytes(count));
    }
    free(pk);
}

/* load-keys(open file, its bytes, keys, ciphertexts, samples for which a key stays,
 *           whether decapsulation may fail, salt)
 * The file is mapped, since a copy of megabytes would slow every launch. */
void command_load_keys(const message *m)
{
    require_kem();
    pool_bytes = wire_number(m, 2);
    keys = wire_number(m, 3);
    ciphertexts = wire_number(m, 4);
    stay = wire_number(m, 5);
    pool_may_fail = wire_number(m, 6) != 0;
    pool_salt = wire_number(m, 7);
    if (pool_bytes != (ciphertexts > 1 ? keys : keys + 1) * entry_bytes(ciphertexts))
        fail("the cached keys are damaged; run `kembench cache --clear`");
    pool = mmap(NULL, pool_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, (int)wire_number(m, 1), 0);
    if (pool == MAP_FAILED)
        fail("cannot map the keys: %s", strerror(errno));
}

void pool_touch(void)
{
    for (size_t at = 0; at < pool_bytes; at += PAGE)
        (void)((volatile const uint8_t *)pool)[at];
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
    const uint8_t *pk = pool + key * entry_bytes(ciphertexts), *sk = pk + subject->pk_bytes;
    const uint8_t *ct = sk + subject->sk_bytes + index * (subject->ct_bytes + subject->ss_bytes);
    return (pool_item){pk, sk, ct, ct + subject->ct_bytes, seed_of(pool_salt, key, 1 + index)};
}
