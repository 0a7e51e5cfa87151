#include "report/merge_summary.h"

#include "base/text.h"
#include "profile/llvm/version.h"
#include "report/edge_counts.h"
#include "report/match_summary.h"

#include <inttypes.h>

static void describe_fdata(const struct fdata_summary *sum, struct buffer *text, struct json *json)
{
    const char *form = sum->has_samples ? "samples" : "branches";
    if (!json) {
        buffer_printf(text, "  %s, with %s %s%s of %s\n", sum->is_yaml ? "YAML" : "fdata",
                      grouped(sum->lines).text, sum->is_yaml ? "block" : "line", plural(sum->lines),
                      form);
        return;
    }
    json_string(json, "form", form);
    json_unsigned(json, "entries", sum->lines);
    json_unsigned(json, "unfinished", sum->unfinished);
    json_unsigned(json, "overflows", sum->overflows);
}

static void describe_llvm(const struct llvm_merge_summary *sum, struct buffer *text,
                          struct json *json)
{
    if (json) {
        json_string(json, "format", sum->version ? "indexed" : "text");
        json_unsigned(json, "version", sum->version);
        json_unsigned(json, "function_count", sum->functions);
        json_unsigned(json, "heap_context_count", sum->heap_contexts);
        json_unsigned(json, "unfinished", sum->unfinished);
        json_unsigned(json, "mismatched_records", sum->mismatched_records);
        json_unsigned(json, "overflows", sum->overflows);
        return;
    }
    if (sum->functions || !sum->has_heap)
        buffer_printf(text, "  %s function%s\n", grouped(sum->functions).text,
                      plural(sum->functions));
    if (sum->has_heap)
        buffer_printf(text, "  %s heap context%s\n", grouped(sum->heap_contexts).text,
                      plural(sum->heap_contexts));
    if (sum->version)
        buffer_printf(text, "  indexed version %" PRIu32 ", for clang %u and later\n", sum->version,
                      llvm_first_release_of(sum->version));
}

void describe_merge(const struct merge_summary *summary, struct buffer *text, struct json *json)
{
    switch (summary->format) {
    case SUM_EDGES:
        describe_edge_totals(&summary->edges, text, json);
        if (json)
            match_report_json(&summary->match, json);
        else
            match_report_text(&summary->match, text);
        break;
    case SUM_FDATA:
        describe_fdata(&summary->fdata, text, json);
        break;
    case SUM_LLVM:
        describe_llvm(&summary->llvm, text, json);
        break;
    }
}
