/* What compilers seldom emit, or emit in one of many ways. */
#include "functions.h"

    first_case

/* Every kind of literal load, from a pool that control jumps over. */
case literals
    mov x16, 77
    ldr w1, 2f
    ldr x2, 2f
    ldrsw x3, 3f
    ldr wzr, 2f
    prfm pldl1keep, 2f
    ldr s0, 2f
    ldr d1, 3f
    ldr q2, 2f
    b 1f
    .p2align 4
2:  .word 0x14000003 /* these look like b and ret */
3:  .word 0xd65f03c0, 0x87654321, 0x0badcafe
1:  fmov w4, s0
    fmov x5, d1
    mov x6, v2.d[1]
    .irp n, 1, 2, 3, 4, 5, 6, 16
    eor x0, x\n, x0, ror 29
    .endr
    add x0, x0, x0, lsr 32
    ret
end literals

/* Words that pass for instructions, behind an address that a loose jump might also go to. */
case data_in_text
    adr x1, 2f
    and x2, x0, 3
    ldr w0, [x1, x2, lsl 2]
    adr x3, 1f
    eor x3, x3, xzr
    br x3
1:  hint 36
    ret
2:  .word 0x11000400, 0x11000800, 0x11000c00, 0xd65f03c0
end data_in_text

.macro targets name
    .irp n, 0, 1, 2, 3, 4
.L\name\n:
    hint 36
    add w0, w0, 1 << (2 * \n)
    ret
    .endr
.endm

.macro entries name, directive, anchor, scale
    .section .rodata
    .p2align 3
.L\name:
    .irp n, 3, 0, 4, 1, 2
    .if \scale == 1
    \directive .L\name\n - \anchor
    .else
    \directive (.L\name\n - \anchor) / \scale
    .endif
    .endr
    .text
.endm

.macro index_into name, base, index
    and w\index, w0, 7
    address x\base, .L\name
    cmp w\index, 4
    b.hi .L\name\()0
.endm

/* GCC's, with no register to spare and entries that lead backwards. */
.macro gcc_table name, load, directive, extension
case \name
    b 1f
    targets \name
1:  index_into \name, 1, 2
    \load
    adr x2, 2f
    add x1, x2, w1, \extension 2
    br x1
2:  entries \name, \directive, 2b, 4
end \name
.endm
gcc_table gcc_bytes, "ldrb w1, [x1, w2, uxtw]", .byte, sxtb
gcc_table gcc_halves, "ldrh w1, [x1, w2, uxtw 1]", .2byte, sxth
gcc_table gcc_words, "ldr w1, [x1, w2, uxtw 2]", .word, sxtw

.macro clang_table name, load, directive, shift
case \name
    index_into \name, 9, 8
    adr x10, .L\name\()0
    \load
    add x10, x10, x11, lsl \shift
    add w0, w0, w8
    br x10
    targets \name
    entries \name, \directive, .L\name\()0, (1 << \shift)
end \name
.endm
clang_table clang_bytes, "ldrb w11, [x9, x8]", .byte, 2
clang_table clang_halves, "ldrh w11, [x9, x8, lsl 1]", .2byte, 2
clang_table clang_words, "ldrsw x11, [x9, x8, lsl 2]", .word, 0

/* Relative to the table; the result replaces the index, the base or neither. */
.macro relative_table name, entry, result
case \name
    mov x17, 1000
    index_into \name, 9, 8
    ldrsw \entry, [x9, x8, lsl 2]
    add \result, \entry, x9
    add w0, w0, w17
    br \result
    targets \name
    entries \name, .word, .L\name, 1
end \name
.endm
relative_table over_index, x8, x8
relative_table over_base, x8, x9
relative_table over_neither, x10, x10

/* Nothing bounds the index, and the table seems to end early, as its middle has an address too. */
case unbounded
    address x3, .Lunbounded + 2
    and x8, x0, 3
    address x9, .Lunbounded
    adr x10, .Lunbounded0
    ldrb w11, [x9, x8]
    add x10, x10, x11, lsl 2
    br x10
    targets unbounded
    entries unbounded, .byte, .Lunbounded0, 4
end unbounded

/* The targets read what the jump left in its registers. */
case reads_entry
    index_into reads_entry, 9, 8
    adr x10, .Lreads_entry0
    ldrb w11, [x9, x8]
    add x10, x10, x11, lsl 2
    br x10
.Lreads_entry0:
    hint 36
    ret
    .irp n, 1, 2, 3, 4
.Lreads_entry\n:
    hint 36
    add w0, w0, w11
    .endr
    ret
    entries reads_entry, .byte, .Lreads_entry0, 4
end reads_entry

/* Registers and flags live across branches, calls, an indirect jump and a system call. */
function does_nothing
    hint 34
    cbz x0, 1f
    nop
1:  ret
end does_nothing

case keeps_state
    enter
    fill_registers
    lsl x9, x0, 27
    and x9, x9, 0xf0000000
    msr nzcv, x9
    tbz x0, 1, 1f
    b.mi 1f
    add x1, x1, 1
1:  bl does_nothing
    adr x30, does_nothing
    blr x30
    adr x30, 2f
    br x30
2:  hint 36
    add x1, x1, x0
    mov x8, 124 /* sched_yield */
    svc 0
    mrs x0, nzcv
    fold_registers
    add x0, x0, x0, lsr 32
    leave
end keeps_state

/* With a diamond between the load and the store, which no tree of counters can avoid. */
case exclusive
    address x1, word
1:  ldaxr w2, [x1]
    cmn w2, 1
    b.eq 4f
    tbz w0, 2, 2f
    add w2, w2, 3
    b 3f
2:  add w2, w2, w0
3:  stlxr w3, w2, [x1]
    cbnz w3, 1b
4:  mov w0, w2
    ret
end exclusive

function takes_inline_word
    ldr w1, [x30], 4
    add w0, w0, w1
    ret
end takes_inline_word

case inline_data
    enter
    bl takes_inline_word
    .word 0x11000400
    leave
end inline_data

/* The loop starts where the patch is. */
case loop_at_entry
1:  lsr w0, w0, 1
    tbnz w0, 0, 1b
    ret
end loop_at_entry

.macro signing name, sign, authenticate
    .section .data.rel.ro, "aw"
    .quad \name
function \name
    hint \sign
    .cfi_negate_ra_state
1:  lsr w0, w0, 1
    tbnz w0, 0, 1b
    hint \authenticate
    .cfi_negate_ra_state
    ret
end \name
.endm
signing signs_with_a, 25, 29
signing signs_with_b, 27, 31

    last_case
    .lcomm word, 4
