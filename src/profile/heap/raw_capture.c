/* From a raw heap profile to the form that every heap profile is symbolized from. */
#include "base/table.h"
#include "profile/heap/raw.h"
#include "profile/heap/stats.h"

struct module_search {
    const struct recorded_module *wanted;
    VECTOR(const struct recorded_module *) seen;
    struct table index;
};

static bool is_wanted_module(const void *context, uint32_t index)
{
    const struct module_search *search = context;
    return memcmp(search->seen.items[index], search->wanted, sizeof *search->wanted) == 0;
}

/* The processes of one raw heap profile mostly have the same modules. */
static uint32_t intern_module(struct module_search *search, const struct recorded_module *module,
                              struct heap_capture *capture)
{
    search->wanted = module;
    uint32_t next = (uint32_t)search->seen.count;
    uint32_t index = table_intern_hashed(&search->index, hash_bytes(module, sizeof *module), next,
                                         is_wanted_module, search);
    if (index != next)
        return index;
    VECTOR_PUSH(&search->seen, module);
    size_t length = strlen(module->path);
    struct heap_module added = {.path = length ? arena_string(&capture->arena, module->path, length)
                                               : NULL,
                                .build_id_size = module->build_id_size,
                                .is_program = module->is_program};
    memcpy(added.build_id, module->build_id, module->build_id_size);
    VECTOR_PUSH(&capture->modules, added);
    return index;
}

static void set_aggregate(struct heap_stats *stats, enum heap_field total,
                          struct aggregate aggregate)
{
    stats->of[total] = aggregate.total;
    stats->of[total + 1] = aggregate.least;
    stats->of[total + 2] = aggregate.most;
}

static struct heap_stats stats_of(const struct recorded_context *context, bool has_accesses)
{
    struct heap_stats stats = {.of = {
                                   [HEAP_ALLOC_COUNT] = context->count,
                                   [HEAP_ALLOC_TIME] = context->born,
                                   [HEAP_FREE_TIME] = context->died,
                                   [HEAP_OVERLAP_COUNT] = context->overlaps,
                                   [HEAP_PEAK_SIZE] = context->peak_size,
                                   [HEAP_SHORT_LIVED_COUNT] = context->short_lived,
                                   [HEAP_UNFREED_COUNT] = context->live_count,
                                   [HEAP_UNFREED_SIZE] = context->live_size,
                               }};
    set_aggregate(&stats, HEAP_TOTAL_SIZE, context->size);
    set_aggregate(&stats, HEAP_TOTAL_LIFETIME, context->lifetime);
    set_aggregate(&stats, HEAP_TOTAL_ACCESSES, context->accesses);
    set_aggregate(&stats, HEAP_TOTAL_DENSITY, context->density);
    set_aggregate(&stats, HEAP_TOTAL_LIFETIME_DENSITY, context->lifetime_density);
    /* As in a process that was not instrumented, beside one that was. */
    if (has_accesses && context->counted_count == 0)
        heap_stats_make_neutral(&stats);
    return stats;
}

static void add_process(const struct raw_heap_process *process, struct module_search *search,
                        struct heap_capture *capture)
{
    const uint32_t *counts = process->record.counts;
    const struct recorded_module *modules = (const void *)process->tables[EXTENT_MODULES].data;
    const struct recorded_frame *frames = (const void *)process->tables[EXTENT_FRAMES].data;
    const struct recorded_node *nodes = (const void *)process->tables[EXTENT_NODES].data;
    const struct recorded_context *contexts = (const void *)process->tables[EXTENT_CONTEXTS].data;

    uint32_t *module_indices = ALLOCATE(uint32_t, counts[EXTENT_MODULES]);
    for (uint32_t i = 0; i < counts[EXTENT_MODULES]; i++)
        module_indices[i] = intern_module(search, &modules[i], capture);
    uint32_t first_address = (uint32_t)capture->addresses.count;
    for (uint32_t i = 1; i < counts[EXTENT_FRAMES]; i++)
        VECTOR_PUSH(&capture->addresses,
                    (struct heap_address){frames[i].address, module_indices[frames[i].module]});
    free(module_indices);

    for (uint32_t i = 0; i < counts[EXTENT_CONTEXTS]; i++) {
        if (contexts[i].count == 0)
            continue;
        uint32_t stack[RAW_HEAP_DEPTH_LIMIT], depth = 0;
        for (uint32_t node = contexts[i].node; node; node = nodes[node].caller)
            stack[depth++] = first_address + nodes[node].frame - 1;
        if (depth == 0) { /* its allocations still belong in the totals */
            stack[depth++] = (uint32_t)capture->addresses.count;
            VECTOR_PUSH(&capture->addresses, (struct heap_address){0, HEAP_NO_MODULE});
        }
        VECTOR_PUSH(
            &capture->contexts,
            (struct heap_captured_context){arena_copy(&capture->arena, stack, depth, sizeof *stack),
                                           depth, stats_of(&contexts[i], capture->has_accesses)});
    }
}

bool raw_heap_read_capture(const struct file *file, struct heap_capture *capture, struct error *err)
{
    struct raw_heap raw = {0};
    struct module_search search = {0};
    bool ok = raw_heap_read(file, &raw, err);
    if (ok) {
        struct raw_heap_totals totals = raw_heap_totals(&raw);
        capture->has_accesses = totals.has_accesses;
        capture->peak_size = totals.peak_size;
        capture->process_count = totals.process_count;
        capture->unfinished_count = totals.unfinished_count;
    }
    for (size_t i = 0; ok && i < raw.processes.count; i++)
        add_process(&raw.processes.items[i], &search, capture);
    VECTOR_FREE(&search.seen);
    table_free(&search.index);
    raw_heap_free(&raw);
    return ok;
}
