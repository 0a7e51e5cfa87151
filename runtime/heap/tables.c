#include "tables.h"

#include "file.h"
#include "store/memory.h"

/* Leaves the higher block numbers to recorder.c. */
enum { INDEX_LIMIT = 1 << 29 };

/* Bit k is set if segment k of the block table is private memory. */
static uint32_t private_segments;

static uint64_t segment_size(enum extent_kind table, unsigned segment)
{
    return recorded_item_size(table) << (first_segment_bits(table) + segment);
}

bool tables_start(void)
{
    static const enum extent_kind tables[] = {EXTENT_THREADS, EXTENT_CONTEXTS, EXTENT_MODULES,
                                              EXTENT_FRAMES,  EXTENT_NODES,    EXTENT_BLOCKS,
                                              EXTENT_SPANS};
    enum { COUNT = sizeof tables / sizeof *tables };
    struct extent_request requests[1 + COUNT] = {
        {.kind = EXTENT_PROCESS, .data_size = sizeof *process->record}};
    for (size_t i = 0; i < COUNT; i++)
        requests[1 + i] =
            (struct extent_request){.kind = tables[i], .data_size = segment_size(tables[i], 0)};
    int error = file_add_extents(requests, 1 + COUNT);
    if (error) {
        file_add_unrecorded_process(error);
        return false;
    }
    private_segments = 0;
    process->record = (struct recorded_process *)requests[0].data;
    for (size_t i = 0; i < COUNT; i++) {
        process->tables[tables[i]].starts[0] = requests[1 + i].data;
        if (tables[i] != EXTENT_MODULES)
            table_add_item(tables[i]);
    }
    ((struct recorded_frame *)table_item(EXTENT_FRAMES, 0))->module = RECORDED_NO_MODULE;
    return true;
}

uint8_t *tables_add_extent(enum extent_kind kind, uint64_t first, uint64_t data_size,
                           uint8_t *address)
{
    if (process->record->losses & LOSS_FILE_GROWTH)
        return NULL;
    struct extent_request request = {kind, first, data_size, address};
    int error = file_add_extents(&request, 1);
    if (!error)
        return request.data;
    process->record->error = (uint32_t)-error;
    process_note_loss(LOSS_FILE_GROWTH);
    file_warn("cannot extend the heap profile", error, "it will be incomplete");
    return NULL;
}

static uint8_t *add_segment(enum extent_kind table, unsigned segment, uint32_t first)
{
    uint64_t size = segment_size(table, segment);
    uint8_t *start = tables_add_extent(table, first, size, NULL);
    if (start || table != EXTENT_BLOCKS || process->record->losses & LOSS_MEMORY)
        return start;
    /* Blocks that the file lacks still count for their contexts. */
    private_segments |= 1U << segment;
    return take_pages(size);
}

void *table_next_item(enum extent_kind table)
{
    uint32_t index = process->record->counts[table];
    unsigned bits = first_segment_bits(table);
    uint64_t position = index + (UINT64_C(1) << bits);
    if (position >= INDEX_LIMIT)
        return NULL;
    if ((position & (position - 1)) == 0) {
        unsigned segment = (unsigned)__builtin_ctzll(position) - bits;
        uint8_t **start = &process->tables[table].starts[segment];
        if (!*start && !(*start = add_segment(table, segment, index)))
            return NULL;
    }
    return table_item(table, index);
}

uint32_t table_add_item(enum extent_kind table)
{
    uint32_t index = process->record->counts[table];
    __atomic_store_n(&process->record->counts[table], index + 1, __ATOMIC_RELEASE);
    if (table == EXTENT_BLOCKS)
        __atomic_store_n(&process->block_count, index + 1, __ATOMIC_RELEASE);
    else if (table == EXTENT_ACCESSES)
        __atomic_store_n(&process->access_count, index + 1, __ATOMIC_RELEASE);
    return index;
}

uint32_t table_intern_item(struct hash_table **known, uint64_t key, enum extent_kind table,
                           const uint64_t *words, size_t word_count)
{
    bool found;
    if (!hash_table_reserve(known, sizeof(struct known_index), table == EXTENT_CONTEXTS)) {
        process_note_loss(LOSS_MEMORY);
        return 0;
    }
    struct known_index *entry = hash_table_find(*known, sizeof *entry, key, &found);
    uint64_t *place = found ? NULL : table_next_item(table);
    if (place) {
        for (size_t i = 0; i < word_count; i++)
            place[i] = words[i];
        entry->index = table_add_item(table);
        __atomic_store_n(&entry->key, key, __ATOMIC_RELEASE);
        (*known)->count++;
    }
    return entry->index;
}

void tables_release_blocks(void)
{
    process->block_count = 0;
    uint8_t **starts = process->tables[EXTENT_BLOCKS].starts;
    /* Segment 0 shares its mapping with the other tables. */
    for (unsigned segment = 1; segment < SEGMENT_LIMIT && starts[segment]; segment++) {
        if (private_segments >> segment & 1)
            return_pages(starts[segment], segment_size(EXTENT_BLOCKS, segment));
        else
            file_unmap_extent(starts[segment], segment_size(EXTENT_BLOCKS, segment));
        starts[segment] = NULL;
    }
}
