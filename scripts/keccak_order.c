/* Searches for the fastest order of the instructions in a round of Keccak-f[1600] on AVX2, by simulated
 * annealing on the processor that runs it, and prints the round as a header.
 *
 *     cc -O2 scripts/keccak_order.c -lm -o keccak_order
 *     ./keccak_order SECONDS SEED > HEADER
 *
 * The search follows timings, so no two runs print the same order. Try several seeds, and keep what
 * `kembench compare` prefers. A round reads the state from one array and writes it to another, and hands the
 * parities of the columns to the next round in its first five registers. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <x86intrin.h>

typedef enum { NONE, MOVE, STORE, BROADCAST, XOR, OR, ADD, AND_NOT, LEFT, RIGHT, SHUFFLE, SUM } kind;

/* An operand is the result of a step, or a word of one of these arrays. */
enum { STEPS = 256, IN = 256, OUT = 288, THETA = 320, CONSTANT = 352, BYTE_ORDER_OF = 384, NOTHING = -1 };

typedef struct {
    kind kind;
    int a, b, bits; /* only b may be in memory */
    int after;      /* the store that b must wait for */
} step;

typedef struct {
    uint8_t order[STEPS];
    uint8_t theta_in_memory[5], summed_from_memory[25];
} plan;

typedef struct {
    kind kind;
    int to, a, b, bits; /* registers, but b may be in memory */
} instruction;

static const int rho[25] = {0,  1,  62, 28, 27, 36, 44, 6,  55, 20, 3,  10, 43,
                            25, 39, 41, 45, 15, 21, 8,  18, 2,  61, 56, 14};
static step steps[STEPS];
static instruction program[2 * STEPS];
static int step_count, length;

/* The steps of a round. Every plan numbers them alike, and the first five stand for the parities. */

static int add_step(kind kind, int a, int b, int bits, int after)
{
    steps[step_count] = (step){kind, a, b, bits, after};
    return step_count++;
}

static int pair(kind kind, int a, int b)
{
    return add_step(kind, a, b, 0, NOTHING);
}

static int step_if(int wanted, kind kind, int a, int b)
{
    return wanted ? pair(kind, a, b) : pair(NONE, NOTHING, NOTHING);
}

static int rotated(int word, int bits)
{
    if (bits == 0)
        return word;
    if (bits % 8 == 0)
        return pair(SHUFFLE, word, BYTE_ORDER_OF + (bits == 56));
    /* More ports add than shift. */
    const int left = bits == 1 ? pair(ADD, word, word) : add_step(LEFT, word, NOTHING, bits, NOTHING);
    return pair(OR, left, add_step(RIGHT, word, NOTHING, 64 - bits, NOTHING));
}

static void describe_round(const plan *p)
{
    int theta[5], saved[5];
    for (step_count = 0; step_count < 5;)
        pair(NONE, NOTHING, NOTHING);
    for (int x = 0; x < 5; x++) {
        theta[x] = pair(XOR, rotated((x + 1) % 5, 1), (x + 4) % 5);
        saved[x] = step_if(p->theta_in_memory[x], STORE, theta[x], THETA + x);
    }
    for (int y = 0; y < 5; y++) {
        int row[5];
        for (int x = 0; x < 5; x++) {
            const int column = (x + 3 * y) % 5, from = 5 * x + column, spilt = p->theta_in_memory[column];
            const int word = step_if(spilt, MOVE, NOTHING, IN + from);
            row[x] = spilt ? add_step(XOR, word, THETA + column, 0, saved[column])
                           : pair(XOR, theta[column], IN + from);
            row[x] = rotated(row[x], rho[from]);
        }
        for (int x = 0, i = 5 * y; x < 5; x++, i++) {
            int word = pair(XOR, pair(AND_NOT, row[(x + 1) % 5], row[(x + 2) % 5]), row[x]);
            if (i == 0)
                word = pair(XOR, word, pair(BROADCAST, NOTHING, CONSTANT));
            const int stored = pair(STORE, word, OUT + i), reread = p->summed_from_memory[i];
            add_step(SUM, NOTHING, reread ? OUT + i : word, x, reread ? stored : NOTHING);
        }
    }
}

static int is_step(int operand)
{
    return operand >= 0 && operand < STEPS;
}

/* Appends a step to an order, after whatever it needs. */
static int place(int i, uint8_t *order, int count, uint8_t *placed)
{
    if (!is_step(i) || placed[i])
        return count;
    placed[i] = 1;
    count = place(steps[i].a, order, count, placed);
    count = place(steps[i].b, order, count, placed);
    count = place(steps[i].after, order, count, placed);
    order[count] = (uint8_t)i;
    return count + 1;
}

static void repair(plan *p)
{
    const plan wanted = *p;
    uint8_t placed[STEPS] = {0};
    describe_round(p);
    for (int i = 0, count = 0; i < step_count; i++)
        count = place(wanted.order[i], p->order, count, placed);
}

/* Register allocation. There is no spilling: a plan that needs more registers than there are is refused. */

enum { REGISTERS = 16 };
static int readers[REGISTERS];

static void emit(kind kind, int to, int a, int b, int bits)
{
    program[length++] = (instruction){kind, to, a, b, bits};
}

static int free_register(int preferred)
{
    if (preferred >= 0 && !readers[preferred])
        return preferred;
    int r = REGISTERS - 1;
    while (r >= 0 && readers[r])
        r--;
    return r;
}

/* Emits one step on registers a and b. Returns the register of its result, or NOTHING if there is none left.
 */
static int allocate(kind kind, int a, int b, int bits, int preferred)
{
    if (a >= 0)
        readers[a]--;
    if (is_step(b))
        readers[b]--;
    const int to = kind == STORE ? a : free_register(preferred);
    emit(kind, to, a, b, bits);
    return to;
}

/* Brings parity x to register x. */
static void hand_over(int parity[5])
{
    for (int x = 0; x < 5; x++) {
        if (parity[x] == x)
            continue;
        for (int other = x + 1; other < 5; other++) {
            if (parity[other] == x) {
                const int to = free_register(other);
                emit(MOVE, to, NOTHING, x, 0);
                parity[other] = to, readers[to] = 1;
            }
        }
        emit(MOVE, x, NOTHING, parity[x], 0);
        readers[parity[x]] = 0, readers[x] = 1;
    }
}

static int compile(plan *p)
{
    int uses[STEPS] = {0}, home[STEPS], column[STEPS], parity[5];
    repair(p);
    memset(column, NOTHING, sizeof column);
    for (int i = step_count; i-- > 0;) {
        const step s = steps[i];
        if (is_step(s.a))
            uses[s.a]++, column[s.a] = s.kind == XOR ? column[i] : column[s.a];
        if (is_step(s.b))
            uses[s.b]++, column[s.b] = s.kind == SUM ? s.bits : column[s.b];
    }
    memset(readers, 0, sizeof readers);
    for (int x = 0; x < 5; x++)
        home[x] = x, readers[x] = uses[x], parity[x] = NOTHING;
    length = 0;
    for (int n = 0; n < step_count; n++) {
        const int i = p->order[n];
        const step s = steps[i];
        const int a = is_step(s.a) ? home[s.a] : NOTHING, b = is_step(s.b) ? home[s.b] : s.b;
        if (s.kind == NONE)
            continue;
        if (s.kind == SUM && parity[s.bits] == NOTHING && is_step(b)) {
            parity[s.bits] = b;
            continue;
        }
        const int to = s.kind != SUM
                           ? allocate(s.kind, a, b, s.bits, column[i])
                           : allocate(parity[s.bits] < 0 ? MOVE : XOR, parity[s.bits], b, 0, s.bits);
        if (to == NOTHING)
            return 0;
        if (s.kind == SUM)
            parity[s.bits] = to, readers[to] = 1;
        else if (s.kind != STORE)
            home[i] = to, readers[to] = uses[i];
    }
    hand_over(parity);
    return 1;
}

/* Machine code. The state is at rdi and rsp, theta's words follow the latter, and rsi points to constants. */

enum { RSP = 4, RSI = 6, RDI = 7, FRAME = 1024 };
static uint8_t *code;

static void put(const void *bytes, size_t count)
{
    memcpy(code, bytes, count);
    code += count;
}

#define PUT(string) put(string, sizeof(string) - 1)

static int displacement(int operand)
{
    const int index = operand % 32 + (operand / 32 * 32 == THETA ? 25 : 0);
    return operand == CONSTANT ? 0 : 32 * index;
}

static void put_operands(int reg, int operand, int second_round)
{
    if (is_step(operand)) {
        *code++ = (uint8_t)(0xc0 | (reg & 7) << 3 | (operand & 7));
        return;
    }
    const int base = operand >= CONSTANT                                  ? RSI
                     : operand < THETA && (operand < OUT) != second_round ? RDI
                                                                          : RSP;
    const int offset = displacement(operand), small = offset == (int8_t)offset;
    *code++ = (uint8_t)((small ? 0x40 : 0x80) | (reg & 7) << 3 | base);
    if (base == RSP)
        *code++ = 0x24;
    put(&offset, small ? 1 : 4);
}

static void encode(instruction in, int second_round)
{
    static const struct {
        uint8_t map, opcode;
    } encodings[SUM] = {
        [MOVE] = {1, 0x6f},  [STORE] = {1, 0x7f},   [BROADCAST] = {2, 0x59}, [XOR] = {1, 0xef},
        [OR] = {1, 0xeb},    [ADD] = {1, 0xd4},     [AND_NOT] = {1, 0xdf},   [LEFT] = {1, 0x73},
        [RIGHT] = {1, 0x73}, [SHUFFLE] = {2, 0x00},
    };
    const int shifts = in.kind == LEFT || in.kind == RIGHT;
    const int reg = in.kind == LEFT ? 6 : in.kind == RIGHT ? 2 : in.to, rm = shifts ? in.a : in.b;
    const int third = shifts ? in.to : in.a < 0 || in.kind == STORE ? 0 : in.a;
    const int high = (reg >> 3) << 2 | (is_step(rm) ? rm >> 3 : 0);
    const int map = encodings[in.kind].map, form = (~third & 15) << 3 | 5; /* VEX.256.66 */
    if (map == 1 && !(high & 1))
        *code++ = 0xc5, *code++ = (uint8_t)((~high & 4) << 5 | form);
    else
        *code++ = 0xc4, *code++ = (uint8_t)((~high & 7) << 5 | map), *code++ = (uint8_t)form;
    *code++ = encodings[in.kind].opcode;
    put_operands(reg, rm, second_round);
    if (shifts)
        *code++ = (uint8_t)in.bits;
}

typedef void rounds(void *state, const void *constants, long turns);

/* Two rounds a turn. The count of turns lies beyond the frame's words. */
static rounds *assemble(uint8_t *page)
{
    code = page;
    PUT("\x48\x89\xe0\x48\x81\xec\x40\x04\0\0\x48\x83\xe4\xc0");     /* rax = rsp; rsp = rsp - 1088 & -64 */
    PUT("\x48\x89\x84\x24\x00\x04\0\0\x48\x89\x94\x24\x08\x04\0\0"); /* keep rax and rdx at rsp + 1024 */
    while ((uintptr_t)code % 64)
        PUT("\x90");
    const uint8_t *const top = code;
    for (int i = 0; i < 2 * length; i++)
        encode(program[i % length], i / length);
    PUT("\x48\xff\x8c\x24\x08\x04\0\0\x0f\x85"); /* decrement the count; jnz */
    put(&(int32_t){(int32_t)(top - code - 4)}, 4);
    PUT("\x48\x8b\xa4\x24\x00\x04\0\0\xc5\xf8\x77\xc3"); /* restore rsp; vzeroupper; ret */
    return (rounds *)(uintptr_t)page;
}

/* The search. */

static double ticks(rounds *run, long turns)
{
    /* The state lies on the stack, as it does in use, so that its addresses do not alias the frame's. */
    _Alignas(64) uint8_t memory[1024] = {0};
    _mm_lfence();
    const uint64_t start = __rdtsc();
    run(memory + 128, memory + 928, turns);
    _mm_lfence();
    return (double)(__rdtsc() - start);
}

/* The time of one over that of the other. Taking turns and minima leaves out most disturbances. */
static double ratio(rounds *one, rounds *other, long turns, int tries)
{
    double first = INFINITY, second = INFINITY;
    while (tries-- > 0)
        first = fmin(first, ticks(one, turns)), second = fmin(second, ticks(other, turns));
    return first / second;
}

static void mutate(plan *p)
{
    const int choice = (int)(random() % 100);
    if (choice < 1) {
        p->theta_in_memory[random() % 5] ^= 1;
    } else if (choice < 6) {
        p->summed_from_memory[random() % 25] ^= 1;
    } else {
        /* Exchanges two neighbouring runs of steps. */
        const int one = 1 + (int)(random() % (choice < 70 ? 1 : 6)), other = 1 + (int)(random() % 14);
        const int at = (int)(random() % (step_count - one - other + 1)), split = choice % 2 ? one : other;
        uint8_t moved[STEPS];
        for (int i = 0; i < one + other; i++)
            moved[i] = p->order[at + (i + split) % (one + other)];
        memcpy(p->order + at, moved, (size_t)one + (size_t)other);
    }
}

/* The rows in a random order, each with its steps as they are written. */
static plan first_plan(void)
{
    plan p = {0};
    describe_round(&p);
    int starts[6] = {0}, rows[5] = {0}, count = 0;
    for (int i = 0, seen = 0; i < step_count; i++)
        if (steps[i].kind == SUM && ++seen % 5 == 0)
            starts[seen / 5] = i + 1;
    for (starts[0] = 5 + 5 * 5; count < starts[0]; count++)
        p.order[count] = (uint8_t)count;
    for (int i = 1; i < 5; i++) {
        const int other = (int)(random() % (i + 1));
        rows[i] = rows[other], rows[other] = i;
    }
    for (int y = 0; y < 5; y++)
        for (int i = starts[rows[y]]; i < starts[rows[y] + 1]; i++)
            p.order[count++] = (uint8_t)i;
    for (int x = (int)(random() % 5), spare = (int)(random() % 3); !compile(&p) || spare-- > 0; x++)
        p.theta_in_memory[x % 5] = 1;
    return p;
}

static plan anneal(double seconds)
{
    enum { PAGE = 8192 };
    uint8_t *const pages =
        mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (pages == MAP_FAILED)
        perror("mmap"), exit(1);
    plan current = first_plan(), best = current;
    rounds *held = assemble(pages), *record = assemble(pages + 2 * PAGE);
    const clock_t end = (clock_t)(seconds * CLOCKS_PER_SEC);
    for (clock_t now = clock(); now < end; now = clock()) {
        plan next = current;
        for (long changes = 1 + random() % 3; changes > 0; changes--)
            mutate(&next);
        if (!compile(&next))
            continue;
        const double tolerated = 1 - 0.001 * (1 - (double)now / (double)end) * log(drand48());
        rounds *const tried = assemble(pages + PAGE);
        if (ratio(tried, held, 24, 2) > tolerated + 0.015 || ratio(tried, held, 144, 2) > tolerated)
            continue;
        current = next, assemble(pages);
        if (random() % 8 == 0 && ratio(held, record, 144, 2) < 1 && ratio(held, record, 144, 12) < 1)
            best = next, assemble(pages + 2 * PAGE);
    }
    return best;
}

/* Printing. */

static void print_operand(int operand)
{
    static const char *const arrays[] = {"in", "out", "frame", "constant", "byte_orders"};
    if (!is_step(operand))
        printf("%d(%s)", displacement(operand), arrays[(operand - IN) / 32]);
    else
        printf("%%%%ymm%d", operand);
}

static void print_round(void)
{
    static const char *const mnemonics[SUM] = {
        [MOVE] = "vmovdqa", [STORE] = "vmovdqa",   [BROADCAST] = "vpbroadcastq", [XOR] = "vpxor",
        [OR] = "vpor",      [ADD] = "vpaddq",      [AND_NOT] = "vpandn",         [LEFT] = "vpsllq",
        [RIGHT] = "vpsrlq", [SHUFFLE] = "vpshufb",
    };
    printf("/* Generated by scripts/keccak_order.c; do not edit. */\n/* clang-format off */\n\n"
           "#define KECCAK_ROUND(in, out, frame, constant, byte_orders)");
    for (int i = 0; i < length; i++) {
        const instruction in = program[i];
        const int stores = in.kind == STORE;
        const int operands[] = {stores ? in.a : in.b, stores ? NOTHING : in.a, stores ? in.b : in.to};
        printf("%s%s ", i % 2 ? " " : " \\\n    ", mnemonics[in.kind]);
        if (in.b == NOTHING)
            printf("$%d, ", in.bits);
        for (int n = 0; n < 3; n++)
            if (operands[n] != NOTHING)
                print_operand(operands[n]), printf(n < 2 ? ", " : ";");
    }
    printf("\n");
}

int main(int count, char **words)
{
    if (count != 3) {
        fprintf(stderr, "usage: %s SECONDS SEED\n", words[0]);
        return 2;
    }
    srandom((unsigned)strtoul(words[2], NULL, 10));
    plan best = anneal(strtod(words[1], NULL));
    compile(&best);
    print_round();
    return 0;
}
