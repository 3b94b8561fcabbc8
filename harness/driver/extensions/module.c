/* The provider as a module that any OpenSSL 3 program can load.
 *
 * NAME.so finds the KEM in NAME.builds/kem.so, and that build's members in kem.0.so, kem.1.so and so on.
 * GROUP_NAME and GROUP_CODE_POINT are given when it is compiled. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "../supply.h"
#include "group.h"

#ifndef GROUP_NAME
#define GROUP_NAME       "kembench"
#define GROUP_CODE_POINT 0xfe00
#endif

enum { MAX_MEMBERS = 256, MAX_ENTROPY_BYTES = 256 };

static void draw(uint8_t *out, size_t len)
{
    for (size_t done = draw_supplied(out, len); done < len; done += MAX_ENTROPY_BYTES)
        if (getentropy(out + done, len - done < MAX_ENTROPY_BYTES ? len - done : MAX_ENTROPY_BYTES) != 0)
            abort(); /* randombytes has no way to fail */
}

static void declassify(const void *data, size_t len)
{
    (void)data;
    (void)len;
}

static int fresh_keypair(const kb_descriptor *member, uint8_t *pk, uint8_t *sk)
{
    return member->keypair(pk, sk);
}

static int exists(const char *stem)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s.so", stem) < PATH_MAX && access(path, F_OK) == 0;
}

/* What a build is given stays its own for as long as the process lasts. */
typedef struct {
    kb_host host;
    const kb_descriptor *members[MAX_MEMBERS];
} surroundings;

static const kb_descriptor *load(const char *stem)
{
    char path[PATH_MAX];
    surroundings *given = malloc(sizeof *given);
    if (!given)
        return NULL;
    given->host = (kb_host){KB_ABI, draw, declassify, 0, given->members, fresh_keypair, supply, NULL};
    int whole = 1;
    for (size_t i = 0; whole && i < MAX_MEMBERS; i++) {
        if (snprintf(path, sizeof path, "%s.%zu", stem, i) >= PATH_MAX || !exists(path))
            break;
        given->members[given->host.member_count++] = load(path);
        whole = given->members[i] != NULL;
    }
    void *library = NULL;
    if (whole && snprintf(path, sizeof path, "%s.so", stem) < PATH_MAX) {
        library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        if (!library)
            fprintf(stderr, GROUP_NAME ": %s\n", dlerror());
    }
    const kb_descriptor *(*describe)(const kb_host *) = NULL;
    if (library)
        *(void **)&describe = dlsym(library, "kembench_describe");
    if (describe)
        return describe(&given->host);
    free(given);
    return NULL;
}

/* A build may keep state between calls, so threads take turns. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static const kb_descriptor *kem;

static int end_turn(int status)
{
    pthread_mutex_unlock(&turn);
    return status;
}

static int keypair(uint8_t *pk, uint8_t *sk)
{
    pthread_mutex_lock(&turn);
    return end_turn(kem->keypair(pk, sk));
}

static int enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk)
{
    pthread_mutex_lock(&turn);
    return end_turn(kem->enc(ct, ss, pk));
}

static int dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk)
{
    pthread_mutex_lock(&turn);
    return end_turn(kem->dec(ss, ct, sk));
}

static void start(void)
{
    static kb_descriptor in_turns;
    char stem[PATH_MAX];
    Dl_info self;
    if (!dladdr(&kem, &self))
        return;
    const int without_suffix = (int)(strlen(self.dli_fname) - strlen(".so"));
    if (snprintf(stem, sizeof stem, "%.*s.builds/kem", without_suffix, self.dli_fname) < PATH_MAX)
        kem = load(stem);
    if (!kem)
        return;
    in_turns = *kem;
    in_turns.keypair = keypair;
    in_turns.enc = enc;
    in_turns.dec = dec;
    group_define(&in_turns, GROUP_NAME, GROUP_CODE_POINT);
}

__attribute__((visibility("default"))) int OSSL_provider_init(const OSSL_CORE_HANDLE *core,
                                                              const OSSL_DISPATCH *in,
                                                              const OSSL_DISPATCH **out, void **provider)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return kem && group_provider_init(core, in, out, provider);
}
