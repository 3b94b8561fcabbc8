/* Tells the constant-time check that these bytes are public. */
#ifndef KB_SUPPORT_CRYPTO_DECLASSIFY_H
#define KB_SUPPORT_CRYPTO_DECLASSIFY_H

void crypto_declassify(const void *, unsigned long long) __asm__("crypto_declassify");

#endif
