/* Two tiny workloads whose cost says what state the core is in.
 *
 * The chain is 2,000 dependent multiplications. Each waits for the last, so a neighbour on the sibling
 * hardware thread hardly slows it, and its time gives the clock speed. The wide loop has no dependencies
 * to wait for and fills every issue slot, so any neighbour slows it. Changing either needs a new
 * PROBES_VERSION in calibration.py. */
#define _GNU_SOURCE
#include "timing.h"

#if defined(__x86_64__)
#define MULTIPLY  "imul %[x], %[x]\n"
#define ADD(r)    "add %[k], %[" r "]\n"
#define XOR(r)    "xor %[k], %[" r "]\n"
#define NOP       ".byte 0x0f, 0x1f, 0x40, 0x00\n"
#define LOOP_BACK "dec %[n]\n jnz 1b"
#elif defined(__aarch64__)
#define MULTIPLY  "mul %[x], %[x], %[x]\n"
#define ADD(r)    "add %[" r "], %[" r "], %[k]\n"
#define XOR(r)    "eor %[" r "], %[" r "], %[k]\n"
#define NOP       "nop\n"
#define LOOP_BACK "subs %[n], %[n], #1\n b.ne 1b"
#endif

#ifdef MULTIPLY
// clang-format off
static void chain(uint64_t scale)
{
    uint64_t x = 3, n = 100 * scale;
    __asm__ volatile(".p2align 6\n 1:\n .rept 20\n" MULTIPLY ".endr\n" LOOP_BACK
                     : [x] "+r"(x), [n] "+r"(n) : : "cc");
}

/* A third are no-ops, which need an issue slot but no arithmetic unit. */
static __attribute__((noinline)) void wide(uint64_t scale)
{
    uint64_t a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, n = 400 * scale;
    __asm__ volatile(".p2align 6\n 1:\n .rept 4\n"
                     ADD("a") XOR("b") NOP ADD("c") XOR("d") NOP ADD("e") XOR("f") NOP ADD("g") XOR("h") NOP
                     ".endr\n" LOOP_BACK
                     : [a] "+&r"(a), [b] "+&r"(b), [c] "+&r"(c), [d] "+&r"(d), [e] "+&r"(e), [f] "+&r"(f),
                       [g] "+&r"(g), [h] "+&r"(h), [n] "+&r"(n)
                     : [k] "r"(scale) : "cc");
}
// clang-format on
#else
/* Plain C has no known latency, but still shows contention and changes of clock speed. */
static void chain(uint64_t scale)
{
    uint64_t x = 3;
    for (uint64_t n = 2000 * scale; n; n--) {
        x *= x;
        __asm__ volatile("" : "+r"(x));
    }
}

static void wide(uint64_t scale)
{
    uint64_t a = 1, b = 2, c = 3, d = 4;
    for (uint64_t n = 3000 * scale; n; n--) {
        a += n, b ^= n, c += n, d ^= n;
        __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d));
    }
}
#endif

/* The median of three ignores one interrupt. */
static uint64_t time_probe(void (*probe)(uint64_t), uint64_t scale)
{
    uint64_t low = UINT64_MAX, high = 0, sum = 0;
    for (int i = 0; i < 3; i++) {
        const uint64_t start = counter_read();
        probe(scale);
        const uint64_t took = counter_read() - start;
        low = took < low ? took : low;
        high = took > high ? took : high;
        sum += took;
    }
    return sum - low - high;
}

probe_reading probes_read(unsigned scale)
{
    const uint64_t chain_time = time_probe(chain, scale);
    /* After a switch of process the wide loop's first runs are up to 4% slow, which would pass for a
     * neighbour. */
    for (unsigned done = 0; done < 4; done += scale)
        wide(scale);
    return (probe_reading){chain_time, time_probe(wide, scale)};
}

void probes_repeat_wide(unsigned scale, uint64_t rounds)
{
    wide(scale * rounds);
}
