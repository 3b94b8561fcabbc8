#ifndef X25519_STATUS_H
#define X25519_STATUS_H

enum { X25519_BYTES = 32 };

/* The error for a point of low order, which makes the result all zeros. TLS refuses it; X-Wing goes on. */
enum { X25519_ZERO = -2 };

#endif
