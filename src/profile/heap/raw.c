#include "profile/heap/raw.h"

#include "base/cursor.h"
#include "base/table.h"
#include "profile/encoding/source.h"

#include <inttypes.h>

struct found_extent {
    struct extent head;
    const uint8_t *start;
};

/* A part while it is read. */
struct process_extents {
    const uint8_t *start;
    VECTOR(struct found_extent) extents;
};
typedef VECTOR(struct process_extents) process_extents_vector;

bool is_raw_heap(const uint8_t *data, size_t size)
{
    return size >= 8 && load_u64(data) == RAW_HEAP_MAGIC;
}

static const uint8_t *data_of(const struct found_extent *extent)
{
    return extent->start + extent->head.data_offset;
}

static bool check_header(const struct file *file, struct error *err)
{
    struct raw_heap_header header;
    if (file->size < sizeof header || !is_raw_heap(file->data, file->size))
        return DAMAGED(err, file, file->data, "the header of a heap profile is missing");
    memcpy(&header, file->data, sizeof header);
    if (header.version != RAW_HEAP_VERSION)
        return FAIL(err, file->path, "read it with the release of hone that wrote it",
                    "the heap profile has version %" PRIu32 ", and this hone reads %d",
                    header.version, RAW_HEAP_VERSION);
    return header.reserved <= file->size ||
           DAMAGED(err, file, file->data + file->size,
                   "the file ends, but it was %" PRIu64 " bytes long", header.reserved);
}

static bool extent_is_sound(const struct extent *head, size_t room)
{
    uint64_t least = head->kind == EXTENT_PROCESS    ? sizeof(struct recorded_process)
                     : head->kind == EXTENT_COUNTERS ? COUNTED_RANGE / 8
                                                     : 0;
    return head->magic == EXTENT_MAGIC && head->kind <= EXTENT_PROCESS && head->size <= room &&
           (head->size | head->data_offset) % 8 == 0 && head->data_offset >= sizeof *head &&
           range_fits(head->data_offset, head->data_size, head->size) && head->data_size >= least;
}

static bool gather_extents(const struct file *file, process_extents_vector *owners,
                           struct error *err)
{
    struct table by_offset = {0};
    bool ok = true;
    for (size_t at = sizeof(struct raw_heap_header); ok && file->size - at >= 8;) {
        if (load_u64(file->data + at) == 0) {
            at += 8;
            continue;
        }
        struct found_extent extent = {.start = file->data + at};
        memcpy(&extent.head, extent.start, MINIMUM(sizeof extent.head, file->size - at));
        if (extent.head.kind == EXTENT_PROCESS) {
            table_intern(&by_offset, at, (uint32_t)owners->count);
            VECTOR_PUSH(owners, (struct process_extents){.start = extent.start});
            extent.head.process = at;
        }
        uint32_t owner = table_find(&by_offset, extent.head.process);
        ok = (extent_is_sound(&extent.head, file->size - at) && owner < owners->count) ||
             DAMAGED(err, file, extent.start, "no extent of a known process starts here");
        if (ok)
            VECTOR_PUSH(&owners->items[owner].extents, extent);
        at += extent.head.size;
    }
    table_free(&by_offset);
    return ok;
}

static bool copy_table(const struct process_extents *owner, enum extent_kind table, uint32_t count,
                       struct buffer *out)
{
    size_t item_size = recorded_item_size(table), wanted = count * item_size;
    for (size_t i = 0; i < owner->extents.count; i++) {
        const struct found_extent *extent = &owner->extents.items[i];
        if (extent->head.kind == table && extent->head.first == out->size / item_size)
            buffer_bytes(
                out, data_of(extent),
                MINIMUM(extent->head.data_size / item_size * item_size, wanted - out->size));
    }
    return out->size == wanted;
}

/* Returns the table that is wrong, or NULL. */
static const char *check_references(struct raw_heap_process *process)
{
    const uint32_t *counts = process->record.counts;
    const struct recorded_module *modules = (const void *)process->tables[EXTENT_MODULES].data;
    const struct recorded_frame *frames = (const void *)process->tables[EXTENT_FRAMES].data;
    const struct recorded_node *nodes = (const void *)process->tables[EXTENT_NODES].data;
    const struct recorded_context *contexts = (const void *)process->tables[EXTENT_CONTEXTS].data;
    for (uint32_t i = 0; i < counts[EXTENT_MODULES]; i++)
        if (modules[i].build_id_size > sizeof modules->build_id ||
            modules[i].path[sizeof modules->path - 1])
            return "modules";
    for (uint32_t i = 1; i < counts[EXTENT_FRAMES]; i++)
        if (frames[i].module >= counts[EXTENT_MODULES])
            return "frames";
    for (uint32_t i = 0; i < counts[EXTENT_CONTEXTS]; i++)
        if (contexts[i].node >= counts[EXTENT_NODES])
            return "contexts";
    uint16_t *depths = ALLOCATE(uint16_t, counts[EXTENT_NODES]);
    uint32_t node = 1;
    for (; node < counts[EXTENT_NODES]; node++) {
        if (nodes[node].caller >= node || nodes[node].frame - 1 >= counts[EXTENT_FRAMES] - 1 ||
            counts[EXTENT_FRAMES] == 0 || depths[nodes[node].caller] == RAW_HEAP_DEPTH_LIMIT)
            break;
        depths[node] = depths[nodes[node].caller] + 1U;
    }
    free(depths);
    return node < counts[EXTENT_NODES] ? "stacks" : NULL;
}

/* The access counters of a part. */
struct counters {
    const struct process_extents *owner;
    struct table by_range;
    uint64_t unread; /* live blocks do not overlap, so no counter is read twice */
    bool are_bytes;
};

static struct counters find_counters(const struct process_extents *owner, uint32_t flags)
{
    struct counters counters = {owner, .are_bytes = flags & PROCESS_BYTE_COUNTERS};
    for (uint32_t i = 0; i < owner->extents.count; i++) {
        if (owner->extents.items[i].head.kind == EXTENT_COUNTERS) {
            table_intern(&counters.by_range, owner->extents.items[i].head.first, i);
            counters.unread += COUNTED_RANGE / 8;
        }
    }
    return counters;
}

/* False if some of the block's counters are not in the file. */
static bool sum_accesses(struct counters *counters, const struct recorded_block *block,
                         uint64_t *sum)
{
    uint64_t at = block->address / ACCESS_GRANULE * ACCESS_GRANULE;
    for (uint64_t left = align_up(block->size, ACCESS_GRANULE); left > 0;) {
        uint64_t offset = at % COUNTED_RANGE, size = MINIMUM(left, COUNTED_RANGE - offset);
        uint32_t index = table_find(&counters->by_range, at - offset);
        if (index == NO_INDEX || counters->unread < size / 8)
            return false;
        counters->unread -= size / 8;
        *sum += sum_counters(data_of(&counters->owner->extents.items[index]) + offset / 8, size / 8,
                             counters->are_bytes);
        at += size;
        left -= size;
    }
    return true;
}

static void end_live_blocks(const struct process_extents *owner, struct raw_heap_process *process)
{
    struct recorded_context *contexts = (void *)process->tables[EXTENT_CONTEXTS].data;
    struct counters counters = find_counters(owner, process->record.flags);
    for (size_t i = 0; i < owner->extents.count; i++) {
        const struct found_extent *extent = &owner->extents.items[i];
        struct recorded_block block;
        size_t count =
            extent->head.kind == EXTENT_BLOCKS ? extent->head.data_size / sizeof block : 0;
        for (size_t j = 0; j < count; j++) {
            memcpy(&block, data_of(extent) + j * sizeof block, sizeof block);
            if (!block.address || block.context >= process->record.counts[EXTENT_CONTEXTS])
                continue;
            uint64_t accesses = 0;
            block.counted = block.counted && sum_accesses(&counters, &block, &accesses);
            context_end_block(&contexts[block.context], &block,
                              MAXIMUM(process->record.latest_time, block.born), accesses);
        }
    }
    table_free(&counters.by_range);
    process->record.counts[EXTENT_BLOCKS] = 0;
}

static bool read_process(const struct file *file, const struct process_extents *owner,
                         struct raw_heap_process *process, struct error *err)
{
    memcpy(&process->record, data_of(&owner->extents.items[0]), sizeof process->record);
    for (enum extent_kind table = 0; table < EXTENT_BLOCKS; table++)
        if (!copy_table(owner, table, process->record.counts[table], &process->tables[table]))
            return DAMAGED(err, file, owner->start, "a table of this process is missing");
    const char *wrong = check_references(process);
    if (wrong)
        return DAMAGED(err, file, owner->start, "the %s of this process make no sense", wrong);
    end_live_blocks(owner, process);
    return true;
}

static void find_replaced(struct raw_heap *raw)
{
    struct table later = {0};
    for (uint32_t i = (uint32_t)raw->processes.count; i-- > 0;) {
        struct raw_heap_process *process = &raw->processes.items[i];
        bool has_later = table_intern(&later, process->record.id, i) != i;
        process->was_replaced = has_later && process->record.life.finished == 0;
    }
    table_free(&later);
}

bool raw_heap_read(const struct file *file, struct raw_heap *raw, struct error *err)
{
    process_extents_vector owners = {0};
    bool ok = check_header(file, err) && gather_extents(file, &owners, err);
    for (size_t i = 0; i < owners.count; i++) {
        if (ok) {
            VECTOR_PUSH(&raw->processes, (struct raw_heap_process){0});
            ok = read_process(file, &owners.items[i], &VECTOR_LAST(&raw->processes), err);
        }
        VECTOR_FREE(&owners.items[i].extents);
    }
    VECTOR_FREE(&owners);
    find_replaced(raw);
    return ok;
}

void raw_heap_free(struct raw_heap *raw)
{
    for (size_t i = 0; i < raw->processes.count; i++)
        for (enum extent_kind table = 0; table < EXTENT_BLOCKS; table++)
            buffer_free(&raw->processes.items[i].tables[table]);
    VECTOR_FREE(&raw->processes);
}

static void write_extent(struct buffer *out, enum extent_kind kind, uint64_t process,
                         const void *data, size_t size)
{
    const struct extent head = {.magic = EXTENT_MAGIC,
                                .kind = kind,
                                .data_offset = sizeof head,
                                .size = sizeof head + size,
                                .data_size = size,
                                .process = process};
    buffer_bytes(out, &head, sizeof head);
    buffer_bytes(out, data, size);
}

void raw_heap_write(const struct raw_heap *raw, struct buffer *out)
{
    struct raw_heap_header header = {.magic = RAW_HEAP_MAGIC, .version = RAW_HEAP_VERSION};
    buffer_zeros(out, sizeof header);
    for (size_t i = 0; i < raw->processes.count; i++) {
        const struct raw_heap_process *process = &raw->processes.items[i];
        uint64_t offset = out->size;
        write_extent(out, EXTENT_PROCESS, offset, &process->record, sizeof process->record);
        for (enum extent_kind table = 0; table < EXTENT_BLOCKS; table++)
            write_extent(out, table, offset, process->tables[table].data,
                         process->tables[table].size);
    }
    header.claimed = header.reserved = out->size;
    memcpy(out->data, &header, sizeof header);
}

struct raw_heap_totals raw_heap_totals(const struct raw_heap *raw)
{
    struct raw_heap_totals totals = {0};
    for (size_t i = 0; i < raw->processes.count; i++) {
        const struct raw_heap_process *process = &raw->processes.items[i];
        const struct recorded_context *contexts =
            (const void *)process->tables[EXTENT_CONTEXTS].data;
        for (uint32_t j = 0; j < process->record.counts[EXTENT_CONTEXTS]; j++) {
            totals.count += contexts[j].count;
            totals.size += contexts[j].size.total;
            totals.unfreed_count += contexts[j].live_count;
            totals.unfreed_size += contexts[j].live_size;
        }
        totals.peak_size = MAXIMUM(totals.peak_size, process->record.peak_size);
        totals.process_count += !process->was_replaced;
        totals.unfinished_count += raw_heap_process_is_unfinished(process);
        totals.has_accesses |= (process->record.flags & PROCESS_COUNTS_ACCESSES) != 0;
        totals.is_incomplete |= (process->record.flags & PROCESS_INCOMPLETE) != 0;
    }
    return totals;
}
