#include "base/temporary.h"

#include "base/memory.h"

#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static _Atomic(const char *) registered[64];

static bool replace_entry(const char *old, const char *new)
{
    for (size_t i = 0; i < COUNT_OF(registered); i++) {
        const char *expected = old;
        if (atomic_compare_exchange_strong(&registered[i], &expected, new))
            return true;
    }
    return false;
}

void temporary_register(const char *path)
{
    bool had_room = replace_entry(NULL, path);
    assert(had_room);
}

/* Uses only system calls, because a signal handler may call it and readdir allocates. */
static void remove_at(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0)
        return;
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    _Alignas(struct dirent64) char entries[2048];
    for (ssize_t size; (size = getdents64(fd, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                remove_at(fd, entry->d_name);
            at += entry->d_reclen;
        }
    }
    close(fd);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void remove_tree(const char *path)
{
    remove_at(AT_FDCWD, path);
}

void temporary_remove(const char *path)
{
    remove_at(AT_FDCWD, path);
    replace_entry(path, NULL);
}

void temporary_remove_all(void)
{
    for (size_t i = 0; i < COUNT_OF(registered); i++) {
        const char *path = registered[i];
        if (path)
            remove_at(AT_FDCWD, path);
    }
}

/* No signal may come between making the folder and registering it. */
static bool make_registered(char *path)
{
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &usual);
    bool made = mkdtemp(path) != NULL;
    if (made)
        temporary_register(path);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return made;
}

char *temporary_folder_in(const char *parent, const char *prefix)
{
    char *absolute = realpath(parent, NULL);
    char *path = absolute ? format_string("%s/%sXXXXXX", absolute, prefix) : NULL;
    free(absolute);
    if (path && make_registered(path))
        return path;
    free(path);
    return NULL;
}

char *temporary_folder(struct error *err)
{
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    char *path = temporary_folder_in(parent, "hone-");
    if (!path)
        error_set_errno(err, parent, "make a temporary folder");
    return path;
}
