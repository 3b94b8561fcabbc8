/* Keccak-f[1600], the sponge, and the functions of FIPS 202. Outputs may overlap inputs. */
#ifndef KB_KECCAK_H
#define KB_KECCAK_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Rates in bytes, and the first padding byte of each family. */
enum { KB_SHAKE128_RATE = 168, KB_SHAKE256_RATE = 136, KB_SHA3_256_RATE = 136, KB_SHA3_512_RATE = 72 };
enum { KB_PAD_CSHAKE = 0x04, KB_PAD_SHA3 = 0x06, KB_PAD_SHAKE = 0x1f };

typedef struct {
    uint64_t words[25];
    size_t rate, position;
} kb_sponge;

extern const uint64_t kb_keccak_round_constants[24];

void kb_keccak_f1600(uint64_t words[25]);

/* Adds len <= 200 bytes to part of a state. */
void kb_keccak_xor(uint8_t *state, const uint8_t *in, size_t len);

/* In pieces, because a memset of 200 bytes may become `rep stos`, which is slow to start. */
static inline void kb_keccak_clear(uint64_t words[25])
{
    memset(words, 0, 64);
    memset(words + 8, 0, 64);
    memset(words + 16, 0, 64);
    words[24] = 0;
}

/* Call init, absorb any number of times, finish, then squeeze any number of times. 0 < rate < 200.
 * finish only pads: the first squeeze runs the permutation. */
void kb_sponge_init(kb_sponge *sponge, size_t rate);
void kb_sponge_absorb(kb_sponge *sponge, const uint8_t *in, size_t in_len);
void kb_sponge_finish(kb_sponge *sponge, uint8_t pad);
void kb_sponge_squeeze(kb_sponge *sponge, uint8_t *out, size_t out_len);

void kb_shake128(uint8_t *out, size_t out_len, const uint8_t *in, size_t in_len);
void kb_shake256(uint8_t *out, size_t out_len, const uint8_t *in, size_t in_len);
void kb_sha3_256(uint8_t out[32], const uint8_t *in, size_t in_len);
void kb_sha3_512(uint8_t out[64], const uint8_t *in, size_t in_len);

#endif
