"""Writes an x86-64 program whose one function has BLOCKS blocks.   huge_function.py BLOCKS

The blocks branch on random bits, near and far; some call, and some switch through a table."""
import random
import sys

count = int(sys.argv[1]) // 2
pick = random.Random(1)


def ahead(block: int, reach: int) -> str:
    return f".L{min(block + pick.randint(1, reach), count)}"


print("""
        .globl  main
        .type   main, @function
main:   .cfi_startproc
        push    %rbx
        .cfi_adjust_cfa_offset 8
        mov     $200, %ebx
        mov     %edi, %esi""")
for i in range(count):
    print(f".L{i}: imul $1664525, %esi, %esi; add $1013904223, %esi")
    if i % 100 == 50:
        print(f"mov %esi, %eax; shr $30, %eax; and $3, %eax; lea .T{i}(%rip), %rdx")
        print("movslq (%rdx,%rax,4), %rax; add %rdx, %rax; jmp *%rax")
        entries = ", ".join(f"{target} - .T{i}" for target in [f".L{i + 1}", ahead(i, 9), ahead(i, 9), ahead(i, 9)])
        print(f".pushsection .rodata; .balign 4; .T{i}: .long {entries}; .popsection")
    elif i % 100 == 70:
        print(f"cmp $0x400000, %esi; jb .L{pick.randint(max(0, i - 300), i)}")
    else:
        reach, chance = (2000, 1 << 20) if i % 10 == 0 else (6, pick.choice([1 << 26, 1 << 30, 3 << 30]))
        print(f"cmp ${chance}, %esi; jb {ahead(i, reach)}")
        print("call stir" if i % 7 == 0 else f"xor ${i}, %esi")
print(f""".L{count}:
        dec     %ebx
        jnz     .L0
        lea     .Lformat(%rip), %rdi
        xor     %eax, %eax
        call    printf@PLT
        xor     %eax, %eax
        pop     %rbx
        .cfi_adjust_cfa_offset -8
        ret
        .cfi_endproc
        .size   main, . - main
        .type   stir, @function
stir:   .cfi_startproc
        rol     $5, %esi
        add     $1, %esi
        ret
        .cfi_endproc
        .size   stir, . - stir
        .section .rodata
.Lformat: .string "%u\\n"
        .section .note.GNU-stack, "", @progbits""")
