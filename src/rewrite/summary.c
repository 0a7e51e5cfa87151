/* What optimizing did to each function that ran, and what the profiled runs would now execute. */
#include "rewrite/summary.h"

#include "base/sort.h"
#include "rewrite/counts/samples.h"
#include "rewrite/emit/veneers.h"
#include "rewrite/plan/entry_counts.h"

struct summary {
    const struct rewrite *rw;
    struct optimize_report *report;
    /* For each function: its entries that stay in the original, because it has no patch. */
    uint64_t *bypassing_entries;
};

static uint64_t scaled_count(uint64_t count, float share)
{
    return share < 1 ? (uint64_t)((double)count * share) : count;
}

static void count_patch_jumps(struct summary *s)
{
    const struct plan *plan = &s->rw->plan;
    uint64_t jumps = 0, *entries = s->bypassing_entries = count_indirect_entries(plan, &jumps);
    for (size_t i = 0; i < plan->patches.count; i++)
        jumps += plan->patches.items[i].block == 0 ? entries[plan->patches.items[i].function] : 0;
    /* Any patch leads into the copy, also one at an address-taken block. */
    for (size_t i = 0; i < plan->patches.count; i++)
        entries[plan->patches.items[i].function] = 0;
    s->report->after.counts[STAT_PATCH_JUMPS] += jumps;
    s->report->after.counts[STAT_INSTRUCTIONS] += jumps;
    count_jump(&s->report->after, jumps);
}

static enum reason first_reason(const struct rewrite *rw, uint32_t index)
{
    const enum reason reasons[] = {rw->binary.functions.items[index].reason,
                                   rw->selection.reasons[index], rw->cfgs.reasons[index],
                                   representative(&rw->plan, &rw->plan.functions[index])->reason};
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (reasons[i])
            return reasons[i];
    return REASON_NONE;
}

/* Without a graph, only the profile can say how many instructions a function executed. */
static void describe_original(const struct summary *s, uint32_t index,
                              struct function_report *entry)
{
    const struct rewrite *rw = s->rw;
    const struct function *function = &rw->binary.functions.items[index];
    const struct cfg *cfg = rw->plan.functions[index].cfg;
    const struct block_counts *counts = rw->counts.of_function[index];
    entry->size = function_size(&rw->binary, function);
    if (cfg) {
        count_original(&rw->binary, cfg, counts, &s->report->before);
        if (rw->settings->counts_mix)
            count_mix(&rw->counts, index, &s->report->mix);
        entry->instructions = executed_instructions(cfg, counts);
        for (uint32_t i = 0; i < cfg->block_count; i++)
            entry->executed_size += counts[i].count ? cfg->blocks[i].size : 0;
    } else if (s->report->is_estimate) {
        entry->instructions = sampled_instructions(&rw->binary, rw->profile, function);
    } else {
        entry->is_unmeasured =
            !rw->profile->is_complete || !was_instrumented(&rw->binary, rw->profile, function);
        for (unsigned part = 0; part < part_count(function); part++) {
            const struct profiled_function *profiled = edge_profile_function_at(
                rw->profile, function_part(&rw->binary, function, part)->address);
            entry->instructions += profiled ? (uint64_t)profiled->instructions : 0;
        }
    }
    if (s->report->is_estimate)
        entry->calls = cfg ? counts[0].entries : 0;
}

/* The calls that bypass a copy execute what the original does. */
static void count_outcome(const struct summary *s, const struct planned_function *function,
                          float bypassing)
{
    struct statistics copy = {0}, original = {0};
    count_copy(&s->rw->emitter.placed, function, &copy);
    if (bypassing > 0)
        count_original(&s->rw->binary, function->cfg, function->origin_counts, &original);
    for (enum statistic i = 0; i < STAT_COUNT; i++)
        s->report->after.counts[i] += copy.counts[i] - scaled_count(copy.counts[i], bypassing) +
                                      scaled_count(original.counts[i], bypassing);
}

static void describe_copy(const struct summary *s, uint32_t index, struct function_report *entry)
{
    const struct rewrite *rw = s->rw;
    struct optimize_report *report = s->report;
    const struct planned_function *function = &rw->plan.functions[index],
                                  *copied = representative(&rw->plan, function);
    if (!copied->fragment_count) {
        entry->reason = reason_text(first_reason(rw, index));
        if (function == copied && function->cfg)
            count_original(&rw->binary, function->cfg, function->origin_counts, &report->after);
        return;
    }
    float bypassing =
        s->bypassing_entries && s->bypassing_entries[index]
            ? (float)s->bypassing_entries[index] / (float)function->origin_counts[0].entries
            : 0;
    report->optimized_instructions +=
        entry->instructions - scaled_count(entry->instructions, bypassing);
    if (bypassing > 0.5)
        entry->reason = reason_text(REASON_BYPASSED);
    entry->hot_address = fragment_address(&rw->emitter, copied->fragments);
    if (function != copied) {
        entry->folded_into = planned_address(copied);
        report->folded++;
        return;
    }
    for (const struct output_fragment *fragment = copied->fragments;
         fragment < copied->fragments + copied->fragment_count; fragment++)
        *(fragment->tier == TIER_COLD ? &entry->cold_size : &entry->hot_size) +=
            fragment_size(&rw->emitter, fragment);
    report->hot_size += entry->hot_size;
    report->cold_size += entry->cold_size;
    report->copied++;
    count_outcome(s, function, bypassing);
}

void summarize_profile(const struct rewrite *rw, struct optimize_report *report)
{
    report->is_estimate = rw->counts.is_estimate;
    for (size_t i = 0; i < rw->profiled.functions.count; i++) {
        uint32_t index = rw->profiled.functions.items[i];
        const struct function *function = &rw->binary.functions.items[index];
        if (function->reason == REASON_PLT)
            continue;
        const struct fragment *fragment = function_part(&rw->binary, function, 0);
        const char *name = fragment->name ? fragment->name : "";
        struct function_report entry = {arena_string(&report->names, name, strlen(name)),
                                        fragment->address, .calls = rw->profiled.entries.items[i]};
        describe_original(&(struct summary){rw, report, NULL}, index, &entry);
        report->profiled_instructions += entry.instructions;
        VECTOR_PUSH(&report->functions, entry);
    }
}

/* Lists the callees that lie in no function. */
static void list_unknown_code(const struct summary *s)
{
    const struct binary *binary = &s->rw->binary;
    const struct edge_profile *profile = s->rw->profile;
    struct optimize_report *report = s->report;
    struct table rows = {0};
    for (const struct edge *edge = profile->edges.items;
         edge < profile->edges.items + profile->edges.count; edge++) {
        if (edge->kind != EDGE_CALL || edge->to == ELSEWHERE || function_at(binary, edge->to))
            continue;
        const Elf64_Shdr *section = image_section_at(&binary->image, edge->to);
        if (!section || !section_is_code(section) || section_is_plt(&binary->image, section))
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

void summarize_optimization(const struct rewrite *rw, struct optimize_report *report)
{
    struct summary s = {rw, report, NULL};
    /* Samples give no counts of calls. */
    if (!report->is_estimate)
        count_patch_jumps(&s);
    for (size_t i = 0; i < report->functions.count; i++) {
        struct function_report *entry = &report->functions.items[i];
        describe_copy(&s, function_index(&rw->binary, function_at(&rw->binary, entry->address)),
                      entry);
    }
    list_unknown_code(&s);
    free(s.bypassing_entries);
    VECTOR_SORT(&report->functions, compare_hottest_first);
    for (size_t i = 0; i < report->functions.count; i++) {
        const struct function_report *function = &report->functions.items[i];
        report->unmeasured_functions += function->is_unmeasured;
        report->unmeasured_calls += function->is_unmeasured ? function->calls : 0;
    }
    report->coverage = measure_code_coverage(&rw->binary);
    report->patches = rw->plan.patches.count;
    report->retargeted_entries = rw->plan.vtable_entries.count;
    count_veneers(&rw->emitter, &report->hot_veneers, &report->cold_veneers);
}
