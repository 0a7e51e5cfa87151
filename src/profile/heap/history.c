#include "profile/heap/history.h"

#include "base/table.h"

void heap_history_append(struct heap_history *history, const struct heap_history *other,
                         const uint32_t *owners, struct arena *arena)
{
    for (size_t i = 0; i < other->threads.count; i++) {
        struct profile_thread thread = other->threads.items[i];
        thread.process += (uint32_t)history->processes.count;
        thread.process_name = arena_string(arena, thread.process_name, strlen(thread.process_name));
        thread.name = arena_string(arena, thread.name, strlen(thread.name));
        VECTOR_PUSH(&history->threads, thread);
    }
    VECTOR_APPEND(&history->processes, other->processes.items, other->processes.count);
    for (size_t i = 0; i < other->spans.count; i++) {
        struct heap_span span = other->spans.items[i];
        span.owner = owners[span.owner];
        if (span.owner != NO_INDEX)
            VECTOR_PUSH(&history->spans, span);
    }
}

void heap_history_free(struct heap_history *history)
{
    VECTOR_FREE(&history->processes);
    VECTOR_FREE(&history->threads);
    VECTOR_FREE(&history->spans);
}
