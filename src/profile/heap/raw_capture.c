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

static struct heap_stats stats_of(const struct raw_heap_process *process, uint32_t index,
                                  bool has_accesses)
{
    const uint32_t *counts = process->record.counts;
    const struct recorded_context *contexts =
        RAW_HEAP_ITEMS(process, EXTENT_CONTEXTS, struct recorded_context);
    const struct recorded_context *context = &contexts[index];
    bool is_shared = context->all_threads && context->all_threads < counts[EXTENT_CONTEXTS];
    uint32_t inverted = context->inverted_least_lifetime;
    struct heap_stats stats = {
        .of = {
            [HEAP_ALLOC_COUNT] = context->count,
            [HEAP_ALLOC_TIME] = context->born,
            [HEAP_FREE_TIME] = context->died,
            [HEAP_TOTAL_LIFETIME] = context->total_lifetime,
            [HEAP_MIN_LIFETIME] = inverted ? ~inverted : 0,
            [HEAP_MAX_LIFETIME] = context->most_lifetime,
            [HEAP_OVERLAP_COUNT] = context->overlaps,
            [HEAP_PEAK_SIZE] = contexts[is_shared ? context->all_threads : index].peak_size,
            [HEAP_SHORT_LIVED_COUNT] = context->short_lived,
            [HEAP_UNFREED_COUNT] = context->live_count,
            [HEAP_UNFREED_SIZE] = context->live_size,
            [HEAP_AT_OWN_PEAK_SIZE] = context_size_at_peak(context, &process->record),
            [HEAP_THREAD_PEAK_SIZE] = context->peak_size,
        }};
    set_aggregate(&stats, HEAP_TOTAL_SIZE, context->size);
    struct recorded_accesses sums = {0};
    if (index < counts[EXTENT_ACCESSES])
        sums = RAW_HEAP_ITEMS(process, EXTENT_ACCESSES, struct recorded_accesses)[index];
    set_aggregate(&stats, HEAP_TOTAL_ACCESSES, sums.accesses);
    set_aggregate(&stats, HEAP_TOTAL_DENSITY, sums.density);
    set_aggregate(&stats, HEAP_TOTAL_LIFETIME_DENSITY, sums.lifetime_density);
    /* As in a process that was not instrumented, beside one that was. */
    if (has_accesses && sums.block_count == 0)
        heap_stats_make_neutral(&stats);
    return stats;
}

/* Returns the index of the address of its frame 1. */
static uint32_t add_addresses(const struct raw_heap_process *process, struct module_search *search,
                              struct heap_capture *capture)
{
    const uint32_t *counts = process->record.counts;
    const struct recorded_module *modules =
        RAW_HEAP_ITEMS(process, EXTENT_MODULES, struct recorded_module);
    const struct recorded_frame *frames =
        RAW_HEAP_ITEMS(process, EXTENT_FRAMES, struct recorded_frame);
    uint32_t *module_indices = ALLOCATE(uint32_t, counts[EXTENT_MODULES]);
    for (uint32_t i = 0; i < counts[EXTENT_MODULES]; i++)
        module_indices[i] = intern_module(search, &modules[i], capture);
    uint32_t first = (uint32_t)capture->addresses.count;
    for (uint32_t i = 1; i < counts[EXTENT_FRAMES]; i++)
        VECTOR_PUSH(&capture->addresses,
                    (struct heap_address){frames[i].address, module_indices[frames[i].module]});
    free(module_indices);
    return first;
}

static const char *keep_name(struct heap_capture *capture, const char *name)
{
    return arena_string(&capture->arena, name, strnlen(name, THREAD_NAME_SIZE));
}

/* Adds the process, and returns the index of each of its threads. Only the unknown thread may have
 * no allocations, and it is then left out unless it is the only one. */
static uint32_t *add_threads(const struct raw_heap_process *process, struct heap_capture *capture)
{
    const struct recorded_process *record = &process->record;
    const struct recorded_context *contexts =
        RAW_HEAP_ITEMS(process, EXTENT_CONTEXTS, struct recorded_context);
    const struct recorded_thread *threads =
        RAW_HEAP_ITEMS(process, EXTENT_THREADS, struct recorded_thread);
    struct heap_history *history = &capture->history;
    uint32_t count = record->counts[EXTENT_THREADS], *indices = ALLOCATE(uint32_t, count);
    bool has_unknown = count == 1;
    for (uint32_t i = 0; i < record->counts[EXTENT_CONTEXTS]; i++)
        has_unknown |= contexts[i].thread == 0 && contexts[i].count;
    const char *process_name = keep_name(capture, record->name);
    for (uint32_t i = !has_unknown; i < count; i++) {
        indices[i] = (uint32_t)history->threads.count;
        VECTOR_PUSH(&history->threads,
                    (struct profile_thread){(uint32_t)history->processes.count, record->id,
                                            threads[i].id, process_name,
                                            keep_name(capture, threads[i].name)});
    }
    VECTOR_PUSH(&history->processes,
                (struct heap_process){.start_time = record->start_time,
                                      .duration = MAXIMUM(record->latest_time, record->peak_time),
                                      .peak_time = record->peak_time,
                                      .peak_size = record->size.peak,
                                      .is_unfinished = raw_heap_process_is_unfinished(process),
                                      .was_replaced = record->flags & PROCESS_REPLACED});
    return indices;
}

/* Allocations without a stack still belong in the totals, so they get a frame that says so. */
static void add_context(struct heap_capture *capture, uint32_t *stack, uint32_t depth,
                        uint32_t thread, const struct heap_stats *stats)
{
    if (depth == 0) {
        stack[depth++] = (uint32_t)capture->addresses.count;
        VECTOR_PUSH(&capture->addresses, (struct heap_address){0, HEAP_NO_MODULE});
    }
    VECTOR_PUSH(&capture->contexts, (struct heap_captured_context){
                                        arena_copy(&capture->arena, stack, depth, sizeof *stack),
                                        depth, thread, *stats});
}

/* `owners` has each recorded context's index in the capture, or NO_INDEX. */
static void add_spans(const struct raw_heap_process *process, const uint32_t *owners,
                      struct heap_history *history)
{
    const uint32_t *counts = process->record.counts;
    const struct recorded_context *contexts =
        RAW_HEAP_ITEMS(process, EXTENT_CONTEXTS, struct recorded_context);
    const struct recorded_span *spans = RAW_HEAP_ITEMS(process, EXTENT_SPANS, struct recorded_span);
    for (uint32_t i = 0; i < counts[EXTENT_SPANS]; i++) {
        struct recorded_span span = spans[i];
        if (span.size && span.context < counts[EXTENT_CONTEXTS] && owners[span.context] != NO_INDEX)
            VECTOR_PUSH(&history->spans,
                        (struct heap_span){span.size, owners[span.context], span.from,
                                           MINIMUM(span.to, contexts[span.context].changed)});
    }
    for (uint32_t i = 0; i < counts[EXTENT_CONTEXTS]; i++)
        if (contexts[i].live_size && owners[i] != NO_INDEX)
            VECTOR_PUSH(&history->spans, (struct heap_span){contexts[i].live_size, owners[i],
                                                            contexts[i].changed, UINT32_MAX});
}

static void add_process(const struct raw_heap_process *process, bool has_the_peak,
                        struct module_search *search, struct heap_capture *capture)
{
    const struct recorded_node *nodes = RAW_HEAP_ITEMS(process, EXTENT_NODES, struct recorded_node);
    const struct recorded_context *contexts =
        RAW_HEAP_ITEMS(process, EXTENT_CONTEXTS, struct recorded_context);
    uint32_t first_address = add_addresses(process, search, capture);
    uint32_t *threads = add_threads(process, capture);
    uint32_t count = process->record.counts[EXTENT_CONTEXTS], *owners = ALLOCATE(uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        owners[i] = contexts[i].count ? (uint32_t)capture->contexts.count : NO_INDEX;
        if (owners[i] == NO_INDEX)
            continue;
        uint32_t stack[RAW_HEAP_DEPTH_LIMIT], depth = 0;
        for (uint32_t node = contexts[i].node; node; node = nodes[node].caller)
            stack[depth++] = first_address + nodes[node].frame - 1;
        struct heap_stats stats = stats_of(process, i, capture->has_accesses);
        stats.of[HEAP_AT_PEAK_SIZE] = has_the_peak ? stats.of[HEAP_AT_OWN_PEAK_SIZE] : 0;
        add_context(capture, stack, depth, threads[contexts[i].thread], &stats);
    }
    add_spans(process, owners, &capture->history);
    if (process->record.flags & PROCESS_UPGRADED)
        capture->fields = HEAP_FIELDS_UP_TO(HEAP_UNFREED_SIZE);
    free(owners);
    free(threads);
}

static void add_unrecorded(const struct unrecorded_totals *totals, struct heap_capture *capture)
{
    struct heap_stats stats = {
        .of = {[HEAP_ALLOC_COUNT] = totals->count, [HEAP_TOTAL_SIZE] = totals->size}};
    heap_stats_make_neutral(&stats);
    uint32_t stack[1];
    if (totals->count)
        add_context(capture, stack, 0, NO_INDEX, &stats);
}

bool raw_heap_read_capture(const struct file *file, struct heap_capture *capture, struct error *err)
{
    struct raw_heap raw = {0};
    struct module_search search = {0};
    bool ok = raw_heap_read(file, &raw, err);
    if (ok) {
        struct raw_heap_totals totals = raw_heap_totals(&raw);
        capture->fields = HEAP_FIELDS_UP_TO(HEAP_FIELD_END - 1);
        capture->has_accesses = totals.has_accesses;
        capture->peak_size = totals.peak_size;
        capture->process_count = totals.process_count;
        capture->unfinished_count = totals.unfinished_count;
        capture->losses = totals.losses;
        add_unrecorded(&raw.unrecorded, capture);
    }
    bool has_seen_peak = false;
    for (size_t i = 0; ok && i < raw.processes.count; i++) {
        bool is_largest = raw.processes.items[i].record.size.peak == capture->peak_size;
        add_process(&raw.processes.items[i], is_largest && !has_seen_peak, &search, capture);
        has_seen_peak |= is_largest;
    }
    VECTOR_FREE(&search.seen);
    table_free(&search.index);
    raw_heap_free(&raw);
    return ok;
}
