/* A set as an ordinary KEM that runs every member each time: the baseline that SKEM is compared with. */
#include "skem.h"

static skem_scheme scheme;
static skem_key_source *key_source;

static int keypair(uint8_t *pk, uint8_t *sk)
{
    return skem_keypair(&scheme, pk, sk, key_source);
}

static int enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk)
{
    return skem_setup_encaps(&scheme, NULL, ct, ss, pk);
}

static int dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk)
{
    return skem_setup_decaps(&scheme, NULL, ss, ct, scheme.setup_bytes, sk);
}

int kb_configure(kb_descriptor *descriptor, const kb_host *host)
{
    static kb_fact facts[3];
    if (skem_define(&scheme, SKEM_PARALLEL, host->members, host->member_count) != 0)
        return -1;
    key_source = host->stored_keypair;
    facts[0] = (kb_fact){"members", scheme.n};
    facts[1] = (kb_fact){"key-bits", 8 * SKEM_KEY_BYTES};
    descriptor->pk_bytes = scheme.pk_bytes;
    descriptor->sk_bytes = scheme.sk_bytes;
    descriptor->ct_bytes = scheme.setup_bytes;
    descriptor->ss_bytes = SKEM_KEY_BYTES;
    descriptor->keypair = keypair;
    descriptor->enc = enc;
    descriptor->dec = dec;
    descriptor->facts = facts;
    return 0;
}
