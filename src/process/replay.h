/* Gives every run of a command the same standard input. A file is rewound, and a terminal is
 * replaced by /dev/null. A pipe is recorded as the runs read it, because reading it to its end
 * first would hang if it is never closed. */
#pragma once
#include "base/error.h"

#include <poll.h>
#include <sys/types.h>

enum input_kind { INPUT_NONE, INPUT_FILE, INPUT_STREAM };

struct replay {
    enum input_kind kind;
    off_t start;   /* the offset to rewind a file to */
    int recording; /* this member and those below are for a stream */
    off_t recorded, sent;
    bool has_ended;
    int pipe; /* to the current run; -1 once it is closed */
};

bool replay_open(struct replay *replay, const char *scratch, struct error *err);
void replay_close(struct replay *replay);

/* The descriptor for a run to read, which the caller closes; -1 on failure. */
int replay_begin(struct replay *replay);

/* What to wait for before replay_advance, which sets errno if it fails. SIGPIPE must be blocked. */
struct pollfd replay_wait(const struct replay *replay);
bool replay_advance(struct replay *replay);

void replay_end(struct replay *replay);
