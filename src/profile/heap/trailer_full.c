#include "profile/heap/trailer_full.h"

/* MemProf's other fields are of no use to people. */
#define STORED_FIELDS                                       \
    (HEAP_COMPILER_FIELDS | HEAP_BIT(HEAP_TOTAL_ACCESSES) | \
     (HEAP_FIELDS_UP_TO(HEAP_FIELD_END - 1) & ~HEAP_FIELDS_UP_TO(HEAP_HISTOGRAM)))

static void read_functions(struct cursor *in, struct heap_profile *profile)
{
    VECTOR(const char *) files = {0};
    for (uint64_t left = cursor_uleb(in); left > 0 && !in->failed; left--) {
        uint32_t index =
            heap_intern_function(profile, (struct heap_function){.guid = cursor_u64(in)});
        const char *name = cursor_string(in);
        uint64_t line = cursor_uleb(in), file = cursor_uleb(in);
        if (file == files.count) {
            const char *path = cursor_string(in);
            VECTOR_PUSH(&files, *path ? arena_string(&profile->arena, path, strlen(path)) : NULL);
        }
        in->failed |= file >= files.count;
        if (in->failed)
            break;
        struct heap_function *function = &profile->functions.items[index];
        function->name = *name ? arena_string(&profile->arena, name, strlen(name)) : NULL;
        function->file = files.items[file];
        function->line = (uint32_t)line;
    }
    VECTOR_FREE(&files);
}

void heap_read_totals_and_functions(struct cursor *in, struct heap_profile *profile)
{
    profile->lacks_accesses = cursor_uleb(in) != 0;
    profile->peak_size = cursor_uleb(in);
    profile->process_count = cursor_uleb(in);
    profile->unfinished_count = cursor_uleb(in);
    read_functions(in, profile);
}

/* A number below `limit`, or 0 after a failure. */
static uint32_t read_below(struct cursor *in, uint64_t limit)
{
    uint64_t value = cursor_uleb(in);
    in->failed |= value >= limit;
    return in->failed ? 0 : (uint32_t)value;
}

static uint32_t read_u32(struct cursor *in)
{
    return read_below(in, UINT64_C(1) << 32);
}

/* An item that is listed twice would shift the indices of those after it, so it is malformed. */
static void read_stacks(struct cursor *in, struct heap_profile *profile)
{
    for (uint32_t i = 0, count = read_u32(in); i < count && !in->failed; i++) {
        struct heap_frame frame = {.function = read_below(in, profile->functions.count)};
        frame.line_offset = read_u32(in);
        frame.column = read_u32(in);
        frame.is_inline = read_below(in, 2);
        in->failed |= heap_intern_frame(profile, frame) != i;
    }
    for (uint32_t i = 0, count = read_u32(in); i < count && !in->failed; i++) {
        uint32_t frame = read_below(in, profile->frames.count), distance = read_below(in, i + 1ULL);
        in->failed |= heap_intern_stack(profile, frame, distance ? i - distance : NO_INDEX) != i;
    }
}

static const char *read_name(struct cursor *in, struct arena *arena)
{
    const char *name = cursor_string(in);
    return arena_string(arena, name, strlen(name));
}

static void read_threads(struct cursor *in, struct heap_profile *profile)
{
    struct heap_history *history = &profile->history;
    for (uint32_t left = read_u32(in); left > 0 && !in->failed; left--) {
        struct heap_process process = {.start_time = cursor_uleb(in)};
        process.duration = read_u32(in);
        process.peak_time = read_below(in, process.duration + 1ULL);
        process.peak_size = cursor_uleb(in);
        process.is_unfinished = read_below(in, 2);
        process.was_replaced = read_below(in, 2);
        in->failed |= process.start_time > INT64_MAX;
        VECTOR_PUSH(&history->processes, process);
    }
    for (uint32_t left = read_u32(in); left > 0 && !in->failed; left--) {
        struct profile_thread thread = {.process = read_below(in, history->processes.count)};
        thread.process_id = read_u32(in);
        thread.id = read_u32(in);
        thread.process_name = read_name(in, &profile->arena);
        thread.name = read_name(in, &profile->arena);
        VECTOR_PUSH(&history->threads, thread);
    }
}

static void read_sites(struct cursor *in, struct heap_profile *profile)
{
    profile->fields = cursor_uleb(in);
    in->failed |= !profile->fields || profile->fields & ~STORED_FIELDS;
    for (uint32_t left = read_u32(in); left > 0 && !in->failed; left--) {
        struct heap_site site = {.stack = read_below(in, profile->stacks.count)};
        site.thread = read_below(in, profile->history.threads.count + 1) - 1;
        uint64_t fields = cursor_uleb(in);
        in->failed |= (fields & ~profile->fields) != 0;
        if (in->failed)
            break;
        for (; fields; fields &= fields - 1)
            site.stats.of[__builtin_ctzll(fields)] = cursor_uleb(in);
        site.function = heap_top_frame(profile, site.stack)->function;
        VECTOR_PUSH(&profile->sites, site);
    }
}

static void read_spans(struct cursor *in, struct heap_profile *profile)
{
    for (uint32_t left = read_u32(in); left > 0 && !in->failed; left--) {
        struct heap_span span = {.size = cursor_uleb(in)};
        span.owner = read_below(in, profile->sites.count);
        span.from = read_u32(in);
        span.to = read_u32(in);
        in->failed = in->failed || profile->sites.items[span.owner].thread == NO_INDEX;
        VECTOR_PUSH(&profile->history.spans, span);
    }
}

void heap_read_full_profile(struct cursor *in, struct heap_profile *profile)
{
    profile->is_full = true;
    heap_read_totals_and_functions(in, profile);
    profile->losses.kinds = read_u32(in);
    profile->losses.growth_error = read_u32(in);
    profile->losses.unrecorded_error = read_u32(in);
    profile->losses.unrecorded_processes = cursor_uleb(in);
    profile->losses.unrecorded_allocations = cursor_uleb(in);
    read_stacks(in, profile);
    read_threads(in, profile);
    read_sites(in, profile);
    read_spans(in, profile);
}

static void write_numbers(struct buffer *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_uleb(out, numbers[i]);
}
#define WRITE_NUMBERS(out, ...) \
    write_numbers(out, (const uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8)

static void write_functions(const struct heap_profile *profile, struct buffer *out)
{
    struct table files = {0};
    buffer_uleb(out, profile->functions.count);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct heap_function *function = &profile->functions.items[i];
        const char *path = function->file ? function->file : "";
        uint32_t next = (uint32_t)files.count;
        uint32_t file = table_intern(&files, hash_bytes(path, strlen(path)), next);
        buffer_u64(out, function->guid);
        buffer_string(out, function->name ? function->name : "");
        buffer_uleb(out, function->line);
        buffer_uleb(out, file);
        if (file == next)
            buffer_string(out, path);
    }
    table_free(&files);
}

void heap_write_totals_and_functions(const struct heap_profile *profile, struct buffer *out)
{
    WRITE_NUMBERS(out, profile->lacks_accesses, profile->peak_size, profile->process_count,
                  profile->unfinished_count);
    write_functions(profile, out);
}

static void write_stacks(const struct heap_profile *profile, struct buffer *out)
{
    buffer_uleb(out, profile->frames.count);
    for (size_t i = 0; i < profile->frames.count; i++) {
        struct heap_frame frame = profile->frames.items[i];
        WRITE_NUMBERS(out, frame.function, frame.line_offset, frame.column, frame.is_inline);
    }
    buffer_uleb(out, profile->stacks.count);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        struct heap_stack stack = profile->stacks.items[i];
        WRITE_NUMBERS(out, stack.frame, stack.caller == NO_INDEX ? 0 : i - stack.caller);
    }
}

static void write_threads(const struct heap_history *history, struct buffer *out)
{
    buffer_uleb(out, history->processes.count);
    for (size_t i = 0; i < history->processes.count; i++) {
        struct heap_process process = history->processes.items[i];
        WRITE_NUMBERS(out, process.start_time, process.duration, process.peak_time,
                      process.peak_size, process.is_unfinished, process.was_replaced);
    }
    buffer_uleb(out, history->threads.count);
    for (size_t i = 0; i < history->threads.count; i++) {
        struct profile_thread thread = history->threads.items[i];
        WRITE_NUMBERS(out, thread.process, thread.process_id, thread.id);
        buffer_string(out, thread.process_name);
        buffer_string(out, thread.name);
    }
}

static void write_sites(const struct heap_profile *profile, struct buffer *out)
{
    uint64_t stored = profile->fields & STORED_FIELDS;
    WRITE_NUMBERS(out, stored, profile->sites.count);
    for (size_t i = 0; i < profile->sites.count; i++) {
        const struct heap_site *site = &profile->sites.items[i];
        uint64_t fields = 0;
        for (unsigned field = 0; field < HEAP_FIELD_END; field++)
            fields |= site->stats.of[field] ? HEAP_BIT(field) & stored : 0;
        WRITE_NUMBERS(out, site->stack, profile->history.threads.count ? site->thread + 1 : 0,
                      fields);
        for (; fields; fields &= fields - 1)
            buffer_uleb(out, site->stats.of[__builtin_ctzll(fields)]);
    }
}

void heap_write_full_profile(const struct heap_profile *profile, struct buffer *out)
{
    const struct heap_losses *losses = &profile->losses;
    heap_write_totals_and_functions(profile, out);
    WRITE_NUMBERS(out, losses->kinds, losses->growth_error, losses->unrecorded_error,
                  losses->unrecorded_processes, losses->unrecorded_allocations);
    write_stacks(profile, out);
    write_threads(&profile->history, out);
    write_sites(profile, out);
    buffer_uleb(out, profile->history.spans.count);
    for (size_t i = 0; i < profile->history.spans.count; i++) {
        struct heap_span span = profile->history.spans.items[i];
        WRITE_NUMBERS(out, span.size, span.owner, span.from, span.to);
    }
}
