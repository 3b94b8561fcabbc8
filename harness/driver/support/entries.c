/* Puts a directory's entry points in the descriptor. KB_ENTRY_0 to 2 are their symbols. */
#include "kembench.h"

#ifdef KB_ENTRY_0
extern const size_t kb_sizes[4];
int their_keypair(uint8_t *pk, uint8_t *sk) __asm__(KB_ENTRY_0);
int their_enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk) __asm__(KB_ENTRY_1);
int their_dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk) __asm__(KB_ENTRY_2);

int kb_configure(kb_descriptor *descriptor, const kb_host *host)
{
    *descriptor = (kb_descriptor){
        .abi = host->abi,
        .pk_bytes = kb_sizes[0],
        .sk_bytes = kb_sizes[1],
        .ct_bytes = kb_sizes[2],
        .ss_bytes = kb_sizes[3],
        .keypair = their_keypair,
        .enc = their_enc,
        .dec = their_dec,
    };
    return 0;
}
#endif
