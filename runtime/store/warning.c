/* The one warning. Standard error is the program's, and may be closed, full or broken. */
#include "store.h"
#include "system.h"
#include "text.h"

enum { STANDARD_ERROR = 2, SHOWN_PATH_LIMIT = 240 };

static void add_error(struct text *line, int error)
{
    switch (error) {
    case ERROR_NOT_PERMITTED:
    case ERROR_ACCESS:
        text_string(line, "permission denied");
        return;
    case ERROR_NO_FILE:
        text_string(line, "its folder is missing and cannot be made");
        return;
    case ERROR_IO:
        text_string(line, "input/output error");
        return;
    case ERROR_BUSY:
        text_string(line, "another process keeps it locked");
        return;
    case ERROR_NO_MEMORY:
        text_string(line, "out of memory");
        return;
    case ERROR_CANNOT_MAP:
        text_string(line, "the file system cannot map files");
        return;
    case ERROR_NOT_FOLDER:
        text_string(line, "part of the path is not a folder");
        return;
    case ERROR_IS_FOLDER:
        text_string(line, "it is a folder");
        return;
    case ERROR_NO_DESCRIPTOR:
        text_string(line, "too many open files");
        return;
    case ERROR_TOO_LARGE:
        text_string(line, "it would pass the limit on file size (ulimit -f)");
        return;
    case ERROR_NO_SPACE:
    case ERROR_QUOTA:
        text_string(line, "no space left on the disk");
        return;
    case ERROR_NOT_REGULAR:
        text_string(line, "it is not a regular file");
        return;
    case ERROR_READ_ONLY:
        text_string(line, "the file system is read-only");
        return;
    case ERROR_LONG_NAME:
        text_string(line, "the name is too long");
        return;
    default:
        text_string(line, "system error ");
        text_decimal(line, (uint64_t)error);
    }
}

/* Of a long path, the end says most. */
static void add_path(struct text *line, const char *path)
{
    size_t length = 0;
    while (path[length])
        length++;
    if (length > SHOWN_PATH_LIMIT) {
        text_string(line, "...");
        path += length - SHOWN_PATH_LIMIT;
    }
    for (; *path; path++)
        text_char(line, (unsigned char)*path < ' ' ? '?' : *path);
}

static void write_quietly(const char *data, size_t size)
{
    enum { WRITABLE = 4, BLOCK = 0, SET = 2, SIGNAL_PIPE = 13, SIGNAL_FILE_SIZE = 25 };
    struct {
        int fd;
        short wanted, found;
    } poll = {STANDARD_ERROR, WRITABLE, 0};
    long no_time[2] = {0, 0};
    if (SYSTEM_CALL(CALL_PPOLL, &poll, 1, no_time) != 1 || poll.found != WRITABLE)
        return;

    uint64_t signals = 1U << (SIGNAL_PIPE - 1) | 1U << (SIGNAL_FILE_SIZE - 1), old_mask;
    SYSTEM_CALL(CALL_SIGPROCMASK, BLOCK, &signals, &old_mask, sizeof signals);
    long result = SYSTEM_CALL(CALL_WRITE, STANDARD_ERROR, data, size);
    if (result == -ERROR_PIPE || result == -ERROR_TOO_LARGE)
        SYSTEM_CALL(CALL_SIGTIMEDWAIT, &signals, NULL, no_time, sizeof signals);
    SYSTEM_CALL(CALL_SIGPROCMASK, SET, &old_mask, NULL, sizeof signals);
}

void store_warn(struct store *store, const char *problem, int error, const char *outcome,
                const char *detail)
{
    if (store->warned)
        return;
    store->warned = true;

    char data[768];
    struct text line = text_make(data, sizeof data);
    text_string(&line, "hone: ");
    add_path(&line, store->path);
    text_string(&line, store->path[0] ? ": " : "");
    text_string(&line, problem);
    if (error) {
        text_string(&line, ": ");
        add_error(&line, -error);
    }
    text_string(&line, "; ");
    text_string(&line, outcome);
    add_path(&line, detail ? detail : "");
    data[line.length] = '\n';
    write_quietly(data, line.length + 1);
}
