/* What compilers do not write. Each function takes and returns an integer, and is listed in
 * by_hand[]. Nothing pads them, so a jump that is written carelessly lands on a neighbour. */
        .macro  function name, listed=1
        .if     \listed
        .pushsection .data.rel.ro, "aw"
        .quad   \name
        .popsection
        .endif
        .type   \name, @function
\name:  .cfi_startproc
        .endm

        .macro  end name
        .cfi_endproc
        .size   \name, . - \name
        .endm

        .section .data.rel.ro, "aw"
        .balign 8
        .globl  by_hand
by_hand:
        .text

/* Shorter than a jump. */
function three_bytes
        mov     %edi, %eax
        ret
end three_bytes
function one_byte, 0
        ret
end one_byte
function four_bytes
        lea     1(%rdi), %eax
        ret
end four_bytes
function two_bytes
        jmp     four_bytes
end two_bytes
function calls_one_byte
        lea     9(%rdi), %eax
        call    one_byte
        ret
end calls_one_byte

/* The loop starts within the first five bytes. */
function early_loop
        xor     %eax, %eax
1:      inc     %eax
        shr     %edi
        jnz     1b
        ret
end early_loop

/* Only large arguments, which training lacks, go back into the first five bytes. */
function untrained_way_back
        mov     %edi, %eax
1:      cmp     $1000, %eax
        jae     2f
        add     $3, %eax
        ret
2:      shr     %eax
        jmp     1b
end untrained_way_back

/* A return address within the first five bytes. */
function calls_at_once, 0
        call    *%rsi
        add     $2, %eax
        ret
end calls_at_once
function passes_callback
        lea     four_bytes(%rip), %rsi
        jmp     calls_at_once
end passes_callback

/* Second entries: one that data points to, one that untrained code jumps to. */
function two_entries
        inc     %edi
.Lpointed_to:
        inc     %edi
.Ljumped_to:
        lea     (%rdi,%rdi,2), %eax
        ret
end two_entries
        .pushsection .data.rel.ro, "aw"
        .quad   .Lpointed_to
        .popsection
function jumps_in
        cmp     $1000, %edi
        jae     .Ljumped_to
        jmp     two_entries
end jumps_in

/* Code that neither a symbol nor an unwind record covers leads into a function's first bytes. */
function entered_from_nowhere
        not     %edi
.Lfrom_nowhere:
        lea     5(%rdi,%rdi), %eax
        ret
end entered_from_nowhere
.Lnowhere:
        add     $7, %edi
        jmp     .Lfrom_nowhere
function goes_nowhere
        cmp     $1000, %edi
        jae     .Lnowhere
        mov     %edi, %eax
        ret
end goes_nowhere

/* Runs on into the next function. */
function falls_through
        add     $100, %edi
        xor     $5, %edi
end falls_through
function fallen_into
        imul    $7, %edi, %eax
        add     $1, %eax
        ret
end fallen_into

/* Data within a function, which reads as calls and jumps. */
function data_in_text
        and     $15, %edi
        lea     1f(%rip), %rax
        movzbl  (%rax,%rdi), %eax
        jmp     2f
1:      .byte   0xe8, 1, 2, 3, 4, 0xeb, 0xf0, 0x0f, 0x0b, 0xff, 0xff, 0x48, 0x8d, 0x05, 0xc3, 0x06
2:      add     3f(%rip), %eax
        ret
3:      .long   0x90909090
end data_in_text

/* Data that looks like padding, right before a function too short for a long jump. */
function reads_padding
        and     $7, %edi
        lea     1f(%rip), %rax
        movzbl  (%rax,%rdi), %eax
        ret
end reads_padding
1:      .fill   8, 1, 0x90
function after_padding
        mov     %edi, %eax
        ret
end after_padding

/* A jump table within the code, followed by words that look like more of it. */
function table_in_text
        mov     %edi, %eax
        and     $3, %eax
        lea     1f(%rip), %rdx
        movslq  (%rdx,%rax,4), %rax
        add     %rdx, %rax
        jmp     *%rax
1:      .long   2f - 1b, 3f - 1b, 4f - 1b, 2f - 1b
5:      .long   3f - 1b + 1, 4f - 1b
2:      lea     1(%rdi), %eax
        ret
3:      imul    5b(%rip), %edi
4:      mov     5b+4(%rip), %eax
        add     %edi, %eax
        ret
end table_in_text

/* Jumps by arithmetic, into a run of equal instructions. */
function computed_jump
        and     $7, %edi
        lea     1f(%rip), %rdx
        lea     (%rdx,%rdi,2), %rdx
        xor     %eax, %eax
        jmp     *%rdx
1:      .rept   8
        inc     %eax
        .endr
        ret
end computed_jump

/* Finds its own address, and data that follows a call. */
function finds_itself
        call    1f
1:      .cfi_adjust_cfa_offset 8
        pop     %rax
        .cfi_adjust_cfa_offset -8
        add     2f - 1b(%rax), %edi
        mov     %edi, %eax
        ret
2:      .long   12345
end finds_itself
function skips_argument, 0
        mov     (%rsp), %rdx
        mov     (%rdx), %eax
        addq    $4, (%rsp)
        ret
end skips_argument
function argument_after_call
        call    skips_argument
        .long   0x0b0f1234
        add     %edi, %eax
        ret
end argument_after_call

/* A retpoline. */
function through_retpoline
        lea     early_loop(%rip), %rax
        call    2f
1:      pause
        jmp     1b
2:      .cfi_adjust_cfa_offset 8
        mov     %rax, (%rsp)
        ret
end through_retpoline

/* Jumps over a prefix, into the middle of an instruction. */
function skips_prefix
        mov     %edi, -8(%rsp)
        test    $1, %dil
        jz      1f
        lock
1:      incl    -8(%rsp)
        mov     -8(%rsp), %eax
        ret
end skips_prefix

/* Branches that have no long form, with targets that a layout moves far away. */
function short_branches
        mov     %edi, %ecx
        shr     $10, %ecx
        xor     %eax, %eax
        jrcxz   2f
        and     $7, %ecx
        jecxz   2f
1:      add     $3, %eax
        test    $4, %al
        loopne  1b
2:      mov     %edi, %ecx
        and     $3, %ecx
        inc     %ecx
3:      add     %ecx, %eax
        loop    3b
        ret
end short_branches

/* Flags that live across blocks, a table, calls and returns; and a full red zone. */
function carries
        mov     %edi, %ecx
        and     $3, %ecx
        inc     %ecx
        mov     %rdi, -128(%rsp)
        mov     %rcx, -8(%rsp)
        mov     $-2, %eax
        bt      $2, %edi
1:      adc     %edi, %eax
        dec     %ecx
        jnz     1b
        jc      2f
        jp      3f
2:      adc     -128(%rsp), %eax
3:      adc     -8(%rsp), %eax
        ret
end carries
function overflow_lives
        mov     %edi, %eax
        shl     $28, %eax
        add     $0x40000000, %eax
        js      1f
        mov     $5, %eax
1:      jz      2f
        seto    %al
2:      pushf
        .cfi_adjust_cfa_offset 8
        pop     %rdx
        .cfi_adjust_cfa_offset -8
        and     $0x8d5, %edx
        add     %edx, %eax
        ret
end overflow_lives
function returns_carry, 0
        bt      $1, %edi
        jc      1f
        nop
1:      ret
end returns_carry
function takes_carry, 0
        mov     $10, %eax
        adc     %edi, %eax
        ret
end takes_carry
function passes_flags
        call    returns_carry
        call    takes_carry
        lea     takes_carry(%rip), %rdx
        mov     %eax, %edi
        bt      $0, %edi
        jmp     *%rdx
end passes_flags

/* Every register that a call may change lives across an indirect call and jump. */
function keeps_registers
        lea     1(%rdi), %ecx
        lea     2(%rdi), %edx
        lea     3(%rdi), %esi
        lea     4(%rdi), %r8d
        lea     5(%rdi), %r9d
        lea     6(%rdi), %r10d
        lea     7(%rdi), %r11d
        movd    %edi, %xmm0
        lea     one_byte(%rip), %rax
        call    *%rax
        lea     1f(%rip), %rax
        mov     %rax, -16(%rsp)
        mov     $1, %eax
        jmp     *-16(%rsp)
1:      .irp    register, ecx, edx, esi, r8d, r9d, r10d, r11d
        lea     (%rax,%rax,2), %eax
        add     %\register, %eax
        .endr
        movd    %xmm0, %edx
        add     %edx, %eax
        ret
end keeps_registers

/* An immediate follows the displacement. */
function relative_with_immediate
        movl    $77, word(%rip)
        addb    $3, word(%rip)
        imul    $1000, word(%rip), %eax
        cmpw    $80, word(%rip)
        sete    %al
        add     %edi, %eax
        rep ret
end relative_with_immediate

        .section .data.rel.ro, "aw"
        .quad   0
        .local  word
        .comm   word, 4, 4
        .section .note.GNU-stack, "", @progbits
