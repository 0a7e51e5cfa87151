#include "report/allocator_choice.h"

#include "base/text.h"

static bool has_figures(const struct allocator_choice *choice, enum allocator allocator)
{
    enum candidate_status status = choice->candidates[allocator].status;
    return choice->rounds > 0 && (status == CANDIDATE_MEASURED || status == CANDIDATE_TOO_LARGE);
}

static void add_figures(const struct tuning_request *request, const struct allocator_choice *choice,
                        enum allocator allocator, struct buffer *out)
{
    const struct allocator_candidate *candidate = &choice->candidates[allocator];
    buffer_printf(out, "%8.3f s  ", candidate->cpu_seconds);
    if (request->metric)
        buffer_printf(out, "%10g  ", candidate->metric);
    buffer_printf(out, "%11s", byte_size((uint64_t)candidate->peak_bytes).text);
    if (allocator != ALLOCATOR_GLIBC)
        buffer_printf(out, "  %.3fx (%.3fx to %.3fx)", candidate->speed_up.ratio,
                      candidate->speed_up.low, candidate->speed_up.high);
    if (candidate->status == CANDIDATE_TOO_LARGE)
        buffer_text(out, "  over --max-memory-growth");
    if (allocator == choice->chosen)
        buffer_text(out, "  kept");
}

static void add_candidates(const struct tuning_request *request,
                           const struct allocator_choice *choice, struct buffer *out)
{
    buffer_printf(out, "Allocator       CPU time  %sPeak memory  Speed-up (95%% interval)\n",
                  request->metric ? "    Metric  " : "");
    for (enum allocator allocator = 0; allocator < ALLOCATOR_COUNT; allocator++) {
        buffer_printf(out, "%-14s", ALLOCATOR_NAMES[allocator]);
        if (has_figures(choice, allocator)) {
            add_figures(request, choice, allocator, out);
        } else {
            buffer_text(out, "  left out: ");
            buffer_printable(out, choice->candidates[allocator].failure ?: "see the hazard below");
        }
        buffer_u8(out, '\n');
    }
    buffer_u8(out, '\n');
}

void allocator_choice_text(const struct tuning_request *request, const struct tuning_result *result,
                           struct buffer *out)
{
    const struct allocator_choice *choice = &result->allocator;
    if (!choice->was_asked_for)
        return;
    if (choice->rounds > 0)
        add_candidates(request, choice, out);
    for (size_t i = 0; i < choice->hazards.count; i++) {
        const struct allocator_hazard *hazard = &choice->hazards.items[i];
        buffer_printf(out, "Hazard     no %s for ",
                      hazard->spares_glibc ? "mimalloc" : "other allocator");
        buffer_printable(out, hazard->program);
        buffer_text(out, ": ");
        buffer_printable(out, hazard->reason);
        buffer_u8(out, '\n');
    }
    if (choice->chosen == ALLOCATOR_GLIBC)
        buffer_printf(out, "Allocator  unchanged, as no other %s\n",
                      choice->rounds ? "qualified with a gain beyond the noise" : "could be tried");
    for (size_t i = 0; i < result->bundle.files.count; i++) {
        const struct bundle_file *entry = &result->bundle.files.items[i];
        if (entry->allocator == ALLOCATOR_GLIBC)
            continue;
        buffer_printf(out, "Allocator  %s for ", ALLOCATOR_NAMES[entry->allocator]);
        buffer_printable(out,
                         request->writes_bundle ? tuned_file_path(&entry->file) : request->output);
        if (!request->writes_bundle) {
            buffer_text(out, ", which loads it from ");
            buffer_printable(out, entry->allocator_path);
        }
        buffer_u8(out, '\n');
    }
}

static void json_candidate(const struct tuning_request *request,
                           const struct allocator_choice *choice, enum allocator allocator,
                           struct json *json)
{
    static const char *const STATUSES[] = {[CANDIDATE_MEASURED] = "allowed",
                                           [CANDIDATE_UNSAFE] = "hazard",
                                           [CANDIDATE_FAILED] = "failed",
                                           [CANDIDATE_TOO_LARGE] = "too much memory"};
    const struct allocator_candidate *candidate = &choice->candidates[allocator];
    json_begin_object(json, NULL);
    json_string(json, "name", ALLOCATOR_NAMES[allocator]);
    json_string(json, "status", STATUSES[candidate->status]);
    if (candidate->failure)
        json_string(json, "failure", candidate->failure);
    if (has_figures(choice, allocator)) {
        json_double(json, "cpu_seconds", candidate->cpu_seconds);
        if (request->metric)
            json_double(json, "metric", candidate->metric);
        json_unsigned(json, "peak_bytes", (uint64_t)candidate->peak_bytes);
        json_double(json, "speed_up", candidate->speed_up.ratio);
        json_double(json, "low", candidate->speed_up.low);
        json_double(json, "high", candidate->speed_up.high);
    }
    json_end_object(json);
}

void allocator_choice_json(const struct tuning_request *request, const struct tuning_result *result,
                           struct json *json)
{
    const struct allocator_choice *choice = &result->allocator;
    if (!choice->was_asked_for)
        return;
    json_begin_object(json, "allocator");
    json_string(json, "chosen", ALLOCATOR_NAMES[choice->chosen]);
    json_unsigned(json, "rounds", choice->rounds);
    json_begin_array(json, "candidates");
    for (enum allocator allocator = 0; allocator < ALLOCATOR_COUNT; allocator++)
        json_candidate(request, choice, allocator, json);
    json_end_array(json);
    json_begin_array(json, "hazards");
    for (size_t i = 0; i < choice->hazards.count; i++) {
        const struct allocator_hazard *hazard = &choice->hazards.items[i];
        json_begin_object(json, NULL);
        json_string(json, "program", hazard->program);
        json_string(json, "rules_out", hazard->spares_glibc ? "mimalloc" : "all");
        json_string(json, "reason", hazard->reason);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}
