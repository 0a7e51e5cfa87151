#include "base/sort.h"
#include "profile/encoding/disk_table.h"
#include "profile/heap/section.h"
#include "profile/heap/stats.h"

struct writer {
    const struct heap_profile *profile;
    uint32_t version;
    enum heap_field schema[HEAP_HISTOGRAM];
    size_t schema_size;
    heap_record_vector records;
    u32_vector used_stacks; /* those that records refer to */
    uint32_t *references; /* to each used stack: its index in the radix array, or among the used */
    u32_vector site_order;
};

/* Ids are also hashes. Consecutive ones fill the buckets evenly, and compress. */
static uint64_t id_of(size_t index)
{
    return index + 1;
}

static void write_schema(struct writer *w, uint64_t fields, struct buffer *out)
{
    for (enum heap_field field = HEAP_ALLOC_COUNT; field <= HEAP_HISTOGRAM; field++)
        if (fields & HEAP_BIT(field))
            w->schema[w->schema_size++] = field;
    buffer_u64(out, w->schema_size);
    for (size_t i = 0; i < w->schema_size; i++)
        buffer_u64(out, w->schema[i]);
}

static void write_frame(const struct heap_profile *profile, size_t index, struct buffer *out)
{
    const struct heap_frame *frame = &profile->frames.items[index];
    buffer_u64(out, profile->functions.items[frame->function].guid);
    buffer_u32(out, frame->line_offset);
    buffer_u32(out, frame->column);
    buffer_u8(out, (uint8_t)frame->is_inline);
}

static void write_frame_item(void *context, size_t index, struct buffer *out)
{
    buffer_u64(out, 8);
    buffer_u64(out, MEMPROF_FRAME_SIZE);
    buffer_u64(out, id_of(index));
    write_frame(((const struct writer *)context)->profile, index, out);
}

static void write_stack_item(void *context, size_t index, struct buffer *out)
{
    const struct writer *w = context;
    const struct heap_stack *stacks = w->profile->stacks.items;
    uint32_t stack = w->used_stacks.items[index];
    buffer_u64(out, 8 * (uint64_t)stacks[stack].depth);
    buffer_u64(out, id_of(index));
    for (; stack != NO_INDEX; stack = stacks[stack].caller)
        buffer_u64(out, id_of(stacks[stack].frame));
}

static void write_stack_reference(const struct writer *w, uint32_t stack, struct buffer *out)
{
    if (w->version >= MEMPROF_WITH_RADIX_ARRAY)
        buffer_u32(out, w->references[stack]);
    else
        buffer_u64(out, id_of(w->references[stack]));
}

static void write_site(const struct writer *w, const struct heap_site *site, struct buffer *out)
{
    struct heap_stats stats = heap_stats_narrowed(&site->stats);
    write_stack_reference(w, site->stack, out);
    for (size_t i = 0; i < w->schema_size; i++)
        buffer_bytes(out, &stats.of[w->schema[i]], heap_field_width(w->schema[i]));
}

static void write_record_item(void *context, size_t index, struct buffer *out)
{
    struct writer *w = context;
    const struct heap_record *record = &w->records.items[index];
    buffer_u64(out, 8);
    buffer_u64(out, 0);
    buffer_u64(out, w->profile->functions.items[record->function].guid);
    size_t start = out->size;
    buffer_u64(out, record->sites.count);
    for (size_t i = 0; i < record->sites.count; i++)
        write_site(w, &w->profile->sites.items[record->sites.items[i]], out);
    VECTOR_APPEND(&w->site_order, record->sites.items, record->sites.count);
    buffer_u64(out, record->calls.count);
    for (size_t i = 0; i < record->calls.count; i++) {
        const struct heap_call *call = &w->profile->calls.items[record->calls.items[i]];
        write_stack_reference(w, call->stack, out);
        if (w->version >= MEMPROF_WITH_SUMMARY) {
            buffer_u64(out, call->callee_count);
            buffer_bytes(out, call->callees, call->callee_count * sizeof(uint64_t));
        }
    }
    store_u64(out->data + start - 16, out->size - start);
}

static uint64_t write_records(struct writer *w, struct buffer *out)
{
    u64_vector guids = {0};
    for (size_t i = 0; i < w->records.count; i++)
        VECTOR_PUSH(&guids, w->profile->functions.items[w->records.items[i].function].guid);
    uint64_t offset = disk_table_write(&guids, write_record_item, NULL, w, out);
    VECTOR_FREE(&guids);
    return offset;
}

/* Each stack's place in a walk that takes a caller first, and its callees by their frames. Parts of
 * the tree that are alike are then written alike, and compress. */
static uint32_t *number_in_preorder(const struct heap_profile *profile)
{
    const struct heap_stack *stacks = profile->stacks.items;
    uint32_t count = (uint32_t)profile->stacks.count, taken_by_roots = 0;
    uint32_t *below = ALLOCATE(uint32_t, count), *taken = ALLOCATE(uint32_t, count);
    uint32_t *places = ALLOCATE(uint32_t, count);
    struct sort_entry *by_frame = ALLOCATE(struct sort_entry, count);
    for (uint32_t i = count; i-- > 0;) {
        by_frame[i] = (struct sort_entry){stacks[i].frame, i};
        if (stacks[i].caller != NO_INDEX)
            below[stacks[i].caller] += below[i] + 1;
    }
    sort_by_key(by_frame, count, sizeof *by_frame);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t stack = by_frame[i].index, caller = stacks[stack].caller;
        uint32_t *by_siblings = caller == NO_INDEX ? &taken_by_roots : &taken[caller];
        places[stack] = *by_siblings;
        *by_siblings += below[stack] + 1;
    }
    for (uint32_t i = 0; i < count; i++)
        places[i] += stacks[i].caller == NO_INDEX ? 0 : places[stacks[i].caller] + 1;
    free(by_frame);
    free(taken);
    free(below);
    return places;
}

static u32_vector list_used_stacks(const struct heap_profile *profile)
{
    uint32_t *places = number_in_preorder(profile);
    uint32_t *used = ALLOCATE(uint32_t, profile->stacks.count); /* by place: the stack, plus 1 */
    for (size_t i = 0; i < profile->sites.count; i++)
        used[places[profile->sites.items[i].stack]] = profile->sites.items[i].stack + 1;
    for (size_t i = 0; i < profile->calls.count; i++)
        used[places[profile->calls.items[i].stack]] = profile->calls.items[i].stack + 1;
    u32_vector list = {0};
    for (uint32_t i = 0; i < profile->stacks.count; i++)
        if (used[i])
            VECTOR_PUSH(&list, used[i] - 1);
    free(used);
    free(places);
    return list;
}

/* Jumps go only forward, so the array is built backward: a stack's words are a jump to the part
 * that is there already, its other frames from the outside in, and its depth. */
static void write_radix_array(struct writer *w, struct buffer *out)
{
    const struct heap_stack *stacks = w->profile->stacks.items;
    uint32_t *words_through = ALLOCATE(uint32_t, w->profile->stacks.count); /* its frame's word */
    u32_vector words = {0}, fresh = {0};
    for (size_t i = 0; i < w->used_stacks.count; i++) {
        uint32_t stack = w->used_stacks.items[i], shared = stack;
        for (; shared != NO_INDEX && !words_through[shared]; shared = stacks[shared].caller)
            VECTOR_PUSH(&fresh, shared);
        uint32_t jump = shared == NO_INDEX ? 0 : words_through[shared] - (uint32_t)words.count - 1;
        if (jump)
            VECTOR_PUSH(&words, jump);
        while (fresh.count > 0) {
            uint32_t next = fresh.items[--fresh.count];
            VECTOR_PUSH(&words, stacks[next].frame);
            words_through[next] = (uint32_t)words.count;
        }
        VECTOR_PUSH(&words, stacks[stack].depth);
        w->references[stack] = (uint32_t)words.count;
    }
    for (size_t i = 0; i < w->used_stacks.count; i++) {
        uint32_t *index = &w->references[w->used_stacks.items[i]];
        *index = (uint32_t)words.count - *index;
    }
    for (size_t i = words.count; i-- > 0;)
        buffer_u32(out, words.items[i]);
    VECTOR_FREE(&words);
    VECTOR_FREE(&fresh);
    free(words_through);
}

static void write_with_radix(struct writer *w, uint64_t fields, struct buffer *out)
{
    enum { RADIX, RECORD_CHAINS, RECORDS, FIELDS };
    uint64_t header[FIELDS];
    size_t start = out->size;
    buffer_zeros(out, sizeof header);
    if (w->version >= MEMPROF_WITH_SUMMARY) {
        struct heap_summary summary = heap_summarize(w->profile);
        buffer_u64(out, 0); /* no data access profile */
        buffer_u32(out, sizeof summary / sizeof(uint64_t));
        buffer_bytes(out, &summary, sizeof summary);
    }
    write_schema(w, fields, out);
    for (size_t i = 0; i < w->profile->frames.count; i++)
        write_frame(w->profile, i, out);
    header[RADIX] = out->size;
    write_radix_array(w, out);
    header[RECORD_CHAINS] = out->size;
    header[RECORDS] = write_records(w, out);
    memcpy(out->data + start, header, sizeof header);
}

static void write_with_tables(struct writer *w, uint64_t fields, struct buffer *out)
{
    enum { RECORDS, FRAME_CHAINS, FRAMES, STACK_CHAINS, STACKS, FIELDS };
    uint64_t header[FIELDS];
    size_t start = out->size;
    buffer_zeros(out, sizeof header);
    write_schema(w, fields, out);
    for (uint32_t i = 0; i < w->used_stacks.count; i++)
        w->references[w->used_stacks.items[i]] = i;
    header[RECORDS] = write_records(w, out);
    u64_vector ids = {0};
    for (size_t i = 0; i < w->profile->frames.count; i++)
        VECTOR_PUSH(&ids, id_of(i));
    header[FRAME_CHAINS] = out->size;
    header[FRAMES] = disk_table_write(&ids, write_frame_item, NULL, w, out);
    ids.count = 0;
    for (size_t i = 0; i < w->used_stacks.count; i++)
        VECTOR_PUSH(&ids, id_of(i));
    header[STACK_CHAINS] = out->size;
    header[STACKS] = disk_table_write(&ids, write_stack_item, NULL, w, out);
    VECTOR_FREE(&ids);
    memcpy(out->data + start, header, sizeof header);
}

u32_vector memprof_write_section(const struct heap_profile *profile, uint32_t version,
                                 bool full_schema, struct buffer *out)
{
    struct writer w = {.profile = profile,
                       .version = version,
                       .records = heap_list_records(profile),
                       .used_stacks = list_used_stacks(profile),
                       .references = ALLOCATE(uint32_t, profile->stacks.count)};
    uint64_t fields = full_schema ? profile->fields : HEAP_COMPILER_FIELDS;
    buffer_u64(out, version);
    if (version >= MEMPROF_WITH_RADIX_ARRAY)
        write_with_radix(&w, fields, out);
    else
        write_with_tables(&w, fields, out);
    heap_records_free(&w.records);
    VECTOR_FREE(&w.used_stacks);
    free(w.references);
    return w.site_order;
}
