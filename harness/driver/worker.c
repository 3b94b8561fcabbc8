/* The process that holds one build. It answers the scheduler's requests until its pipe closes. */
#define _GNU_SOURCE
#include "worker.h"
#include "kem/trials.h"

#include <alloca.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

char **worker_arguments;

static void command_pin(const message *m)
{
    const size_t cpu = wire_number(m, 1);
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0)
        fail("cannot run on CPU %zu: %s", cpu, strerror(errno));
}

static const struct {
    const char *name;
    void (*run)(const message *);
} commands[] = {
    {"slice", command_slice},
    {"attach", command_attach},
    {"copy", command_copy},
    {"counter", command_counter},
    {"cpu-time", command_cpu_time},
    {"dec", command_dec},
    {"dec-changed", command_dec_changed},
    {"dec-checked", command_dec},
    {"describe", command_describe},
    {"drop-copy", command_drop_copy},
    {"enc", command_enc},
    {"enc-checked", command_enc},
    {"enc-refusals", command_enc_refusals},
    {"encapsulations", command_encapsulations},
    {"exchange", command_exchange},
    {"extend", command_extend},
    {"flip-randomness", command_flip_randomness},
    {"footprint", command_footprint},
    {"function", command_function},
    {"hang-up", command_hang_up},
    {"keypair", command_keypair},
    {"load", command_load},
    {"load-keys", command_load_keys},
    {"make-keys", command_make_keys},
    {"memcheck-kem", command_memcheck_kem},
    {"memcheck-operation", command_memcheck_operation},
    {"party-close", command_party_close},
    {"party-step", command_party_step},
    {"pin", command_pin},
    {"profile", command_profile},
    {"random", command_random},
    {"restart", command_restart},
    {"round-trips", command_round_trips},
    {"salsa-chain", command_salsa_chain},
    {"serve", command_serve},
    {"soil-heap", command_soil_heap},
    {"store-key", command_store_key},
    {"test-counter", command_test_counter},
    {"trace-kem", command_trace_kem},
    {"trace-operation", command_trace_operation},
    {"trace-skip", command_trace_skip},
};

static void answer(const message *m)
{
    const char *name = wire_text(m, 0);
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (strcmp(commands[i].name, name) == 0) {
            commands[i].run(m);
            wire_send("ok");
            return;
        }
    }
    fail("unknown command %s", name);
}

static void *answer_requests(void *unused)
{
    /* A mapped stack starts on a page boundary. Shift it, so that launches differ as processes do. */
    volatile uint8_t *shift = alloca(16 + clock_read() % 4096);
    shift[0] = 0;
    for (;;) {
        message m = wire_receive();
        answer(&m);
        wire_free(&m);
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("kembench starts this program; it is not for direct use\n", stderr);
        return 2;
    }
    worker_arguments = argv;
    const int input = (int)strtol(argv[1], NULL, 10);
    wire_open(input, (int)strtol(argv[2], NULL, 10));
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGPIPE, SIG_IGN);
    report_crashes();

    const size_t guard = 1 << 20;
    uint8_t *area = mmap(NULL, guard + STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED || mprotect(area + guard, STACK_BYTES, PROT_READ | PROT_WRITE) != 0)
        fail("cannot map a stack: %s", strerror(errno));
    stack_bottom = area + guard;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack_bottom, STACK_BYTES);
    const int error = pthread_create(&thread, &attributes, answer_requests, NULL);
    if (error)
        fail("cannot start a thread: %s", strerror(error));

    /* If the scheduler dies while the build hangs, nobody else would end this process or its children. */
    struct pollfd hang_up = {.fd = input};
    while (poll(&hang_up, 1, -1) < 0 && errno == EINTR)
        continue;
    if (getpgrp() == getpid())
        kill(0, SIGKILL);
    _exit(0);
}
