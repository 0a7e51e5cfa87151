#include "profile/call_trees.h"

#include "base/bytes.h"
#include "profile/heap/select.h"

#include <inttypes.h>
#include <stdio.h>

/* The chosen event has the first two metrics. Each other event gets one, while there is room.
 * Returns each event's metric, or NO_INDEX; the caller frees it. */
static uint32_t *add_perf_metrics(struct call_tree *tree, const struct perf_profile *profile)
{
    const char *name = profile->event_name;
    call_tree_add_metric(
        tree,
        profile->events.items[profile->event].counts_time
            ? (struct metric){"cpu", "nanoseconds", "CPU time"}
            : (struct metric){"events", "count", arena_string(&tree->arena, name, strlen(name))});
    call_tree_add_metric(tree, (struct metric){"samples", "count", "Samples"});
    uint32_t *metrics = ALLOCATE(uint32_t, profile->events.count);
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const struct perf_event_total *event = &profile->events.items[i];
        metrics[i] = i == profile->event ? 0 : NO_INDEX;
        if (i == profile->event || event->summed_with != i || event->samples == 0 ||
            !profile->options.with_all_events)
            continue;
        if (tree->metric_count == METRIC_LIMIT) {
            VECTOR_PUSH(&tree->warnings,
                        format_string("the event %s is left out; --event selects it", event->name));
            continue;
        }
        name = arena_string(&tree->arena, event->name, strlen(event->name));
        metrics[i] = (uint32_t)tree->metric_count;
        call_tree_add_metric(
            tree, (struct metric){name, event->counts_time ? "nanoseconds" : "count", name});
    }
    return metrics;
}

void call_tree_of_perf(struct call_tree *tree, const struct perf_profile *profile,
                       const struct perf_names *names)
{
    uint32_t *metrics = add_perf_metrics(tree, profile);
    for (size_t i = 0; i < profile->threads.count; i++)
        call_tree_add_thread(tree, profile->threads.items[i]);
    for (size_t i = 0; i < profile->warnings.count; i++) {
        const struct error *warning = &profile->warnings.items[i];
        VECTOR_PUSH(&tree->warnings, format_string("%s: %s", warning->file, warning->cause));
    }
    struct tree_node *frames = ALLOCATE(struct tree_node, profile->places.count);
    for (size_t i = 0; i < profile->places.count; i++) {
        const struct perf_function *function =
            &names->functions.items[names->function_of_place.items[i]];
        uint32_t index = names->line_of_place.items[i];
        struct perf_line line =
            index == NO_INDEX ? (struct perf_line){.file = ""} : names->lines.items[index];
        /* Nameless code is told apart by its file. */
        bool nameless = !function->is_named && function->module[0] != '[';
        char *label = nameless ? format_string("[%s]", basename(function->module)) : NULL;
        const char *name = function->is_named ? function->name : label ? label : function->module;
        frames[i].function =
            call_tree_function(tree, (struct tree_function){name, function->module, line.file});
        frames[i].line = line.line;
        free(label);
    }
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct perf_stack *stack = &profile->stacks.items[i];
        if (metrics[stack->event] == NO_INDEX)
            continue;
        uint32_t node = NO_INDEX;
        for (uint32_t depth = stack->depth; depth-- > 0;) {
            struct tree_node frame = frames[stack->places[depth]];
            frame.caller = node;
            node = call_tree_node(tree, frame);
        }
        uint64_t values[METRIC_LIMIT] = {[1] = stack->event == profile->event ? stack->tally.samples
                                                                              : 0};
        values[metrics[stack->event]] = stack->tally.weight;
        call_tree_add(tree, node, values);
        call_tree_add_share(tree, (struct tree_share){node, stack->thread}, values);
    }
    free(metrics);
    free(frames);
}

static const struct {
    enum heap_field field;
    struct metric metric;
} HEAP_METRICS[] = {
    {HEAP_TOTAL_SIZE, {"alloc_space", "bytes", "Allocated"}},
    {HEAP_ALLOC_COUNT, {"alloc_objects", "count", "Allocations"}},
    {HEAP_UNFREED_SIZE, {"inuse_space", "bytes", "Never freed"}},
    {HEAP_UNFREED_COUNT, {"inuse_objects", "count", "Unfreed blocks"}},
    {HEAP_SHORT_LIVED_COUNT, {"short_lived", "count", "Short-lived"}},
    {HEAP_TOTAL_ACCESSES, {"accesses", "count", "Accesses"}},
    {HEAP_AT_PEAK_SIZE, {"peak_space", "bytes", "Live at the peak"}},
};

static bool has_figure(const struct heap_profile *profile, enum heap_field field)
{
    return field == HEAP_TOTAL_SIZE || ((profile->fields & HEAP_BIT(field)) &&
                                        !(field == HEAP_TOTAL_ACCESSES && profile->lacks_accesses));
}

static uint32_t add_heap_function(struct call_tree *tree, const struct heap_function *function)
{
    char guid[32];
    snprintf(guid, sizeof guid, "0x%016" PRIx64, function->guid);
    return call_tree_function(tree,
                              (struct tree_function){function->name ? function->name : guid, "",
                                                     function->file ? function->file : ""});
}

void call_tree_of_heap(struct call_tree *tree, const struct heap_profile *profile)
{
    enum heap_field fields[METRIC_LIMIT] = {0};
    for (size_t i = 0; i < COUNT_OF(HEAP_METRICS); i++) {
        if (!has_figure(profile, HEAP_METRICS[i].field))
            continue;
        fields[tree->metric_count] = HEAP_METRICS[i].field;
        call_tree_add_metric(tree, HEAP_METRICS[i].metric);
    }
    uint32_t *functions = ALLOCATE(uint32_t, profile->functions.count);
    for (size_t i = 0; i < profile->functions.count; i++)
        functions[i] = add_heap_function(tree, &profile->functions.items[i]);
    uint32_t *nodes = ALLOCATE(uint32_t, profile->stacks.count);
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct heap_frame *frame = heap_top_frame(profile, i);
        uint32_t caller = profile->stacks.items[i].caller,
                 start = profile->functions.items[frame->function].line;
        nodes[i] =
            call_tree_node(tree, (struct tree_node){caller == NO_INDEX ? NO_INDEX : nodes[caller],
                                                    functions[frame->function],
                                                    start ? start + frame->line_offset : 0});
    }
    for (size_t i = 0; i < profile->history.threads.count; i++)
        call_tree_add_thread(tree, profile->history.threads.items[i]);
    uint32_t *shares = ALLOCATE(uint32_t, profile->sites.count);
    u32_vector contexts = heap_list_contexts(profile);
    for (size_t i = 0; i < contexts.count; i++) {
        const struct heap_site *site = &profile->sites.items[contexts.items[i]];
        uint64_t values[METRIC_LIMIT];
        for (size_t metric = 0; metric < METRIC_LIMIT; metric++)
            values[metric] = site->stats.of[fields[metric]];
        call_tree_add(tree, nodes[site->stack], values);
        if (tree->threads.count == 0 || site->thread == NO_INDEX)
            continue;
        for (size_t metric = 0; metric < METRIC_LIMIT; metric++)
            if (fields[metric] == HEAP_AT_PEAK_SIZE)
                values[metric] = site->stats.of[HEAP_AT_OWN_PEAK_SIZE];
        shares[contexts.items[i]] = call_tree_add_share(
            tree, (struct tree_share){nodes[site->stack], site->thread}, values);
    }
    tree->peak_size = profile->peak_size;
    tree->warnings = heap_losses_describe(&profile->losses);
    tree->timeline = heap_make_timeline(profile);
    for (size_t i = 0; i < tree->timeline.spans.count; i++)
        tree->timeline.spans.items[i].owner = shares[tree->timeline.spans.items[i].owner];
    free(shares);
    VECTOR_FREE(&contexts);
    free(nodes);
    free(functions);
}

/* A static function's name begins with its file's and ';' or, before LLVM 18, ':'. */
static const char *without_file(const char *name)
{
    const char *separator = name + strcspn(name, ";:");
    bool has_file = *separator && separator[1] && memchr(name, '.', (size_t)(separator - name));
    return has_file ? separator + 1 : name;
}

void call_tree_of_llvm_counters(struct call_tree *tree, const struct llvm_profile *profile)
{
    call_tree_add_metric(tree, (struct metric){"counts", "count", "Counts"});
    bool has_both = llvm_has_both_passes(profile);
    if (has_both)
        call_tree_add_metric(tree,
                             (struct metric){"cs_counts", "count", "Context-sensitive counts"});
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct llvm_function *function = &profile->functions.items[i];
        uint64_t sum = 0;
        for (uint32_t k = 0; k < function->counter_count; k++)
            sum = add_saturating(sum, function->counters[k]);
        if (sum == 0 || llvm_is_pseudo(function))
            continue;
        const char *symbol = without_file(function->name);
        int length = symbol > function->name ? (int)(symbol - function->name) - 1 : 0;
        char *file = format_string("%.*s", length, function->name);
        uint32_t index = call_tree_function(tree, (struct tree_function){symbol, file, file});
        uint64_t values[2] = {0};
        values[has_both && llvm_is_context_sensitive(profile, function)] = sum;
        call_tree_add(tree, call_tree_node(tree, (struct tree_node){NO_INDEX, index, 0}), values);
        free(file);
    }
}
