/* What instrumented AArch64 code calls. Each routine leaves every register and flag as it was.
 *
 * A call destroys x30, which the unwind rules of the calling copy may depend on. So the caller
 * saves x30 and x16, and the routine restores x30 itself and returns through x16. */
#include "bus_error.h"
#include "descriptor.h"

.macro routine name
    .p2align 4
    .globl \name
    .hidden \name
\name:
    .cfi_startproc
.endm

.macro save first, second
    stp \first, \second, [sp, -16]!
    .cfi_adjust_cfa_offset 16
.endm

.macro restore first, second
    ldp \first, \second, [sp], 16
    .cfi_adjust_cfa_offset -16
.endm

/* The caller's x30 is at `offset` from its stack pointer. */
.macro take_return_address offset
    .cfi_return_column x16
    .cfi_register x16, x30
    .cfi_offset x30, \offset
    mov x16, x30
    .cfi_same_value x16
.endm

    .text

/* A loader passes its finalizer in x0, and would have jumped to the entry point as this does. The
 * kernel passes 0, and needs no landing pad there. */
routine hone_on_entry
    .cfi_undefined x30
    hint 38 /* bti jc */
    save x0, x30
    add x0, sp, 16
    bl hone_start_program
    mov x16, x0
    restore x0, x30
    cbz x0, 1f
    br x16
1:  ret x16
    .cfi_endproc

/* x17 is the distance to the site's entry. The stack holds x16, x17, the target and x30. */
.macro probe name, is_atomic
routine \name
    take_return_address 24
    save x0, x1
    adr x0, hone_descriptor
    add x17, x0, x17
    ldr x1, [sp, 32]
    sub x1, x1, x0
    ldp x30, x0, [x0, DESCRIPTOR_IMAGE_START]
    sub x1, x1, x30
    sub x0, x1, x0 /* without a comparison: 0 unless it is within the image */
    bic x0, x0, x1
    and x1, x1, x0, asr 63
    add x1, x1, 1
    ldr x0, [x17]
    eor x0, x0, x1
    cbnz x0, 3f
    add x17, x17, 8
    .if \is_atomic
1:  ldxr x0, [x17]
    add x0, x0, 1
    stxr w1, x0, [x17]
    cbnz w1, 1b
    .else
    ldr x0, [x17]
    add x0, x0, 1
    str x0, [x17]
    .endif
    .cfi_remember_state
2:  restore x0, x1
    ldr x30, [sp, 24]
    ret x16
    .cfi_restore_state
3:  save x2, x16
    .cfi_rel_offset x16, 8
    mov x0, x17
    mov x2, \is_atomic
    bl count_target
    restore x2, x16
    .cfi_same_value x16
    b 2b
    .cfi_endproc
.endm

probe hone_probe, 0
probe hone_atomic_probe, 1

/* The stack holds x16 and x30. */
routine hone_check_fork
    take_return_address 8
    ldr w30, hone_descriptor + RUNTIME_FORK_FLAG
    cbz w30, 2f
1:  ldr x30, [sp, 8]
    ret x16
2:  save x16, xzr
    .cfi_rel_offset x16, 0
    bl notice_fork
    restore x16, xzr
    .cfi_same_value x16
    b 1b
    .cfi_endproc

/* x30 is free here, and nothing else: hand-written callees preserve what they like. */
routine hone_check_fork_after_call
    save x16, x30
    .cfi_rel_offset x30, 8
    ldr w16, hone_descriptor + RUNTIME_FORK_FLAG
    cbnz w16, 1f
    bl notice_fork
1:  restore x16, x30
    .cfi_restore x30
    ret
    .cfi_endproc

/* The stack holds x16 and x30. */
routine hone_before_system_call
    take_return_address 8
    save x16, x0
    .cfi_rel_offset x16, 0
    save x1, xzr
    mov x1, x0
    mov x0, x8
    bl notice_system_call
    restore x1, xzr
    restore x16, x0
    .cfi_same_value x16
    ldr x30, [sp, 8]
    ret x16
    .cfi_endproc

.macro each_pair operation
    \operation x0, x1, [sp, 16]
    \operation x2, x3, [sp, 32]
    \operation x4, x5, [sp, 48]
    \operation x6, x7, [sp, 64]
    \operation x8, x9, [sp, 80]
    \operation x10, x11, [sp, 96]
    \operation x12, x13, [sp, 112]
    \operation x14, x15, [sp, 128]
    \operation x17, x18, [sp, 144]
.endm

/* Calls C, and preserves all but x16. */
.macro preserving_call name, function
\name:
    .cfi_startproc
    mrs x16, nzcv
    stp x16, x30, [sp, -160]!
    .cfi_adjust_cfa_offset 160
    .cfi_rel_offset x30, 8
    each_pair stp
    bl \function
    each_pair ldp
    ldp x16, x30, [sp], 160
    .cfi_adjust_cfa_offset -160
    .cfi_restore x30
    msr nzcv, x16
    ret
    .cfi_endproc
.endm

preserving_call count_target, hone_count_target
preserving_call notice_fork, hone_notice_fork
preserving_call notice_system_call, hone_notice_system_call
preserving_call before_import, hone_before_import

/* The GOT entries of wrapped imports lead here. Each stub takes 16 bytes. */
routine hone_import_stubs
    .set index, 0
    .rept IMPORT_LIMIT
    hint 34 /* bti c */
    mov x17, index
    b call_import
    nop
    .set index, index + 1
    .endr
    .cfi_endproc

/* Builds a struct import_call on the stack. x16 is preserved because the PLT passes it to the lazy
 * resolver. */
call_import:
    .cfi_startproc
    stp x29, x30, [sp, -64]!
    .cfi_adjust_cfa_offset 64
    .cfi_rel_offset x30, 8
    stp x0, x1, [sp, 16]
    stp x17, x16, [sp, 40]
    add x0, sp, 16
    bl before_import
    ldr x0, [sp, 16]
    ldr x17, [sp, 32]
    ldr x16, [sp, 48]
    blr x17
    str x0, [sp, 48]
    add x0, sp, 16
    bl hone_after_import
    ldr x0, [sp, 48]
    ldp x29, x30, [sp], 64
    .cfi_adjust_cfa_offset -64
    .cfi_restore x30
    ret
    .cfi_endproc

/* Each is a struct bus_stub. */
    .p2align 5
    .globl hone_bus_stubs
    .hidden hone_bus_stubs
hone_bus_stubs:
    .set index, 0
    .rept BUS_ACTION_LIMIT
    hint 34 /* bti c */
    mov w3, index
    b hone_on_bus_error
    nop
    .quad BUS_STUB_MAGIC
    .long hone_descriptor - ., index
    .set index, index + 1
    .endr

    .globl hone_signal_return
    .hidden hone_signal_return
hone_signal_return:
    mov x8, 139 /* rt_sigreturn */
    svc 0

    .section .note.GNU-stack, "", %progbits
