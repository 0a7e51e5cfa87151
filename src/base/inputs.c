#include "base/inputs.h"

#include "base/table.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table added, released; /* sets of keys */

/* Returns 0 for a file that needs no protection. The time of birth tells a file from a deleted one
 * that had its inode number. */
static uint64_t key_of(int folder, const char *path, int flags)
{
    struct statx status;
    if (statx(folder, path, flags, STATX_BASIC_STATS | STATX_BTIME, &status) != 0 ||
        !S_ISREG(status.stx_mode) || status.stx_size == 0)
        return 0;
    const uint64_t parts[] = {status.stx_dev_major, status.stx_dev_minor, status.stx_ino,
                              (uint64_t)status.stx_btime.tv_sec, status.stx_btime.tv_nsec};
    return hash_bytes(parts, sizeof parts);
}

static void insert(struct table *set, uint64_t key)
{
    pthread_mutex_lock(&lock);
    if (key)
        table_intern(set, key, 0);
    pthread_mutex_unlock(&lock);
}

void inputs_add_open(int fd)
{
    insert(&added, key_of(fd, "", AT_EMPTY_PATH));
}

void inputs_add(const char *path)
{
    insert(&added, key_of(AT_FDCWD, path, 0));
}

void inputs_release(const char *path)
{
    insert(&released, key_of(AT_FDCWD, path, 0));
}

bool is_protected_input(const char *path)
{
    uint64_t key = key_of(AT_FDCWD, path, 0);
    pthread_mutex_lock(&lock);
    bool is_protected =
        key && table_find(&added, key) != NO_INDEX && table_find(&released, key) == NO_INDEX;
    pthread_mutex_unlock(&lock);
    return is_protected;
}
