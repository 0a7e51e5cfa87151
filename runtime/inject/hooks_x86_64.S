/* What instrumented x86-64 code calls. Each routine leaves every register and flag as it was. The
 * caller has stepped over the red zone, and the routine's return steps back. */
#include "descriptor.h"

#define RED_ZONE 128

.macro routine name
    .p2align 4
    .globl \name
    .hidden \name
\name:
    .cfi_startproc
.endm

.macro save registers:vararg
    .irp register, \registers
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
.endm

.macro restore registers:vararg
    .irp register, \registers
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
.endm

    .text

routine hone_on_entry
    .cfi_undefined rip
    endbr64
    mov %rsp, %rdi
    save rdx, rdx
    call hone_start_program
    restore rdx, rdx
    jmp *%rax
    .cfi_endproc

/* Above the return address: the distance to the site's entry, then the target. */
.macro probe name, is_atomic, lock
routine \name
    save rax, rcx, rdx
    lahf
    seto %al
    lea hone_descriptor(%rip), %rdx
    mov 40(%rsp), %rcx
    sub %rdx, %rcx
    sub DESCRIPTOR_IMAGE_START(%rdx), %rcx
    cmp DESCRIPTOR_IMAGE_SIZE(%rdx), %rcx
    jae 3f
1:  inc %ecx
    add 32(%rsp), %rdx
    cmp %rcx, (%rdx)
    jne 4f
    \lock incq 8(%rdx)
2:  add $127, %al
    sahf
    .cfi_remember_state
    restore rdx, rcx, rax
    ret $(RED_ZONE + 16)
    .cfi_restore_state
3:  xor %ecx, %ecx
    jmp 1b
4:  save rax, rsi, rdi, r8, r9, r10, r11
    mov %rdx, %rdi
    mov %rcx, %rsi
    mov $\is_atomic, %edx
    call hone_count_target
    restore r11, r10, r9, r8, rdi, rsi, rax
    jmp 2b
    .cfi_endproc
.endm

probe hone_probe, 0
probe hone_atomic_probe, 1, lock

.macro check_fork name, skipped
routine \name
    save rcx
    mov hone_descriptor + RUNTIME_FORK_FLAG(%rip), %ecx
    jrcxz 2f
    .cfi_remember_state
1:  restore rcx
    .if \skipped
    ret $\skipped
    .else
    ret
    .endif
    .cfi_restore_state
2:  call notice_fork
    jmp 1b
    .cfi_endproc
.endm

check_fork hone_check_fork, RED_ZONE
check_fork hone_check_fork_after_call, 0

notice_fork:
    .cfi_startproc
    pushfq
    .cfi_adjust_cfa_offset 8
    save rax, rdx, rsi, rdi, r8, r9, r10, r11
    cld
    call hone_notice_fork
    restore r11, r10, r9, r8, rdi, rsi, rdx, rax
    popfq
    .cfi_adjust_cfa_offset -8
    ret
    .cfi_endproc

    .section .note.GNU-stack, "", @progbits
