#ifndef KEMBENCH_CRYPTO_DECLASSIFY_H
#define KEMBENCH_CRYPTO_DECLASSIFY_H

/* Tells the constant-time check that bytes derived from a secret are public from here on.
 * It is a real call in every build, so that the build which is checked is the one which is timed. */
void crypto_declassify(const void *kb_data, unsigned long long kb_len);

#endif
