/* One KEM of wolfSSL. WOLFSSL_KEY is its type of key, such as MlKemKey, and WOLFSSL_SET the parameter set.
 * KEYPAIR_COINS and ENC_COINS are the bytes that the two calls draw. One key object serves every call. */
#define WOLFSSL_USER_SETTINGS
#include <wolfssl/wolfcrypt/settings.h>

#include <wolfssl/wolfcrypt/wc_frodokem.h>
#include <wolfssl/wolfcrypt/wc_mlkem.h>

#include "crypto_kem.h"
#include "kembench.h"
#include "randombytes.h"

#define PASTE(key, name)  wc_##key##_##name
#define EXPAND(key, name) PASTE(key, name)
#define THEIRS(name)      EXPAND(WOLFSSL_KEY, name)

static WOLFSSL_KEY key;

int kb_configure(kb_descriptor *descriptor, const kb_host *host)
{
    (void)descriptor;
    (void)host;
    return THEIRS(Init)(&key, WOLFSSL_SET, NULL, INVALID_DEVID);
}

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    unsigned char coins[KEYPAIR_COINS];
    randombytes(coins, sizeof coins);
    return THEIRS(MakeKeyWithRandom)(&key, coins, sizeof coins) ||
           THEIRS(EncodePublicKey)(&key, pk, CRYPTO_PUBLICKEYBYTES) ||
           THEIRS(EncodePrivateKey)(&key, sk, CRYPTO_SECRETKEYBYTES);
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    unsigned char coins[ENC_COINS];
    randombytes(coins, sizeof coins);
    return THEIRS(DecodePublicKey)(&key, pk, CRYPTO_PUBLICKEYBYTES) ||
           THEIRS(EncapsulateWithRandom)(&key, ct, ss, coins, sizeof coins);
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    return THEIRS(DecodePrivateKey)(&key, sk, CRYPTO_SECRETKEYBYTES) ||
           THEIRS(Decapsulate)(&key, ss, ct, CRYPTO_CIPHERTEXTBYTES);
}
