#include "profile/heap/raw.h"

#include "base/cursor.h"
#include "base/table.h"
#include "profile/encoding/source.h"
#include "profile/heap/raw_version_1.h"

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

static bool read_header(const struct file *file, struct raw_heap *raw, size_t *size,
                        struct error *err)
{
    struct raw_heap_header header = {0};
    if (file->size < SHORT_HEADER_SIZE || !is_raw_heap(file->data, file->size))
        return DAMAGED(err, file, file->data, "the header of a heap profile is missing");
    memcpy(&header, file->data, MINIMUM(sizeof header, file->size));
    if (header.version - 1 >= RAW_HEAP_VERSION)
        return FAIL(err, file->path, "read it with the release of hone that wrote it",
                    "the heap profile has version %" PRIu32 ", and this hone reads 1 to %d",
                    header.version, RAW_HEAP_VERSION);
    *size = header.has_unrecorded ? sizeof header : SHORT_HEADER_SIZE;
    if (header.has_unrecorded)
        raw->unrecorded = header.unrecorded;
    return MAXIMUM(header.reserved, *size) <= file->size ||
           DAMAGED(err, file, file->data + file->size,
                   "the file ends, but it was %" PRIu64 " bytes long",
                   MAXIMUM(header.reserved, *size));
}

static bool extent_is_sound(const struct extent *head, size_t room)
{
    bool has_its_size = head->kind == EXTENT_PROCESS
                            ? head->data_size == PROCESS_SIZE_IN_VERSION_1 ||
                                  head->data_size == sizeof(struct recorded_process)
                            : head->kind != EXTENT_COUNTERS || head->data_size >= COUNTED_RANGE / 8;
    return head->magic == EXTENT_MAGIC && head->kind < EXTENT_KINDS && head->size <= room &&
           (head->size | head->data_offset) % 8 == 0 && head->data_offset >= sizeof *head &&
           range_fits(head->data_offset, head->data_size, head->size) && has_its_size;
}

static bool gather_extents(const struct file *file, size_t start, process_extents_vector *owners,
                           struct error *err)
{
    struct table by_offset = {0};
    bool ok = true;
    for (size_t at = start; ok && file->size - at >= 8;) {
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
                       size_t item_size, struct buffer *out)
{
    size_t wanted = count * item_size;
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
        if (contexts[i].node >= counts[EXTENT_NODES] ||
            contexts[i].thread >= counts[EXTENT_THREADS])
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
    struct recorded_context *contexts =
        RAW_HEAP_ITEMS(process, EXTENT_CONTEXTS, struct recorded_context);
    struct recorded_accesses *sums =
        RAW_HEAP_ITEMS(process, EXTENT_ACCESSES, struct recorded_accesses);
    const uint32_t *counts = process->record.counts;
    struct counters counters = find_counters(owner, process->record.flags);
    for (size_t i = 0; i < owner->extents.count; i++) {
        const struct found_extent *extent = &owner->extents.items[i];
        struct recorded_block block;
        if (extent->head.kind != EXTENT_BLOCKS || extent->head.first >= counts[EXTENT_BLOCKS])
            continue;
        size_t count = MINIMUM(extent->head.data_size / sizeof block,
                               counts[EXTENT_BLOCKS] - extent->head.first);
        for (size_t j = 0; j < count; j++) {
            memcpy(&block, data_of(extent) + j * sizeof block, sizeof block);
            if (!block.address || block.context >= counts[EXTENT_CONTEXTS])
                continue;
            uint32_t died = MAXIMUM(process->record.latest_time, block.born);
            uint64_t accesses = 0;
            context_add_lifetime(&contexts[block.context], block.born, died);
            if (block.counted && block.context < counts[EXTENT_ACCESSES] &&
                sum_accesses(&counters, &block, &accesses))
                accesses_add_block(&sums[block.context], &block, died, accesses);
        }
    }
    table_free(&counters.by_range);
}

/* Without its table of blocks the process saw no more frees, so what is left is not a leak. */
static void forget_live_blocks(struct raw_heap_process *process)
{
    struct recorded_context *contexts =
        RAW_HEAP_ITEMS(process, EXTENT_CONTEXTS, struct recorded_context);
    for (uint32_t i = 0; i < process->record.counts[EXTENT_CONTEXTS]; i++) {
        contexts[i].size_at_peak = context_size_at_peak(&contexts[i], &process->record);
        contexts[i].seen_peak = process->record.size.peak;
        contexts[i].live_count = contexts[i].live_size = 0;
    }
}

/* A running process adds an item before any that refers to it. So reading the counts in the other
 * order gives tables whose references all hold. */
static void read_record(const uint8_t *data, struct recorded_process *record)
{
    static const enum extent_kind order[] = {EXTENT_CONTEXTS, EXTENT_THREADS, EXTENT_NODES,
                                             EXTENT_FRAMES, EXTENT_MODULES};
    memcpy(record, data, sizeof *record);
    const volatile uint32_t *counts =
        (const void *)(data + offsetof(struct recorded_process, counts));
    for (size_t i = 0; i < COUNT_OF(order); i++)
        record->counts[order[i]] = __atomic_load_n(&counts[order[i]], __ATOMIC_ACQUIRE);
}

static bool read_process(const struct file *file, const struct process_extents *owner,
                         struct raw_heap_process *process, struct error *err)
{
    const struct found_extent *first = &owner->extents.items[0];
    struct recorded_process *record = &process->record;
    bool is_old = first->head.data_size == PROCESS_SIZE_IN_VERSION_1;
    if (is_old)
        *record = raw_heap_upgrade_record(data_of(first));
    else
        read_record(data_of(first), record);
    for (enum extent_kind table = 0; table < EXTENT_KINDS; table++) {
        size_t item_size = is_old && table == EXTENT_CONTEXTS ? CONTEXT_SIZE_IN_VERSION_1
                                                              : recorded_item_size(table);
        if (item_size && table != EXTENT_BLOCKS &&
            !copy_table(owner, table, record->counts[table], item_size, &process->tables[table]))
            return DAMAGED(err, file, owner->start, "a table of this process is missing");
    }
    if (is_old)
        raw_heap_upgrade_tables(process);
    const char *wrong = check_references(process);
    if (wrong || record->start_time > INT64_MAX)
        return DAMAGED(err, file, owner->start, "the %s of this process make no sense",
                       wrong ?: "times");
    end_live_blocks(owner, process);
    record->counts[EXTENT_BLOCKS] = 0;
    if (record->losses & LOSS_TRACKING_ENDED)
        forget_live_blocks(process);
    return true;
}

/* An unfinished process has called exec if a later one has its id. */
static void find_replaced(struct raw_heap *raw)
{
    struct table later = {0};
    for (uint32_t i = (uint32_t)raw->processes.count; i-- > 0;) {
        struct recorded_process *record = &raw->processes.items[i].record;
        bool has_later = table_intern(&later, record->id, i) != i;
        if (has_later && record->life.finished == 0 && !(record->flags & PROCESS_CLOSED))
            record->flags |= PROCESS_REPLACED;
        record->flags |= PROCESS_CLOSED;
    }
    table_free(&later);
}

bool raw_heap_read(const struct file *file, struct raw_heap *raw, struct error *err)
{
    process_extents_vector owners = {0};
    size_t start = 0;
    bool ok = read_header(file, raw, &start, err) && gather_extents(file, start, &owners, err);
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
        for (enum extent_kind table = 0; table < EXTENT_KINDS; table++)
            buffer_free(&raw->processes.items[i].tables[table]);
    VECTOR_FREE(&raw->processes);
}

struct writer {
    raw_heap_sink *write; /* NULL only measures */
    void *context;
    uint64_t offset;
};

static void write_extent(struct writer *out, enum extent_kind kind, uint64_t process,
                         const void *data, size_t size)
{
    const struct extent head = {.magic = EXTENT_MAGIC,
                                .kind = kind,
                                .data_offset = sizeof head,
                                .size = sizeof head + size,
                                .data_size = size,
                                .process = process};
    if (out->write) {
        out->write(out->context, &head, sizeof head);
        out->write(out->context, data, size);
    }
    out->offset += head.size;
}

static uint64_t write_processes(const struct raw_heap *raw, raw_heap_sink *write, void *context)
{
    struct writer out = {write, context, sizeof(struct raw_heap_header)};
    for (size_t i = 0; i < raw->processes.count; i++) {
        const struct raw_heap_process *process = &raw->processes.items[i];
        uint64_t offset = out.offset;
        write_extent(&out, EXTENT_PROCESS, offset, &process->record, sizeof process->record);
        for (enum extent_kind table = 0; table < EXTENT_KINDS; table++)
            if (process->tables[table].size)
                write_extent(&out, table, offset, process->tables[table].data,
                             process->tables[table].size);
    }
    return out.offset;
}

uint64_t raw_heap_size(const struct raw_heap *raw)
{
    return write_processes(raw, NULL, NULL);
}

void raw_heap_write(const struct raw_heap *raw, raw_heap_sink *write, void *context)
{
    uint64_t size = raw_heap_size(raw);
    const struct raw_heap_header header = {RAW_HEAP_MAGIC, RAW_HEAP_VERSION, true, size,
                                           size,           raw->unrecorded};
    write(context, &header, sizeof header);
    write_processes(raw, write, context);
}

struct raw_heap_totals raw_heap_totals(const struct raw_heap *raw)
{
    const struct unrecorded_totals *unrecorded = &raw->unrecorded;
    struct raw_heap_totals totals = {
        .count = unrecorded->count,
        .size = unrecorded->size,
        .process_count = unrecorded->process_count,
        .losses = {.kinds = (unrecorded->process_count ? LOSS_UNRECORDED : 0U) |
                            (unrecorded->awaited_programs ? LOSS_PROGRAMS : 0U),
                   .unrecorded_error = unrecorded->error,
                   .unrecorded_processes = unrecorded->process_count,
                   .unrecorded_allocations = unrecorded->count},
    };
    for (size_t i = 0; i < raw->processes.count; i++) {
        const struct raw_heap_process *process = &raw->processes.items[i];
        const struct recorded_process *record = &process->record;
        const struct recorded_context *contexts =
            RAW_HEAP_ITEMS(process, EXTENT_CONTEXTS, struct recorded_context);
        for (uint32_t j = 0; j < record->counts[EXTENT_CONTEXTS]; j++) {
            totals.count += contexts[j].count;
            totals.size += contexts[j].size.total;
            totals.unfreed_count += contexts[j].live_count;
            totals.unfreed_size += contexts[j].count ? contexts[j].live_size : 0;
        }
        totals.peak_size = MAXIMUM(totals.peak_size, record->size.peak);
        totals.process_count += !(record->flags & PROCESS_REPLACED);
        totals.unfinished_count += raw_heap_process_is_unfinished(process);
        totals.has_accesses |= (record->flags & PROCESS_COUNTS_ACCESSES) != 0;
        heap_losses_add(&totals.losses,
                        &(struct heap_losses){record->losses, .growth_error = record->error});
    }
    return totals;
}
