/* What system.h needs from AArch64. */
#pragma once
#include <stdint.h>

enum system_call {
    CALL_GETCWD = 17,
    CALL_FCNTL = 25,
    CALL_MKDIRAT = 34,
    CALL_UNLINKAT = 35,
    CALL_LINKAT = 37,
    CALL_FTRUNCATE = 46,
    CALL_FALLOCATE = 47,
    CALL_OPENAT = 56,
    CALL_CLOSE = 57,
    CALL_WRITE = 64,
    CALL_PREAD = 67,
    CALL_PWRITE = 68,
    CALL_PPOLL = 73,
    CALL_READLINKAT = 78,
    CALL_FSTATAT = 79,
    CALL_FSTAT = 80,
    CALL_EXIT_GROUP = 94,
    CALL_NANOSLEEP = 101,
    CALL_KILL = 129,
    CALL_TGKILL = 131,
    CALL_SIGACTION = 134,
    CALL_SIGPROCMASK = 135,
    CALL_SIGTIMEDWAIT = 137,
    CALL_UNAME = 160,
    CALL_PRCTL = 167,
    CALL_GETPID = 172,
    CALL_GETEUID = 175,
    CALL_GETTID = 178,
    CALL_MPROTECT = 226,
    CALL_MADVISE = 233,
    CALL_MUNMAP = 215,
    CALL_MMAP = 222,
    CALL_PRLIMIT = 261,
    CALL_RENAMEAT2 = 276,
    CALL_SECCOMP = 277,
};

enum { OPEN_FOLDER = 040000 };

struct system_status {
    uint64_t device, inode;
    uint32_t mode, links, unused_ids[6];
    uint64_t size, unused[9];
};

static inline long system_call(enum system_call call, long a, long b, long c, long d, long e,
                               long f)
{
    register long x8 __asm__("x8") = call;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

/* Returns what the word held. The compiler's built-in would call libgcc. */
static inline uint64_t compare_and_swap(uint64_t *word, uint64_t expected, uint64_t wanted)
{
    uint64_t found;
    uint32_t failed;
    __asm__ volatile("1: ldaxr %0, %2\n"
                     "   cmp %0, %3\n"
                     "   b.ne 2f\n"
                     "   stlxr %w1, %4, %2\n"
                     "   cbnz %w1, 1b\n"
                     "2:"
                     : "=&r"(found), "=&r"(failed), "+Q"(*word)
                     : "r"(expected), "r"(wanted)
                     : "cc", "memory");
    return found;
}
