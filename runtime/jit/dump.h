/* The files: a process's dump with its marker, and its perf map. Functions return errno values. */
#pragma once
#include <elf.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

#if defined __x86_64__
#define HOST_MACHINE EM_X86_64
#elif defined __aarch64__
#define HOST_MACHINE EM_AARCH64
#else
#error "libhone-jit knows x86-64 and AArch64"
#endif

/* A program may close descriptors that it does not own, so each use checks that ours is still
 * ours. */
struct kept_file {
    char path[PATH_MAX]; /* empty if there is no file */
    int fd;
    dev_t device;
    ino_t inode;
};

struct dump {
    struct kept_file file, perf_map;
    char folder[PATH_MAX - 64];
    uint64_t size, perf_map_size; /* up to the end of our last whole record */
    void *marker;
    pid_t pid;
};

uint64_t time_stamp(void);

int dump_create(struct dump *dump, const char *folder, bool with_perf_map);
void dump_close(struct dump *dump);

/* In a child of the process that owns the files, replaces them with copies of its own. */
int dump_follow_fork(struct dump *dump);

/* Adds all the pieces or none, and uses them up. Unreadable memory gives EFAULT and no signal. */
int dump_append(struct dump *dump, struct iovec *pieces, size_t count);
int dump_read(struct dump *dump, uint64_t offset, void *data, size_t size);

int dump_append_to_perf_map(struct dump *dump, const void *text, size_t size);
