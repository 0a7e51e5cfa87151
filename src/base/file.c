#include "base/file.h"

#include "base/buffer.h"
#include "base/inputs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_DEPTH_LIMIT = 32, READ_SIZE = 1 << 20, SMALLEST_MAPPED = 32 << 10 };
static const uint64_t STREAM_SIZE_LIMIT = 4ULL << 30;

static bool read_stream(struct file *file, int fd, struct error *err)
{
    struct buffer content = {0};
    for (;;) {
        buffer_reserve(&content, READ_SIZE);
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, content.data + content.size, READ_SIZE));
        if (got == 0)
            break;
        if (got < 0 || content.size > STREAM_SIZE_LIMIT) {
            if (got < 0)
                error_set_errno(err, file->path, "read it");
            else
                error_set(err, file->path, "save it to a file first", "the stream exceeds 4 GiB");
            buffer_free(&content);
            return false;
        }
        content.size += (size_t)got;
    }
    file->data = content.data;
    file->size = content.size;
    return true;
}

/* For a few pages, this is quicker than mapping them. */
static bool read_small(struct file *file, int fd, size_t size, struct error *err)
{
    uint8_t *data = reallocate(NULL, size, 1);
    ssize_t got = TEMP_FAILURE_RETRY(pread(fd, data, size, 0));
    if (got < 0) {
        error_set_errno(err, file->path, "read it");
        free(data);
        return false;
    }
    file->data = data;
    file->size = (size_t)got;
    return true;
}

static bool load(struct file *file, int fd, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return FAIL_ERRNO(err, file->path, "read it");
    inputs_add_open(fd);
    /* Reading any device but /dev/null or a terminal might never end. */
    if (S_ISCHR(status.st_mode) && !isatty(fd) && read(fd, &(char){0}, 1) != 0)
        return FAIL(err, file->path, "name a regular file", "it is a device");
    file->is_stream = !S_ISREG(status.st_mode) || status.st_size == 0;
    if (file->is_stream)
        return read_stream(file, fd, err);
    if (status.st_size < SMALLEST_MAPPED)
        return read_small(file, fd, (size_t)status.st_size, err);
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return FAIL_ERRNO(err, file->path, "map it");
    file->data = data;
    file->size = (size_t)status.st_size;
    file->mapped = true;
    return true;
}

bool file_open(struct file *file, const char *path, struct error *err)
{
    *file = (struct file){.path = path};
    if (strcmp(path, "-") == 0)
        return load(file, STDIN_FILENO, err);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(err, path, "open it");
    bool ok = load(file, fd, err);
    close(fd);
    return ok;
}

void file_close(struct file *file)
{
    if (file->mapped)
        munmap((void *)file->data, file->size);
    else
        free((void *)file->data);
    *file = (struct file){0};
}

void file_release(const struct file *file, size_t offset, size_t size)
{
    if (file->mapped)
        madvise((void *)(file->data + offset), size, MADV_DONTNEED);
}

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && !strstr(entry->d_name, ".aside-");
}

static int compare_entries(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool list_folder(const char *folder, unsigned depth, string_vector *paths, struct error *err)
{
    if (depth > FOLDER_DEPTH_LIMIT)
        return FAIL(err, folder, "name the files themselves", "folders nest more than %d deep",
                    FOLDER_DEPTH_LIMIT);
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, compare_entries);
    if (count < 0)
        return FAIL_ERRNO(err, folder, "list it");
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    bool ok = true;
    for (int i = 0; i < count; i++) {
        char *path = format_string("%s%s%s", folder, separator, entries[i]->d_name);
        struct stat status;
        /* Links to folders are not followed, so that no file is listed twice. */
        if (ok && lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
            ok = list_folder(path, depth + 1, paths, err);
        else if (ok && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            VECTOR_PUSH(paths, copy_string(path));
        free(path);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

bool list_files(const char *path, string_vector *paths, struct error *err)
{
    if (is_folder(path))
        return list_folder(path, 0, paths, err);
    VECTOR_PUSH(paths, copy_string(path));
    return true;
}
