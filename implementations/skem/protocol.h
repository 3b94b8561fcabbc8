/* SKEM's eph sessions inside another protocol (sections 6.2, 6.3 and 7 of the paper).
 *
 * The outer protocol gives k0 and SKEM gives k1. The connection's key is k2 = H(5, mode || k0 || k1). */
#ifndef SKEM_PROTOCOL_H
#define SKEM_PROTOCOL_H

#include "kembench_protocol.h"
#include "skem.h"

/* Bit j of server_holds says that the server holds member j's key. */
const kb_protocol *skem_protocols(const skem_scheme *scheme, uint64_t server_holds, skem_key_source *source);

/* A kb_function from the name of a protocol to a digest of its client's SKEM state, then its server's. */
int skem_protocol_state(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len);

#endif
