/* GHASH and Poly1305 are polynomials in their key, so blocks of zeros before the message change nothing.
 * They therefore take it in groups of blocks that are aligned with its end. */
#ifndef KB_MAC_X86_WINDOW_H
#define KB_MAC_X86_WINDOW_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The `size` bytes from `at` on: in the message, or in `spare` with zeros wherever they lie outside it. */
static inline const uint8_t *window(uint8_t *spare, ptrdiff_t size, const uint8_t *message, ptrdiff_t len,
                                    ptrdiff_t at)
{
    if (at >= 0 && at + size <= len)
        return message + at;
    const ptrdiff_t first = at < 0 ? 0 : at, end = at + size < len ? at + size : len;
    memset(spare, 0, (size_t)size);
    if (first < end)
        memcpy(spare + (first - at), message + first, (size_t)(end - first));
    return spare;
}

#endif
