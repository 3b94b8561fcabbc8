/* What a build shows to the worker.
 *
 * A build is a shared object that exports one symbol, kembench_describe. C sources do not write it:
 * shim.c does, from crypto_kem.h and the optional tables at the end of this file. */
#ifndef KEMBENCH_H
#define KEMBENCH_H

#include <stddef.h>
#include <stdint.h>

#define KB_ABI 1

enum {
    KB_DEFAULT = 1,   /* measured when the user names no operation */
    KB_BATCHABLE = 2, /* run may be repeated after one prepare, and costs the same each time */
};

/* A flag for a run that does n steps, up to 4,095, whose figure is the cost of one. */
#define KB_STEPS(n) ((unsigned)(n) << 20)

/* One timed step. For each sample the worker reseeds randombytes from the sample's number, then
 * calls prepare, run (timed) and verify. All return 0 on success, and only run is required.
 * Whatever prepare and verify touch displaces run's code and data from the caches: keep them light. */
typedef struct kb_operation {
    const char *name;
    unsigned flags;
    size_t arg;                             /* handed to each function, so that operations can share them */
    int (*setup)(size_t arg);               /* once per process, before the first prepare */
    int (*prepare)(size_t arg, uint64_t n); /* choose the inputs of sample n */
    int (*run)(size_t arg);
    int (*verify)(size_t arg);
} kb_operation;

/* An untimed function from bytes to bytes, for known answers. On entry *out_len is the room in out
 * (KB_FUNCTION_ROOM); on return, the length written. The return value is part of the answer. */
#define KB_FUNCTION_ROOM (1u << 20)
typedef struct kb_function {
    const char *name;
    int (*call)(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len);
} kb_function;

/* A number other than time that tables may show, such as the size of a state. */
typedef struct kb_fact {
    const char *name;
    uint64_t value;
} kb_fact;

typedef struct kb_descriptor {
    uint32_t abi;
    /* Zero and NULL unless the subject is a KEM. The worker derives keygen, encaps, decaps and the
     * key exchanges from these. */
    size_t pk_bytes, sk_bytes, ct_bytes, ss_bytes;
    int (*keypair)(uint8_t *pk, uint8_t *sk);
    int (*enc)(uint8_t *ct, uint8_t *ss, const uint8_t *pk);
    int (*dec)(uint8_t *ss, const uint8_t *ct, const uint8_t *sk);
    /* Each table is NULL, or ends with an entry whose name is NULL. */
    const kb_operation *operations;
    const kb_function *functions;
    const kb_fact *facts;
    const struct kb_protocol *protocols; /* see kembench_protocol.h */
    const kb_fact *parameters;
    /* NULL, or enc and dec with the scheme's checks of their keys inside. */
    int (*enc_checked)(uint8_t *ct, uint8_t *ss, const uint8_t *pk);
    int (*dec_checked)(uint8_t *ss, const uint8_t *ct, const uint8_t *sk);
} kb_descriptor;

/* A key pair of the subject, and a ciphertext for it with its secret. */
typedef struct kb_sample {
    const uint8_t *pk, *sk, *ct, *ss;
} kb_sample;

typedef struct kb_host {
    uint32_t abi;
    void (*randombytes)(uint8_t *out, size_t len);
    void (*declassify)(const void *data, size_t len);
    /* The builds that the manifest lists as `members`, loaded and in order. */
    size_t member_count;
    const kb_descriptor *const *members;
    /* A member's long-term key pair: the one kept on disk if it has one, else a fresh one. */
    int (*stored_keypair)(const kb_descriptor *member, uint8_t *pk, uint8_t *sk);
    /* Until the next call, every build's randombytes hands out these bytes first, so that a combiner
     * can derandomize any member. Returns how many of the bytes supplied before were not drawn. */
    size_t (*supply)(const uint8_t *bytes, size_t len);
    /* For an operation's prepare: the inputs that encaps and decaps use in sample n. It also seeds
     * randombytes, so that the next encapsulation gives the same ciphertext. */
    kb_sample (*sample)(uint64_t n);
} kb_host;

/* The one exported symbol. NULL means that the build cannot work with this host. */
const kb_descriptor *kembench_describe(const kb_host *host);

/* A source may define any of these, and the shim picks them up. */
extern const kb_operation kb_operations[];
extern const kb_function kb_functions[];
extern const kb_fact kb_facts[];
/* Further facts, which shared code gives about itself. */
extern const kb_fact kb_parameters[];
/* The operations encaps-checked and decaps-checked. */
int kb_enc_checked(uint8_t *ct, uint8_t *ss, const uint8_t *pk);
int kb_dec_checked(uint8_t *ss, const uint8_t *ct, const uint8_t *sk);
/* Runs last, for a subject whose sizes or tables are known only when it is loaded. 0 is success. */
int kb_configure(kb_descriptor *descriptor, const kb_host *host);

#endif
