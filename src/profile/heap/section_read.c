#include "profile/encoding/disk_table.h"
#include "profile/heap/section.h"
#include "profile/heap/stats.h"

#include <inttypes.h>

/* Version 0 has no version word, and starts with an offset beyond the file's header. */
enum { LEAST_FIRST_OFFSET = 24 };

struct reader {
    const struct file *file;
    struct heap_profile *profile;
    uint64_t version;
    enum heap_field schema[HEAP_HISTOGRAM];
    size_t schema_size, block_size;

    struct table frame_by_id, stack_by_id;
    struct cursor radix;
    uint32_t *stack_at; /* for a frame's word in the radix array, its stack plus 1, once known */
    u32_vector path;
};

static bool read_schema(struct reader *r, struct cursor *in, struct error *err)
{
    struct cursor ids;
    if (!take_counted(r->file, in, 8, "the MemProf schema", &ids, err))
        return false;
    while (cursor_left(&ids)) {
        uint64_t id = cursor_u64(&ids);
        if (id < HEAP_ALLOC_COUNT || id > HEAP_HISTOGRAM || r->profile->fields & HEAP_BIT(id))
            return DAMAGED(err, r->file, cursor_here(&ids) - 8,
                           "field %" PRIu64 " of the MemProf schema is unknown or repeated", id);
        r->profile->fields |= HEAP_BIT(id);
        r->schema[r->schema_size++] = (enum heap_field)id;
        r->block_size += heap_field_width((enum heap_field)id);
    }
    r->profile->fields |= HEAP_COMPILER_FIELDS;
    return true;
}

static void read_frame(struct reader *r, struct cursor *in, uint64_t id)
{
    struct heap_frame frame;
    frame.function =
        heap_intern_function(r->profile, (struct heap_function){.guid = cursor_u64(in)});
    frame.line_offset = cursor_u32(in);
    frame.column = cursor_u32(in);
    frame.is_inline = cursor_u8(in) != 0;
    table_intern(&r->frame_by_id, id, heap_intern_frame(r->profile, frame));
}

static bool split_item(const struct reader *r, uint64_t hash, struct cursor *in,
                       struct cursor *data, struct error *err)
{
    struct cursor key;
    return disk_item_split(r->file, in, &key, data, err) &&
           ((key.size == 8 && load_u64(key.data) == hash) ||
            DAMAGED(err, r->file, key.data, "a MemProf key does not match its hash"));
}

static bool read_frame_item(void *context, uint64_t id, struct cursor *in, struct error *err)
{
    struct reader *r = context;
    struct cursor data, frame;
    if (!split_item(r, id, in, &data, err) ||
        !take_items(r->file, &data, 1, MEMPROF_FRAME_SIZE, "a frame", &frame, err))
        return false;
    read_frame(r, &frame, id);
    return true;
}

static bool check_depth(const struct reader *r, const uint8_t *at, size_t depth, struct error *err)
{
    return (depth > 0 && depth <= HEAP_DEPTH_LIMIT) ||
           DAMAGED(err, r->file, at, "a stack's depth is %zu, not from 1 to %d", depth,
                   HEAP_DEPTH_LIMIT);
}

static bool push_frame(struct reader *r, const uint8_t *at, uint64_t id, uint32_t *stack,
                       struct error *err)
{
    uint32_t frame = table_find(&r->frame_by_id, id);
    if (frame == NO_INDEX)
        return DAMAGED(err, r->file, at, "no frame has the id %" PRIu64, id);
    *stack = heap_intern_stack(r->profile, frame, *stack);
    return true;
}

static bool stack_of_ids(struct reader *r, struct cursor ids, uint32_t *stack, struct error *err)
{
    *stack = NO_INDEX;
    bool ok = check_depth(r, ids.data, ids.size / 8, err);
    for (size_t i = ids.size / 8; ok && i-- > 0;)
        ok = push_frame(r, ids.data + 8 * i, load_u64(ids.data + 8 * i), stack, err);
    return ok;
}

/* Unlike other items, it has no key length. */
static bool read_stack_item(void *context, uint64_t id, struct cursor *in, struct error *err)
{
    struct reader *r = context;
    struct cursor head, ids;
    uint32_t stack;
    if (!take_items(r->file, in, 2, 8, "the head of a call stack", &head, err) ||
        !take_items(r->file, in, cursor_u64(&head), 1, "a call stack", &ids, err) ||
        !stack_of_ids(r, ids, &stack, err))
        return false;
    table_intern(&r->stack_by_id, id, stack);
    return true;
}

/* A stack is its depth and then its frames, innermost first. A negative word is a jump forward to
 * the next frame. The walk stops at a frame that another stack has reached. */
static bool stack_in_radix(struct reader *r, const uint8_t *reference, uint32_t *stack,
                           struct error *err)
{
    const uint8_t *words = r->radix.data;
    size_t word_count = r->radix.size / 4, at = load_u32(reference);
    if (at >= word_count)
        return DAMAGED(err, r->file, reference, "a call stack's index is beyond the radix array");
    const uint8_t *start = words + 4 * at;
    uint32_t depth = load_u32(start);
    if (!check_depth(r, start, depth, err))
        return false;
    *stack = NO_INDEX;
    for (r->path.count = 0; r->path.count < depth && *stack == NO_INDEX;) {
        if (++at < word_count && (int32_t)load_u32(words + 4 * at) < 0)
            at += (uint32_t)-load_u32(words + 4 * at);
        if (at >= word_count)
            return DAMAGED(err, r->file, start, "a call stack runs beyond the radix array");
        *stack = r->stack_at[at] - 1;
        if (*stack == NO_INDEX)
            VECTOR_PUSH(&r->path, (uint32_t)at);
        else if (r->profile->stacks.items[*stack].depth + r->path.count != depth)
            return DAMAGED(err, r->file, start, "a call stack's depth does not match its frames");
    }
    while (r->path.count > 0) {
        at = r->path.items[--r->path.count];
        if (!push_frame(r, words + 4 * at, load_u32(words + 4 * at), stack, err))
            return false;
        r->stack_at[at] = *stack + 1;
    }
    return true;
}

static bool take_stack(struct reader *r, struct cursor *in, uint32_t *stack, struct error *err)
{
    const char *field = "a call stack";
    struct cursor bytes;
    if (r->version >= MEMPROF_WITH_RADIX_ARRAY)
        return take_items(r->file, in, 1, 4, field, &bytes, err) &&
               stack_in_radix(r, bytes.data, stack, err);
    if (r->version < MEMPROF_WITH_STACK_TABLE)
        return take_counted(r->file, in, 8, field, &bytes, err) &&
               stack_of_ids(r, bytes, stack, err);
    if (!take_items(r->file, in, 1, 8, field, &bytes, err))
        return false;
    *stack = table_find(&r->stack_by_id, load_u64(bytes.data));
    return *stack != NO_INDEX || DAMAGED(err, r->file, bytes.data, "no call stack has this id");
}

static bool read_site(struct reader *r, struct cursor *in, uint32_t function, struct error *err)
{
    struct heap_site site = {.function = function};
    struct cursor block;
    if (!take_stack(r, in, &site.stack, err) ||
        !take_items(r->file, in, 1, r->block_size, "a block", &block, err))
        return false;
    for (size_t i = 0; i < r->schema_size; i++)
        site.stats.of[r->schema[i]] = heap_take_field(&block, r->schema[i]);
    site.stats.of[HEAP_HISTOGRAM_SIZE] = site.stats.of[HEAP_HISTOGRAM] = 0;
    VECTOR_PUSH(&r->profile->sites, site);
    return true;
}

static bool read_call(struct reader *r, struct cursor *in, uint32_t function, struct error *err)
{
    struct heap_call call = {.function = function};
    struct cursor callees = {0};
    if (!take_stack(r, in, &call.stack, err) ||
        (r->version >= MEMPROF_WITH_SUMMARY &&
         !take_counted(r->file, in, 8, "a call's callees", &callees, err)))
        return false;
    call.callee_count = (uint32_t)(callees.size / 8);
    call.callees = arena_copy(&r->profile->arena, callees.data, call.callee_count, 8);
    VECTOR_PUSH(&r->profile->calls, call);
    return true;
}

static bool read_record_item(void *context, uint64_t guid, struct cursor *in, struct error *err)
{
    struct reader *r = context;
    struct cursor data, count;
    uint32_t function = heap_intern_function(r->profile, (struct heap_function){.guid = guid});
    VECTOR_PUSH(&r->profile->record_order, function);
    bool ok = split_item(r, guid, in, &data, err) &&
              take_items(r->file, &data, 1, 8, "the number of allocation sites", &count, err);
    for (uint64_t left = ok ? cursor_u64(&count) : 0; ok && left > 0; left--)
        ok = read_site(r, &data, function, err);
    ok = ok && take_items(r->file, &data, 1, 8, "the number of call sites", &count, err);
    for (uint64_t left = ok ? cursor_u64(&count) : 0; ok && left > 0; left--)
        ok = read_call(r, &data, function, err);
    return ok;
}

static bool read_records(struct reader *r, uint64_t offset, struct error *err)
{
    return disk_table_read(r->file, offset, "the MemProf record table", read_record_item, r, err);
}

static bool read_with_tables(struct reader *r, struct cursor *in, struct error *err)
{
    enum { RECORDS, FRAME_CHAINS, FRAMES, STACK_CHAINS, STACKS, FIELDS };
    bool has_stacks = r->version == MEMPROF_WITH_STACK_TABLE;
    struct cursor head;
    return take_items(r->file, in, has_stacks ? FIELDS : STACK_CHAINS, 8, "the MemProf header",
                      &head, err) &&
           read_schema(r, in, err) &&
           disk_table_read(r->file, load_u64(head.data + 8 * FRAMES), "the MemProf frame table",
                           read_frame_item, r, err) &&
           (!has_stacks || disk_table_read(r->file, load_u64(head.data + 8 * STACKS),
                                           "the MemProf stack table", read_stack_item, r, err)) &&
           read_records(r, load_u64(head.data + 8 * RECORDS), err);
}

/* The summary follows from the sites. */
static bool skip_summary(const struct reader *r, struct cursor *in, struct error *err)
{
    struct cursor bytes;
    if (!take_items(r->file, in, 1, 12, "the MemProf header", &bytes, err))
        return false;
    if (cursor_u64(&bytes) != 0)
        return FAIL(err, r->file->path, "use llvm-profdata for this file",
                    "at offset %zu: it has a data access profile, which hone does not read",
                    in->pos - 12);
    return take_items(r->file, in, cursor_u32(&bytes), 8, "the MemProf summary", &bytes, err);
}

static bool read_with_radix(struct reader *r, struct cursor *in, struct error *err)
{
    struct cursor head, frames;
    if (!take_items(r->file, in, 3, 8, "the MemProf header", &head, err) ||
        (r->version >= MEMPROF_WITH_SUMMARY && !skip_summary(r, in, err)) ||
        !read_schema(r, in, err))
        return false;
    uint64_t radix = cursor_u64(&head), chains = cursor_u64(&head), records = cursor_u64(&head);
    if (!take_items(r->file, in, radix - in->pos, 1, "the frame array", &frames, err) ||
        !take_items(r->file, in, chains - radix, 1, "the radix array", &r->radix, err))
        return false;
    if (r->radix.size > UINT32_MAX)
        return DAMAGED(err, r->file, head.data, "the radix array exceeds the limit of 4 GiB");
    for (uint64_t id = 0; cursor_left(&frames) >= MEMPROF_FRAME_SIZE; id++)
        read_frame(r, &frames, id);
    r->stack_at = ALLOCATE(uint32_t, r->radix.size / 4);
    return read_records(r, records, err);
}

bool memprof_read_section(const struct file *file, uint64_t offset, struct heap_profile *profile,
                          struct error *err)
{
    struct cursor in, word;
    if (!seek_to(file, offset, "the MemProf section", &in, err) ||
        !take_items(file, &in, 1, 8, "the MemProf version", &word, err))
        return false;
    struct reader r = {.file = file, .profile = profile, .version = cursor_u64(&word)};
    if (r.version >= LEAST_FIRST_OFFSET) {
        r.version = 0;
        cursor_seek(&in, offset);
    }
    if (r.version > MEMPROF_NEWEST)
        return FAIL(err, file->path, "write it with `llvm-profdata merge --memprof-version=4`",
                    "at offset %" PRIu64 ": the MemProf version is %" PRIu64
                    ", and hone reads 0 to %d",
                    offset, r.version, MEMPROF_NEWEST);
    bool ok = r.version >= MEMPROF_WITH_RADIX_ARRAY ? read_with_radix(&r, &in, err)
                                                    : read_with_tables(&r, &in, err);
    table_free(&r.frame_by_id);
    table_free(&r.stack_by_id);
    VECTOR_FREE(&r.path);
    free(r.stack_at);
    return ok;
}
