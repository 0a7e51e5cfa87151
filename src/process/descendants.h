/* The processes that descend from this one, found through /proc. */
#pragma once
#include "base/table.h"
#include "base/vector.h"

#include <sys/types.h>

/* Makes this process the parent of its descendants' orphans, and sees to it that it has no other
 * descendants than those that it starts from now on. A process can begin with children, as after
 * `exec` in a shell. It then forks: the call returns in the new process, and the old one passes on
 * signals and the exit status. Call it before starting threads or making temporary files. */
void adopt_orphans(void);

void list_children(u32_vector *children);

/* A zeroed list is empty. */
struct descendants {
    u32_vector processes;
    struct table known; /* 1 or 0 for each process that the last update saw */
};

/* Reads the ancestry of only those processes that are new since the last update. */
void descendants_update(struct descendants *descendants);
void descendants_free(struct descendants *descendants);

/* Adds the threads of a process that are running or ready to run. */
void list_running_threads(pid_t process, u32_vector *threads);

/* Reads the start of /proc/ID/NAME as a string. */
bool read_process_file(pid_t id, const char *name, char *text, size_t size);
