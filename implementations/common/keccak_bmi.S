/* One Keccak-f[1600] with BMI1 and BMI2, which takes the place of the permutation in keccak.c. It is assembly
 * because its round needs thirteen registers, and an order that no compiler keeps. */
#include "keccak_bmi.h"

#ifndef KECCAK_ROUNDS
#define KECCAK_ROUNDS 24
#endif

/* Both states are addressed from word 15, which keeps the displacements to a byte. */
#define MIDDLE 120
/* The second state and theta's words start 120 bytes below rsp, in the red zone. */
#define END   120
#define FRAME 128

.macro parity x, to
    mov 8 * \x - MIDDLE(%rdi), \to
    .irp y, 1, 2, 3, 4
    xor 8 * \x + 40 * \y - MIDDLE(%rdi), \to
    .endr
.endm

    .text
    .globl kb_keccak_f1600
    .hidden kb_keccak_f1600
    .type kb_keccak_f1600, @function
    .p2align 6
kb_keccak_f1600:
    .cfi_startproc
    .irp saved, rbx, rbp, r12, r13, r14, r15
    push %\saved
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\saved, 0
    .endr
    sub $(FRAME), %rsp
    .cfi_adjust_cfa_offset FRAME
    add $(MIDDLE), %rdi
    lea kb_keccak_round_constants + 8 * 24(%rip), %rsi
    mov %rsi, END(%rsp)
    sub $8 * (KECCAK_ROUNDS), %rsi
    parity 0, %rax
    parity 1, %rcx
    parity 2, %rdx
    parity 3, %rbx
    parity 4, %rbp
    .p2align 6
1:  KECCAK_ROUND(%rdi, %rsp, %rsp, %rsi)
    add $8, %rsi
    KECCAK_ROUND(%rsp, %rdi, %rsp, %rsi)
    add $8, %rsi
    cmp END(%rsp), %rsi
    jne 1b
    add $(FRAME), %rsp
    .cfi_adjust_cfa_offset -FRAME
    .irp saved, r15, r14, r13, r12, rbp, rbx
    pop %\saved
    .cfi_adjust_cfa_offset -8
    .cfi_restore %\saved
    .endr
    ret
    .cfi_endproc
    .size kb_keccak_f1600, . - kb_keccak_f1600
    .hidden kb_keccak_round_constants

    .section .note.GNU-stack, "", @progbits
