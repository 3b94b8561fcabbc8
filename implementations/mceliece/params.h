/* A parameter set chooses m, n, t and F(y). Everything else follows from them. */
#ifndef MCELIECE_PARAMS_H
#define MCELIECE_PARAMS_H

/* F_TERMS lists F(y) - y^t as {exponent, power of z in the coefficient}. */
// clang-format off
#if MCELIECE_SET == 348864
enum { M = 12, N = 3488, T = 64 };
#define F_TERMS {{3, 0}, {1, 0}, {0, 1}}
#elif MCELIECE_SET == 460896
enum { M = 13, N = 4608, T = 96 };
#define F_TERMS {{10, 0}, {9, 0}, {6, 0}, {0, 0}}
#elif MCELIECE_SET == 6688128
enum { M = 13, N = 6688, T = 128 };
#define F_TERMS {{7, 0}, {2, 0}, {1, 0}, {0, 0}}
#elif MCELIECE_SET == 6960119
enum { M = 13, N = 6960, T = 119 };
#define F_TERMS {{8, 0}, {0, 0}}
#elif MCELIECE_SET == 8192128
enum { M = 13, N = 8192, T = 128 };
#define F_TERMS {{7, 0}, {2, 0}, {1, 0}, {0, 0}}
#else
#error "MCELIECE_SET must be 348864, 460896, 6688128, 6960119 or 8192128"
#endif
// clang-format on

#define CEIL_DIV(a, b) (((a)-1 + (b)) / (b))

enum {
    Q = 1 << M,
    FIELD_TAIL = M == 12 ? 0x09 : 0x1b, /* z^m = z^3 + 1, or z^4 + z^3 + z + 1 */

    PK_ROWS = M * T,
    PK_COLUMNS = N - PK_ROWS,
    PK_ROW_BYTES = CEIL_DIV(PK_COLUMNS, 8),
    PK_BYTES = PK_ROWS * PK_ROW_BYTES,
    SYNDROME_BYTES = CEIL_DIV(PK_ROWS, 8),
    ERROR_BYTES = N / 8,
    SEED_BYTES = 32,
    SS_BYTES = 32,

    LAYER_BYTES = Q / 16, /* one of the Benes network's 2m - 1 layers */
    CONTROL_BYTES = (2 * M - 1) * LAYER_BYTES,

    /* Offsets in the secret key: delta || 8 fixed bytes || g || control bits || s. */
    SK_FIXED = SEED_BYTES,
    SK_GOPPA = SK_FIXED + 8,
    SK_CONTROL = SK_GOPPA + 2 * T,
    SK_REJECTION = SK_CONTROL + CONTROL_BYTES,
    SK_BYTES = SK_REJECTION + ERROR_BYTES,
};

#endif
