#include "jit/dump.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "jit/format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { COPY_SIZE = 256 << 10, MARKER_SIZE = 1, PRIVATE_MODE = 0600 };

uint64_t time_stamp(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static bool is_kept(const struct kept_file *file, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_dev == file->device && status.st_ino == file->inode;
}

/* Avoids the standard streams' numbers, which a program may have closed and still write to. */
static int open_high(const char *path, int flags)
{
    int fd = open(path, flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW, PRIVATE_MODE);
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int high = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return high;
}

static int keep_file(struct kept_file *file, int flags)
{
    struct stat status;
    file->fd = open_high(file->path, flags | O_CREAT);
    if (file->fd < 0)
        return errno;
    if (fstat(file->fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        (!(flags & O_EXCL) && status.st_uid != geteuid())) {
        close(file->fd);
        file->fd = -1;
        return EACCES;
    }
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return 0;
}

static int regain(struct kept_file *file, int flags)
{
    if (is_kept(file, file->fd))
        return 0;
    file->fd = open_high(file->path, flags);
    if (file->fd < 0)
        return errno;
    if (is_kept(file, file->fd))
        return 0;
    close(file->fd);
    file->fd = -1;
    return ESTALE;
}

/* Writing past the limit would kill the program with SIGXFSZ. */
static bool may_grow_to(uint64_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

static int write_pieces(int fd, uint64_t offset, struct iovec *pieces, size_t count)
{
    while (count > 0) {
        ssize_t result =
            TEMP_FAILURE_RETRY(pwritev(fd, pieces, (int)MINIMUM(count, IOV_MAX), (off_t)offset));
        if (result <= 0)
            return result < 0 ? errno : EIO;
        size_t written = (size_t)result;
        offset += written;
        for (; count > 0 && written >= pieces->iov_len; pieces++, count--)
            written -= pieces->iov_len;
        if (count > 0)
            *pieces = (struct iovec){(char *)pieces->iov_base + written, pieces->iov_len - written};
    }
    return 0;
}

int dump_append(struct dump *dump, struct iovec *pieces, size_t count)
{
    uint64_t end = dump->size;
    for (size_t i = 0; i < count; i++)
        end += pieces[i].iov_len;
    int failure = may_grow_to(end) ? regain(&dump->file, 0) : EFBIG;
    if (failure)
        return failure;
    failure = write_pieces(dump->file.fd, dump->size, pieces, count);
    if (!failure)
        dump->size = end;
    else if (ftruncate(dump->file.fd, (off_t)dump->size) != 0)
        failure = errno;
    return failure;
}

int dump_read(struct dump *dump, uint64_t offset, void *data, size_t size)
{
    int failure = regain(&dump->file, 0);
    if (failure)
        return failure;
    ssize_t got = TEMP_FAILURE_RETRY(pread(dump->file.fd, data, size, (off_t)offset));
    return got < 0 ? errno : (size_t)got == size ? 0 : EIO;
}

/* Other JITs in the process may add to the same file. */
int dump_append_to_perf_map(struct dump *dump, const void *text, size_t size)
{
    int failure = regain(&dump->perf_map, O_APPEND);
    if (failure)
        return failure;
    int fd = dump->perf_map.fd;
    uint64_t end = (uint64_t)lseek(fd, 0, SEEK_END) + size;
    if (!may_grow_to(end))
        return EFBIG;
    ssize_t written = TEMP_FAILURE_RETRY(write(fd, text, size));
    if (written < 0)
        return errno;
    if ((size_t)written < size)
        return ftruncate(fd, lseek(fd, 0, SEEK_CUR) - written) == 0 ? ENOSPC : errno;
    dump->perf_map_size = end;
    return 0;
}

static int make_unique_folder(char *folder, size_t capacity, const char *parent)
{
    if ((size_t)snprintf(folder, capacity, "%s/hone-jit-XXXXXX", parent) >= capacity)
        return ENAMETOOLONG;
    return mkdtemp(folder) ? 0 : errno;
}

static int create_in(struct dump *dump, const char *folder)
{
    snprintf(dump->file.path, sizeof dump->file.path, "%s/jit-%d.dump", folder, (int)dump->pid);
    return keep_file(&dump->file, O_EXCL);
}

/* The name is fixed, so if an earlier process or another JIT has it, only the folder can differ. */
static int create_dump_file(struct dump *dump)
{
    int failure = create_in(dump, dump->folder);
    if (failure != EEXIST)
        return failure;
    char inner[PATH_MAX - 32];
    failure = make_unique_folder(inner, sizeof inner, dump->folder);
    return failure ? failure : create_in(dump, inner);
}

/* perf learns of the dump from the event that an executable mapping of it causes. */
static int map_marker(struct dump *dump)
{
    void *marker = mmap(NULL, MARKER_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump->file.fd, 0);
    if (marker == MAP_FAILED)
        return errno;
    dump->marker = marker;
    return 0;
}

/* Gives the records to this process, from now on. `*next` is the offset of the next record. Returns
 * how many bytes are done: the start of a record that is cut off must be read again. */
static size_t adopt_records(const struct dump *dump, uint8_t *bytes, size_t size, uint64_t *next)
{
    const size_t changed_size = offsetof(struct jitdump_load, mapped_address);
    while (*next - dump->size < size) {
        size_t at = *next - dump->size;
        struct jitdump_load start;
        if (size - at < changed_size)
            return at;
        memcpy(&start, bytes + at, changed_size);
        start.record.time = time_stamp();
        if (start.record.type == JITDUMP_LOAD || start.record.type == JITDUMP_MOVE)
            start.pid = start.tid = (uint32_t)dump->pid;
        memcpy(bytes + at, &start, changed_size);
        *next += MAXIMUM(start.record.size, changed_size);
    }
    return size;
}

static int copy_records(struct dump *dump, struct dump *parent, uint8_t *bytes)
{
    int failure = 0;
    for (uint64_t next = dump->size; !failure && dump->size < parent->size;) {
        size_t size = MINIMUM(parent->size - dump->size, COPY_SIZE);
        failure = dump_read(parent, dump->size, bytes, size);
        if (failure)
            break;
        size = adopt_records(dump, bytes, size, &next);
        failure = dump_append(dump, &(struct iovec){bytes, size}, 1);
    }
    return failure;
}

static int copy_perf_map(struct dump *dump, struct dump *parent, uint8_t *bytes)
{
    int failure = regain(&parent->perf_map, O_APPEND);
    for (uint64_t done = 0; !failure && done < parent->perf_map_size;) {
        size_t size = MINIMUM(parent->perf_map_size - done, COPY_SIZE);
        ssize_t got = TEMP_FAILURE_RETRY(pread(parent->perf_map.fd, bytes, size, (off_t)done));
        if (got <= 0)
            return got < 0 ? errno : 0;
        failure = dump_append_to_perf_map(dump, bytes, (size_t)got);
        done += (uint64_t)got;
    }
    return failure;
}

static int copy_files(struct dump *dump, struct dump *parent)
{
    void *bytes = mmap(NULL, COPY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return errno;
    int failure = copy_records(dump, parent, bytes);
    if (!failure && parent->perf_map_size)
        failure = copy_perf_map(dump, parent, bytes);
    munmap(bytes, COPY_SIZE);
    return failure;
}

/* `dump` has its folder. `parent` may be NULL. */
static int create_files(struct dump *dump, bool with_perf_map, struct dump *parent)
{
    dump->pid = getpid();
    dump->file.fd = dump->perf_map.fd = -1;
    int failure = create_dump_file(dump);
    if (failure)
        return failure;
    struct jitdump_header header = {.magic = JITDUMP_MAGIC,
                                    .version = JITDUMP_VERSION,
                                    .size = sizeof header,
                                    .machine = HOST_MACHINE,
                                    .pid = (uint32_t)dump->pid,
                                    .time = time_stamp()};
    failure = dump_append(dump, &(struct iovec){&header, sizeof header}, 1);
    if (!failure && with_perf_map) {
        snprintf(dump->perf_map.path, PATH_MAX, "/tmp/perf-%d.map", (int)dump->pid);
        failure = keep_file(&dump->perf_map, O_APPEND);
    }
    if (!failure)
        failure = map_marker(dump);
    if (!failure && parent)
        failure = copy_files(dump, parent);
    if (failure) {
        unlink(dump->file.path);
        dump_close(dump);
    }
    return failure;
}

static void make_folders(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    mkdir(path, 0777);
}

static const char *nonempty(const char *text, const char *otherwise)
{
    return text && *text ? text : otherwise;
}

int dump_create(struct dump *dump, const char *folder, bool with_perf_map)
{
    *dump = (struct dump){0};
    folder = nonempty(folder, nonempty(secure_getenv("JITDUMPDIR"), NULL));
    const char *base = folder ? folder : nonempty(secure_getenv("TMPDIR"), "/tmp");
    if ((size_t)snprintf(dump->folder, sizeof dump->folder, "%s", base) >= sizeof dump->folder)
        return ENAMETOOLONG;
    make_folders(dump->folder);
    /* The program may change its working folder before it forks. */
    char absolute[PATH_MAX];
    if (!realpath(dump->folder, absolute))
        return errno;
    if (strlen(absolute) >= sizeof dump->folder)
        return ENAMETOOLONG;
    memcpy(dump->folder, absolute, strlen(absolute) + 1);
    int failure = folder ? 0 : make_unique_folder(dump->folder, sizeof dump->folder, absolute);
    return failure ? failure : create_files(dump, with_perf_map, NULL);
}

void dump_close(struct dump *dump)
{
    if (dump->marker)
        munmap(dump->marker, MARKER_SIZE);
    if (is_kept(&dump->file, dump->file.fd))
        close(dump->file.fd);
    if (is_kept(&dump->perf_map, dump->perf_map.fd))
        close(dump->perf_map.fd);
}

int dump_follow_fork(struct dump *dump)
{
    if (dump->pid == getpid())
        return 0;
    struct dump own = {0};
    memcpy(own.folder, dump->folder, sizeof own.folder);
    int failure = create_files(&own, dump->perf_map.path[0], dump);
    if (!failure) {
        dump_close(dump);
        *dump = own;
    }
    return failure;
}
