/* Linux system calls without libc. Each returns the kernel's result: a negated error number on
 * failure. None touches errno, and none is a cancellation point. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#if defined(__x86_64__)
#include "system_x86_64.h"
#elif defined(__aarch64__)
#include "system_aarch64.h"
#else
#error "hone's runtimes serve x86-64 and AArch64"
#endif

enum system_error {
    ERROR_NOT_PERMITTED = 1,
    ERROR_NO_FILE = 2,
    ERROR_NO_PROCESS = 3,
    ERROR_INTERRUPTED = 4,
    ERROR_IO = 5,
    ERROR_BUSY = 11,
    ERROR_NO_MEMORY = 12,
    ERROR_ACCESS = 13,
    ERROR_EXISTS = 17,
    ERROR_CANNOT_MAP = 19,
    ERROR_NOT_FOLDER = 20,
    ERROR_IS_FOLDER = 21,
    ERROR_NO_DESCRIPTOR = 24,
    ERROR_TOO_LARGE = 27,
    ERROR_NO_SPACE = 28,
    ERROR_NOT_REGULAR = 29,
    ERROR_READ_ONLY = 30,
    ERROR_PIPE = 32,
    ERROR_LONG_NAME = 36,
    ERROR_NO_CALL = 38,
    ERROR_UNSUPPORTED = 95,
    ERROR_QUOTA = 122,
};

enum {
    CURRENT_FOLDER = -100,
    OPEN_READ_WRITE = 02,
    OPEN_NEW = 0100 | 0200,
    OPEN_UNNAMED = 020000000 | OPEN_FOLDER,
};

#define SYSTEM_CALL_PADDED(call, a, b, c, d, e, f, ...) \
    system_call(call, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYSTEM_CALL(...) SYSTEM_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline int system_open(const char *path, int flags)
{
    enum { NO_TERMINAL = 0400, NO_WAITING = 04000, CLOSE_ON_EXEC = 02000000 };
    return (int)SYSTEM_CALL(CALL_OPENAT, CURRENT_FOLDER, path,
                            flags | NO_TERMINAL | NO_WAITING | CLOSE_ON_EXEC, 0666);
}

static inline void system_close(int fd)
{
    SYSTEM_CALL(CALL_CLOSE, fd);
}

static inline int system_unlink(const char *path)
{
    return (int)SYSTEM_CALL(CALL_UNLINKAT, CURRENT_FOLDER, path);
}

static inline uint32_t system_process_id(void)
{
    return (uint32_t)SYSTEM_CALL(CALL_GETPID);
}

/* Zero-filled if the call fails. */
static inline int system_status(int fd, struct system_status *status)
{
    status->device = status->inode = status->size = status->mode = 0;
    return (int)SYSTEM_CALL(CALL_FSTAT, fd, status);
}

/* Both map for reading and writing, at `address` unless it is NULL, and return the address. */
static inline long system_map_file(void *address, uint64_t size, int fd, uint64_t offset)
{
    return SYSTEM_CALL(CALL_MMAP, address, size, 3, address ? 0x11 : 0x01, fd, offset);
}

static inline long system_map_zeros(void *address, uint64_t size)
{
    return SYSTEM_CALL(CALL_MMAP, address, size, 3, address ? 0x32 : 0x22, -1, 0);
}

static inline void system_unmap(void *address, uint64_t size)
{
    SYSTEM_CALL(CALL_MUNMAP, address, size);
}

/* Returns what the word held. Other threads or processes may be adding to it too. */
static inline uint64_t increment_shared_word(uint64_t *word)
{
    uint64_t seen = __atomic_load_n(word, __ATOMIC_RELAXED);
    for (uint64_t found; (found = compare_and_swap(word, seen, seen + 1)) != seen;)
        seen = found;
    return seen;
}

/* Makes a word that others may be raising too at least `value`. */
static inline void raise_shared_word(uint64_t *word, uint64_t value)
{
    for (uint64_t seen = __atomic_load_n(word, __ATOMIC_RELAXED); seen < value;) {
        uint64_t found = compare_and_swap(word, seen, value);
        seen = found == seen ? value : found;
    }
}
