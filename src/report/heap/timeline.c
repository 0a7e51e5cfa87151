#include "report/heap/timeline.h"

#include "report/names.h"

enum { CHART_ROWS = 24, BAR_WIDTH = 30 };

/* `steps` has the change at each point, until accumulate turns it into sizes. */
static void add_steps(uint64_t *steps, struct size_span span)
{
    steps[span.first] += span.size;
    steps[span.last + 1] -= span.size;
}

static void accumulate(uint64_t *steps, size_t count)
{
    for (size_t i = 1; i < count; i++)
        steps[i] += steps[i - 1];
}

static void numbers_in_json(const char *key, const uint64_t *numbers, size_t count,
                            struct json *json)
{
    json_begin_array(json, key);
    bool was_compact = json->compact;
    json->compact = true;
    for (size_t i = 0; i < count; i++)
        json_unsigned(json, NULL, numbers[i]);
    json_end_array(json);
    json->compact = was_compact;
}

/* The innermost functions outside the standard library of the stack that has most at the point. */
static void print_largest(const struct heap_profile *profile, const struct size_timeline *timeline,
                          size_t point, struct buffer *text)
{
    enum { NAMES_SHOWN = 2 };
    uint64_t *sizes = ALLOCATE(uint64_t, profile->stacks.count), largest = 0;
    uint32_t stack = NO_INDEX;
    for (size_t i = 0; i < timeline->spans.count; i++) {
        struct size_span span = timeline->spans.items[i];
        uint32_t at = profile->sites.items[span.owner].stack;
        if (span.first <= point && point <= span.last && (sizes[at] += span.size) > largest) {
            largest = sizes[at];
            stack = at;
        }
    }
    free(sizes);
    for (size_t shown = 0; stack != NO_INDEX && shown < NAMES_SHOWN;
         stack = profile->stacks.items[stack].caller) {
        const struct heap_function *function =
            &profile->functions.items[heap_top_frame(profile, stack)->function];
        if (!function->name || is_standard_library_file(function->file))
            continue;
        if (shown++)
            buffer_text(text, " < ");
        else
            buffer_printf(text, "  %s in ", byte_size(largest).text);
        char *name = brief_name(function->name);
        buffer_printable(text, name);
        free(name);
    }
}

static void print_chart(const struct heap_profile *profile, const struct size_timeline *timeline,
                        const uint64_t *sizes, struct buffer *text)
{
    size_t count = timeline->times.count, stride = (count + CHART_ROWS - 1) / CHART_ROWS;
    uint64_t highest = 0;
    for (size_t i = 0; i < count; i++)
        highest = MAXIMUM(highest, sizes[i]);
    buffer_printf(text, "\n%13s %11s  %*s  largest context\n", "time", "live", BAR_WIDTH + 5, "");
    for (size_t i = 0; i < count; i++) {
        if (i % stride && i != timeline->peak_point && i + 1 < count)
            continue;
        buffer_printf(text, "%10s ms %11s  ", grouped(timeline->times.items[i]).text,
                      byte_size(sizes[i]).text);
        size_t length = (size_t)(percent(sizes[i], highest) * BAR_WIDTH / 100 + 0.5);
        for (size_t column = 0; column < BAR_WIDTH; column++)
            buffer_u8(text, column < length ? '#' : '.');
        buffer_text(text, i == timeline->peak_point ? " peak"
                          : i + 1 == count          ? " end "
                          : sizes[i]                ? "     "
                                                    : "");
        print_largest(profile, timeline, i, text);
        buffer_u8(text, '\n');
    }
}

void report_heap_timeline(const struct heap_profile *profile, const struct size_timeline *timeline,
                          const struct heap_report *report)
{
    size_t count = timeline->times.count;
    uint64_t *sizes = ALLOCATE(uint64_t, count + 1);
    for (size_t i = 0; i < timeline->spans.count; i++)
        add_steps(sizes, timeline->spans.items[i]);
    accumulate(sizes, count);
    if (report->json) {
        json_begin_object(report->json, "timeline");
        numbers_in_json("times_ms", timeline->times.items, count, report->json);
        numbers_in_json("live_bytes", sizes, count, report->json);
        json_unsigned(report->json, "peak_index", timeline->peak_point);
        json_end_object(report->json);
    } else {
        print_chart(profile, timeline, sizes, report->text);
    }
    free(sizes);
}

struct series series_by_context(const struct heap_profile *profile,
                                const struct size_timeline *timeline,
                                const struct contexts *contexts)
{
    struct series series = {timeline, ALLOCATE(uint32_t, contexts->all.count),
                            ALLOCATE(uint32_t, timeline->spans.count)};
    for (uint32_t i = 0; i < timeline->spans.count; i++) {
        uint32_t stack = profile->sites.items[timeline->spans.items[i].owner].stack;
        uint32_t *first = &series.first[table_find(&contexts->by_stack, stack)];
        series.next[i] = *first;
        *first = i + 1;
    }
    return series;
}

void series_in_json(const struct series *series, size_t context, struct json *json)
{
    size_t count = series->timeline->times.count;
    uint64_t *sizes = ALLOCATE(uint64_t, count + 1);
    for (uint32_t link = series->first[context]; link; link = series->next[link - 1])
        add_steps(sizes, series->timeline->spans.items[link - 1]);
    accumulate(sizes, count);
    numbers_in_json("live_bytes", sizes, count, json);
    free(sizes);
}

void series_free(struct series *series)
{
    free(series->first);
    free(series->next);
}
