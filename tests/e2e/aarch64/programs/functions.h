/* Macros for the tests in assembly. A `case` is a function from unsigned to unsigned that
 * ../../rewrite/programs/by_hand.c calls: with even numbers in training, and any in the test. */
.macro function name
    .text
    .p2align 2
    .type \name, %function
\name:
    .cfi_startproc
.endm

.macro case name
    .section .data.rel.ro, "aw"
    .quad \name
    function \name
    hint 34 /* bti c */
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro first_case
    .section .data.rel.ro, "aw"
    .p2align 3
    .globl by_hand
by_hand:
.endm

.macro last_case
    .section .data.rel.ro, "aw"
    .quad 0
    .section .note.GNU-stack, "", %progbits
.endm

.macro enter
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
.endm

.macro leave
    .cfi_remember_state
    ldp x29, x30, [sp], 16
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_restore_state
.endm

.macro address register, symbol
    adrp \register, \symbol
    add \register, \register, :lo12:\symbol
.endm

#define TEMPORARIES 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17

/* Gives each temporary register a value of its own, and folds them all into x0. */
.macro fill_registers
    .irp n, TEMPORARIES
    add x\n, x0, \n * 100
    .endr
.endm

.macro fold_registers
    .irp n, TEMPORARIES
    eor x0, x\n, x0, ror 61
    .endr
.endm
