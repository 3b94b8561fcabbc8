/* The requests of the constant-time check: which secrets vary in each operation, and what stays fixed. */
#include <stdlib.h>
#include <string.h>

#include "../secrets.h"
#include "../worker.h"
#include "compare.h"

enum { OPERATION = 1, FIRST_SEED, SETS, BUDGET, LONGEST, PK, CT, SECRET_MASK, FIRST_SK };

static const message *request;
static const kb_operation *operation;
static uint8_t *pk, *sk, *ct, *ss;
static int checked;

static void seed_randomness(uint64_t set)
{
    random_seed(wire_number(request, FIRST_SEED) + set);
}

static const uint8_t *given(size_t index, size_t len)
{
    if (wire_field(request, index).len != len)
        fail("field %zu of the request has the wrong length", index);
    return wire_field(request, index).data;
}

static call prepare_keygen(uint64_t set)
{
    seed_randomness(set);
    return (call){(uintptr_t)subject->keypair, {(uintptr_t)pk, (uintptr_t)sk}};
}

static call prepare_encaps(uint64_t set)
{
    seed_randomness(set);
    return (call){(uintptr_t)(checked ? subject->enc_checked : subject->enc),
                  {(uintptr_t)ct, (uintptr_t)ss, (uintptr_t)pk}};
}

/* The secret bytes are those of each real key in turn, and then arbitrary. */
static call prepare_decaps(uint64_t set)
{
    const size_t len = subject->sk_bytes, keys = request->count - FIRST_SK;
    const uint8_t *secret = given(SECRET_MASK, len), *first = given(FIRST_SK, len);
    seed_randomness(set);
    memcpy(sk, set < keys ? given(FIRST_SK + set, len) : first, len);
    if (set > keys)
        random_bytes(sk, len);
    const uint8_t flip = set == keys ? 0xff : 0;
    for (size_t i = 0; i < len; i++)
        sk[i] = first[i] ^ (secret[i] & (first[i] ^ sk[i] ^ flip));
    secrets_count(len);
    return (call){(uintptr_t)(checked ? subject->dec_checked : subject->dec),
                  {(uintptr_t)ss, (uintptr_t)ct, (uintptr_t)sk}};
}

static uint64_t digest(uint64_t sum, const uint8_t *data, size_t len)
{
    for (size_t i = 0; i < len; i++)
        sum = (sum ^ data[i]) * 0x100000001b3u; /* FNV-1a */
    return sum;
}

static uint64_t kem_output(void)
{
    const uint64_t keys = digest(digest(1, pk, subject->pk_bytes), sk, subject->sk_bytes);
    return digest(digest(keys, ct, subject->ct_bytes), ss, subject->ss_bytes);
}

/* Its setup runs once in a process, so each set needs its own. */
static call prepare_operation(uint64_t set)
{
    const kb_operation *op = operation;
    seed_randomness(set);
    if ((op->setup && op->setup(op->arg) != 0) || (op->prepare && op->prepare(op->arg, 0) != 0))
        _Exit(1);
    return (call){(uintptr_t)op->run, {op->arg}};
}

static uint64_t operation_output(void)
{
    return operation->verify && operation->verify(operation->arg) != 0;
}

static void put_place(uintptr_t address)
{
    const module home = module_at(address);
    wire_put_text(home.path ? home.path : "");
    wire_put_number(address - home.base);
}

static const char *entry_point(uintptr_t address)
{
    const kb_descriptor *build;
    if (address == (uintptr_t)stored_keypair)
        return "keygen";
    for (size_t i = 0; (build = loaded_build(i)); i++) {
        if (address == (uintptr_t)build->keypair)
            return "keygen";
        if (address == (uintptr_t)build->enc || address == (uintptr_t)build->dec)
            return address == (uintptr_t)build->enc ? "encaps" : "decaps";
    }
    return "";
}

/* Of all that was traced, apart from the C library, whose string functions use what the CPU has. */
static vector_code widest_vectors(void)
{
    vector_code widest = SCALAR;
    for (size_t i = 0; tracer && i < tracer->block_count; i++) {
        const block *b = &tracer->blocks[i];
        const char *path = b->vectors > widest ? module_at(b->start).path : NULL;
        if (path && !strstr(path, "/libc.so.") && !strstr(path, "/ld-linux"))
            widest = b->vectors;
    }
    return widest;
}

/* -> (verdict, sets, out of time, public seed, on heap, vector code, MAX_PLACES times (file, offset),
 *     then (file, offset, which operation of a KEM it is) of each function that ran untraced) */
static void answer(experiment e)
{
    e.sets = wire_number(request, SETS);
    e.budget = wire_number(request, BUDGET);
    e.longest = wire_number(request, LONGEST);
    const comparison found = compare(&e);
    wire_put_text(found.verdict);
    wire_put_number(found.sets);
    wire_put_number((uint64_t)found.out_of_time);
    wire_put_number((uint64_t)found.public_seed);
    wire_put_number((uint64_t)found.on_heap);
    wire_put_number(widest_vectors());
    for (size_t i = 0; i < MAX_PLACES; i++)
        put_place(found.places[i]);
    for (size_t i = 0; tracer && i < tracer->block_count; i++) {
        if (tracer->blocks[i].untraced) {
            put_place(tracer->blocks[i].start);
            wire_put_text(entry_point(tracer->blocks[i].start));
        }
    }
}

/* trace-operation(name, first seed, sets, budget, longest): all that it draws is secret. */
void command_trace_operation(const message *m)
{
    request = m;
    operation = find_operation(wire_text(m, OPERATION));
    answer((experiment){.prepare = prepare_operation, .output = operation_output});
}

/* trace-kem(operation, first seed, sets, budget, longest, pk, ct, mask of sk, sk...) */
void command_trace_kem(const message *m)
{
    require_kem();
    request = m;
    pk = allocate(subject->pk_bytes);
    sk = allocate(subject->sk_bytes);
    ct = allocate(subject->ct_bytes);
    ss = allocate(subject->ss_bytes);
    experiment e = {prepare_keygen, kem_output, .repeatable = 1, .pk = pk, .pk_bytes = subject->pk_bytes};
    const char *name = wire_text(m, OPERATION);
    checked = strstr(name, "-checked") != NULL;
    if (strcmp(name, "keygen") != 0)
        memcpy(pk, given(PK, subject->pk_bytes), subject->pk_bytes);
    if (strstr(name, "encaps")) {
        e.prepare = prepare_encaps;
        e.pk_bytes = 0;
    } else if (strstr(name, "decaps")) {
        e.prepare = prepare_decaps;
        memcpy(ct, given(CT, subject->ct_bytes), subject->ct_bytes);
    }
    answer(e);
}

/* trace-skip(path of a loaded build, offset...) leaves these functions untraced, or else the whole build. */
void command_trace_skip(const message *m)
{
    const uintptr_t base = loaded_at(wire_text(m, 1));
    if (m->count == 2)
        tracer_skip_module(base);
    for (size_t i = 2; i < m->count; i++)
        tracer_skip_function(base + wire_number(m, i));
}
