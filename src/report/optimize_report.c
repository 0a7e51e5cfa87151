#include "report/optimize_report.h"

#include "base/text.h"
#include "report/match_summary.h"

#include <inttypes.h>

enum { LISTED_LIMIT = 10 };

static const struct {
    const char *key, *title;
} STATISTICS[STAT_COUNT] = {
    [STAT_FORWARD] = {"forward_branches", "forward branches"},
    [STAT_FORWARD_TAKEN] = {"taken_forward_branches", "  taken"},
    [STAT_BACKWARD] = {"backward_branches", "backward branches"},
    [STAT_BACKWARD_TAKEN] = {"taken_backward_branches", "  taken"},
    [STAT_UNCONDITIONAL] = {"unconditional_branches", "unconditional branches"},
    [STAT_PATCH_JUMPS] = {"patch_jumps", "  from original code to a copy"},
    [STAT_TAKEN] = {"taken_branches", "taken branches"},
    [STAT_TABLE_JUMPS] = {"table_jumps", "jumps through tables"},
    [STAT_CALLS] = {"calls", "calls"},
    [STAT_INDIRECT_CALLS] = {"indirect_calls", "  indirect"},
    [STAT_PLT_CALLS] = {"plt_calls", "  through the PLT"},
    [STAT_INSTRUCTIONS] = {"instructions", "instructions"},
};

static void add_statistics(struct json *json, const char *key, const struct statistics *statistics)
{
    json_begin_object(json, key);
    for (enum statistic i = 0; i < STAT_COUNT; i++)
        json_unsigned(json, STATISTICS[i].key, statistics->counts[i]);
    json_end_object(json);
}

void code_coverage_json(const struct code_coverage *coverage, struct json *json)
{
    json_unsigned(json, "code_size", coverage->code_size);
    json_double(json, "visible_percent", percent(coverage->bounded_size, coverage->code_size));
}

void code_coverage_text(const struct code_coverage *coverage, struct buffer *out)
{
    /* Start-up code has no unwind records in most programs. */
    enum { START_UP_CODE = 1024 };
    uint64_t unseen = coverage->code_size - coverage->bounded_size;
    if (unseen > START_UP_CODE && unseen > coverage->code_size / 200)
        buffer_printf(out,
                      "hone sees %.1f%% of the code. The other %s is in no "
                      "function that hone could find, so it is not counted and not optimized.\n",
                      percent(coverage->bounded_size, coverage->code_size), byte_size(unseen).text);
}

void optimize_totals_json(const struct optimize_report *report, struct json *json)
{
    json_unsigned(json, "processes", report->processes);
    json_unsigned(json, "unfinished", report->unfinished);
    json_bool(json, "estimated_from_samples", report->is_estimate);
    match_report_json(&report->match, json);
    json_double(json, "optimized_percent",
                percent(report->optimized_instructions, report->profiled_instructions));
    json_unsigned(json, "unmeasured_functions", report->unmeasured_functions);
    json_unsigned(json, "unmeasured_calls", report->unmeasured_calls);
    code_coverage_json(&report->coverage, json);
    json_unsigned(json, "functions_copied", report->copied);
    json_unsigned(json, "functions_folded", report->folded);
    json_unsigned(json, "patches", report->patches);
    json_unsigned(json, "retargeted_slots", report->retargeted_entries);
    json_unsigned(json, "hot_size", report->hot_size);
    json_unsigned(json, "cold_size", report->cold_size);
    json_unsigned(json, "hot_stubs", report->hot_veneers);
    json_unsigned(json, "cold_stubs", report->cold_veneers);
    json_unsigned(json, "input_size", report->input_size);
    json_unsigned(json, "output_size", report->output_size);
    add_statistics(json, "before", &report->before);
    add_statistics(json, "after", &report->after);
}

void optimize_report_json(const struct optimize_report *report, struct json *json)
{
    optimize_totals_json(report, json);
    json_begin_array(json, "left_alone");
    for (size_t i = 0; i < report->functions.count; i++) {
        const struct function_report *function = &report->functions.items[i];
        if (!function->reason)
            continue;
        json_begin_object(json, NULL);
        json_string(json, "name", function->name);
        json_hex(json, "address", function->address);
        json_unsigned(json, "calls", function->calls);
        json_unsigned(json, "instructions", function->instructions);
        json_bool(json, "measured", !function->is_unmeasured);
        json_string(json, "reason", function->reason);
        json_end_object(json);
    }
    json_end_array(json);
}

static void list_statistics(const struct optimize_report *report, struct buffer *out)
{
    buffer_printf(out, "\n  %-32s %18s %18s %8s\n",
                  report->is_estimate ? "estimated from samples" : "executed by the profiled runs",
                  "before", "after", "change");
    for (enum statistic i = 0; i < STAT_COUNT; i++) {
        uint64_t before = report->before.counts[i], after = report->after.counts[i];
        if (before == 0 && after == 0 && i != STAT_TAKEN)
            continue;
        buffer_printf(out, "  %-32s %18s %18s", STATISTICS[i].title, grouped(before).text,
                      grouped(after).text);
        if (before)
            buffer_printf(out, " %+7.1f%%", percent(after, before) - 100);
        buffer_text(out, "\n");
    }
}

static void list_left_alone(const struct optimize_report *report, struct buffer *out)
{
    uint64_t listed = 0, rare = 0;
    for (size_t i = 0; i < report->functions.count; i++) {
        const struct function_report *function = &report->functions.items[i];
        rare += function->reason == reason_text(REASON_RARELY_RUN);
        if (!function->reason || function->reason == reason_text(REASON_RARELY_RUN) ||
            listed++ >= LISTED_LIMIT)
            continue;
        buffer_text(out, listed == 1 ? "\nLeft alone, hottest first:\n  " : "  ");
        buffer_function(out, function->name, function->address);
        buffer_printf(out, " (%s call%s%s): %s\n", grouped(function->calls).text,
                      plural(function->calls), function->is_unmeasured ? ", not measured" : "",
                      function->reason);
    }
    if (listed > LISTED_LIMIT)
        buffer_printf(out, "  and %s more, which --json lists\n",
                      grouped(listed - LISTED_LIMIT).text);
    if (rare)
        buffer_printf(out, "\n%s function%s ran too rarely to be worth a copy.\n",
                      grouped(rare).text, plural(rare));
}

static void list_totals(const struct optimize_report *report, struct buffer *out)
{
    match_report_text(&report->match, out);
    buffer_printf(
        out, "Optimized %s function%s, with %.1f%% of the %s instructions; %s of them folded.\n",
        grouped(report->copied + report->folded).text, plural(report->copied + report->folded),
        percent(report->optimized_instructions, report->profiled_instructions),
        report->unmeasured_functions ? "measured" : "profile's", grouped(report->folded).text);
    if (report->unmeasured_functions)
        buffer_printf(out,
                      "Not measured: %s function%s that ran without counters, called at least %s "
                      "time%s. The shares here leave that time out.\n",
                      grouped(report->unmeasured_functions).text,
                      plural(report->unmeasured_functions), grouped(report->unmeasured_calls).text,
                      plural(report->unmeasured_calls));
    code_coverage_text(&report->coverage, out);
    buffer_printf(out, "New code: %s hot, %s cold. The file went from %s to %s.\n",
                  byte_size(report->hot_size).text, byte_size(report->cold_size).text,
                  byte_size(report->input_size).text, byte_size(report->output_size).text);
    if (report->hot_veneers || report->cold_veneers)
        buffer_printf(out, "Veneers for distant targets: %s hot, %s cold.\n",
                      grouped(report->hot_veneers).text, grouped(report->cold_veneers).text);
    if (report->unfinished)
        buffer_printf(out,
                      "%" PRIu64 " of the profile's %" PRIu64
                      " processes did not finish; their counts are included.\n",
                      report->unfinished, report->processes);
}

void optimize_report_text(const struct optimize_report *report, struct buffer *out)
{
    list_totals(report, out);
    list_statistics(report, out);
    list_left_alone(report, out);
}

void optimize_report_summary(const struct optimize_report *report, struct buffer *out)
{
    list_totals(report, out);
    list_left_alone(report, out);
}
