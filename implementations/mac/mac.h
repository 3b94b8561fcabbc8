/* The MAC of the encrypt-then-MAC schemes. A manifest chooses it by including poly1305.toml, gmac.toml,
 * cmac.toml or kmac.toml from this folder. A key authenticates one message only. */
#ifndef KB_MAC_H
#define KB_MAC_H

#include <stddef.h>
#include <stdint.h>

enum { KB_MAC_KEY_BYTES = 32, KB_MAC_TAG_BYTES = 16 };

/* Keeps its set-up from one call to the next. Returns 0, or -1 if OpenSSL fails. */
int kb_mac(uint8_t tag[KB_MAC_TAG_BYTES], const uint8_t key[KB_MAC_KEY_BYTES], const uint8_t *message,
           size_t len);

/* The same tag, but fetches OpenSSL's algorithm and makes and frees a context on every call. */
int kb_mac_fetched(uint8_t tag[KB_MAC_TAG_BYTES], const uint8_t key[KB_MAC_KEY_BYTES], const uint8_t *message,
                   size_t len);

#endif
