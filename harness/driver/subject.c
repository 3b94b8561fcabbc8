/* Loads builds and tells the scheduler what they offer. */
#include "worker.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LOADED = 512 };

const kb_descriptor *subject;

/* load(path, member...): members are the numbers of earlier loads. The last load is the subject. */
void command_load(const message *m)
{
    static const kb_descriptor *loaded[MAX_LOADED];
    static kb_host hosts[MAX_LOADED];
    static size_t count;
    if (count == MAX_LOADED)
        fail("more than %d members", MAX_LOADED);

    void *library = dlopen(wire_text(m, 1), RTLD_NOW | RTLD_LOCAL);
    if (!library)
        fail("cannot load the build: %s", dlerror());
    const kb_descriptor *(*describe)(const kb_host *);
    *(void **)&describe = dlsym(library, "kembench_describe");
    if (!describe)
        fail("the build does not export kembench_describe");

    const size_t member_count = m->count - 2;
    const kb_descriptor **members = allocate(member_count * sizeof(void *));
    for (size_t i = 0; i < member_count; i++) {
        const uint64_t index = wire_number(m, 2 + i);
        if (index >= count)
            fail("member %zu is not loaded", i);
        members[i] = loaded[index];
    }
    hosts[count] = (kb_host){KB_ABI, random_bytes, mark_public, member_count, members, stored_keypair};
    subject = describe(&hosts[count]);
    if (!subject || subject->abi != KB_ABI)
        fail("the build gave no descriptor for interface %d", KB_ABI);
    loaded[count] = subject;
    wire_put_number(count++);
}

void require_kem(void)
{
    if (!subject || !subject->keypair || !subject->enc || !subject->dec)
        fail("the build is not a KEM");
}

/* The build's own operations come first, so that they can replace the general ones. */
static const kb_operation *operation_table(size_t index)
{
    if (index == 0)
        return subject->operations;
    if (!subject->keypair)
        return NULL;
    return index == 1 ? kem_operations : exchange_operations;
}

enum { OPERATION_TABLES = 3 };

const kb_operation *find_operation(const char *name)
{
    for (size_t t = 0; t < OPERATION_TABLES; t++)
        for (const kb_operation *op = operation_table(t); op && op->name; op++)
            if (strcmp(op->name, name) == 0)
                return op;
    fail("the build has no operation %s", name);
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
    for (size_t t = 0; t < OPERATION_TABLES; t++)
        for (const kb_operation *op = operation_table(t); op && op->name; op++)
            if (find_operation(op->name) == op)
                put_entry("operation", op->name, op->flags);
    for (const kb_function *f = subject->functions; f && f->name; f++)
        put_entry("function", f->name, 0);
    for (const kb_fact *f = subject->facts; f && f->name; f++)
        put_entry("fact", f->name, f->value);
}

/* function(name, input) -> (return value, output) */
void command_function(const message *m)
{
    const kb_function *f = subject->functions;
    while (f && f->name && strcmp(f->name, wire_text(m, 1)) != 0)
        f++;
    if (!f || !f->name)
        fail("the build has no function %s", wire_text(m, 1));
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
