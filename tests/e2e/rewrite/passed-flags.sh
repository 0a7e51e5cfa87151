#!/usr/bin/env bash
# Neither a counter nor a promotion guard destroys flags that hand-written code passes to a callee.
. "$(dirname "$0")/common.sh"

cat >flags.S <<'END'
.macro function name
    .type \name, @function
\name:
    .cfi_startproc
.endm
.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm
    .text
function reads_flags
    setl %al
    movzbl %al, %eax
    lea 100(%rax), %eax
    ret
end reads_flags
function passes_flags_on
    .nops 5
    jmp reads_flags
end passes_flags_on
function through_pointer
    push %rax
    .cfi_def_cfa_offset 16
    mov callee(%rip), %rax
    cmp $500, %edi
    call *%rax
    pop %rcx
    .cfi_def_cfa_offset 8
    ret
end through_pointer
function directly
    cmp $700, %edi
    jl 1f
    nop
1:  jmp reads_flags
end directly
    .data
callee: .quad passes_flags_on
    .globl by_hand
by_hand: .quad through_pointer, directly, 0
    .section .note.GNU-stack, "", @progbits
END
check_build by_hand.c gcc -O2 flags.S

echo "to a callee that hone leaves alone"
hone instrument app -o app.counting --skip reads_flags --profile skipped/%m >/dev/null
expect_output app.test ./app.counting test
optimize app --skip reads_flags
expect_output app.test ./app.fast test
