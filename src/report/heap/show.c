/* `hone show`: the totals, and the contexts that rank highest. */
#include "base/sort.h"
#include "report/heap/contexts.h"
#include "report/heap/groups.h"
#include "report/heap/stacks.h"
#include "report/heap/timeline.h"

static void print_totals(const struct heap_profile *profile, const struct contexts *contexts,
                         struct buffer *text)
{
    const uint64_t *total = contexts->total.of;
    buffer_printf(text, "Heap profile with %s calling context%s\n  allocated    ",
                  grouped(contexts->all.count).text, plural(contexts->all.count));
    print_amount(total[HEAP_TOTAL_SIZE], total[HEAP_ALLOC_COUNT], text);
    if (profile->peak_size)
        buffer_printf(text, "\n  peak         %s", byte_size(profile->peak_size).text);
    if (profile->peak_size && profile->process_count > 1)
        buffer_text(text, " in the largest process");
    if (contexts->fields & HEAP_BIT(HEAP_AT_PEAK_SIZE) &&
        total[HEAP_AT_PEAK_SIZE] < profile->peak_size)
        buffer_printf(text, ", of which these contexts had %s",
                      byte_size(total[HEAP_AT_PEAK_SIZE]).text);
    if (contexts->fields & HEAP_BIT(HEAP_UNFREED_SIZE)) {
        buffer_printf(text, "\n  short-lived  %s\n  never freed  ",
                      grouped(total[HEAP_SHORT_LIVED_COUNT]).text);
        print_amount(total[HEAP_UNFREED_SIZE], total[HEAP_UNFREED_COUNT], text);
    }
    if (profile->process_count > 1)
        buffer_printf(text, "\n  processes    %s", grouped(profile->process_count).text);
    if (profile->unfinished_count)
        buffer_printf(text, "\n  unfinished   %s process%s did not finish",
                      grouped(profile->unfinished_count).text,
                      profile->unfinished_count == 1 ? "" : "es");
    if (profile->lacks_accesses)
        buffer_text(text, "\n  cold         unknown: there are no access counts, which need "
                          "clang -fmemory-profile\n");
    else
        buffer_printf(text, "\n  cold         %s context%s, with %s\n",
                      grouped(contexts->cold_count).text, plural(contexts->cold_count),
                      byte_size(contexts->cold.of[HEAP_TOTAL_SIZE]).text);
}

static void print_context(const struct context *context, const struct contexts *contexts,
                          enum heap_field order, struct buffer *text)
{
    const uint64_t *of = context->stats.of;
    if (order == HEAP_AT_PEAK_SIZE)
        buffer_printf(text, "%s live at the peak (%.1f%%)\n    ", byte_size(of[order]).text,
                      percent(of[order], contexts->total.of[order]));
    print_amount(of[HEAP_TOTAL_SIZE], of[HEAP_ALLOC_COUNT], text);
    buffer_printf(text, " (%.1f%% of bytes), mean lifetime %s ms",
                  percent(of[HEAP_TOTAL_SIZE], contexts->total.of[HEAP_TOTAL_SIZE]),
                  grouped(of[HEAP_TOTAL_LIFETIME] / MAXIMUM(of[HEAP_ALLOC_COUNT], 1)).text);
    if (contexts->fields & HEAP_BIT(HEAP_TOTAL_ACCESSES))
        buffer_printf(text, ", %s access%s", grouped(of[HEAP_TOTAL_ACCESSES]).text,
                      of[HEAP_TOTAL_ACCESSES] == 1 ? "" : "es");
    if (context->class != HEAP_NOT_COLD)
        buffer_printf(text, ": %s", HEAP_CLASS_NAMES[context->class]);
    if (contexts->fields & HEAP_BIT(HEAP_PEAK_SIZE))
        buffer_printf(text, "\n    peak %s, %s short-lived, %s never freed",
                      byte_size(of[HEAP_PEAK_SIZE]).text, grouped(of[HEAP_SHORT_LIVED_COUNT]).text,
                      byte_size(of[HEAP_UNFREED_SIZE]).text);
    if (contexts->fields & HEAP_BIT(HEAP_AT_PEAK_SIZE) && order != HEAP_AT_PEAK_SIZE)
        buffer_printf(text, ", %s live at the process's peak",
                      byte_size(of[HEAP_AT_PEAK_SIZE]).text);
    buffer_u8(text, '\n');
}

struct entry {
    uint64_t rank; /* the least comes first */
    const struct context *context;
};
typedef VECTOR(struct entry) entry_vector;

void report_heap_contexts(const struct heap_profile *profile, const struct heap_report *report)
{
    struct json *json = report->json;
    struct contexts contexts = contexts_by_stack(profile, NULL, report->limits);
    entry_vector entries = {0};
    for (size_t i = 0; i < contexts.all.count; i++) {
        const struct context *context = &contexts.all.items[i];
        VECTOR_PUSH(&entries, (struct entry){~context->stats.of[report->order], context});
    }
    VECTOR_SORT_BY_KEY(&entries);
    if (json)
        totals_in_json(profile, &contexts, json);
    else
        print_totals(profile, &contexts, report->text);
    if (report->grouping)
        report_heap_groups(profile, report);
    struct size_timeline timeline =
        report->has_timeline ? heap_make_timeline(profile) : (struct size_timeline){0};
    if (report->has_timeline)
        report_heap_timeline(profile, &timeline, report);
    size_t count = MINIMUM(entries.count,
                           json || !(report->grouping || report->has_timeline) ? report->top : 0);
    struct series series = series_by_context(profile, &timeline, &contexts);
    if (json)
        json_begin_array(json, "contexts");
    for (size_t i = 0; i < count; i++) {
        const struct context *context = entries.items[i].context;
        if (json) {
            json_begin_object(json, NULL);
            figures_in_json(&context->stats, contexts.fields, json);
            json_string(json, "class", HEAP_CLASS_NAMES[context->class]);
            if (report->has_timeline)
                series_in_json(&series, (size_t)(context - contexts.all.items), json);
            heap_stack_in_json(profile, context->stack, json);
            json_end_object(json);
        } else {
            buffer_printf(report->text, "\n%2zu. ", i + 1);
            print_context(context, &contexts, report->order, report->text);
            print_heap_stack(profile, context->stack, report);
        }
    }
    if (json)
        json_end_array(json);
    series_free(&series);
    size_timeline_free(&timeline);
    VECTOR_FREE(&entries);
    contexts_free(&contexts);
}
