/* Prints a digest of what one implementation of a subroutine computes, and its shortest time in
 * nanoseconds. KB_CALL is the call, on the buffers below. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#ifdef KB_HEADER
#include KB_HEADER

enum { ROOM = 1 << 16, BATCH_NS = 10000, TOTAL_NS = 2000000 };

static _Alignas(64) unsigned char out[ROOM], in[ROOM], key[ROOM];

/* Knuth's generator for MMIX. */
int randombytes(unsigned char *bytes, unsigned long long len)
{
    static uint64_t state;
    for (size_t i = 0; i < len; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        bytes[i] = (unsigned char)(state >> 56);
    }
    return 0;
}

void crypto_declassify(const void *data, unsigned long long len)
{
    (void)data;
    (void)len;
}

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(void)
{
    randombytes(in, ROOM);
    randombytes(key, ROOM);
    uint64_t digest = (uint64_t)(KB_CALL);
    for (size_t i = 0; i < ROOM; i++)
        digest = (digest ^ out[i]) * 0x100000001b3u; /* FNV's prime */

    double best = 1e18;
    int64_t calls = 1;
    for (int64_t spent = 0; spent < TOTAL_NS;) {
        const int64_t start = now();
        for (int64_t i = 0; i < calls; i++) {
            const int result = KB_CALL;
            __asm__ volatile("" ::"r"(result) : "memory");
        }
        const int64_t batch = now() - start;
        spent += batch;
        if ((double)batch / (double)calls < best)
            best = (double)batch / (double)calls;
        if (batch < BATCH_NS)
            calls *= 2;
    }
    return printf("%016llx %f\n", (unsigned long long)digest, best) < 0;
}
#endif
