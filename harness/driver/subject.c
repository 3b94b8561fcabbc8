/* Loads builds and tells the scheduler what they offer. */
#include "worker.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "kem/parties.h"
#include "supply.h"

enum { MAX_LOADED = 512, MAX_PARTS = 8, MAX_TABLES = 2 * MAX_PARTS + 2 };

const kb_descriptor *subject;

/* The subject, then its extensions, and the operations that they offer together. */
static const kb_descriptor *parts[MAX_PARTS];
static const kb_operation *tables[MAX_TABLES];
static size_t part_count, table_count;

static void draw(uint8_t *out, size_t len)
{
    const size_t taken = draw_supplied(out, len);
    if (!taken || taken < len)
        random_bytes(out + taken, len - taken);
}

static kb_sample sample_inputs(uint64_t n)
{
    const pool_item item = pool_get(n);
    random_seed(item.seed);
    return (kb_sample){item.pk, item.sk, item.ct, item.ss};
}

static const kb_descriptor *open_build(const char *path, const kb_descriptor *const *members, size_t count)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        fail("cannot load the build: %s", dlerror());
    const kb_descriptor *(*describe)(const kb_host *);
    *(void **)&describe = dlsym(library, "kembench_describe");
    if (!describe)
        fail("the build does not export kembench_describe");
    kb_host *host = allocate(sizeof *host);
    *host = (kb_host){KB_ABI, draw, mark_public, count, members, stored_keypair, supply, sample_inputs};
    const kb_descriptor *found = describe(host);
    if (!found || found->abi != KB_ABI)
        fail("the build gave no descriptor for interface %d", KB_ABI);
    return found;
}

static void add_part(const kb_descriptor *part)
{
    if (part_count == MAX_PARTS)
        fail("more than %d extensions", MAX_PARTS - 1);
    parts[part_count++] = part;
    tables[table_count++] = part->operations;
    tables[table_count++] = round_trip_operations(part->protocols);
}

/* load(path, member...): members are the numbers of earlier loads. The last load is the subject. */
void command_load(const message *m)
{
    static const kb_descriptor *loaded[MAX_LOADED];
    static size_t count;
    if (count == MAX_LOADED)
        fail("more than %d members", MAX_LOADED);
    const size_t member_count = m->count - 2;
    const kb_descriptor **members = allocate(member_count * sizeof(void *));
    for (size_t i = 0; i < member_count; i++) {
        const uint64_t index = wire_number(m, 2 + i);
        if (index >= count)
            fail("member %zu is not loaded", i);
        members[i] = loaded[index];
    }
    subject = loaded[count] = open_build(wire_text(m, 1), members, member_count);
    /* The build's own operations come first, so that they can replace the general ones. */
    part_count = table_count = 0;
    add_part(subject);
    if (subject->keypair) {
        tables[table_count++] = kem_operations;
        tables[table_count++] = exchange_operations;
    }
    wire_put_number(count++);
}

/* extend(path) loads a build whose one member is the subject. What it offers becomes the subject's. */
void command_extend(const message *m)
{
    require_kem();
    add_part(open_build(wire_text(m, 1), &subject, 1));
}

void require_kem(void)
{
    if (!subject || !subject->keypair || !subject->enc || !subject->dec)
        fail("the build is not a KEM");
}

const kb_operation *find_operation(const char *name)
{
    for (size_t t = 0; t < table_count; t++)
        for (const kb_operation *op = tables[t]; op && op->name; op++)
            if (strcmp(op->name, name) == 0)
                return op;
    fail("the build has no operation %s", name);
}

const kb_protocol *find_protocol(const char *name)
{
    for (size_t i = 0; i < part_count; i++)
        for (const kb_protocol *p = parts[i]->protocols; p && p->name; p++)
            if (strcmp(p->name, name) == 0)
                return p;
    return NULL;
}

static const kb_function *find_function(const char *name)
{
    for (size_t i = 0; i < part_count; i++)
        for (const kb_function *f = parts[i]->functions; f && f->name; f++)
            if (strcmp(f->name, name) == 0)
                return f;
    fail("the build has no function %s", name);
}

static void put_entry(const char *kind, const char *name, uint64_t value)
{
    wire_put_text(kind);
    wire_put_text(name);
    wire_put_number(value);
}

/* describe() -> (kind, name, number)... */
void command_describe(const message *m)
{
    (void)m;
    if (subject->keypair) {
        put_entry("size", "pk", subject->pk_bytes);
        put_entry("size", "sk", subject->sk_bytes);
        put_entry("size", "ct", subject->ct_bytes);
        put_entry("size", "ss", subject->ss_bytes);
    }
    for (size_t t = 0; t < table_count; t++)
        for (const kb_operation *op = tables[t]; op && op->name; op++)
            if (find_operation(op->name) == op)
                put_entry("operation", op->name, op->flags);
    for (size_t i = 0; i < part_count; i++) {
        for (const kb_function *f = parts[i]->functions; f && f->name; f++)
            put_entry("function", f->name, 0);
        for (const kb_fact *f = parts[i]->facts; f && f->name; f++)
            put_entry("fact", f->name, f->value);
    }
}

/* function(name, input) -> (return value, output) */
void command_function(const message *m)
{
    const kb_function *f = find_function(wire_text(m, 1));
    /* An exact copy, so that the sanitizers see a read past its end. */
    const field given = wire_field(m, 2);
    uint8_t *in = malloc(given.len ? given.len : 1), *out = malloc(KB_FUNCTION_ROOM);
    if (!in || !out)
        fail("out of memory");
    memcpy(in, given.data, given.len);
    size_t len = KB_FUNCTION_ROOM;
    const int status = f->call(out, &len, in, given.len);
    if (len > KB_FUNCTION_ROOM)
        fail("%s wrote %zu bytes, more than its room", f->name, len);
    wire_put_number((uint64_t)(int64_t)status);
    /* A function that fails need not set the length. */
    wire_put(out, status != 0 && len == KB_FUNCTION_ROOM ? 0 : len);
    free(in);
    free(out);
}
