/* One unit of about 15 microseconds, and exact multiples of it. A neighbour on the core slows this work. */
#include "kembench.h"

static uint32_t state[12] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};

static inline void mix(uint32_t *a, uint32_t *b, uint32_t *c)
{
    *a += *b;
    *c ^= *a;
    *c = *c << 7 | *c >> 25;
    *b += *c;
}

/* Its place in a cache line moves its cost by a tenth, and a known cost must be the same in every layout. */
static __attribute__((noinline, aligned(64))) void unit(void)
{
    uint32_t x[12];
    for (int i = 0; i < 12; i++)
        x[i] = state[i];
    for (int round = 0; round < 5000; round++) {
        mix(&x[0], &x[1], &x[2]), mix(&x[3], &x[4], &x[5]), mix(&x[6], &x[7], &x[8]),
            mix(&x[9], &x[10], &x[11]);
        mix(&x[1], &x[5], &x[9]), mix(&x[4], &x[8], &x[0]), mix(&x[7], &x[11], &x[3]),
            mix(&x[10], &x[2], &x[6]);
    }
    for (int i = 0; i < 12; i++)
        state[i] = x[i];
}

static int run(size_t units)
{
    while (units--)
        unit();
    return 0;
}

const kb_operation kb_operations[] = {
    {.name = "times-1", .flags = KB_DEFAULT, .arg = 1, .run = run},
    {.name = "times-200", .flags = KB_DEFAULT, .arg = 200, .run = run},
    {.name = "times-2000", .flags = KB_DEFAULT, .arg = 2000, .run = run},
    {.name = "times-20000", .flags = KB_DEFAULT, .arg = 20000, .run = run},
    {0},
};
