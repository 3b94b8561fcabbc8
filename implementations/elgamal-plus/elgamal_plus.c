/* ElGamal+ on P-256: the ciphertext is enc(y P) || enc(M + y Q) || tag, with the MAC key derived from
 * the random point M. enc is SEC 1's compressed form.
 *
 * This file does not branch on a secret. OpenSSL does: its scalar multiplication is meant to take
 * constant time, but its number conversions and point addition are not. */
#include "crypto_kem.h"

#include <stdbool.h>
#include <string.h>

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/obj_mac.h>

#include "common/ct.h"
#include "common/keccak.h"
#include "crypto_declassify.h"
#include "decompress.h"
#include "mac/mac.h"
#include "randombytes.h"

enum {
    SCALAR_BYTES = 32,
    POINT_BYTES = 33,
    REJECTION_BYTES = 32,
    BODY_BYTES = 2 * POINT_BYTES,
    CT_BYTES = BODY_BYTES + KB_MAC_TAG_BYTES,
};
_Static_assert(POINT_BYTES == CRYPTO_PUBLICKEYBYTES &&
                   SCALAR_BYTES + REJECTION_BYTES == CRYPTO_SECRETKEYBYTES &&
                   CT_BYTES == CRYPTO_CIPHERTEXTBYTES,
               "declared sizes disagree with the curve");

/* Made once per thread, so that no call pays for OpenSSL's set-up. */
typedef struct {
    EC_GROUP *group;
    BN_CTX *numbers;
    BIGNUM *scalar;
    EC_POINT *input, *message, *mask, *sum;
    uint8_t order[SCALAR_BYTES];
} workspace;

/* NULL if OpenSSL fails. */
static workspace *open_workspace(void)
{
    static _Thread_local workspace w;
    static _Thread_local bool ready;
    if (ready)
        return &w;
    if (!w.group && !(w.group = EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1)))
        return NULL;
    EC_POINT **const points[] = {&w.input, &w.message, &w.mask, &w.sum};
    for (size_t i = 0; i < sizeof points / sizeof *points; i++)
        if (!*points[i] && !(*points[i] = EC_POINT_new(w.group)))
            return NULL;
    w.numbers = w.numbers ? w.numbers : BN_CTX_new();
    w.scalar = w.scalar ? w.scalar : BN_new();
    if (!w.numbers || !w.scalar || BN_bn2binpad(EC_GROUP_get0_order(w.group), w.order, SCALAR_BYTES) < 0)
        return NULL;
    BN_set_flags(w.scalar, BN_FLG_CONSTTIME);
    ready = true;
    return &w;
}

/* A big-endian number from 1 to the group's order - 1. */
static void random_scalar(uint8_t scalar[SCALAR_BYTES], const workspace *w)
{
    unsigned in_range = 0;
    while (!in_range) {
        randombytes(scalar, SCALAR_BYTES);
        unsigned borrow = 0, bits = 0;
        for (size_t i = SCALAR_BYTES; i-- > 0;) {
            borrow = (scalar[i] - borrow - w->order[i]) >> 8 & 1;
            bits |= scalar[i];
        }
        in_range = borrow & kb_ct_nonzero(bits);
        crypto_declassify(&in_range, sizeof in_range); /* says nothing about the draw that is kept */
    }
}

/* out = scalar times point, or times P if point is NULL. */
static bool multiply(EC_POINT *out, const uint8_t scalar[SCALAR_BYTES], const EC_POINT *point, workspace *w)
{
    return BN_bin2bn(scalar, SCALAR_BYTES, w->scalar) &&
           EC_POINT_mul(w->group, out, point ? NULL : w->scalar, point, point ? w->scalar : NULL, w->numbers);
}

/* Infinity becomes all zeros. */
static bool encode(uint8_t out[POINT_BYTES], const EC_POINT *point, workspace *w)
{
    memset(out, 0, POINT_BYTES);
    return EC_POINT_point2oct(w->group, point, POINT_CONVERSION_COMPRESSED, out, POINT_BYTES, w->numbers) !=
           0;
}

/* OpenSSL refuses an x that is not below the prime, and a point that is off the curve. */
static bool decode(EC_POINT *out, const uint8_t in[POINT_BYTES], workspace *w)
{
    uint8_t whole[P256_UNCOMPRESSED_BYTES];
    if (in[0] != 2 && in[0] != 3)
        return false;
    p256_decompress(whole, in);
    ERR_set_mark();
    const bool valid = EC_POINT_oct2point(w->group, out, whole, sizeof whole, w->numbers);
    ERR_pop_to_mark();
    return valid;
}

static bool authenticate(uint8_t tag[KB_MAC_TAG_BYTES], const uint8_t message[POINT_BYTES],
                         const uint8_t body[BODY_BYTES])
{
    uint8_t key[KB_MAC_KEY_BYTES];
    kb_shake256(key, sizeof key, message, POINT_BYTES);
    return kb_mac(tag, key, body, BODY_BYTES) == 0;
}

static void derive_secret(uint8_t *ss, const uint8_t message[POINT_BYTES], const uint8_t ct[CT_BYTES])
{
    uint8_t input[POINT_BYTES + CT_BYTES];
    memcpy(input, message, POINT_BYTES);
    memcpy(input + POINT_BYTES, ct, CT_BYTES);
    kb_shake256(ss, CRYPTO_BYTES, input, sizeof input);
}

/* Encrypts a random point to w->input, and leaves its encoding in message. */
static bool encrypt(uint8_t body[BODY_BYTES], uint8_t message[POINT_BYTES], workspace *w)
{
    uint8_t m[SCALAR_BYTES], y[SCALAR_BYTES];
    do {
        random_scalar(m, w);
        random_scalar(y, w);
        if (!multiply(w->message, m, NULL, w) || !encode(message, w->message, w) ||
            !multiply(w->mask, y, NULL, w) || !encode(body, w->mask, w) ||
            !multiply(w->mask, y, w->input, w) ||
            !EC_POINT_add(w->group, w->sum, w->message, w->mask, w->numbers) ||
            !encode(body + POINT_BYTES, w->sum, w))
            return false;
        crypto_declassify(body, BODY_BYTES); /* the ciphertext */
    } while (body[POINT_BYTES] == 0);
    return true;
}

/* Leaves message as zeros if a point of the body is invalid, which is public, or if M is infinity. */
static bool decrypt(uint8_t message[POINT_BYTES], const uint8_t body[BODY_BYTES],
                    const uint8_t x[SCALAR_BYTES], workspace *w)
{
    memset(message, 0, POINT_BYTES);
    if (!decode(w->input, body, w) || !decode(w->sum, body + POINT_BYTES, w))
        return true;
    /* Negating W before the multiplication keeps that step away from the secret. */
    return EC_POINT_invert(w->group, w->input, w->numbers) && multiply(w->mask, x, w->input, w) &&
           EC_POINT_add(w->group, w->message, w->sum, w->mask, w->numbers) && encode(message, w->message, w);
}

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    workspace *const w = open_workspace();
    if (!w)
        return -1;
    random_scalar(sk, w);
    randombytes(sk + SCALAR_BYTES, REJECTION_BYTES);
    return multiply(w->mask, sk, NULL, w) && encode(pk, w->mask, w) ? 0 : -1;
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    workspace *const w = open_workspace();
    uint8_t message[POINT_BYTES];
    if (!w || !decode(w->input, pk, w) || !encrypt(ct, message, w) ||
        !authenticate(ct + BODY_BYTES, message, ct)) {
        memset(ct, 0, CT_BYTES);
        memset(ss, 0, CRYPTO_BYTES);
        return -1;
    }
    derive_secret(ss, message, ct);
    return 0;
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    workspace *const w = open_workspace();
    uint8_t message[POINT_BYTES], rejection[POINT_BYTES] = {0}, expected_tag[KB_MAC_TAG_BYTES];
    if (!w || !decrypt(message, ct, sk, w) || !authenticate(expected_tag, message, ct)) {
        memset(ss, 0, CRYPTO_BYTES);
        return -1; /* OpenSSL failed; no ciphertext causes this */
    }
    const unsigned authentic = 1 ^ kb_ct_differ(expected_tag, ct + BODY_BYTES, KB_MAC_TAG_BYTES);
    memcpy(rejection + 1, sk + SCALAR_BYTES, REJECTION_BYTES);
    kb_ct_select(message, rejection, message, POINT_BYTES, authentic & kb_ct_nonzero(message[0]));
    derive_secret(ss, message, ct);
    return 0;
}
