#include "sets/durable.h"

#include "base/memory.h"
#include "base/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* One large write lets the kernel cache the copy in large folios, so a program that maps it takes
 * fewer page faults than after sendfile. */
bool copy_content(int from, int to)
{
    struct stat status;
    if (fstat(from, &status) != 0)
        return false;
    size_t size = (size_t)status.st_size, done = 0;
    if (size == 0)
        return true;
    char *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, from, 0);
    if (data == MAP_FAILED)
        return false;
    for (ssize_t written; done < size && (written = write(to, data + done, size - done)) > 0;)
        done += (size_t)written;
    munmap(data, size);
    return done == size;
}

void sync_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return;
    fsync(fd);
    close(fd);
}

static char *temporary_of(const char *path)
{
    char *folder = folder_of(path), *name = format_string("%s/.%s.new", folder, basename(path));
    free(folder);
    return name;
}

/* The content is `text`, or else that of `source`. */
static bool write_file(const char *path, const char *text, int source, unsigned mode,
                       struct error *err)
{
    char *temporary = temporary_of(path), *folder = folder_of(path);
    unlink(temporary);
    int fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool ok = (fd >= 0 && (text ? dprintf(fd, "%s\n", text) >= 0 : copy_content(source, fd)) &&
               fchmod(fd, mode) == 0 && fsync(fd) == 0) ||
              FAIL_ERRNO(err, path, "write it");
    if (fd >= 0)
        close(fd);
    ok = ok && (rename(temporary, path) == 0 || FAIL_ERRNO(err, path, "write it"));
    if (ok)
        sync_folder(folder);
    else
        unlink(temporary);
    free(temporary);
    free(folder);
    return ok;
}

bool write_durably(const char *path, const char *text, unsigned mode, struct error *err)
{
    return write_file(path, text, -1, mode, err);
}

bool copy_durably(const char *path, const char *source, unsigned mode, struct error *err)
{
    int fd = open(source, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(err, source, "open it");
    bool ok = write_file(path, NULL, fd, mode, err);
    close(fd);
    return ok;
}

void remove_durable(const char *path)
{
    char *temporary = temporary_of(path);
    unlink(temporary);
    unlink(path);
    free(temporary);
}
