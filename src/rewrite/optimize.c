#include "rewrite/optimize.h"

#include "base/sort.h"
#include "rewrite/arrange.h"
#include "rewrite/arrivals.h"
#include "rewrite/budget.h"
#include "rewrite/flow.h"
#include "rewrite/fold.h"
#include "rewrite/refine.h"
#include "rewrite/sampled.h"
#include "rewrite/shortcuts.h"

#include "rewrite/vtables.h"

/* Measured: a byte pays for its room in the caches if it saves one taken branch in this share of
 * all executed instructions, and this many however short the profile is. */
static const double LEAST_WORTH = 4e-9, LEAST_SAVING = 8;

struct optimizer {
    struct rewrite *rw;
    struct program *program;
    struct optimize_report *report;
    u32_vector profiled; /* every function that the profile mentions */
    u64_vector entries;  /* for each of those */
    u32_vector analysed; /* those with a graph and a flow */
    u32_vector copied;   /* those with a copy of their own */
};

static struct function *function_in(const struct optimizer *o, const u32_vector *list, size_t index)
{
    return &o->program->functions.items[list->items[index]];
}

static bool check_profile(const struct optimizer *o, struct error *err)
{
    const struct edge_profile *profile = o->program->profile;
    uint8_t identity[IMAGE_IDENTITY_SIZE];
    image_identity(&o->program->image, identity);
    if (edge_profile_is_of_another(profile, identity))
        return FAIL(err, o->program->image.path, "instrument this binary, and train again",
                    "the profile is of another binary: of %s, whose code differs",
                    profile->binary_name);
    return profile->edges.count > 0 ||
           FAIL(err, o->program->image.path, "run the instrumented binary on a real input first",
                "the profile is empty: none of the binary's code ran");
}

/* The counts of a function that has no graph are known only from hone's own profiles. */
static bool is_counted(const struct optimizer *o, const struct function *function)
{
    const struct edge_profile *profile = o->program->profile;
    if (!profile->is_complete)
        return function->flow != NULL;
    for (unsigned part = 0; part < part_count(function); part++)
        if (edge_profile_function_at(profile, function_part(o->program, function, part)->address))
            return true;
    return false;
}

static void analyse(struct optimizer *o)
{
    const struct rewrite_settings *settings = o->rw->settings;
    find_profiled_functions(o->program, &o->profiled, &o->entries);
    for (size_t i = 0; i < o->profiled.count; i++) {
        struct function *function = function_in(o, &o->profiled, i);
        if (!function->reason && settings->has_function_limit &&
            o->analysed.count >= settings->function_limit)
            function->reason = REASON_OVER_LIMIT;
        if (!function->reason)
            VECTOR_PUSH(&o->analysed, o->profiled.items[i]);
    }
    build_graphs(o->program, &o->analysed);
    keep_functions_with_graphs(o->program, &o->analysed);
    share_live_flags(o->program, &o->analysed);
    size_t kept = 0;
    for (size_t i = 0; i < o->analysed.count; i++) {
        struct function *function = function_in(o, &o->analysed, i);
        if (o->program->profile->is_complete && !is_counted(o, function))
            function->reason = REASON_NOT_COUNTED;
        else
            o->analysed.items[kept++] = o->analysed.items[i];
    }
    o->analysed.count = kept;
    o->report->is_estimate = edge_profile_has_samples(o->program->profile);
    (o->report->is_estimate ? infer_flows : attach_flows)(o->program, &o->analysed);
}

/* Runs before folding and threading change the flows. */
static void describe_original(struct optimizer *o)
{
    for (size_t i = 0; i < o->profiled.count; i++) {
        const struct function *function = function_in(o, &o->profiled, i);
        const char *name = function_part(o->program, function, 0)->name;
        struct function_report entry = {
            name ? arena_string(&o->report->names, name, strlen(name)) : "",
            function_address(o->program, function), .calls = o->entries.items[i]};
        for (unsigned part = 0; part < part_count(function); part++) {
            const struct fragment *fragment = function_part(o->program, function, part);
            const struct profiled_function *profiled =
                edge_profile_function_at(o->program->profile, fragment->address);
            entry.size += fragment->size;
            entry.instructions += profiled ? (uint64_t)profiled->instructions : 0;
        }
        if (o->report->is_estimate) {
            entry.instructions = sampled_instructions(o->program, function);
            entry.calls = function->flow ? function->flow[0].arrivals : 0;
        }
        if (function->flow) {
            count_original(o->program, function, &o->report->before);
            if (o->rw->settings->counts_mix)
                count_mix(o->program, function, &o->report->mix);
            entry.instructions = executed_instructions(function);
            for (uint32_t k = 0; k < function->graph->block_count; k++)
                entry.executed_size +=
                    function->flow[k].count ? function->graph->blocks[k].size : 0;
        }
        entry.is_unmeasured = !o->report->is_estimate && !is_counted(o, function);
        VECTOR_PUSH(&o->report->functions, entry);
    }
}

static void choose_copies(struct optimizer *o)
{
    struct rewrite *rw = o->rw;
    if (rw->settings->folding == SWITCH_ON ||
        (rw->settings->folding == SWITCH_AUTO && !rw->keeps_lines))
        fold_functions(o->program, &o->analysed);
    for (size_t i = 0; i < o->analysed.count; i++)
        if (!function_in(o, &o->analysed, i)->folded_into)
            VECTOR_PUSH(&o->copied, o->analysed.items[i]);
    choose_extents(rw, &o->copied);
    size_t kept = 0;
    for (size_t i = 0; i < o->copied.count; i++)
        if (function_in(o, &o->copied, i)->extent != EXTENT_NONE)
            o->copied.items[kept++] = o->copied.items[i];
    o->copied.count = kept;
    for (size_t i = 0; i < kept; i++)
        rw->least_saving += (double)function_in(o, &o->copied, i)->instructions * LEAST_WORTH;
    rw->least_saving = MAXIMUM(rw->least_saving, LEAST_SAVING);
}

static bool jumps_to_original_labels(const struct function *function)
{
    const struct graph *graph = function->graph;
    for (uint32_t i = 0; i < graph->block_count; i++)
        if (function->flow[i].count > 0 && graph->blocks[i].exit != EXIT_INDIRECT_CALL &&
            block_is_probed(graph, &graph->blocks[i]))
            return true;
    return false;
}

/* A copy cannot go back to a block that a patch covers. */
static void require_patched_blocks(struct optimizer *o)
{
    for (size_t i = 0; i < o->rw->patches.count; i++) {
        const struct patch *patch = &o->rw->patches.items[i];
        struct function *patched = &o->program->functions.items[patch->function];
        const struct graph *graph = patched->graph;
        uint64_t start = graph->blocks[patch->block].address,
                 size = patch->address + patch->size - start;
        for (uint32_t k = patch->block;
             k < graph->block_count && graph->blocks[k].address - start < size; k++)
            representative(o->program, patched)->flow[k].extent = EXTENT_EXECUTED;
    }
}

static void patch_entries(struct optimizer *o)
{
    u32_vector patched = {0};
    bool *patches_labels = ALLOCATE(bool, o->analysed.count);
    for (size_t i = 0; i < o->analysed.count; i++) {
        struct function *function = function_in(o, &o->analysed, i);
        if (representative(o->program, function)->extent == EXTENT_NONE)
            continue;
        patches_labels[patched.count] = jumps_to_original_labels(function);
        VECTOR_PUSH(&patched, o->analysed.items[i]);
    }
    plan_patches(o->rw, &patched, patches_labels);
    require_patched_blocks(o);
    VECTOR_FREE(&patched);
    free(patches_labels);
}

static void plan(struct optimizer *o)
{
    struct rewrite *rw = o->rw;
    analyse(o);
    describe_original(o);
    choose_copies(o);
    patch_entries(o);
    for (size_t i = 0; !rw->keeps_lines && i < o->copied.count; i++)
        thread_jumps(function_in(o, &o->copied, i));
    arrange_blocks(rw, &o->copied);
    if (!rw->settings->keeps_slots)
        retarget_virtual_tables(rw);
    if (!rw->settings->keeps_calls)
        plan_shortcuts(rw, &o->copied);
    refine_copies(rw, &o->copied);
    measure_pieces(rw);
    arrange_pieces(rw);
    if (!rw->settings->shuffle_seed && !o->report->is_estimate)
        drop_costly_patches(rw, &o->analysed);
}

static void describe_function(struct optimizer *o, struct function *function,
                              struct function_report *entry)
{
    struct optimize_report *report = o->report;
    const struct function *copied = representative(o->program, function);
    report->profiled_instructions += entry->instructions;
    if (!copied->copy) {
        entry->reason = reason_text(copied->reason);
        if (function == copied && function->flow)
            count_original(o->program, function, &report->after);
        return;
    }
    report->optimized_instructions +=
        entry->instructions - scaled_count(entry->instructions, function->bypassing_share);
    if (function->bypassing_share > 0.5)
        entry->reason = reason_text(REASON_BYPASSED);
    entry->hot_address = copied->copy->pieces->address;
    if (function != copied) {
        entry->folded_into = function_address(o->program, copied);
        report->folded++;
        return;
    }
    for (const struct piece *piece = copied->copy->pieces;
         piece < copied->copy->pieces + copied->copy->piece_count; piece++)
        *(piece->tier == TIER_COLD ? &entry->cold_size : &entry->hot_size) += piece->size;
    report->hot_size += entry->hot_size;
    report->cold_size += entry->cold_size;
    report->copied++;
    count_outcome(o->rw, function, &report->after);
}

/* Callees that lie in no function. */
static void describe_unknown_code(struct optimizer *o)
{
    const struct edge_profile *profile = o->program->profile;
    struct optimize_report *report = o->report;
    struct table rows = {0};
    for (const struct edge *edge = profile->edges.items;
         edge < profile->edges.items + profile->edges.count; edge++) {
        if (edge->kind != EDGE_CALL || edge->to == ELSEWHERE || function_at(o->program, edge->to))
            continue;
        const Elf64_Shdr *section = image_section_at(&o->program->image, edge->to);
        if (!section || !section_is_code(section) || section_is_plt(&o->program->image, section))
            continue;
        uint32_t row = table_intern(&rows, edge->to, (uint32_t)report->functions.count);
        if (row == report->functions.count)
            VECTOR_PUSH(&report->functions,
                        (struct function_report){"", edge->to, .is_unmeasured = true,
                                                 .reason = reason_text(REASON_UNKNOWN_CODE)});
        report->functions.items[row].calls += (uint64_t)edge->count;
    }
    table_free(&rows);
}

static int compare_hottest_first(const void *left, const void *right)
{
    const struct function_report *a = left, *b = right;
    int order = compare_u64(MAXIMUM(b->instructions, b->calls), MAXIMUM(a->instructions, a->calls));
    return order ? order : compare_u64(a->address, b->address);
}

static void describe_result(struct optimizer *o)
{
    struct optimize_report *report = o->report;
    /* Samples give no call counts that this could compare. */
    if (!report->is_estimate)
        count_arrivals(o->rw, &o->analysed, &report->after);
    size_t kept = 0;
    for (size_t i = 0; i < o->profiled.count; i++) {
        describe_function(o, function_in(o, &o->profiled, i), &report->functions.items[i]);
        if (function_in(o, &o->profiled, i)->reason != REASON_STUB)
            report->functions.items[kept++] = report->functions.items[i];
    }
    report->functions.count = kept;
    describe_unknown_code(o);
    VECTOR_SORT(&report->functions, compare_hottest_first);
    for (size_t i = 0; i < report->functions.count; i++) {
        const struct function_report *function = &report->functions.items[i];
        report->unmeasured_functions += function->is_unmeasured;
        report->unmeasured_calls += function->is_unmeasured ? function->calls : 0;
    }
    report->coverage = measure_code_coverage(o->program);
    report->patches = o->rw->patches.count;
    count_stubs(o->rw, &report->hot_stubs, &report->cold_stubs);
    report->retargeted_slots = o->rw->slots.count;
    report->output_size = o->rw->output.size;
}

bool optimize_binary(struct rewrite *rw, const struct edge_profile *profile,
                     struct optimize_report *report, struct error *err)
{
    struct optimizer o = {.rw = rw, .program = &rw->program, .report = report};
    *report = (struct optimize_report){.processes = profile->processes,
                                       .unfinished = profile->unfinished,
                                       .input_size = rw->program.image.size};
    rw->program.profile = profile;
    bool ok = check_profile(&o, err);
    if (ok)
        plan(&o);
    ok = ok && place_pieces(rw, err) && place_constants(rw, 0) && emit_copies(rw, err) &&
         finish_output(rw, err);
    if (ok)
        describe_result(&o);
    VECTOR_FREE(&o.profiled);
    VECTOR_FREE(&o.entries);
    VECTOR_FREE(&o.analysed);
    VECTOR_FREE(&o.copied);
    return ok;
}

void optimize_report_free(struct optimize_report *report)
{
    VECTOR_FREE(&report->functions);
    arena_free(&report->names);
}
