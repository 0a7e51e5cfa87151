#include "profile/heap/raw_version_1.h"

enum { OLD_TABLE_COUNT = EXTENT_BLOCKS + 1, OLD_FLAG_INCOMPLETE = 4 };

struct old_process {
    struct pool_slot life;
    uint32_t id, flags;
    uint32_t counts[OLD_TABLE_COUNT];
    uint32_t latest_time;
    uint64_t live_size, peak_size;
};

struct old_context {
    uint32_t node, born, died, overlaps;
    uint64_t count, short_lived;
    uint64_t live_count, live_size, peak_size;
    uint64_t ended_count, counted_count;
    struct aggregate size, lifetime, accesses, density, lifetime_density;
};

_Static_assert(sizeof(struct old_process) == PROCESS_SIZE_IN_VERSION_1 &&
                   sizeof(struct old_context) == CONTEXT_SIZE_IN_VERSION_1,
               "file layout");

struct recorded_process raw_heap_upgrade_record(const uint8_t *data)
{
    struct old_process old;
    memcpy(&old, data, sizeof old);
    struct recorded_process record = {
        .life = old.life,
        .id = old.id,
        .flags = (old.flags & (PROCESS_COUNTS_ACCESSES | PROCESS_BYTE_COUNTERS)) | PROCESS_UPGRADED,
        .losses = old.flags & OLD_FLAG_INCOMPLETE ? LOSS_FILE_GROWTH : 0,
        .size = {old.live_size, old.peak_size},
        .latest_time = old.latest_time,
    };
    memcpy(record.counts, old.counts, sizeof old.counts);
    return record;
}

void raw_heap_upgrade_tables(struct raw_heap_process *process)
{
    struct buffer old_contexts = process->tables[EXTENT_CONTEXTS];
    process->tables[EXTENT_CONTEXTS] = (struct buffer){0};
    uint32_t *counts = process->record.counts;
    for (uint32_t i = 0; i < counts[EXTENT_CONTEXTS]; i++) {
        const struct old_context *old = (const struct old_context *)(void *)old_contexts.data + i;
        const struct recorded_context context = {
            .node = old->node,
            .count = old->count,
            .live_count = old->live_count,
            .live_size = old->live_size,
            .peak_size = old->peak_size,
            .size = old->size,
            .short_lived = old->short_lived,
            .total_lifetime = old->lifetime.total,
            .inverted_least_lifetime = old->ended_count ? ~(uint32_t)old->lifetime.least : 0,
            .most_lifetime = (uint32_t)old->lifetime.most,
            .born = old->born,
            .died = old->died,
            .overlaps = old->overlaps,
        };
        const struct recorded_accesses accesses = {old->counted_count, old->accesses, old->density,
                                                   old->lifetime_density};
        buffer_bytes(&process->tables[EXTENT_CONTEXTS], &context, sizeof context);
        buffer_bytes(&process->tables[EXTENT_ACCESSES], &accesses, sizeof accesses);
    }
    counts[EXTENT_ACCESSES] = counts[EXTENT_CONTEXTS];
    counts[EXTENT_THREADS] = 1;
    buffer_zeros(&process->tables[EXTENT_THREADS], sizeof(struct recorded_thread));
    buffer_free(&old_contexts);
}
