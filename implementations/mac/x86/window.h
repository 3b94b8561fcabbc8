/* GHASH and Poly1305 are polynomials in their key, so blocks of zeros before the message change nothing.
 * They therefore take it in groups of blocks that are aligned with its end. */
#ifndef KB_MAC_X86_WINDOW_H
#define KB_MAC_X86_WINDOW_H

#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __AVX512BW__
/* The 64 bytes from `at` on, with zeros wherever they lie outside the message. */
static inline __m512i window_vector(const uint8_t *message, ptrdiff_t len, ptrdiff_t at)
{
    if (at >= 0 && at + 64 <= len)
        return _mm512_loadu_si512(message + at);
    const ptrdiff_t first = at < 0 ? -at : 0, end = len - at < 64 ? len - at : 64;
    if (first >= end)
        return _mm512_setzero_si512();
    const void *start = (const void *)((uintptr_t)message + (uintptr_t)at);
    return _mm512_maskz_loadu_epi8(~0ull << first & ~0ull >> (64 - end), start);
}
#endif

/* The `size` bytes from `at` on: in the message, or in `spare` with zeros wherever they lie outside it. */
static inline const uint8_t *window(uint8_t *spare, ptrdiff_t size, const uint8_t *message, ptrdiff_t len,
                                    ptrdiff_t at)
{
    if (at >= 0 && at + size <= len)
        return message + at;
#ifdef __AVX512BW__
    if (size % 64 == 0) {
        for (ptrdiff_t i = 0; i < size; i += 64)
            _mm512_storeu_si512(spare + i, window_vector(message, len, at + i));
        return spare;
    }
#endif
    const ptrdiff_t first = at < 0 ? 0 : at, end = at + size < len ? at + size : len;
    memset(spare, 0, (size_t)size);
    if (first < end)
        memcpy(spare + (first - at), message + first, (size_t)(end - first));
    return spare;
}

#endif
