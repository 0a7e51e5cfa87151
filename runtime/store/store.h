/* The profile store: names, and the steps that keep a mapped profile safe from kills, full disks
 * and other processes. pool.h builds a whole file format from them.
 *
 * All of it is freestanding: no libc, thread-local storage, static data that needs writing or
 * relocating, or floating point, and under 1 KiB of stack. State lives in the caller's structs,
 * which one thread uses at a time. An `int` result is 0, or a descriptor, or a negated error
 * number. */
#pragma once
#include "layout.h"

#include <stddef.h>

enum {
    STORE_PATH_LIMIT = 4096,
    STORE_PID_LIMIT = 8, /* times that %p may occur */
};

/* Starts zeroed. */
struct store {
    char path[STORE_PATH_LIMIT]; /* this process's file, absolute */
    /* Scratch: a folder, a temporary name, a name set aside. */
    _Alignas(8) char other[STORE_PATH_LIMIT];
    char stem[STORE_PATH_LIMIT]; /* the path without its process ids */
    uint16_t pid_offsets[STORE_PID_LIMIT];
    uint16_t folder_mode; /* for new folders; 0 for what the umask allows */
    uint8_t pid_count;
    bool pooled; /* the pattern has %m */
    bool warned;
};

/* What a pattern's tokens stand for. Nothing here is used after store_set_pattern returns. */
struct store_pattern {
    const char *text;        /* if NULL or empty, `fallback` is used */
    const char *fallback;    /* also used, with a warning, if `text` is bad; may be NULL */
    bool literal;            /* `text` is a name, in which % means nothing */
    bool has_escapes;        /* %% is one %; for LLVM it stays two */
    const char *folder;      /* for relative names; NULL for the current one */
    const char *tmpdir;      /* %t; may be NULL */
    const uint8_t *build_id; /* %b */
    size_t build_id_size;
    uint64_t signature; /* %m and %Nm give SIGNATURE_K, where K is the process id modulo N */
};

/* Sets `path`. False, after a warning, if there is no usable name. */
bool store_set_pattern(struct store *store, const struct store_pattern *pattern);

/* Sets `path` again in a forked child. */
void store_renew_path(struct store *store);

/* Sets `path` to the file of another process with the same pattern. */
void store_set_path_of(struct store *store, uint32_t process_id);

/* Prints "hone: PATH: PROBLEM[: the error's text]; OUTCOME[DETAIL]" unless the store has warned
 * before. `error` may be 0 and `detail` NULL. It neither blocks nor raises a signal. */
void store_warn(struct store *store, const char *problem, int error, const char *outcome,
                const char *detail);

/* Opens `path`, which must be a regular file. If it is missing, makes it and its folders: `fill`
 * writes a file that gets its name only once it is whole. If the pattern has %m or %p and the file
 * is another user's, `path` becomes NAME-uUID.EXTENSION in the same folder. */
typedef int store_fill(const void *context, int fd);
int store_open(struct store *store, store_fill *fill, const void *context);

/* Whether `path` still names the open file. */
bool store_names_file(const struct store *store, int fd);

/* Deletes the file that `path` leads to. Processes that have it mapped are not harmed. */
int store_remove(struct store *store);

/* Renames the open file from `path` to PATH.aside-N and warns of `problem`. After a result of 0,
 * open the path again: this process has moved the file, or another is doing so. */
int store_set_aside(struct store *store, int fd, const char *problem);

/* Renames the open file from `path` to PATH.NAME, as store_set_aside does but without a warning. */
int store_add_name_to_file(struct store *store, int fd, const char *name);

/* Makes `path` PATH.NAME; if `must_exist`, only if there is such a file. Returns whether it did. */
bool store_add_name_to_path(struct store *store, const char *name, bool must_exist);

/* For loops that wait on another process's few system calls: sleeps briefly, and is false once
 * some seconds have gone by. `*attempts` starts at 0. */
bool store_pause(unsigned *attempts);

/* Whether a file may be this long. Trying to make it longer would raise SIGXFSZ. */
bool store_size_is_allowed(uint64_t size);

/* Gives the range its blocks, so that writing through a mapping cannot raise SIGBUS, and makes the
 * file at least that long. The range must hold only zeros. */
int store_reserve(int fd, uint64_t offset, uint64_t size);

/* All or failure. Write only into reserved ranges: they are within the limit on file size. */
int store_read(int fd, void *data, uint64_t size, uint64_t offset);
int store_write(int fd, const void *data, uint64_t size, uint64_t offset);

/* Locks `size` bytes, or with 0 all from `offset` on; never waits. The lock lasts until the
 * descriptor is closed and every mapping made from it is gone, so a kill releases it. */
int store_lock(int fd, uint64_t offset, uint64_t size);
void store_unlock(int fd, uint64_t offset, uint64_t size);

/* Whether another process that took the slot may be running. Stacked file systems such as overlayfs
 * drop a lock with its descriptor, so having the lock is not enough. */
bool store_slot_is_owned(const struct pool_slot *slot);

/* Count this process in and out. Finishing does nothing in any process but the owner. */
void store_slot_start(struct pool_slot *slot);
void store_slot_finish(struct pool_slot *slot);

/* Finishes without a system call, for a caller that knows that it is the owner. */
void store_slot_release(struct pool_slot *slot);

/* Maps the file over the caller's pages. They stay usable on failure, but may have been zeroed. */
int store_map_over(void *address, uint64_t size, int fd, uint64_t offset);
