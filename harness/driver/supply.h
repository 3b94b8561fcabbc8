/* kb_host's `supply`, for the one file of a program that makes hosts. */
#ifndef SUPPLY_H
#define SUPPLY_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static const uint8_t *supplied;
static size_t supplied_left;

static size_t supply(const uint8_t *bytes, size_t len)
{
    const size_t unused = supplied_left;
    supplied = bytes;
    supplied_left = len;
    return unused;
}

/* Fills the start of out from the supply, and returns how many bytes that was. */
static size_t draw_supplied(uint8_t *out, size_t len)
{
    const size_t taken = len < supplied_left ? len : supplied_left;
    if (taken) {
        memcpy(out, supplied, taken);
        supplied += taken;
        supplied_left -= taken;
    }
    return taken;
}

#endif
