/* Puts a directory's entry points in the descriptor. KB_ENTRY_0 to 2 are their symbols, and KB_VOID_0 to 2
 * say which of them return nothing. */
#include <string.h>

#include "kembench.h"

#ifdef KB_ENTRY_0
extern const size_t kb_sizes[4];
uint64_t kb_position(uint64_t word);
int their_keypair(uint8_t *pk, uint8_t *sk) __asm__(KB_ENTRY_0);
int their_enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk) __asm__(KB_ENTRY_1);
int their_dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk) __asm__(KB_ENTRY_2);

static int void_keypair(uint8_t *pk, uint8_t *sk)
{
    their_keypair(pk, sk);
    return 0;
}

static int void_enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk)
{
    their_enc(ct, ss, pk);
    return 0;
}

static int void_dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk)
{
    their_dec(ss, ct, sk);
    return 0;
}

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
    *descriptor = (kb_descriptor){
        .abi = host->abi,
        .pk_bytes = kb_sizes[0],
        .sk_bytes = kb_sizes[1],
        .ct_bytes = kb_sizes[2],
        .ss_bytes = kb_sizes[3],
        .keypair = KB_VOID_0 ? void_keypair : their_keypair,
        .enc = KB_VOID_1 ? void_enc : their_enc,
        .dec = KB_VOID_2 ? void_dec : their_dec,
        .functions = functions,
    };
    return 0;
}
#endif
