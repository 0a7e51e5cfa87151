#include "process/replay.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool replay_open(struct replay *replay, const char *scratch, struct error *err)
{
    *replay = (struct replay){.recording = -1, .pipe = -1};
    if (isatty(STDIN_FILENO))
        return true;
    replay->start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    if (replay->start >= 0 || errno != ESPIPE) {
        replay->kind = replay->start >= 0 ? INPUT_FILE : INPUT_NONE;
        return true;
    }
    replay->kind = INPUT_STREAM;
    char *path = format_string("%s/stdin", scratch);
    replay->recording = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool ok = replay->recording >= 0 || FAIL_ERRNO(err, path, "create it");
    free(path);
    return ok;
}

void replay_close(struct replay *replay)
{
    if (replay->kind == INPUT_STREAM && replay->recording >= 0)
        close(replay->recording);
}

void replay_end(struct replay *replay)
{
    if (replay->pipe >= 0)
        close(replay->pipe);
    replay->pipe = -1;
}

static void end_if_all_is_sent(struct replay *replay)
{
    if (replay->has_ended && replay->sent == replay->recorded)
        replay_end(replay);
}

int replay_begin(struct replay *replay)
{
    if (replay->kind == INPUT_NONE)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (replay->kind == INPUT_FILE) {
        lseek(STDIN_FILENO, replay->start, SEEK_SET);
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
    }
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    replay->pipe = ends[1];
    replay->sent = 0;
    end_if_all_is_sent(replay);
    return ends[0];
}

struct pollfd replay_wait(const struct replay *replay)
{
    if (replay->pipe >= 0 && replay->sent == replay->recorded)
        return (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
    return (struct pollfd){.fd = replay->pipe, .events = POLLOUT};
}

bool replay_advance(struct replay *replay)
{
    char block[1 << 16];
    if (replay->sent == replay->recorded) {
        ssize_t size = read(STDIN_FILENO, block, sizeof block);
        replay->has_ended = size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
        errno = ENOSPC; /* for a short write */
        if (size > 0 && write(replay->recording, block, (size_t)size) != size)
            return false;
        replay->recorded += MAXIMUM(size, 0);
    } else {
        ssize_t size = pread(replay->recording, block, sizeof block, replay->sent);
        if (size <= 0)
            return false;
        ssize_t written = write(replay->pipe, block, (size_t)size);
        if (written >= 0)
            replay->sent += written;
        else if (errno == EPIPE)
            replay_end(replay);
    }
    end_if_all_is_sent(replay);
    return true;
}
