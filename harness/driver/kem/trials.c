/* Many KEM calls in one request, for the checks that would otherwise spend their time in the pipe. */
#define _GNU_SOURCE
#include "trials.h"
#include "../worker.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
enum { CRASHES = sizeof crashes / sizeof *crashes };
static struct sigaction earlier_handlers[CRASHES];
static char last_words[100];

static void stop_watching(void)
{
    for (size_t i = 0; i < CRASHES; i++)
        sigaction(crashes[i], &earlier_handlers[i], NULL);
}

/* Names the seeds, then lets the fault happen again for whoever handled it before. */
static void on_crash(int signal, siginfo_t *info, void *context)
{
    (void)context;
    const ssize_t ignored = write(STDERR_FILENO, last_words, strlen(last_words));
    (void)ignored;
    stop_watching();
    if (info->si_code <= 0)
        raise(signal);
}

static void watch_for_crashes(void)
{
    const struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO};
    for (size_t i = 0; i < CRASHES; i++)
        sigaction(crashes[i], &action, &earlier_handlers[i]);
}

/* Tells honest outputs apart, which needs no cryptographic hash. */
static uint64_t fingerprint(const uint8_t *data, size_t len)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < len; i += 8) {
        uint64_t word = 0;
        if (len - i >= 8) /* a constant length needs no call */
            memcpy(&word, data + i, 8);
        else
            memcpy(&word, data + i, len - i);
        sum = (sum ^ sum >> 32 ^ word) * 0x9e3779b97f4a7c15u;
    }
    return sum;
}

static void copy_field(uint8_t *out, size_t len, const message *m, size_t index)
{
    const field given = wire_field(m, index);
    if (given.len != len)
        fail("field %zu of the request has %zu bytes, not %zu", index, given.len, len);
    memcpy(out, given.data, len);
}

/* round-trips(first key seed, keys, first enc seed, trips for each key[, pk, sk])
 *   -> (key seed, enc seed, fingerprints of pk, sk, ct and ss, whether dec failed) for each, in one field
 * A key pair that is given is used in place of new ones. */
void command_round_trips(const message *m)
{
    require_kem();
    const uint64_t first_key = wire_number(m, 1), keys = wire_number(m, 2), each = wire_number(m, 4);
    uint64_t seed = wire_number(m, 3);
    uint8_t *pk = allocate(subject->pk_bytes), *sk = allocate(subject->sk_bytes);
    uint8_t *ct = allocate(subject->ct_bytes);
    uint8_t *sent = allocate(subject->ss_bytes), *received = allocate(subject->ss_bytes);
    struct trip {
        uint64_t key, seed, pk, sk, ct, ss, failed;
    } *trips = allocate(keys * each * sizeof *trips), *next = trips;

    watch_for_crashes();
    for (uint64_t key = first_key; key < first_key + keys; key++) {
        snprintf(last_words, sizeof last_words, "kembench: in keypair with seed %" PRIu64 "\n", key);
        random_stream(key, NO_BIT);
        if (m->count > 5) {
            copy_field(pk, subject->pk_bytes, m, 5);
            copy_field(sk, subject->sk_bytes, m, 6);
        } else if (stored_keypair(subject, pk, sk) != 0) {
            fail("keypair returned an error with seed %" PRIu64, key);
        }
        const uint64_t pk_print = fingerprint(pk, subject->pk_bytes);
        const uint64_t sk_print = fingerprint(sk, subject->sk_bytes);
        for (uint64_t i = 0; i < each; i++, seed++) {
            snprintf(last_words, sizeof last_words,
                     "kembench: with keypair seed %" PRIu64 " and enc seed %" PRIu64 "\n", key, seed);
            random_stream(seed, NO_BIT);
            if (subject->enc(ct, sent, pk) != 0)
                fail("enc returned an error with keypair seed %" PRIu64 " and enc seed %" PRIu64, key, seed);
            for (size_t j = 0; j < subject->ss_bytes; j++)
                received[j] = (uint8_t)~sent[j];
            const int failed =
                subject->dec(received, ct, sk) != 0 || memcmp(sent, received, subject->ss_bytes) != 0;
            const uint64_t ct_print = fingerprint(ct, subject->ct_bytes);
            const uint64_t ss_print = fingerprint(sent, subject->ss_bytes);
            *next++ = (struct trip){key, seed, pk_print, sk_print, ct_print, ss_print, failed};
        }
    }
    stop_watching();
    wire_put(trips, keys * each * sizeof *trips);
    free(pk);
    free(sk);
    free(ct);
    free(sent);
    free(received);
    free(trips);
}

/* encapsulations(pk, first seed, count) -> ct || ss for each, in one field */
void command_encapsulations(const message *m)
{
    require_kem();
    const uint64_t first = wire_number(m, 2), count = wire_number(m, 3);
    const size_t ct_bytes = subject->ct_bytes, ss_bytes = subject->ss_bytes;
    uint8_t *pk = allocate(subject->pk_bytes), *ct = allocate(ct_bytes), *ss = allocate(ss_bytes);
    uint8_t *results = allocate(count * (ct_bytes + ss_bytes)), *result = results;
    copy_field(pk, subject->pk_bytes, m, 1);
    for (uint64_t seed = first; seed < first + count; seed++, result += ct_bytes + ss_bytes) {
        random_stream(seed, NO_BIT);
        if (subject->enc(ct, ss, pk) != 0)
            fail("enc returned an error with seed %" PRIu64, seed);
        memcpy(result, ct, ct_bytes);
        memcpy(result + ct_bytes, ss, ss_bytes);
    }
    wire_put(results, count * (ct_bytes + ss_bytes));
    free(pk);
    free(ct);
    free(ss);
    free(results);
}

/* flip-randomness(seed, numbers of bits[, pk]) -> (a fingerprint for each bit, last output, last bytes drawn)
 * Runs keypair, or enc if a pk is given, with each of those bits of the randomness flipped in turn. The
 * output is pk, or ss for enc. */
void command_flip_randomness(const message *m)
{
    require_kem();
    const uint64_t seed = wire_number(m, 1);
    const size_t count = wire_field(m, 2).len / sizeof(uint64_t);
    const int encapsulates = m->count > 3;
    uint8_t *pk = allocate(subject->pk_bytes), *sk = allocate(subject->sk_bytes);
    uint8_t *ct = allocate(subject->ct_bytes), *ss = allocate(subject->ss_bytes);
    const uint8_t *output = encapsulates ? ss : pk;
    const size_t output_bytes = encapsulates ? subject->ss_bytes : subject->pk_bytes;
    uint64_t *prints = allocate((count + 1) * sizeof *prints), bit = NO_BIT, drawn = 0;
    if (encapsulates)
        copy_field(pk, subject->pk_bytes, m, 3);
    for (size_t i = 0; i < count; i++) {
        memcpy(&bit, wire_field(m, 2).data + i * sizeof bit, sizeof bit);
        random_stream(seed, bit);
        const uint64_t before = random_drawn();
        if ((encapsulates ? subject->enc(ct, ss, pk) : subject->keypair(pk, sk)) != 0)
            fail("%s returned an error for valid input", encapsulates ? "enc" : "keypair");
        drawn = random_drawn() - before;
        prints[i] = fingerprint(output, output_bytes);
    }
    uint8_t *randomness = allocate(drawn + 1);
    random_stream(seed, bit);
    random_bytes(randomness, drawn);
    wire_put(prints, count * sizeof *prints);
    wire_put(output, output_bytes);
    wire_put(randomness, drawn);
    free(pk);
    free(sk);
    free(ct);
    free(ss);
    free(prints);
    free(randomness);
}

/* dec-changed(ct, sk, what ss holds before each call, change...)
 *   -> (1 if dec returned an error or else 0, then ss) for each, in one field
 * A change is an offset into ct || sk, as a number, followed by the bytes to XOR in there. */
void command_dec_changed(const message *m)
{
    enum { FIRST_CHANGE = 4 };
    require_kem();
    const size_t ct_bytes = subject->ct_bytes, sk_bytes = subject->sk_bytes, ss_bytes = subject->ss_bytes;
    const size_t count = m->count > FIRST_CHANGE ? m->count - FIRST_CHANGE : 0;
    uint8_t *ct = allocate(ct_bytes), *sk = allocate(sk_bytes), *ss = allocate(ss_bytes);
    uint8_t *results = allocate(count * (1 + ss_bytes) + 1), *result = results;
    for (size_t i = 0; i < count; i++, result += 1 + ss_bytes) {
        copy_field(ct, ct_bytes, m, 1);
        copy_field(sk, sk_bytes, m, 2);
        copy_field(ss, ss_bytes, m, 3);
        const field change = wire_field(m, FIRST_CHANGE + i);
        uint64_t at;
        if (change.len < sizeof at)
            fail("a change has no offset");
        memcpy(&at, change.data, sizeof at);
        for (size_t j = sizeof at; j < change.len && at < ct_bytes + sk_bytes; j++, at++)
            *(at < ct_bytes ? ct + at : sk + (at - ct_bytes)) ^= change.data[j];
        random_seed(0);
        result[0] = subject->dec(ss, ct, sk) != 0;
        memcpy(result + 1, ss, ss_bytes);
    }
    wire_put(results, count * (1 + ss_bytes));
    free(ct);
    free(sk);
    free(ss);
    free(results);
}

/* cpu-time() -> nanoseconds that the process has run, which a busy machine does not stretch */
void command_cpu_time(const message *m)
{
    (void)m;
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    wire_put_number((uint64_t)used.tv_sec * 1000000000u + (uint64_t)used.tv_nsec);
}

/* enc-refusals(checked, public keys) -> (how many keys in a row enc refuses, from the first on) */
void command_enc_refusals(const message *m)
{
    require_kem();
    const field keys = wire_field(m, 2);
    const size_t count = keys.len / subject->pk_bytes;
    uint8_t *pk = allocate(subject->pk_bytes), *ct = allocate(subject->ct_bytes);
    uint8_t *ss = allocate(subject->ss_bytes);
    size_t refused = 0;
    for (; refused < count; refused++) {
        memcpy(pk, keys.data + refused * subject->pk_bytes, subject->pk_bytes);
        if ((wire_number(m, 1) ? subject->enc_checked : subject->enc)(ct, ss, pk) == 0)
            break;
    }
    wire_put_number(refused);
    free(pk);
    free(ct);
    free(ss);
}
