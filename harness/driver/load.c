/* Loads builds, and gives each the host that it calls back. */
#include "worker.h"

#include <dlfcn.h>

#include "kem/parties.h"
#include "supply.h"

enum { MAX_LOADED = 512 };

static const kb_descriptor *loaded[MAX_LOADED];
static size_t loaded_count;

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
    subject_add_part(part);
    subject_add_operations(part->operations);
    subject_add_operations(round_trip_operations(part->protocols));
}

const kb_descriptor *loaded_build(size_t index)
{
    return index < loaded_count ? loaded[index] : NULL;
}

/* load(path, member...): members are the numbers of earlier loads. The last load is the subject. */
void command_load(const message *m)
{
    if (loaded_count == MAX_LOADED)
        fail("more than %d members", MAX_LOADED);
    const size_t member_count = m->count - 2;
    const kb_descriptor **members = allocate(member_count * sizeof(void *));
    for (size_t i = 0; i < member_count; i++) {
        const uint64_t index = wire_number(m, 2 + i);
        if (index >= loaded_count)
            fail("member %zu is not loaded", i);
        members[i] = loaded[index];
    }
    loaded[loaded_count] = open_build(wire_text(m, 1), members, member_count);
    subject_set(loaded[loaded_count]);
    /* The build's own operations come first, so that they can replace the general ones. */
    add_part(subject);
    if (subject->keypair) {
        subject_add_operations(kem_operations);
        if (subject->enc_checked && subject->dec_checked)
            subject_add_operations(checked_operations);
        subject_add_operations(exchange_operations);
    }
    wire_put_number(loaded_count++);
}

/* extend(path) loads a build whose one member is the subject. What it offers becomes the subject's. */
void command_extend(const message *m)
{
    require_kem();
    add_part(open_build(wire_text(m, 1), &subject, 1));
}
