/* A suite that counts what the KEM asks of it. */
#define suite_matrix shake_matrix
#define suite_noise  shake_noise
#define suite_kdf    shake_kdf
#include "lattice/suite_shake.c" // NOLINT(bugprone-suspicious-include)
#undef suite_matrix
#undef suite_noise
#undef suite_kdf

#include "../probe.h"

static struct {
    uint8_t xof, prf, kdf;
} calls;

void suite_matrix(batch *b, poly entries[MATRIX_ENTRIES], const uint8_t rho[SEED_BYTES], int transposed)
{
    const unsigned before = b->count;
    shake_matrix(b, entries, rho, transposed);
    calls.xof += b->count - before;
}

void suite_noise(batch *b, poly *noise, unsigned count, unsigned wide, const uint8_t seed[SEED_BYTES])
{
    const unsigned before = b->count;
    shake_noise(b, noise, count, wide, seed);
    calls.prf += b->count - before;
}

void suite_kdf(uint8_t out[32], const uint8_t in[64])
{
    shake_kdf(out, in);
    calls.kdf++;
}

/* The counts since it was last called. */
PROBE(report)
{
    (void)in, (void)in_len;
    *out_len = sizeof calls;
    memcpy(out, &calls, sizeof calls);
    memset(&calls, 0, sizeof calls);
    return 0;
}

int kb_configure(kb_descriptor *descriptor, const kb_host *host)
{
    (void)host;
    static const kb_function functions[] = {{"calls", report}, {0}};
    descriptor->functions = functions;
    return 0;
}
