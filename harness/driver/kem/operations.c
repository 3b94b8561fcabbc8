/* keygen, encaps and decaps. Inputs are copied to aligned buffers first, which also puts them in cache. */
#define _GNU_SOURCE
#include "../timing.h"

#include <string.h>

static uint8_t *pk, *sk, *ct, *ss, *carried;
static const uint8_t *pk_source, *sk_source;
static pool_item item;
static unsigned encapsulations;

static int setup(size_t arg)
{
    (void)arg;
    if (!pk) {
        pk = allocate(subject->pk_bytes);
        sk = allocate(subject->sk_bytes);
        ct = allocate(subject->ct_bytes);
        ss = allocate(subject->ss_bytes);
        carried = allocate(subject->ss_bytes);
    }
    return 0;
}

static void place(uint8_t *buffer, const uint8_t **held, const uint8_t *source, size_t len)
{
    if (*held != source)
        memcpy(buffer, source, len);
    *held = source;
}

static int keygen_prepare(size_t arg, uint64_t sample)
{
    (void)arg;
    (void)sample;
    pk_source = sk_source = NULL;
    return 0;
}

static int keygen_run(size_t arg)
{
    (void)arg;
    return subject->keypair(pk, sk);
}

static void choose(uint64_t sample)
{
    item = pool_get(sample);
    memset(ss, 0, subject->ss_bytes);
    encapsulations = 0;
}

static int encaps_prepare(size_t arg, uint64_t sample)
{
    (void)arg;
    choose(sample);
    place(pk, &pk_source, item.pk, subject->pk_bytes);
    random_seed(item.seed);
    return 0;
}

static int encaps_run(size_t arg)
{
    (void)arg;
    encapsulations++;
    return subject->enc(ct, ss, pk);
}

static int decaps_prepare(size_t arg, uint64_t sample)
{
    (void)arg;
    choose(sample);
    place(sk, &sk_source, item.sk, subject->sk_bytes);
    memcpy(ct, item.ct, subject->ct_bytes);
    return 0;
}

static int decaps_run(size_t arg)
{
    (void)arg;
    return subject->dec(ss, ct, sk) != 0 && !pool_may_fail;
}

/* A secret that is not the pool's is right if the ciphertext carries it. Some builds keep randomness from
 * one call for the next. A batch draws more too, but decapsulating after each would cool its caches. */
static int encaps_verify(size_t arg)
{
    (void)arg;
    if (pool_may_fail || encapsulations > 1 || memcmp(ss, item.ss, subject->ss_bytes) == 0)
        return 0;
    place(sk, &sk_source, item.sk, subject->sk_bytes);
    return subject->dec(carried, ct, sk) != 0 || memcmp(ss, carried, subject->ss_bytes) != 0;
}

static int decaps_verify(size_t arg)
{
    (void)arg;
    return !pool_may_fail && memcmp(ss, item.ss, subject->ss_bytes) != 0;
}

static int checked_encaps_run(size_t arg)
{
    (void)arg;
    encapsulations++;
    return subject->enc_checked(ct, ss, pk);
}

static int checked_decaps_run(size_t arg)
{
    (void)arg;
    return subject->dec_checked(ss, ct, sk) != 0 && !pool_may_fail;
}

const kb_operation checked_operations[] = {
    {"encaps-checked", KB_BATCHABLE, 0, setup, encaps_prepare, checked_encaps_run, encaps_verify},
    {"decaps-checked", KB_BATCHABLE, 0, setup, decaps_prepare, checked_decaps_run, decaps_verify},
    {0},
};

const kb_operation kem_operations[] = {
    {"keygen", KB_DEFAULT | KB_BATCHABLE, 0, setup, keygen_prepare, keygen_run, NULL},
    {"encaps", KB_DEFAULT | KB_BATCHABLE, 0, setup, encaps_prepare, encaps_run, encaps_verify},
    {"decaps", KB_DEFAULT | KB_BATCHABLE, 0, setup, decaps_prepare, decaps_run, decaps_verify},
    {0},
};
