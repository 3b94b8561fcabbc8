/* Puts a project's entry points in the descriptor. KB_ENTRY_0 to 2 are their symbols. For each, KB_ARGUMENTS
 * is the order of its arguments, KB_VOID says that it returns nothing, and KB_DIRECT that it is NIST's. */
#include <stdlib.h>
#include <string.h>

#include "kembench.h"

#ifdef KB_ENTRY_0
extern const size_t kb_sizes[4];
uint64_t kb_position(uint64_t word);
int direct_keypair(uint8_t *pk, uint8_t *sk) __asm__(KB_ENTRY_0);
int direct_enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk) __asm__(KB_ENTRY_1);
int direct_dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk) __asm__(KB_ENTRY_2);

typedef int (*three_pointers)(const void *, const void *, const void *);

static int adapted_keypair(uint8_t *pk, uint8_t *sk)
{
    const int status = direct_keypair(KB_ARGUMENTS_0);
    return KB_VOID_0 ? 0 : status;
}

static int adapted_enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk)
{
    const volatile three_pointers enc = (three_pointers)direct_enc;
    const int status = enc(KB_ARGUMENTS_1);
    return KB_VOID_1 ? 0 : status;
}

static int adapted_dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk)
{
    const volatile three_pointers dec = (three_pointers)direct_dec;
    const int status = dec(KB_ARGUMENTS_2);
    return KB_VOID_2 ? 0 : status;
}

#define KB_CALL(name)                                                                                        \
    {                                                                                                        \
        void name(void);                                                                                     \
        name();                                                                                              \
    }

#if defined(KB_EXPAND) && defined(KB_DEC_EXPANDED)
/* A library's own benchmark times decapsulation with a key that is decoded already. */
int KB_EXPAND(const uint8_t *sk);
int KB_DEC_EXPANDED(uint8_t *ss, const uint8_t *ct);

static const kb_host *given;
static kb_sample inputs;
static uint8_t *secret;
static size_t secret_bytes;

static int expanded_setup(size_t arg)
{
    (void)arg;
    secret = malloc(secret_bytes);
    return !secret;
}

static int expanded_prepare(size_t arg, uint64_t n)
{
    (void)arg;
    inputs = given->sample(n);
    return KB_EXPAND(inputs.sk);
}

static int expanded_run(size_t arg)
{
    (void)arg;
    return KB_DEC_EXPANDED(secret, inputs.ct);
}

static int expanded_verify(size_t arg)
{
    (void)arg;
    return memcmp(secret, inputs.ss, secret_bytes) != 0;
}

static void add_expanded(kb_descriptor *descriptor, const kb_host *host)
{
    static const kb_operation operations[] = {
        {"decaps-expanded", KB_DEFAULT, 0, expanded_setup, expanded_prepare, expanded_run, expanded_verify},
        {0},
    };
    given = host;
    secret_bytes = descriptor->ss_bytes;
    descriptor->operations = descriptor->operations ? descriptor->operations : operations;
}
#endif

static int position(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    uint64_t word;
    if (in_len != sizeof word)
        return -1;
    memcpy(&word, in, sizeof word);
    word = kb_position(word);
    memcpy(out, &word, sizeof word);
    *out_len = sizeof word;
    return 0;
}

int kb_configure(kb_descriptor *descriptor, const kb_host *host)
{
    static const kb_function functions[] = {{"position", position}, {0}};
    size_t sizes[4];
    memcpy(sizes, kb_sizes, sizeof sizes);
    KB_FIRST_CALLS
#ifdef KB_SIZES
    void KB_SIZES(size_t * out);
    KB_SIZES(sizes);
#endif
    *descriptor = (kb_descriptor){
        .abi = host->abi,
        .pk_bytes = sizes[0],
        .sk_bytes = sizes[1],
        .ct_bytes = sizes[2],
        .ss_bytes = sizes[3],
        .keypair = KB_DIRECT_0 ? direct_keypair : adapted_keypair,
        .enc = KB_DIRECT_1 ? direct_enc : adapted_enc,
        .dec = KB_DIRECT_2 ? direct_dec : adapted_dec,
        .operations = descriptor->operations,
        .functions = descriptor->functions ? descriptor->functions : functions,
        .facts = descriptor->facts,
    };
#if defined(KB_EXPAND) && defined(KB_DEC_EXPANDED)
    add_expanded(descriptor, host);
#endif
    return 0;
}
#endif
