/* The extension that makes public-key encryption of the worker's subject: Kyber.Hybrid, for any KEM.
 *
 * A message m becomes c || e || t. (c, K) is an encapsulation, and e and the tag t seal m under K, with a
 * nonce of zeros, since K seals one message. */
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "kembench.h"

enum { KEY_BYTES = 32, NONCE_BYTES = 12, TAG_BYTES = 16, LONGEST_TIMED = 65536 };
enum { AES256GCM, CHACHA20POLY1305, CIPHERS };
enum { OPEN, SEAL };

static const kb_host *host;
static const kb_descriptor *kem;
static EVP_CIPHER_CTX *contexts[CIPHERS];

/* Seals or opens len bytes. The tag follows them, in `out` or `in`. Returns 0 or -1. */
static int apply(size_t cipher, int direction, uint8_t *out, const uint8_t *in, size_t len,
                 const uint8_t *key)
{
    static const uint8_t nonce[NONCE_BYTES];
    EVP_CIPHER_CTX *c = contexts[cipher];
    int written = 0;
    const int done =
        EVP_CipherInit_ex2(c, NULL, key, nonce, direction, NULL) &&
        (direction == SEAL || EVP_CIPHER_CTX_ctrl(c, EVP_CTRL_AEAD_SET_TAG, TAG_BYTES, (void *)(in + len))) &&
        (!len || EVP_CipherUpdate(c, out, &written, in, (int)len)) &&
        EVP_CipherFinal_ex(c, out + written, &written) &&
        (direction == OPEN || EVP_CIPHER_CTX_ctrl(c, EVP_CTRL_AEAD_GET_TAG, TAG_BYTES, out + len));
    return done ? 0 : -1;
}

static size_t overhead(void)
{
    return kem->ct_bytes + TAG_BYTES;
}

/* Writes len + overhead() bytes, which are zeros after a failure. */
static int encrypt(size_t cipher, uint8_t *out, const uint8_t *message, size_t len, const uint8_t *pk)
{
    uint8_t key[KEY_BYTES];
    if (kem->enc(out, key, pk) == 0 && apply(cipher, SEAL, out + kem->ct_bytes, message, len, key) == 0)
        return 0;
    memset(out, 0, len + overhead());
    return -1;
}

/* Writes len - overhead() bytes, which are zeros after a failure. */
static int decrypt(size_t cipher, uint8_t *message, const uint8_t *in, size_t len, const uint8_t *sk)
{
    uint8_t key[KEY_BYTES];
    if (len < overhead())
        return -1;
    len -= overhead();
    if (kem->dec(key, in, sk) == 0 && apply(cipher, OPEN, message, in + kem->ct_bytes, len, key) == 0)
        return 0;
    memset(message, 0, len);
    return -1;
}

/* The operations, on the inputs of encaps and decaps. An argument is length * CIPHERS + cipher. */
static uint8_t *pk, *sk, *sealed;
static _Alignas(64) uint8_t message[LONGEST_TIMED], opened[LONGEST_TIMED];
static kb_sample inputs;

static int prepare_encrypt(size_t arg, uint64_t sample)
{
    (void)arg;
    inputs = host->sample(sample);
    memcpy(pk, inputs.pk, kem->pk_bytes);
    return 0;
}

static int run_encrypt(size_t arg)
{
    return encrypt(arg % CIPHERS, sealed, message, arg / CIPHERS, pk);
}

static int verify_decrypt(size_t arg)
{
    const int differs = memcmp(opened, message, arg / CIPHERS) != 0;
    opened[0] = (uint8_t)~message[0];
    return differs;
}

static int verify_encrypt(size_t arg)
{
    return memcmp(sealed, inputs.ct, kem->ct_bytes) != 0 ||
           apply(arg % CIPHERS, OPEN, opened, sealed + kem->ct_bytes, arg / CIPHERS, inputs.ss) ||
           verify_decrypt(arg);
}

static int prepare_decrypt(size_t arg, uint64_t sample)
{
    inputs = host->sample(sample);
    memcpy(sk, inputs.sk, kem->sk_bytes);
    memcpy(sealed, inputs.ct, kem->ct_bytes);
    return apply(arg % CIPHERS, SEAL, sealed + kem->ct_bytes, message, arg / CIPHERS, inputs.ss);
}

static int run_decrypt(size_t arg)
{
    return decrypt(arg % CIPHERS, opened, sealed, arg / CIPHERS + overhead(), sk);
}

// clang-format off
#define OPERATION(name, cipher, way, len) \
    {"hybrid-" name "-" #way "-" #len, 0, (len) * CIPHERS + (cipher), NULL, prepare_##way, run_##way, verify_##way}
#define LENGTHS(name, cipher, way) \
    OPERATION(name, cipher, way, 32), OPERATION(name, cipher, way, 1024), OPERATION(name, cipher, way, 65536)
// clang-format on

const kb_operation kb_operations[] = {
    LENGTHS("aes256gcm", AES256GCM, encrypt),
    LENGTHS("aes256gcm", AES256GCM, decrypt),
    LENGTHS("chacha20poly1305", CHACHA20POLY1305, encrypt),
    LENGTHS("chacha20poly1305", CHACHA20POLY1305, decrypt),
    {0},
};

/* The functions, for the check. They share the key pair that hybrid-keypair makes. */
static int call_keypair(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    (void)out;
    (void)in;
    (void)in_len;
    *out_len = 0;
    return host->stored_keypair(kem, pk, sk);
}

/* c to K. */
static int call_decaps(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    *out_len = KEY_BYTES;
    return in_len == kem->ct_bytes ? kem->dec(out, in, sk) : -1;
}

/* The number of a cipher, in one byte, and then the message or the ciphertext. */
static int call_encrypt(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    if (!in_len || in[0] >= CIPHERS || in_len - 1 + overhead() > *out_len)
        return -1;
    *out_len = in_len - 1 + overhead();
    return encrypt(in[0], out, in + 1, in_len - 1, pk);
}

static int call_decrypt(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    if (!in_len || in[0] >= CIPHERS || in_len > *out_len)
        return -1;
    *out_len = in_len - 1 > overhead() ? in_len - 1 - overhead() : 0;
    return decrypt(in[0], out, in + 1, in_len - 1, sk);
}

const kb_function kb_functions[] = {
    {"hybrid-keypair", call_keypair},
    {"hybrid-decaps", call_decaps},
    {"hybrid-encrypt", call_encrypt},
    {"hybrid-decrypt", call_decrypt},
    {0},
};

static uint8_t *aligned(size_t len)
{
    return aligned_alloc(64, (len + 63) & ~(size_t)63);
}

int kb_configure(kb_descriptor *descriptor, const kb_host *given)
{
    static const char *const names[CIPHERS] = {"AES-256-GCM", "ChaCha20-Poly1305"};
    static kb_fact facts[2];
    host = given;
    kem = host->members[0];
    for (size_t i = 0; i < CIPHERS; i++) {
        const EVP_CIPHER *cipher = EVP_CIPHER_fetch(NULL, names[i], NULL);
        contexts[i] = EVP_CIPHER_CTX_new();
        if (!cipher || !contexts[i] || !EVP_CipherInit_ex2(contexts[i], cipher, NULL, NULL, SEAL, NULL))
            return -1;
    }
    for (size_t i = 0; i < sizeof message; i++)
        message[i] = (uint8_t)i;
    pk = aligned(kem->pk_bytes);
    sk = aligned(kem->sk_bytes);
    sealed = aligned(LONGEST_TIMED + overhead());
    facts[0] = (kb_fact){"hybrid-overhead", overhead()};
    descriptor->facts = facts;
    return pk && sk && sealed && kem->ss_bytes == KEY_BYTES ? 0 : -1;
}
