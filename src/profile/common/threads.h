/* The processes and threads of a profile: selecting them, and grouping figures by them. */
#pragma once
#include "base/error.h"
#include "base/vector.h"

struct profile_thread {
    uint32_t process; /* equal for the threads of one process, unlike its id, which may be reused */
    uint32_t process_id, id;         /* 0 if unknown */
    const char *process_name, *name; /* "" if unknown */
};
typedef VECTOR(struct profile_thread) profile_thread_vector;

/* Each pattern is an id or a glob for a name. An empty list selects all. */
struct thread_filter {
    const_string_vector processes, threads;
};

static inline bool thread_filter_is_set(const struct thread_filter *filter)
{
    return filter->processes.count || filter->threads.count;
}

bool thread_filter_selects(const struct thread_filter *filter, const struct profile_thread *thread);

/* Fails, and lists what the profile at `path` has, if the filter selects none of its threads. */
bool thread_filter_check(const struct thread_filter *filter, const profile_thread_vector *threads,
                         const char *path, struct error *err);

enum thread_grouping { GROUP_NONE, GROUP_BY_PROCESS, GROUP_BY_THREAD };

/* The values of --by, ending with NULL. */
extern const char *const THREAD_GROUPING_NAMES[];

/* "nginx (pid 12)" and "worker (tid 13)". The caller frees them. */
char *process_label(const struct profile_thread *thread);
char *thread_label(const struct profile_thread *thread);
