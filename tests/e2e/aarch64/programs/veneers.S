/* Code that makes a linker add some of its own. */
#include "functions.h"

    first_case

/* An adrp at the end of a page, and two loads: erratum 843419 of the Cortex-A53. */
case erratum
    b 1f
    .p2align 12
    .fill 1022, 4, 0xd503201f /* nop */
1:  adrp x1, far_word
    ldr w2, [sp]
    ldr w1, [x1, :lo12:far_word]
    add w0, w0, w1
    tbz w0, 1, 2f
    add w0, w0, 3
2:  ret
end erratum

case calls_far
    enter
    bl far_function
    add w0, w0, 1
    leave
end calls_far

    .section .far, "ax"
    .globl far_function
    .type far_function, %function
far_function:
    .cfi_startproc
    add w0, w0, w0, lsl 2
    b near_function
end far_function

function near_function
    eor w0, w0, 0xff
    ret
end near_function

    last_case
    .section .rodata
    .skip 2 << 20 /* beyond what an adr in its place would reach */
far_word:
    .word 42
