/* Unwind tables that lead off the stack, and none at all with rubbish for a frame pointer. */
#include <stdlib.h>

__attribute__((noinline)) void honest(void) { free(malloc(9)); }

void far_frame(void), no_tables(void);
#ifdef __x86_64__
__asm__("far_frame: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 30000000; call honest; pop %rbp;"
        "ret; .cfi_endproc;"
        "no_tables: push %rbp; movabs $0x7ffffffff000, %rbp; call honest; pop %rbp; ret");
#else
__asm__("far_frame: .cfi_startproc; stp x29, x30, [sp, -16]!; .cfi_def_cfa_offset 30000000;"
        ".cfi_offset 30, -8; bl honest; ldp x29, x30, [sp], 16; ret; .cfi_endproc;"
        "no_tables: stp x29, x30, [sp, -16]!; mov x29, -4096; bl honest; ldp x29, x30, [sp], 16; ret");
#endif

int main(void)
{
    far_frame();
    no_tables();
    return 0;
}
