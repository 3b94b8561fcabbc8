/* Included from assembly. */
#ifndef KB_SUPPORT_CRYPTO_ASM_HIDDEN_H
#define KB_SUPPORT_CRYPTO_ASM_HIDDEN_H

#define ASM_HIDDEN .hidden

#endif
