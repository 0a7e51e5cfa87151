/* Writes a recording of itself with copied stacks, as perf cannot sample a program under qemu.
 * Each trap is one sample. Link it statically, without PIE. */
#define _GNU_SOURCE
#include <linux/perf_event.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

extern char __executable_start[], etext[];
static char *stack_top;
static volatile int sink;

static void put(uint64_t word) { fwrite(&word, sizeof word, 1, stdout); }
static void begin(uint64_t type, uint64_t size) { put(type | 2ULL << 32 | (size + 8) << 48); }

#ifdef __aarch64__
#define TRAP() __asm__ volatile("brk 0")
static const uint64_t MASK = (1ULL << 33) - 1;
#else
#define TRAP() __asm__ volatile("int3; nop")
static const uint64_t MASK = 0x1c2; /* rbx, rbp, rsp and rip */
#endif

static void sample(int number, siginfo_t *information, void *context)
{
    mcontext_t *state = &((ucontext_t *)context)->uc_mcontext;
#ifdef __aarch64__
    uint64_t registers[33], sp = state->sp, pc = state->pc;
    memcpy(registers, state->regs, sizeof state->regs);
    registers[31] = sp;
    registers[32] = pc;
    state->pc += 4;
#else
    uint64_t sp = state->gregs[REG_RSP], pc = state->gregs[REG_RIP];
    uint64_t registers[] = {state->gregs[REG_RBX], state->gregs[REG_RBP], sp, pc};
#endif
    uint64_t size = ((uint64_t)stack_top - sp) & -8;
    begin(PERF_RECORD_SAMPLE, 5 * 8 + sizeof registers + size);
    put(pc);
    put(1ULL << 32 | 1);
    put(PERF_SAMPLE_REGS_ABI_64);
    fwrite(registers, sizeof registers, 1, stdout);
    put(size);
    fwrite((void *)sp, size, 1, stdout);
    put(size);
}

__attribute__((noipa)) static void leaf(void) { TRAP(); }

__attribute__((noipa)) static void variable(int size)
{
    volatile char room[size];
    room[0] = 1;
    leaf();
    TRAP();
    sink = room[0];
}

__attribute__((noipa)) static void outer(void) { variable(100); sink++; }

int main(int argc, char **argv)
{
    stack_top = (char *)argv;
    struct perf_event_attr event = {
        .size = sizeof event, .sample_period = 1, .sample_regs_user = MASK,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER};
    fputs("PERFILE2", stdout);
    put(16);
    begin(64, sizeof event);
    fwrite(&event, sizeof event, 1, stdout);
    char path[256] = "";
    strncpy(path, argv[0], sizeof path - 1);
    begin(PERF_RECORD_MMAP, 4 * 8 + sizeof path);
    put(1ULL << 32 | 1);
    put((uint64_t)__executable_start);
    put(etext - __executable_start);
    put(0);
    fwrite(path, sizeof path, 1, stdout);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = sample, .sa_flags = SA_SIGINFO}, NULL);
    outer();
    return 0;
}
