/* Everything here reaches its target in the original, and would not in a copy made word for word.
 * GAP bytes of zeros lie between the original and the copies. */
#include "functions.h"

    first_case

/* More than 1 MiB runs hot, once, and lies between each branch and the way to its cold target. */
case long_function
    and w2, w0, 15
    tbnz w0, 0, 1f
    cbz w2, 2f
    cmp w2, 2
    b.eq 3f
    cmp w0, 4
    b.eq .Lbulk
    ret
1:  cmp w2, 1
    b.eq 4f
    add w0, w0, 1000
    ret
2:  add w0, w0, 2000
    ret
3:  add w0, w0, 3000
    ret
4:  adr x1, long_function /* must be the address that data holds */
    ldr x3, 5f
    address x4, stored_address
    ldr x4, [x4]
    sub x4, x4, x1
    add x0, x0, x4
    add x0, x0, x3
    bic w0, w0, 1
    ldr q0, 5f
    mov w5, v0.s[2]
    add w0, w5, w0, lsl 4
    ret
    .p2align 4
5:  .quad 0x1122334455667788, 0x0102
.Lbulk:
    .fill (1 << 18) + 1000, 4, 0xd503201f /* nop */
    ret
end long_function

/* The callees that --skip 'left_*' keeps in the original. */
function left_with_pad
    hint 34
    add w0, w0, 5
    ret
end left_with_pad

function left_without_pad
    add w0, w0, 7
    ret
end left_without_pad

function left_reading_x16
    add w9, w16, w17
    add w0, w0, w9
    ret
end left_reading_x16

function left_reading_all
    fold_registers
    ret
end left_reading_all

case calls
    enter
    mov w9, 11 /* GCC keeps values in registers that it knows a callee to leave alone */
    bl left_with_pad
    bl left_without_pad
    add w0, w0, w9
    leave
end calls

case passes_x16
    enter
    mov w16, 3
    mov w17, 4
    bl left_reading_x16
    leave
end passes_x16

case keeps_x17
    enter
    mov w17, 4
    bl left_with_pad
    add w0, w0, w17
    leave
end keeps_x17

case tail_calls
    mov w1, w0
    lsr w0, w1, 1
    tbz w0, 0, left_without_pad
    b left_with_pad
end tail_calls

case needs_all_registers
    enter
    fill_registers
    bl left_reading_all
    leave
end needs_all_registers

    last_case
    .data
stored_address:
    .quad long_function
    .lcomm gap, GAP
