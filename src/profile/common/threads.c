#include "profile/common/threads.h"

#include "base/buffer.h"
#include "base/table.h"
#include "base/text.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

const char *const THREAD_GROUPING_NAMES[] = {"none", "process", "thread", NULL};

static bool matches_any(const const_string_vector *patterns, uint32_t id, const char *name)
{
    char number[16];
    snprintf(number, sizeof number, "%" PRIu32, id);
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];
        /* A name such as "[worker]" would not match itself as a glob. */
        if ((id && strcmp(pattern, number) == 0) || strcmp(pattern, name) == 0 ||
            fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return patterns->count == 0;
}

bool thread_filter_selects(const struct thread_filter *filter, const struct profile_thread *thread)
{
    return matches_any(&filter->processes, thread->process_id, thread->process_name) &&
           matches_any(&filter->threads, thread->id, thread->name);
}

/* Lists the first few distinct names. */
static void list_names(const profile_thread_vector *threads, bool of_processes, struct buffer *out)
{
    enum { LISTED = 8 };
    struct table seen = {0};
    for (size_t i = 0; i < threads->count && seen.count <= LISTED; i++) {
        const struct profile_thread *thread = &threads->items[i];
        const char *name = of_processes ? thread->process_name : thread->name;
        uint32_t next = (uint32_t)seen.count;
        if (table_intern(&seen, hash_bytes(name, strlen(name)), next) != next)
            continue;
        char *label = of_processes ? process_label(thread) : thread_label(thread);
        buffer_text(out, next ? ", " : "");
        buffer_printable(out, next == LISTED ? "..." : label);
        free(label);
    }
    table_free(&seen);
}

bool thread_filter_check(const struct thread_filter *filter, const profile_thread_vector *threads,
                         const char *path, struct error *err)
{
    bool has_process = false;
    for (size_t i = 0; i < threads->count; i++) {
        const struct profile_thread *thread = &threads->items[i];
        if (thread_filter_selects(filter, thread))
            return true;
        has_process |= matches_any(&filter->processes, thread->process_id, thread->process_name);
    }
    if (!thread_filter_is_set(filter))
        return true;
    const char *noun = has_process ? "thread" : "process";
    struct buffer remedy = {0};
    buffer_printf(&remedy, "`hone show --by %s` lists them; it has ", noun);
    list_names(threads, !has_process, &remedy);
    buffer_u8(&remedy, 0);
    error_set(err, path, (const char *)remedy.data, "no %s matches --%s", noun, noun);
    buffer_free(&remedy);
    return false;
}

static char *label(const char *name, const char *kind, uint32_t id)
{
    name = *name ? name : "unknown";
    return id ? format_string("%s (%s %" PRIu32 ")", name, kind, id) : copy_string(name);
}

char *process_label(const struct profile_thread *thread)
{
    return label(thread->process_name, "pid", thread->process_id);
}

char *thread_label(const struct profile_thread *thread)
{
    return label(thread->name, "tid", thread->id);
}
