/* A recorded conversation: set-up and a few whole cycles of sessions, on which both sides agreed.
 *
 * A message can be decapsulated only once, and only in its turn. With the state that preceded it
 * on record, any session can be run again, by either side, without running the others. */
#ifndef SKEM_TRANSCRIPT_H
#define SKEM_TRANSCRIPT_H

#include "skem.h"

/* Two cycles give each message a twin to replay. eph has more, since its keys change. Powers of two. */
enum { TRANSCRIPT_CYCLES = 2, TRANSCRIPT_EPH_CYCLES = 4 };

typedef struct {
    skem_state before;
    size_t member, ct_bytes;
    const uint8_t *pk, *sk; /* whole keys, in which this member's part is the session's */
    uint8_t *ct, key[SKEM_KEY_BYTES];
} recorded_session;

typedef struct {
    skem_scheme scheme;
    size_t cycles;
    uint8_t *pk, *sk, *setup_ct, setup_key[SKEM_KEY_BYTES];
    /* cycles * n sessions, then one that holds only the last state. */
    recorded_session session[TRANSCRIPT_EPH_CYCLES * SKEM_MAX_MEMBERS + 1];
} transcript;

/* This build's one transcript, recorded on the first call. NULL if that failed. */
const transcript *transcript_get(void);
/* The same, but only the sessions of the members whose bits are set need be real. Every launch records anew,
 * so a fast member's round must not wait for the slow ones. A call that needs more records it all again. */
const transcript *transcript_of(uint64_t members);
void transcript_configure(const skem_scheme *scheme, skem_key_source *source);

/* Zeroed memory that lasts as long as the process. */
uint8_t *transcript_allocate(size_t len);
/* Compares secrets, for checks: 1 if they differ, else 0. */
int transcript_differ(const void *a, const void *b, size_t len);

#endif
