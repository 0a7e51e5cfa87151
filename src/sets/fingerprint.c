#include "sets/fingerprint.h"

#include "base/memory.h"
#include "base/path.h"
#include "sets/user_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum { BLOCK_SIZE = 1 << 17 };

static struct digest digest_of_hash(XXH128_hash_t hash)
{
    struct digest digest;
    snprintf(digest.text, sizeof digest.text, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    return digest;
}

struct digest digest_of_text(const char *text)
{
    return digest_of_hash(XXH3_128bits(text, strlen(text)));
}

static struct digest stamp_of(const struct stat *status, const struct digest *content)
{
    char text[256];
    snprintf(text, sizeof text, "%s %ju %ju %jd %jd.%ld %jd.%ld", content->text,
             (uintmax_t)status->st_dev, (uintmax_t)status->st_ino, (intmax_t)status->st_size,
             (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
             (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
    return digest_of_text(text);
}

bool fingerprint_open_file(int fd, struct fingerprint *fingerprint)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    if (!S_ISREG(status.st_mode)) {
        errno = EINVAL;
        return false;
    }
    XXH3_state_t *state = XXH3_createState();
    if (!state)
        out_of_memory();
    XXH3_128bits_reset(state);
    void *block = reallocate(NULL, BLOCK_SIZE, 1);
    ssize_t got;
    fingerprint->size = 0;
    while ((got = TEMP_FAILURE_RETRY(pread(fd, block, BLOCK_SIZE, (off_t)fingerprint->size))) > 0) {
        XXH3_128bits_update(state, block, (size_t)got);
        fingerprint->size += (uint64_t)got;
    }
    fingerprint->content = digest_of_hash(XXH3_128bits_digest(state));
    fingerprint->stamp = stamp_of(&status, &fingerprint->content);
    free(block);
    XXH3_freeState(state);
    return got == 0;
}

bool fingerprint_file(const char *path, struct fingerprint *fingerprint, struct error *err)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(err, path, "open it");
    bool ok = fingerprint_open_file(fd, fingerprint) || FAIL_ERRNO(err, path, "read it");
    close(fd);
    return ok;
}

bool fingerprints_match(const struct fingerprint *a, const struct fingerprint *b)
{
    return a->size == b->size && strcmp(a->content.text, b->content.text) == 0;
}

static bool has_size(const char *path, uint64_t size, struct stat *status)
{
    return lstat(path, status) == 0 && S_ISREG(status->st_mode) &&
           (uint64_t)status->st_size == size;
}

bool has_content(const char *path, const struct fingerprint *expected)
{
    struct fingerprint found;
    return has_size(path, expected->size, &(struct stat){0}) &&
           fingerprint_file(path, &found, &(struct error){0}) &&
           fingerprints_match(&found, expected);
}

/* A file that changes again within one tick of its file system's clock keeps its times. */
static bool has_settled(const struct stat *status)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double age = difftime(now.tv_sec, status->st_ctim.tv_sec) +
                 (double)(now.tv_nsec - status->st_ctim.tv_nsec) * 1e-9;
    return age > (status->st_ctim.tv_nsec ? 0.02 : 2);
}

/* The cache is a folder with an empty file for each stamp that has been checked. */
bool has_content_cached(const char *path, const struct fingerprint *expected)
{
    struct stat status;
    if (!has_size(path, expected->size, &status))
        return false;
    struct digest stamp = stamp_of(&status, &expected->content);
    if (strcmp(stamp.text, expected->stamp.text) == 0)
        return true;
    char *cache = user_folder("XDG_CACHE_HOME", ".cache", "hone/checked");
    char *entry = cache ? format_string("%s/%s", cache, stamp.text) : NULL;
    bool matches = entry && access(entry, F_OK) == 0;
    if (!matches) {
        bool may_cache = entry && has_settled(&status);
        matches = has_content(path, expected);
        if (matches && may_cache && make_folders(cache, 0700))
            mknod(entry, S_IFREG | 0600, 0);
    }
    free(entry);
    free(cache);
    return matches;
}
