#include "mac.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>

#include "common/keccak.h"

/* `once` configures a new context; `each` goes with every key. OpenSSL only reads them. */
#if defined(KB_MAC_POLY1305)
static const char algorithm[] = "POLY1305";
static const OSSL_PARAM *const once = NULL, *const each = NULL;
#elif defined(KB_MAC_GMAC)
static const char algorithm[] = "GMAC";
static char cipher[] = "AES-256-GCM";
static uint8_t iv[12];
static const OSSL_PARAM once[] = {OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_CIPHER, cipher, sizeof cipher - 1),
                                  OSSL_PARAM_END};
static const OSSL_PARAM each[] = {OSSL_PARAM_octet_string(OSSL_MAC_PARAM_IV, iv, sizeof iv), OSSL_PARAM_END};
#elif defined(KB_MAC_CMAC)
static const char algorithm[] = "CMAC";
static char cipher[] = "AES-256-CBC";
static const OSSL_PARAM once[] = {OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_CIPHER, cipher, sizeof cipher - 1),
                                  OSSL_PARAM_END};
static const OSSL_PARAM *const each = NULL;
#elif defined(KB_MAC_KMAC)
static const char algorithm[] = "KMAC-256";
static size_t tag_bytes = KB_MAC_TAG_BYTES;
static const OSSL_PARAM once[] = {OSSL_PARAM_size_t(OSSL_MAC_PARAM_SIZE, &tag_bytes), OSSL_PARAM_END};
static const OSSL_PARAM *const each = NULL;
#else
#error "no MAC is chosen: include one of implementations/mac/{poly1305,gmac,cmac,kmac}.toml in the manifest"
#endif

static EVP_MAC_CTX *new_context(void)
{
    EVP_MAC *mac = EVP_MAC_fetch(NULL, algorithm, NULL);
    EVP_MAC_CTX *context = mac ? EVP_MAC_CTX_new(mac) : NULL;
    EVP_MAC_free(mac);
    if (context && !EVP_MAC_CTX_set_params(context, once)) {
        EVP_MAC_CTX_free(context);
        return NULL;
    }
    return context;
}

static int authenticate(EVP_MAC_CTX *context, uint8_t *tag, const uint8_t *key, const uint8_t *message,
                        size_t len)
{
    size_t written = 0;
    const int ok = context && EVP_MAC_init(context, key, KB_MAC_KEY_BYTES, each) &&
                   EVP_MAC_update(context, message, len) &&
                   EVP_MAC_final(context, tag, &written, KB_MAC_TAG_BYTES);
    return ok && written == KB_MAC_TAG_BYTES ? 0 : -1;
}

int kb_mac_fetched(uint8_t tag[KB_MAC_TAG_BYTES], const uint8_t key[KB_MAC_KEY_BYTES], const uint8_t *message,
                   size_t len)
{
    EVP_MAC_CTX *context = new_context();
    const int status = authenticate(context, tag, key, message, len);
    EVP_MAC_CTX_free(context);
    return status;
}

#ifdef KB_MAC_KMAC

/* KMAC256 of SP 800-185 on our own sponge. Its first block is the same for every key, so the state after
 * it is kept, which OpenSSL cannot do. */
int kb_mac(uint8_t tag[KB_MAC_TAG_BYTES], const uint8_t key[KB_MAC_KEY_BYTES], const uint8_t *message,
           size_t len)
{
    static const uint8_t name_block[KB_SHAKE256_RATE] = {1, KB_SHAKE256_RATE, 1, 32, 'K', 'M', 'A', 'C', 1,
                                                         0};
    static const uint8_t key_prefix[] = {1, KB_SHAKE256_RATE, 2, 1, 0};
    static const uint8_t key_padding[KB_SHAKE256_RATE - sizeof key_prefix - KB_MAC_KEY_BYTES];
    static const uint8_t tag_bits[] = {8 * KB_MAC_TAG_BYTES, 1};
    static _Thread_local kb_sponge named;
    if (named.rate == 0) {
        kb_sponge_init(&named, KB_SHAKE256_RATE);
        kb_sponge_absorb(&named, name_block, sizeof name_block);
    }
    kb_sponge sponge = named;
    kb_sponge_absorb(&sponge, key_prefix, sizeof key_prefix);
    kb_sponge_absorb(&sponge, key, KB_MAC_KEY_BYTES);
    kb_sponge_absorb(&sponge, key_padding, sizeof key_padding);
    kb_sponge_absorb(&sponge, message, len);
    kb_sponge_absorb(&sponge, tag_bits, sizeof tag_bits);
    kb_sponge_finish(&sponge, KB_PAD_CSHAKE);
    kb_sponge_squeeze(&sponge, tag, KB_MAC_TAG_BYTES);
    return 0;
}

#elif defined(KB_MAC_X86) && defined(KB_MAC_POLY1305) && defined(__AVX512IFMA__) && defined(__AVX512BW__)
#include "x86/poly1305_ifma.h"
#elif defined(KB_MAC_X86) && defined(KB_MAC_POLY1305)
#include "x86/poly1305.h"
#elif defined(KB_MAC_X86) && defined(KB_MAC_GMAC)
#include "x86/gmac.h"
#elif defined(KB_MAC_X86)
#include "x86/cmac.h"
#else

int kb_mac(uint8_t tag[KB_MAC_TAG_BYTES], const uint8_t key[KB_MAC_KEY_BYTES], const uint8_t *message,
           size_t len)
{
    static _Thread_local EVP_MAC_CTX *context;
    if (!context)
        context = new_context();
    return authenticate(context, tag, key, message, len);
}

#endif
