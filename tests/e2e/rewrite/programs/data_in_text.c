/* Data among the functions that decodes as code, and labels that look like functions. The program
 * prints the data, so a patch on it shows. */
#define _GNU_SOURCE
#include "part.h"

#include <signal.h>
#include <ucontext.h>

#define OBJECT(name, content)                                                                      \
    ".balign 16\n.globl " #name "\n.hidden " #name "\n.type " #name ", %object\n" #name ":\n"      \
    content "\n.size " #name ", . - " #name "\n"
#define FUNCTION(name, content)                                                                    \
    ".balign 16\n.globl " #name "\n.hidden " #name "\n.type " #name ", %function\n" #name ":\n"    \
    content "\n.size " #name ", . - " #name "\n"

#ifdef __x86_64__
#define LEAF "push %rbp\nmov %rsp, %rbp\nlea 1(%rdi,%rdi), %rax\npop %rbp\nret\n"
#define PC gregs[REG_RIP]
#define RETURN_AND_NOPS "ret\n.fill 31, 1, 0x90"
__asm__(".text\n"
        /* It takes the address of the table that follows it, and ends in an indirect jump. */
        FUNCTION(reads_own_table, "lea own_table(%rip), %rax\nmovzbl 1(%rax), %edi\njmp *%rsi")
        OBJECT(own_table, LEAF)
        /* Its steps are shorter than a jump, and lie where a function would. */
        FUNCTION(computes_jump, "mov %rdi, %rax\nand $3, %edi\nlea 1f(%rip), %rcx\nlea (%rcx,%rdi,2), %rcx\n"
                                "jmp *%rcx\n.balign 16\n1: inc %eax\ninc %eax\ninc %eax\nmov %rax, %rdi\n"
                                "{disp32} jmp doubled")
        FUNCTION(remote_steps, "remote: inc %eax\ninc %eax\ninc %eax\nmov %rax, %rdi\n{disp32} jmp doubled")
        FUNCTION(jumps_to_remote, "mov %rdi, %rax\nand $3, %edi\nlea remote(%rip), %rcx\n"
                                  "lea (%rcx,%rdi,2), %rcx\njmp *%rcx")
        FUNCTION(skips_constant, "mov constant(%rip), %rax\njmp 1f\n.type constant, %object\n"
                                 "constant: .quad 0xc3c3c3c3e5894855\n.size constant, 8\n1: add %rdi, %rax\nret")
        /* Its first instruction faults, and the handler resumes at a label behind its return. */
        FUNCTION(safe_fetch, "mov (%rdi), %rax\nadd $1, %rax\nret\nfetch_failed: mov $-1, %rax\nret")
        /* Unwinders know it by its bytes. */
        FUNCTION(signal_return, "mov $15, %rax\nsyscall\ncall doubled\nret")
        OBJECT(nops_before_short, RETURN_AND_NOPS)
        /* Too short for a patch, so the nops before it would be the place for a relay. */
        FUNCTION(is_short, "xor %eax, %eax\nret") ".type after_short, %object\nafter_short: .quad -1\n.size after_short, 8\n"
);
#else
#define LEAF "stp x29, x30, [sp, -16]!\nmov x29, sp\nadd x0, x0, x0\nldp x29, x30, [sp], 16\nret\n"
#define PC pc
#define RETURN_AND_NOPS "ret\n.fill 7, 4, 0xd503201f"
__asm__(".text\n"
        FUNCTION(reads_own_table, "adr x9, own_table\nldrb w0, [x9, 1]\nbr x1")
        OBJECT(own_table, LEAF)
        FUNCTION(computes_jump, "and x1, x0, 3\nadr x2, 1f\nadd x2, x2, x1, lsl 2\nbr x2\n.balign 16\n"
                                "1: add x0, x0, 1\nadd x0, x0, 1\nadd x0, x0, 1\nb doubled")
        FUNCTION(remote_steps, "remote: add x0, x0, 1\nadd x0, x0, 1\nadd x0, x0, 1\nb doubled")
        FUNCTION(jumps_to_remote, "and x1, x0, 3\nadr x2, remote\nadd x2, x2, x1, lsl 2\nbr x2")
        FUNCTION(skips_constant, "ldr x1, constant\nb 1f\n.type constant, %object\n"
                                 "constant: .quad 0xd65f03c0910003fd\n.size constant, 8\n1: add x0, x0, x1\nret")
        FUNCTION(safe_fetch, "ldr x0, [x0]\nret\nfetch_failed: mov x0, -1\nret")
        FUNCTION(signal_return, "mov x8, 139\nsvc 0\nbl doubled\nret")
        OBJECT(nops_before_short, RETURN_AND_NOPS)
        FUNCTION(is_short, "mov x0, 0\nret")
);
#endif
__asm__(".text\n"
        OBJECT(by_pointer, LEAF) OBJECT(by_code, LEAF) OBJECT(in_vtable, LEAF)
        OBJECT(small_numbers, ".long 232, 0, 195, 233, 11, 195, 0, 0")
        OBJECT(mixed, ".quad 0x9e3779b97f4a7c15, 0xc3e8c3e9c3ebc3cc, 0xd65f03c094000001, 0x14000002d65f03c0")
        /* Some of those bytes look like short jumps, which would keep patches off the functions. */
        OBJECT(distance, ".zero 128"));

#define HIDDEN __attribute__((visibility("hidden")))
extern HIDDEN const uint8_t own_table[], nops_before_short[], by_pointer[], by_code[], in_vtable[],
    small_numbers[], mixed[], fetch_failed[], signal_return[];
extern HIDDEN long reads_own_table(long, long (*)(long)), computes_jump(long), jumps_to_remote(long),
    skips_constant(long), is_short(void), safe_fetch(const long *);

OPAQUE __attribute__((used)) static long doubled(long n)
{
    HERE();
    return 2 * n;
}

OPAQUE static long tripled(long n)
{
    HERE();
    return 3 * n;
}

/* It calls nothing, and only a pointer leads to it. */
OPAQUE static long leaf(long n) { return n * n + 12345; }

static const uint8_t *volatile stored[] = {by_pointer, nops_before_short, small_numbers, mixed, own_table};
static const void *const volatile vtable[] = {0, 0, tripled, in_vtable, leaf};

OPAQUE static uint32_t checksum(const uint8_t *bytes, size_t size)
{
    uint32_t sum = 0;
    HERE();
    for (size_t i = 0; i < size; i++)
        sum = sum * 31 + bytes[i];
    return sum;
}

static void on_fault(int number, siginfo_t *information, void *context)
{
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    if ((uintptr_t)machine->PC != (uintptr_t)safe_fetch)
        abort();
    machine->PC = (uintptr_t)fetch_failed;
}

/* The frames between here and main, by their frame pointers. */
static void *volatile outermost;
OPAQUE static long count_frames(long depth)
{
    HERE();
    if (depth > 0) {
        volatile long frames = count_frames(depth - 1);
        return frames;
    }
    long frames = 0;
    for (void **frame = __builtin_frame_address(0); frame != outermost; frame = *frame)
        frames++;
    return frames;
}

void exercise(bool is_test)
{
    long sum = 0;
    outermost = __builtin_frame_address(0);
    for (long i = 0; i < 4000; i++) {
        long n = is_test ? i : 4 * i;
        HERE();
        sum += reads_own_table(n, doubled) + computes_jump(n) + jumps_to_remote(n) + skips_constant(n) % 1000 +
               is_short() + ((long (*)(long))vtable[2])(n) + ((long (*)(long))vtable[4])(n) + count_frames(i % 5);
    }
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    printf("%ld %x\n", safe_fetch(NULL), checksum(signal_return, 8));
    printf("%ld %x %x\n", sum, checksum(by_code, 16), checksum(vtable[3], 16));
    for (size_t i = 0; i < sizeof stored / sizeof *stored; i++)
        printf("%x\n", checksum(stored[i], i == 0 || i == 4 ? 12 : 32));
}
