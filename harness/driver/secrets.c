/* Marks bytes as secret or public, for the tracer and for Valgrind's memcheck. Memcheck is told that a secret
 * is undefined, and then reports what depends on it. Only its worker is built with KB_VALGRIND. */
#define _GNU_SOURCE
#include "secrets.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "worker.h"

#ifdef KB_VALGRIND
#include <valgrind/memcheck.h>
#else
#define VALGRIND_MAKE_MEM_UNDEFINED(data, len) ((void)(data), (void)(len))
#define VALGRIND_MAKE_MEM_DEFINED(data, len)   ((void)(data), (void)(len))
#endif

enum { RECORD_BYTES = 1 << 28 };

/* Each value follows its length. */
static struct {
    size_t used;
    uint8_t values[RECORD_BYTES];
} * record;
static enum { IDLE, RECORDING, REPLAYING } mode;
static size_t replayed;
static uint64_t noise, varied;

int secrets_open(void)
{
    const int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE;
    if (!record)
        record = mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, flags, -1, 0);
    return record != MAP_FAILED;
}

void secrets_begin(uint64_t set)
{
    mode = set ? REPLAYING : RECORDING;
    noise = set;
    replayed = varied = 0;
    if (!set)
        record->used = 0;
}

void secrets_end(void)
{
    mode = IDLE;
}

void secrets_count(size_t len)
{
    varied += len;
}

uint64_t secrets_varied(void)
{
    return varied;
}

void mark_secret(void *data, size_t len)
{
    (void)VALGRIND_MAKE_MEM_UNDEFINED(data, len);
    secrets_count(len);
    for (size_t i = 0; mode == REPLAYING && i < len; i++) {
        noise = (noise ^ noise >> 32 ^ (i + 1)) * 0x9e3779b97f4a7c15u;
        ((uint8_t *)data)[i] ^= (uint8_t)(noise >> 56);
    }
}

static void keep(const void *data, size_t len)
{
    if (len > RECORD_BYTES || sizeof len + len > RECORD_BYTES - record->used)
        _exit(1);
    memcpy(record->values + record->used, &len, sizeof len);
    memcpy(record->values + record->used + sizeof len, data, len);
    record->used += sizeof len + len;
}

/* Once a set has left the reference's path, it keeps its own values. */
static void replay(void *data, size_t len)
{
    if (replayed >= record->used || memcmp(record->values + replayed, &len, sizeof len) != 0) {
        replayed = SIZE_MAX;
        return;
    }
    const uint8_t *first = record->values + replayed + sizeof len;
    replayed += sizeof len + len;
    if (memcmp(data, first, len) != 0) /* a constant may lie in memory that cannot be written */
        memcpy(data, first, len);
}

void mark_public(const void *data, size_t len)
{
    (void)VALGRIND_MAKE_MEM_DEFINED(data, len);
    if (mode == RECORDING)
        keep(data, len);
    else if (mode == REPLAYING)
        replay((void *)data, len);
}
