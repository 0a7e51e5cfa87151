/* What instrumented x86-64 code calls. Each routine leaves every register and flag as it was. The
 * caller has stepped over the red zone, and the routine's return steps back. */
#include "bus_error.h"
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

/* Calls C with the caller's rax and rdi as arguments, and preserves all but rcx. */
.macro preserving_call function
    pushfq
    .cfi_adjust_cfa_offset 8
    save rax, rdx, rsi, rdi, r8, r9, r10, r11
    cld
    mov %rdi, %rsi
    mov %rax, %rdi
    call \function
    restore r11, r10, r9, r8, rdi, rsi, rdx, rax
    popfq
    .cfi_adjust_cfa_offset -8
.endm

notice_fork:
    .cfi_startproc
    preserving_call hone_notice_fork
    ret
    .cfi_endproc

routine hone_before_system_call
    save rcx
    preserving_call hone_notice_system_call
    restore rcx
    ret $RED_ZONE
    .cfi_endproc

/* The GOT entries of wrapped imports lead here. Each stub takes 16 bytes. */
    .p2align 4
    .globl hone_import_stubs
    .hidden hone_import_stubs
hone_import_stubs:
    .set index, 0
    .rept IMPORT_LIMIT
    .cfi_startproc
    endbr64
    push $index
    .cfi_adjust_cfa_offset 8
    jmp call_import
    .cfi_endproc
    .p2align 4
    .set index, index + 1
    .endr

/* Builds a struct import_call on the stack, above a copy of syscall's seventh argument. r11 is
 * preserved because mold's PLT passes it to the lazy resolver. */
call_import:
    .cfi_startproc
    .cfi_adjust_cfa_offset 8
    save rax, rsi, rdi
    push 40(%rsp)
    .cfi_adjust_cfa_offset 8
    save rax, rdx, rcx, rsi, rdi, r8, r9, r11
    lea 72(%rsp), %rdi
    call hone_before_import
    restore r11, r9, r8, rdi, rsi, rcx, rdx, rax
    call *24(%rsp)
    mov %rax, (%rsp)
    lea 8(%rsp), %rdi
    call hone_after_import
    mov (%rsp), %rax
    add $40, %rsp
    .cfi_adjust_cfa_offset -40
    ret
    .cfi_endproc

/* Each is a struct bus_stub. */
    .p2align 5
    .globl hone_bus_stubs
    .hidden hone_bus_stubs
hone_bus_stubs:
    .set index, 0
    .rept BUS_ACTION_LIMIT
    endbr64
    mov $index, %ecx
    jmp hone_on_bus_error
    .p2align 4
    .quad BUS_STUB_MAGIC
    .long hone_descriptor - ., index
    .set index, index + 1
    .endr

    .globl hone_signal_return
    .hidden hone_signal_return
hone_signal_return:
    mov $15, %rax /* rt_sigreturn */
    syscall

    .section .note.GNU-stack, "", @progbits
