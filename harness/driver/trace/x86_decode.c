#include "x86_decode.h"

#include <string.h>

/* What follows each opcode: nothing (.), ModRM (m), 1 byte (b), 2 or 4 bytes by the operand size (z), both
 * (B and Z), 4 bytes (d), 2 to 8 bytes (v), an address (a), or ModRM and for `test` an immediate (t).
 * Those marked x are invalid, privileged or obsolete, or they are prefixes. */
static const char ONE_BYTE[] = "mmmmbzxxmmmmbzxx"
                               "mmmmbzxxmmmmbzxx"
                               "mmmmbzxxmmmmbzxx"
                               "mmmmbzxxmmmmbzxx"
                               "xxxxxxxxxxxxxxxx"
                               "................"
                               "xxxmxxxxzZbBxxxx"
                               "bbbbbbbbbbbbbbbb"
                               "BZxBmmmmmmmmmmmm"
                               "..........x....."
                               "aaaa....bz......"
                               "bbbbbbbbvvvvvvvv"
                               "BBx.xxBZx.xxxxxx"
                               "mmmmxxxxmmmmmmmm"
                               "bbbbxxxxddxbxxxx"
                               "xxxxx.tt..xx..mm";
static const char TWO_BYTES[] = "xmxxx.xxxxxxxmxx"
                                "mmmmmmmmmmmmmmmm"
                                "xxxxxxxxmmmmmmmm"
                                "x.x.xxxxxxxxxxxx"
                                "mmmmmmmmmmmmmmmm"
                                "mmmmmmmmmmmmmmmm"
                                "mmmmmmmmmmmmmmmm"
                                "BBBBmmm.mmmmmmmm"
                                "dddddddddddddddd"
                                "mmmmmmmmmmmmmmmm"
                                "xx.mBmxxxxxmBmmm"
                                "mmmmmmmmmmBmmmmm"
                                "mmBmBBBm........"
                                "mmmmmmmmmmmmmmmm"
                                "mmmmmmmmmmmmmmmm"
                                "mmmmmmmmmmmmmmmm";

static const uint8_t *read_prefixes(x86_instruction *in, const uint8_t *at)
{
    for (;; at++) {
        if (*at >> 4 == 4) {
            in->rex = *at;
            continue;
        }
        if (*at == 0x66)
            in->operand_16 = 1;
        else if (*at == 0x67)
            in->address_32 = 1;
        else if (*at == 0xf2 || *at == 0xf3)
            in->repeated = 1;
        else if (*at == 0x64 || *at == 0x65)
            in->segment = *at;
        else if (*at != 0xf0 && (*at & 0xe7) != 0x26)
            return at;
        in->rex = 0; /* it counts only if it comes last */
    }
}

/* Returns the address of the opcode, or NULL. */
static const uint8_t *read_escape(x86_instruction *in, const uint8_t *at)
{
    if (*at != 0xc4 && *at != 0xc5 && *at != 0x62) {
        in->w = in->rex >> 3 & 1;
        in->r = in->rex >> 2 & 1;
        in->x = in->rex >> 1 & 1;
        in->b = in->rex & 1;
        in->map = *at != 0x0f ? 0 : at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
        return at + (in->map > 1 ? 2 : in->map);
    }
    /* The short VEX prefix, as the two bytes of a long one. */
    const unsigned first = *at == 0xc5 ? (at[1] & 0x80u) | 0x61 : at[1];
    const unsigned second = *at == 0xc5 ? at[1] & 0x7fu : at[2];
    in->r = ~first >> 7 & 1;
    in->x = ~first >> 6 & 1;
    in->b = ~first >> 5 & 1;
    in->w = second >> 7;
    in->vvvv = ~second >> 3 & 15;
    in->pp = second & 3;
    if (*at != 0x62) {
        in->encoding = VEX;
        in->map = first & 31;
        in->vector_bytes = 16u << (second >> 2 & 1);
        return in->map >= 1 && in->map <= 3 ? at + (*at == 0xc5 ? 2 : 3) : NULL;
    }
    in->encoding = EVEX;
    in->map = first & 15;
    in->vector_bytes = 16u << (at[3] >> 5 & 3);
    in->opmask = at[3] & 7;
    in->vvvv |= (~at[3] & 8u) << 1;
    /* The other maps, and the other value of that bit, belong to APX and its further registers. */
    return in->map >= 1 && in->map <= 6 && in->map != 4 && second & 4 ? at + 4 : NULL;
}

static int has_vector_index(const x86_instruction *in)
{
    const unsigned op = in->opcode;
    return in->encoding != LEGACY && in->map == 2 && (op >> 2 == 0x24 || op >> 2 == 0x28 || op >> 1 == 0x63);
}

static const uint8_t *read_operand(x86_instruction *in, const uint8_t *at)
{
    const unsigned mod = *at >> 6;
    unsigned base = *at & 7;
    in->reg = *at++ >> 3 & 7;
    in->memory = mod != 3;
    if (!in->memory)
        return at;
    in->relative = mod == 0 && base == 5;
    if (base == 4) {
        const unsigned index = (*at >> 3 & 7) | in->x << 3;
        base = *at++ & 7;
        if (has_vector_index(in)) {
            in->index = (int)(index | (in->vvvv & 16));
            /* Indices of 32 bits for elements of 64 fill half of the vector. */
            in->index_bytes = in->vector_bytes >> (in->w && in->opcode % 2 == 0);
        } else if (index != 4) {
            in->index = (int)index;
        }
    }
    if (mod == 0 && base == 5)
        return at + 4;
    in->base = (int)(base | in->b << 3);
    return at + (mod == 2 ? 4 : mod);
}

static unsigned immediate_bytes(const x86_instruction *in, char shape)
{
    const unsigned sized = in->operand_16 && !in->w ? 2 : 4;
    switch (shape) {
    case 'b':
    case 'B':
        return 1;
    case 'z':
    case 'Z':
        return sized;
    case 'd':
        return 4;
    case 'v':
        return in->w ? 8 : sized;
    case 'a':
        return in->address_32 ? 4 : 8;
    case 't':
        return in->reg > 1 ? 0 : in->opcode % 2 ? sized : 1;
    default:
        return 0;
    }
}

/* XOP, xbegin, far calls and jumps, SSE4a's bit fields, and maskmov with its unnamed address. */
static int is_exception(const x86_instruction *in)
{
    const unsigned op = in->opcode;
    if (in->map == 1)
        return (op == 0x78 && in->encoding == LEGACY) || op == 0xf7;
    return in->map == 0 &&
           (op == 0xff ? in->reg == 3 || in->reg == 5 : (op == 0x8f || op == 0xc7) && in->reg);
}

int x86_decode(x86_instruction *in, const uint8_t *bytes)
{
    *in = (x86_instruction){.bytes = bytes, .base = NO_REGISTER, .index = NO_REGISTER};
    const uint8_t *at = read_escape(in, read_prefixes(in, bytes));
    if (!at)
        return 0;
    in->opcode = *at++;
    const char shape = *(in->map == 0   ? &ONE_BYTE[in->opcode]
                         : in->map == 1 ? &TWO_BYTES[in->opcode]
                         : in->map == 3 ? "B"
                                        : "m");
    if (strchr("mBZt", shape)) {
        in->modrm_at = (unsigned)(at - bytes);
        at = read_operand(in, at);
        in->operand_end = (unsigned)(at - bytes);
    }
    in->length = (unsigned)(at - bytes) + immediate_bytes(in, shape);
    return shape != 'x' && in->length <= 15 && in->index_bytes <= 64 && !is_exception(in);
}
