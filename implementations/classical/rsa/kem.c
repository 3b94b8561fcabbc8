/* RSA as a KEM: encrypt 32 random bytes with RSAES-OAEP (RFC 8017; SHA-256, empty label) and hash them.
 * The padding is done here because its seed must come from randombytes. */
#define OPENSSL_SUPPRESS_DEPRECATED /* SHA256_Init and its kin cannot fail, and fetch nothing */
#include <openssl/sha.h>
#include <string.h>

#include "common/ct.h"
#include "crypto_declassify.h"
#include "crypto_kem.h"
#include "randombytes.h"
#include "rsa.h"

/* An encoded message is 00 || seed || block, and the block is SHA-256("") || 00 .. 00 || 01 || secret. */
enum { HASH = SHA256_DIGEST_LENGTH, SEED_AT = 1, BLOCK_AT = SEED_AT + HASH, SECRET_AT = RSA_BYTES - HASH };
enum { BLOCK_BYTES = RSA_BYTES - BLOCK_AT };
_Static_assert(CRYPTO_SECRETKEYBYTES == RSA_SK_BYTES && CRYPTO_CIPHERTEXTBYTES == RSA_BYTES, "sizes");
_Static_assert(CRYPTO_BYTES == HASH, "ss is a SHA-256 digest");

static void sha256(uint8_t out[HASH], const uint8_t *in, size_t len)
{
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, in, len);
    SHA256_Final(out, &context);
}

/* target ^= MGF1(seed), for a target of under 256 digests. */
static void mask(uint8_t *target, size_t len, const uint8_t *seed, size_t seed_len)
{
    uint8_t input[BLOCK_BYTES + 4] = {0}, digest[HASH];
    memcpy(input, seed, seed_len);
    for (size_t done = 0; done < len; done += HASH, input[seed_len + 3]++) {
        sha256(digest, input, seed_len + 4);
        for (size_t i = 0; i < HASH && done + i < len; i++)
            target[done + i] ^= digest[i];
    }
}

static void write_fixed_bytes(uint8_t encoded[RSA_BYTES])
{
    memset(encoded, 0, RSA_BYTES);
    sha256(encoded + BLOCK_AT, encoded, 0);
    encoded[SECRET_AT - 1] = 1;
}

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    return rsa_generate(pk, sk);
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    uint8_t encoded[RSA_BYTES];
    write_fixed_bytes(encoded);
    randombytes(encoded + SECRET_AT, HASH);
    randombytes(encoded + SEED_AT, HASH);
    sha256(ss, encoded + SECRET_AT, HASH);
    mask(encoded + BLOCK_AT, BLOCK_BYTES, encoded + SEED_AT, HASH);
    mask(encoded + SEED_AT, HASH, encoded + BLOCK_AT, BLOCK_BYTES);
    if (rsa_forward(ct, encoded, pk) == 0)
        return 0;
    memset(ss, 0, CRYPTO_BYTES);
    return -1;
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    static const uint8_t zeros[HASH];
    uint8_t encoded[RSA_BYTES] = {0}, expected[RSA_BYTES];
    unsigned wrong = rsa_backward(encoded, ct, sk) != 0;
    mask(encoded + SEED_AT, HASH, encoded + BLOCK_AT, BLOCK_BYTES);
    mask(encoded + BLOCK_AT, BLOCK_BYTES, encoded + SEED_AT, HASH);
    write_fixed_bytes(expected);
    wrong |= kb_ct_nonzero(encoded[0]);
    wrong |= kb_ct_differ(encoded + BLOCK_AT, expected + BLOCK_AT, SECRET_AT - BLOCK_AT);
    sha256(ss, encoded + SECRET_AT, HASH);
    kb_ct_select(ss, ss, zeros, HASH, wrong);
    crypto_declassify(&wrong, sizeof wrong); /* the caller learns that it failed, and not why */
    return -(int)wrong;
}
