/* What system.h needs from x86-64. */
#pragma once
#include <stdint.h>

enum system_call {
    CALL_WRITE = 1,
    CALL_CLOSE = 3,
    CALL_FSTAT = 5,
    CALL_MMAP = 9,
    CALL_MPROTECT = 10,
    CALL_MUNMAP = 11,
    CALL_SIGACTION = 13,
    CALL_SIGPROCMASK = 14,
    CALL_MADVISE = 28,
    CALL_PREAD = 17,
    CALL_PWRITE = 18,
    CALL_NANOSLEEP = 35,
    CALL_GETPID = 39,
    CALL_KILL = 62,
    CALL_UNAME = 63,
    CALL_FCNTL = 72,
    CALL_FTRUNCATE = 77,
    CALL_GETCWD = 79,
    CALL_GETEUID = 107,
    CALL_SIGTIMEDWAIT = 128,
    CALL_PRCTL = 157,
    CALL_GETTID = 186,
    CALL_EXIT_GROUP = 231,
    CALL_TGKILL = 234,
    CALL_OPENAT = 257,
    CALL_MKDIRAT = 258,
    CALL_FSTATAT = 262,
    CALL_UNLINKAT = 263,
    CALL_LINKAT = 265,
    CALL_READLINKAT = 267,
    CALL_PPOLL = 271,
    CALL_FALLOCATE = 285,
    CALL_PRLIMIT = 302,
    CALL_RENAMEAT2 = 316,
    CALL_SECCOMP = 317,
};

enum { OPEN_FOLDER = 0200000 };

struct system_status {
    uint64_t device, inode, links;
    uint32_t mode, unused_ids[5];
    uint64_t size, unused[11];
};

static inline long system_call(enum system_call call, long a, long b, long c, long d, long e,
                               long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    long result = call;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}

/* Returns what the word held. */
static inline uint64_t compare_and_swap(uint64_t *word, uint64_t expected, uint64_t wanted)
{
    return __sync_val_compare_and_swap(word, expected, wanted);
}
