/* The build under test, and what it and its extensions offer. */
#define _GNU_SOURCE
#include "worker.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "kem/parties.h"

enum { MAX_PARTS = 8, MAX_TABLES = 2 * MAX_PARTS + 3 };

const kb_descriptor *subject;
uint8_t *stack_bottom;

/* The subject, then its extensions, and the operations that they offer together. */
static const kb_descriptor *parts[MAX_PARTS];
static const kb_operation *tables[MAX_TABLES];
static size_t part_count, table_count;

void subject_set(const kb_descriptor *build)
{
    subject = build;
    part_count = table_count = 0;
}

void subject_add_part(const kb_descriptor *part)
{
    if (part_count == MAX_PARTS)
        fail("more than %d extensions", MAX_PARTS - 1);
    parts[part_count++] = part;
}

void subject_add_operations(const kb_operation *table)
{
    tables[table_count++] = table;
}

uintptr_t loaded_at(const char *path)
{
    struct link_map *loaded;
    void *library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &loaded) != 0)
        fail("the build is not loaded");
    return loaded->l_addr;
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
        for (const kb_fact *f = parts[i]->parameters; f && f->name; f++)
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
