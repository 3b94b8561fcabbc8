/* How much a back end does at once. Its manifest defines those that are wider than portable C's.
 *
 *     KECCAK_LANES       states in one Keccak permutation: 1, 2, 4 or 8
 *     FORRO_LANES        states of Forró in one vector: 1, 4, 8 or 16
 *     MCELIECE_VEC_BITS  bits in a vector of the bitsliced code: 64, 128, 256 or 512 */
#ifndef KB_WIDTHS_H
#define KB_WIDTHS_H

#ifndef KECCAK_LANES
#define KECCAK_LANES 1
#endif
#ifndef FORRO_LANES
#define FORRO_LANES 1
#endif
#ifndef MCELIECE_VEC_BITS
#define MCELIECE_VEC_BITS 64
#endif

#endif
