/* Turns the NIST interface into a descriptor. Compiled into every build. */
#include "kembench.h"

#ifdef KB_KEM
#include "crypto_kem.h"
#endif

#pragma weak kb_operations
#pragma weak kb_functions
#pragma weak kb_facts
#pragma weak kb_parameters
#pragma weak kb_enc_checked
#pragma weak kb_dec_checked
#pragma weak kb_configure

/* Adds the operations that the manifest declares, if there are any. */
__attribute__((weak)) int kb_declare(kb_descriptor *descriptor, const kb_host *host);

static const kb_host *host;

/* NIST submissions expect an int and SUPERCOP's expect nothing; returning 0 serves both. */
int randombytes(unsigned char *out, unsigned long long len)
{
    host->randombytes(out, (size_t)len);
    return 0;
}

/* Never inlined, since its symbol shows that a build has exemptions. */
__attribute__((noinline)) void crypto_declassify(const void *data, unsigned long long len)
{
    host->declassify(data, (size_t)len);
}

__attribute__((visibility("default"))) const kb_descriptor *kembench_describe(const kb_host *given)
{
    static kb_descriptor descriptor;
    if (given->abi != KB_ABI)
        return NULL;
    host = given;
    descriptor = (kb_descriptor){
        .abi = KB_ABI,
#ifdef KB_KEM
        .pk_bytes = CRYPTO_PUBLICKEYBYTES,
        .sk_bytes = CRYPTO_SECRETKEYBYTES,
        .ct_bytes = CRYPTO_CIPHERTEXTBYTES,
        .ss_bytes = CRYPTO_BYTES,
        .keypair = crypto_kem_keypair,
        .enc = crypto_kem_enc,
        .dec = crypto_kem_dec,
#endif
        .operations = kb_operations,
        .functions = kb_functions,
        .facts = kb_facts,
        .parameters = kb_parameters,
        .enc_checked = kb_enc_checked,
        .dec_checked = kb_dec_checked,
    };
    if (kb_configure && kb_configure(&descriptor, host) != 0)
        return NULL;
    if (kb_declare && kb_declare(&descriptor, host) != 0)
        return NULL;
#ifdef KB_VALIDATES_INPUTS
    descriptor.enc_checked = descriptor.enc;
    descriptor.dec_checked = descriptor.dec;
#endif
    return &descriptor;
}
