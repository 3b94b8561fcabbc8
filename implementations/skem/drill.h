#ifndef SKEM_DRILL_H
#define SKEM_DRILL_H

#include <stddef.h>
#include <stdint.h>

/* A kb_function that ignores its input. Before each recorded session it offers the decapsulator what
 * the mode must refuse, then the right message. It writes nothing, or the first fault as text. */
int skem_drill(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len);

#endif
