/* Splits an x86-64 instruction into its fields. It needs only the shape of the encoding, which every VEX and
 * EVEX instruction shares, and knows next to nothing of what an instruction does. */
#ifndef TRACE_X86_DECODE_H
#define TRACE_X86_DECODE_H

#include <stdint.h>

enum { NO_REGISTER = -1 };

typedef struct {
    const uint8_t *bytes;
    unsigned length;
    enum { LEGACY, VEX, EVEX } encoding;
    unsigned map, opcode; /* the maps 1 to 3 are those of 0f, 0f 38 and 0f 3a */
    uint8_t segment, rex; /* prefixes, or 0 */
    unsigned operand_16, address_32, repeated;
    unsigned w, r, x, b, vvvv, vector_bytes;
    unsigned pp, opmask; /* the prefix that VEX or EVEX stands for: none, 66, f3 or f2; k1 to k7, or 0 */
    unsigned modrm_at, operand_end; /* ModRM, SIB and the displacement lie between these; 0 without them */
    unsigned reg;                   /* the middle field of ModRM, without its extension */
    /* Of a memory operand. A gather's or scatter's index is a vector, of which index_bytes count. */
    unsigned memory, relative, index_bytes;
    int base, index;
} x86_instruction;

/* Returns 0 for an encoding that it does not know. */
int x86_decode(x86_instruction *in, const uint8_t *bytes);

#endif
