/* Which process and thread made a heap profile's allocations, and when their blocks were live. */
#pragma once
#include "base/arena.h"
#include "profile/common/threads.h"

/* One program image: a process that calls exec has two. */
struct heap_process {
    uint64_t start_time;          /* in milliseconds since 1970 */
    uint32_t duration, peak_time; /* in milliseconds since then */
    uint64_t peak_size;
    bool is_unfinished, was_replaced;
};

/* As struct recorded_span, in the time of its process. */
struct heap_span {
    uint64_t size;
    uint32_t owner; /* a capture's context, or a profile's site */
    uint32_t from, to;
};

/* Empty in a profile of LLVM's, and after a merge. */
struct heap_history {
    VECTOR(struct heap_process) processes;
    profile_thread_vector threads; /* `process` is an index in `processes` */
    VECTOR(struct heap_span) spans;
};

/* Adds the processes and threads of `other`, with their names in `arena`. `owners` renumbers the
 * owners of its spans; NO_INDEX drops a span. */
void heap_history_append(struct heap_history *history, const struct heap_history *other,
                         const uint32_t *owners, struct arena *arena);

void heap_history_free(struct heap_history *history);
