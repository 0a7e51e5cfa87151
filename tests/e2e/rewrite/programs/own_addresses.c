/* Code that compares a program counter or a return address with an address inside itself. Each case
 * holds that address in another way, and only the test input makes it look. */
#define _GNU_SOURCE
#include "part.h"

#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#ifdef __x86_64__
#define PC(context) (((ucontext_t *)(context))->uc_mcontext.gregs[REG_RIP])
#define LOAD(before, label, after) "mov $-1, %0\n" before label ": mov (%1), %0\n" after
#else
#define PC(context) (((ucontext_t *)(context))->uc_mcontext.pc)
#define LOAD(before, label, after) "mov %0, #-1\n" before label ": ldr %0, [%1]\n" after
#endif

/* Loads *p, or gives -1 if the handler recognizes the fault. */
#define PROBE(text)                                                                                \
    ({                                                                                             \
        long value;                                                                                \
        __asm__ volatile(text : "=&r"(value) : "r"(p) : "memory");                                 \
        value;                                                                                     \
    })
#define LISTED(section, entry) LOAD("", "1", "2:\n.pushsection " section "\n" entry "\n.popsection")
#define HIDDEN __attribute__((visibility("hidden")))

struct absolute_entry {
    char *fault, *recovery;
} __attribute__((packed));
struct relative_entry {
    int32_t fault, recovery;
};

OPAQUE static long by_label(const long *p)
{
    return PROBE(LOAD(".globl load, loaded\n.hidden load, loaded\n", "load", "loaded:"));
}

OPAQUE static long by_absolute_table(const long *p)
{
    return PROBE(LISTED("absolute_table, \"aw\"", ".quad 1b, 2b"));
}

OPAQUE static long by_relative_table(const long *p)
{
    return PROBE(LISTED("relative_table, \"a\"", ".balign 4\n.long 1b - ., 2b - ."));
}

OPAQUE static long by_unaligned_data(const long *p)
{
    return PROBE(LISTED(".data", ".balign 8\n.byte 0\n.globl unaligned\n.hidden unaligned\nunaligned: .quad 1b, 2b"));
}

OPAQUE static long by_relative_data(const long *p)
{
    return PROBE(LISTED(".rodata", ".balign 4\n.globl relative\n.hidden relative\nrelative: .long 1b - ., 2b - ."));
}

/* As in LLVM's stack maps: the function's address, and offsets from it. */
OPAQUE __attribute__((used)) static long by_stack_map(const long *p)
{
    return PROBE(LISTED(".llvm_stackmaps, \"aw\"", ".balign 8\n.globl stack_map\n.hidden stack_map\n"
                        "stack_map: .quad by_stack_map, 1b - by_stack_map, 2b - by_stack_map"));
}

/* As a restartable sequence in ordinary data: a start, a length and where to go on. */
OPAQUE static long by_range(const long *p)
{
    return PROBE(LOAD("0:\n", "1", "2:\n.pushsection .data\n.balign 32\n.globl range\n.hidden range\n"
                      "range: .quad 0, 0b, 2b - 0b\n.popsection"));
}

/* A switch and an indirect tail call do not make every label a jump target. */
OPAQUE static long identity(long value) { return value; }
static long (*volatile finish)(long) = identity;
OPAQUE static long beside_jumps(const long *p, unsigned which)
{
    long sum = PROBE(LISTED("absolute_table, \"aw\"", ".quad 1b, 2b"));
    switch (which % 8) {
    case 0: sum += identity(3); break;
    case 1: sum ^= identity(5); break;
    case 2: sum -= identity(7); break;
    case 3: sum *= identity(9); break;
    case 4: sum |= identity(11); break;
    case 5: sum &= identity(13); break;
    }
    return finish(sum);
}

/* The handler knows only the bounds of the section. */
OPAQUE __attribute__((section("guarded"))) static long by_section(const long *p)
{
    return *(const volatile long *)p;
}

extern HIDDEN char load[], loaded[], __start_guarded[], __stop_guarded[];
extern HIDDEN struct absolute_entry __start_absolute_table[], __stop_absolute_table[], unaligned;
extern HIDDEN struct relative_entry __start_relative_table[], relative;
extern HIDDEN uintptr_t stack_map[], range[];
static sigjmp_buf escape;

static char *recovery_for(char *pc)
{
    if (pc == load)
        return loaded;
    for (struct absolute_entry *entry = __start_absolute_table; entry < __stop_absolute_table; entry++)
        if (pc == entry->fault)
            return entry->recovery;
    if (pc == unaligned.fault)
        return unaligned.recovery;
    struct relative_entry *volatile entries[] = {__start_relative_table, &relative};
    for (int i = 0; i < 2; i++)
        if (pc == (char *)&entries[i]->fault + entries[i]->fault)
            return (char *)&entries[i]->recovery + entries[i]->recovery;
    if ((uintptr_t)pc == stack_map[0] + stack_map[1])
        return (char *)stack_map[0] + stack_map[2];
    if ((uintptr_t)pc - range[1] < range[2])
        return (char *)range[1] + range[2];
    if (pc >= __start_guarded && pc < __stop_guarded)
        siglongjmp(escape, 1);
    puts("a fault at an unknown place");
    exit(3);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    PC(context) = (uintptr_t)recovery_for((char *)PC(context));
}

/* As gccgo's recover does: the caller stores a label, and the callee looks for it near its return
 * address. */
static char *volatile expected_return;
OPAQUE static long is_expected_caller(void)
{
    identity(0);
    return labs((char *)__builtin_return_address(0) - expected_return) < 64;
}

OPAQUE static long by_return_address(void)
{
    expected_return = &&returned;
    long is_expected = is_expected_caller();
    __asm__ goto("" : : : : returned);
returned:
    return identity(is_expected) + 1;
}

/* The callee makes a frame, and then returns behind the four bytes of data that follow the call. */
long skips_data(long n);
__asm__(".text\n.balign 4\n.type skips_data, %function\n.type skip, %function\n"
#ifdef __x86_64__
        "skips_data: .cfi_startproc\npush %rbx\n.cfi_def_cfa_offset 16\nmov %rdi, %rbx\ncall skip\n"
        ".long 0x00401f0f\nlea 3(%rbx), %rax\npop %rbx\n.cfi_def_cfa_offset 8\nret\n.cfi_endproc\n"
        "skip: .cfi_startproc\npush %rbp\nmov %rsp, %rbp\nsub $16, %rsp\naddq $4, 8(%rbp)\nleave\nret\n.cfi_endproc\n"
#else
        "skips_data: .cfi_startproc\nmov x9, x30\nbl skip\n.long 0xd503201f\nadd x0, x0, 3\nret x9\n.cfi_endproc\n"
        "skip: .cfi_startproc\nstp x29, x30, [sp, -16]!\nmov x29, sp\nldr x1, [x29, 8]\nadd x1, x1, 4\n"
        "str x1, [x29, 8]\nldp x29, x30, [sp], 16\nret\n.cfi_endproc\n"
#endif
);

void exercise(bool is_test)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    static const long one = 1;
    for (unsigned i = 0; i < 2000; i++) {
        const long *p = is_test && i % 500 == 0 ? NULL : &one;
        HERE();
        long sum = by_label(p) + by_absolute_table(p) + by_relative_table(p) + by_unaligned_data(p) +
                   by_relative_data(p) + by_stack_map(p) + by_range(p) + skips_data(i) + beside_jumps(p, i) + by_return_address();
        if (sigsetjmp(escape, 1) == 0)
            sum += by_section(p);
        if (i % 250 == 0)
            printf("%ld\n", sum);
    }
}
