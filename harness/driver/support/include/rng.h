/* For a NIST directory that lacks its own. */
#ifndef KB_SUPPORT_RNG_H
#define KB_SUPPORT_RNG_H

#include "nistseedexpander.h"
#include "randombytes.h"

#endif
