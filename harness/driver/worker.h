/* What the parts of the worker share. Each command reads its arguments from field 1 on. */
#ifndef WORKER_H
#define WORKER_H

#include "kembench.h"
#include "wire.h"

enum { STACK_BYTES = 64 << 20 };

/* subject.c: the build under test. */
extern const kb_descriptor *subject;
extern uint8_t *stack_bottom; /* of the thread that calls it */
void subject_set(const kb_descriptor *build);
/* Of two operations, functions or protocols with one name, the one that was added first counts. */
void subject_add_part(const kb_descriptor *part);
void subject_add_operations(const kb_operation *table);
void command_describe(const message *m);
void command_function(const message *m);
const kb_operation *find_operation(const char *name);
void require_kem(void);
/* The address at which a loaded shared object starts. */
uintptr_t loaded_at(const char *path);

/* load.c */
/* NULL after the last. */
const kb_descriptor *loaded_build(size_t index);
void command_load(const message *m);
void command_extend(const message *m);

/* crashes.c */
void report_crashes(void);

/* random.c: cheap seeded bytes for timing, or the scheduler's own for known answers. */
void random_bytes(uint8_t *out, size_t len);
void random_seed(uint64_t seed);
/* Gives the same bytes however they are cut into calls, with one bit flipped unless that is NO_BIT. */
#define NO_BIT UINT64_MAX
void random_stream(uint64_t seed, uint64_t flipped_bit);
uint64_t random_drawn(void);
void command_random(const message *m);

/* kem/guarded.c: single KEM calls on buffers that show overruns. */
void command_keypair(const message *m);
void command_enc(const message *m);
void command_dec(const message *m);

/* kem/trials.c: many KEM calls at once. */
void command_enc_refusals(const message *m);
void command_round_trips(const message *m);
void command_dec_changed(const message *m);
void command_cpu_time(const message *m);

/* kem/pool.c: the keys and ciphertexts that samples rotate over. Samples are numbered in blocks of
 * SAMPLE_BLOCK, one block per slice. */
enum { SAMPLE_BLOCK = 32 };
typedef struct {
    const uint8_t *pk, *sk, *ct, *ss;
    uint64_t seed; /* of the encapsulation that made ct and ss */
} pool_item;
pool_item pool_get(uint64_t sample);
void command_make_keys(const message *m);
void command_load_keys(const message *m);

/* kem/stored_keys.c */
int stored_keypair(const kb_descriptor *kem, uint8_t *pk, uint8_t *sk);
void command_store_key(const message *m);

/* secrets.c: marks for the constant-time check. */
void mark_secret(void *data, size_t len);
void mark_public(const void *data, size_t len);

/* memcheck.c */
void command_memcheck_kem(const message *m);
void command_memcheck_operation(const message *m);

/* trace/operations.c */
void command_trace_kem(const message *m);
void command_trace_operation(const message *m);
void command_trace_skip(const message *m);

/* kem/checksum.c */
void command_salsa_chain(const message *m);

/* kem/operations.c and kem/exchange.c: the operations that every KEM has. */
extern const kb_operation kem_operations[], checked_operations[], exchange_operations[];
enum { OPERATION_ON_WALL_CLOCK = 1 << 16 };
void command_exchange(const message *m);
void command_attach(const message *m);
void command_serve(const message *m);
void command_hang_up(const message *m);

/* kem/parties.c */
void command_party_step(const message *m);
void command_party_close(const message *m);

/* copies.c */
void command_copy(const message *m);
void command_drop_copy(const message *m);
void command_restart(const message *m);
extern char **worker_arguments;

/* counter.c */
extern uint64_t (*counter_read)(void);
uint64_t clock_read(void);
void command_counter(const message *m);
void command_test_counter(const message *m);

/* probes.c */
typedef struct {
    uint64_t chain, wide;
} probe_reading;
probe_reading probes_read(unsigned scale);

/* sampler.c */
void command_profile(const message *m);

/* timing.c */
void command_slice(const message *m);
void command_footprint(const message *m);

#endif
