/* The NTT and products in its domain, in portable C. */
#include "lattice/modular.h"

SPECIALISED void forward_layer(int16_t *c, unsigned span, unsigned groups)
{
    for (unsigned group = 0; group < groups; group++, c += 2 * span) {
        const int16_t zeta = zetas[groups + group];
        for (unsigned i = 0; i < span; i++) {
            const int16_t a = ntt_reduces_before(span) ? barrett_reduce(c[i]) : c[i];
            const int16_t b = montgomery_multiply(c[i + span], zeta);
            c[i] = (int16_t)(a + b);
            c[i + span] = (int16_t)(a - b);
        }
    }
}

/* The inverse of a layer's twiddle is minus its mirror image in the same layer. */
SPECIALISED void inverse_layer(int16_t *c, unsigned span, unsigned groups)
{
    for (unsigned group = 0; group < groups; group++, c += 2 * span) {
        const int16_t zeta = zetas[2 * groups - 1 - group];
        for (unsigned i = 0; i < span; i++) {
            const int16_t sum = (int16_t)(c[i] + c[i + span]), difference = (int16_t)(c[i + span] - c[i]);
            c[i] = intt_reduces_after(span) ? barrett_reduce(sum) : sum;
            c[i + span] = montgomery_multiply(difference, zeta);
        }
    }
}

void poly_ntt(poly *p)
{
    forward_layer(p->c, 128, 1);
    forward_layer(p->c, 64, 2);
    forward_layer(p->c, 32, 4);
    forward_layer(p->c, 16, 8);
    forward_layer(p->c, 8, 16);
    forward_layer(p->c, 4, 32);
    forward_layer(p->c, 2, 64);
    if (NTT_LAST_SPAN == 1)
        forward_layer(p->c, 1, 128);
}

void poly_intt(poly *p)
{
    /* Scaling first also reduces the input. */
    for (unsigned i = 0; i < N; i++)
        p->c[i] = montgomery_multiply(p->c[i], INTT_SCALE);
    if (NTT_LAST_SPAN == 1)
        inverse_layer(p->c, 1, 128);
    inverse_layer(p->c, 2, 64);
    inverse_layer(p->c, 4, 32);
    inverse_layer(p->c, 8, 16);
    inverse_layer(p->c, 16, 8);
    inverse_layer(p->c, 32, 4);
    inverse_layer(p->c, 64, 2);
    inverse_layer(p->c, 128, 1);
}

/* A factor holds p R, so that the one reduction in poly_dot leaves no R behind. For q = 3329, `even` and
 * `odd` hold what a pair (a0, a1) is multiplied by for each half of the product: (b0, b1 g) and (b1, b0). */
void poly_prepare(poly_factor *restrict out, const poly *restrict p)
{
    for (unsigned i = 0; i < N; i++)
        out->even[i] = montgomery_multiply(p->c[i], factor_scales[i]);
    if (NTT_LAST_SPAN == 1)
        return;
    for (unsigned i = 0; i < N; i += 2) {
        out->odd[i] = montgomery_multiply(p->c[i + 1], R_SQUARED);
        out->odd[i + 1] = out->even[i];
    }
}

void poly_dot(poly *out, const poly *a, const poly_factor *b, unsigned count)
{
    int32_t sums[N] = {0};
    for (unsigned k = 0; k < count; k++) {
        const int16_t *x = a[k].c, *even = b[k].even, *odd = b[k].odd;
        for (size_t i = 0; i < N; i += 2) {
            if (NTT_LAST_SPAN == 1) {
                sums[i] += x[i] * even[i];
                sums[i + 1] += x[i + 1] * even[i + 1];
            } else {
                sums[i] += x[i] * even[i] + x[i + 1] * even[i + 1];
                sums[i + 1] += x[i] * odd[i] + x[i + 1] * odd[i + 1];
            }
        }
    }
    for (unsigned i = 0; i < N; i++)
        out->c[i] = montgomery_reduce(sums[i]);
}
