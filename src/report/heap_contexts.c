#include "report/heap_contexts.h"

#include "base/sort.h"
#include "base/text.h"

#include <inttypes.h>

static const char *const CLASS_NAMES[] = {
    [HEAP_NOT_COLD] = "not cold", [HEAP_COLD] = "cold", [HEAP_HOT] = "hot"};

static const struct {
    enum heap_field field;
    const char *key;
} FIGURES[] = {
    {HEAP_ALLOC_COUNT, "allocations"},
    {HEAP_TOTAL_SIZE, "bytes"},
    {HEAP_TOTAL_LIFETIME, "total_lifetime_ms"},
    {HEAP_TOTAL_ACCESSES, "accesses"},
    {HEAP_PEAK_SIZE, "peak_bytes"},
    {HEAP_SHORT_LIVED_COUNT, "short_lived"},
    {HEAP_UNFREED_COUNT, "unfreed"},
    {HEAP_UNFREED_SIZE, "unfreed_bytes"},
};

/* All contexts with one stack. They have a class only if they agree on it. */
struct context {
    uint32_t stack;
    enum heap_class class;
    struct heap_stats stats;
};

struct contexts {
    VECTOR(struct context) all;
    struct table by_stack;
    struct heap_stats total, cold;
    uint64_t cold_count;
    uint32_t fields;
};

/* `stacks` renumbers the profile's stacks, and may be NULL. */
static struct contexts gather(const struct heap_profile *profile, const uint32_t *stacks,
                              struct heap_limits limits)
{
    struct contexts result = {.fields = profile->fields};
    if (profile->lacks_accesses)
        result.fields &= ~HEAP_BIT(HEAP_TOTAL_ACCESSES);
    u32_vector sites = heap_list_contexts(profile);
    for (size_t i = 0; i < sites.count; i++) {
        const struct heap_site *site = &profile->sites.items[sites.items[i]];
        uint32_t stack = stacks ? stacks[site->stack] : site->stack;
        uint32_t next = (uint32_t)result.all.count;
        uint32_t index = table_intern(&result.by_stack, stack, next);
        enum heap_class class = heap_classify(&site->stats, limits);
        if (index == next)
            VECTOR_PUSH(&result.all, (struct context){.stack = stack, .class = class});
        struct context *context = &result.all.items[index];
        context->class = context->class == class ? class : HEAP_NOT_COLD;
        heap_stats_add(&context->stats, &site->stats, 1);
        heap_stats_add(&result.total, &site->stats, 1);
    }
    for (size_t i = 0; i < result.all.count; i++)
        if (result.all.items[i].class == HEAP_COLD) {
            result.cold_count++;
            heap_stats_add(&result.cold, &result.all.items[i].stats, 1);
        }
    VECTOR_FREE(&sites);
    return result;
}

static void contexts_free(struct contexts *contexts)
{
    VECTOR_FREE(&contexts->all);
    table_free(&contexts->by_stack);
}

/* Replaces what is between each outermost pair of brackets with "...". Operators keep theirs. */
static char *without_bracketed(const char *name, char open, char close)
{
    struct buffer out = {0};
    size_t nesting = 0;
    for (const char *at = name; *at;) {
        size_t length = strncmp(at, "operator", 8) == 0                 ? 8 + strspn(at + 8, "<>=-")
                        : strncmp(at, "(anonymous namespace)", 21) == 0 ? 21
                        : strncmp(at, "->", 2) == 0 || strncmp(at, "()", 2) == 0 ? 2
                                                                                 : 1;
        bool opens = length == 1 && *at == open;
        nesting -= length == 1 && *at == close && nesting > 0;
        if (nesting == 0) {
            buffer_bytes(&out, at, length);
            buffer_text(&out, opens ? "..." : "");
        }
        nesting += opens;
        at += length;
    }
    buffer_u8(&out, 0);
    return (char *)out.data;
}

/* Templates make names of thousands of characters. */
static void print_brief_name(const char *symbol, struct buffer *text)
{
    enum { LONG_NAME = 80 };
    char *name = demangle(symbol);
    for (const char *brackets = "<>()"; *brackets && strlen(name) > LONG_NAME; brackets += 2) {
        char *shorter = without_bracketed(name, brackets[0], brackets[1]);
        free(name);
        name = shorter;
    }
    buffer_printable(text, name);
    free(name);
}

static void print_frame(const struct heap_profile *profile, const struct heap_frame *frame,
                        const struct heap_report *report)
{
    struct buffer *text = report->text;
    const struct heap_function *function = &profile->functions.items[frame->function];
    uint32_t line = function->line + frame->line_offset;
    buffer_text(text, "      ");
    if (function->name && report->is_brief)
        print_brief_name(function->name, text);
    else if (function->name)
        buffer_symbol(text, function->name);
    else
        buffer_printf(text, "function 0x%016" PRIx64, function->guid);
    if (function->file) {
        buffer_text(text, "  ");
        buffer_printable(text, function->file);
        if (line)
            buffer_printf(text, ":%" PRIu32, line);
    } else if (frame->line_offset || frame->column) {
        buffer_printf(text, "  line +%" PRIu32, frame->line_offset);
    }
    if (frame->column)
        buffer_printf(text, ":%" PRIu32, frame->column);
    buffer_text(text, frame->is_inline ? "  (inlined)\n" : "\n");
}

static bool is_in_standard_library(const struct heap_profile *profile, uint32_t stack)
{
    static const char *const PLACES[] = {"/include/c++/",  "libstdc++.so",  "libc++.so",
                                         "library/alloc/", "library/core/", "library/std/"};
    const char *file =
        stack == NO_INDEX ? NULL
                          : profile->functions.items[heap_top_frame(profile, stack)->function].file;
    for (size_t i = 0; file && i < COUNT_OF(PLACES); i++)
        if (strstr(file, PLACES[i]))
            return true;
    return false;
}

static void print_stack(const struct heap_profile *profile, uint32_t stack,
                        const struct heap_report *report)
{
    for (size_t shown = 0; stack != NO_INDEX && shown < report->depth; shown++) {
        /* Of a run of the library's frames, the outermost is the one that the program called. */
        while (report->is_brief && is_in_standard_library(profile, stack) &&
               is_in_standard_library(profile, profile->stacks.items[stack].caller))
            stack = profile->stacks.items[stack].caller;
        print_frame(profile, heap_top_frame(profile, stack), report);
        stack = profile->stacks.items[stack].caller;
    }
    if (stack != NO_INDEX)
        buffer_printf(report->text, "      and %" PRIu32 " more\n",
                      profile->stacks.items[stack].depth);
}

static void stack_in_json(const struct heap_profile *profile, uint32_t stack, struct json *json)
{
    json_begin_array(json, "frames");
    for (; stack != NO_INDEX; stack = profile->stacks.items[stack].caller) {
        const struct heap_frame *frame = heap_top_frame(profile, stack);
        const struct heap_function *function = &profile->functions.items[frame->function];
        char *name = function->name ? demangle(function->name) : NULL;
        json_begin_object(json, NULL);
        json_string(json, "name", name);
        json_string(json, "symbol", function->name);
        json_hex(json, "guid", function->guid);
        json_string(json, "file", function->file);
        json_unsigned(json, "line", function->file ? function->line + frame->line_offset : 0);
        json_unsigned(json, "column", frame->column);
        json_bool(json, "inlined", frame->is_inline);
        json_end_object(json);
        free(name);
    }
    json_end_array(json);
}

static void figures_in_json(const struct heap_stats *stats, uint32_t fields, struct json *json)
{
    for (size_t i = 0; i < COUNT_OF(FIGURES); i++)
        if (fields & HEAP_BIT(FIGURES[i].field))
            json_unsigned(json, FIGURES[i].key, stats->of[FIGURES[i].field]);
}

static void totals_in_json(const struct heap_profile *profile, const struct contexts *contexts,
                           struct json *json)
{
    figures_in_json(&contexts->total, contexts->fields & ~HEAP_BIT(HEAP_PEAK_SIZE), json);
    if (profile->peak_size)
        json_unsigned(json, "peak_bytes", profile->peak_size);
    json_unsigned(json, "context_count", contexts->all.count);
    json_unsigned(json, "cold_context_count", contexts->cold_count);
    json_bool(json, "has_access_counts", !profile->lacks_accesses);
    json_unsigned(json, "processes", profile->process_count);
    json_unsigned(json, "unfinished", profile->unfinished_count);
}

static void print_amount(uint64_t bytes, uint64_t count, struct buffer *text)
{
    buffer_printf(text, "%s in %s allocation%s", byte_size(bytes).text, grouped(count).text,
                  plural(count));
}

static void print_totals(const struct heap_profile *profile, const struct contexts *contexts,
                         struct buffer *text)
{
    const uint64_t *total = contexts->total.of;
    buffer_printf(text, "Heap profile with %s calling context%s\n  allocated    ",
                  grouped(contexts->all.count).text, plural(contexts->all.count));
    print_amount(total[HEAP_TOTAL_SIZE], total[HEAP_ALLOC_COUNT], text);
    if (profile->peak_size)
        buffer_printf(text, "\n  peak         %s", byte_size(profile->peak_size).text);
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
                          struct buffer *text)
{
    const uint64_t *of = context->stats.of;
    print_amount(of[HEAP_TOTAL_SIZE], of[HEAP_ALLOC_COUNT], text);
    buffer_printf(text, " (%.1f%% of bytes), mean lifetime %s ms",
                  percent(of[HEAP_TOTAL_SIZE], contexts->total.of[HEAP_TOTAL_SIZE]),
                  grouped(of[HEAP_TOTAL_LIFETIME] / MAXIMUM(of[HEAP_ALLOC_COUNT], 1)).text);
    if (contexts->fields & HEAP_BIT(HEAP_TOTAL_ACCESSES))
        buffer_printf(text, ", %s access%s", grouped(of[HEAP_TOTAL_ACCESSES]).text,
                      of[HEAP_TOTAL_ACCESSES] == 1 ? "" : "es");
    if (context->class != HEAP_NOT_COLD)
        buffer_printf(text, ": %s", CLASS_NAMES[context->class]);
    if (contexts->fields & HEAP_BIT(HEAP_PEAK_SIZE))
        buffer_printf(text, "\n    peak %s, %s short-lived, %s never freed",
                      byte_size(of[HEAP_PEAK_SIZE]).text, grouped(of[HEAP_SHORT_LIVED_COUNT]).text,
                      byte_size(of[HEAP_UNFREED_SIZE]).text);
    buffer_u8(text, '\n');
}

struct entry {
    uint64_t rank; /* the least comes first */
    const struct context *a, *b;
};
typedef VECTOR(struct entry) entry_vector;

void report_heap_contexts(const struct heap_profile *profile, const struct heap_report *report)
{
    struct json *json = report->json;
    struct contexts contexts = gather(profile, NULL, report->limits);
    entry_vector entries = {0};
    for (size_t i = 0; i < contexts.all.count; i++) {
        const struct context *context = &contexts.all.items[i];
        VECTOR_PUSH(&entries, (struct entry){~context->stats.of[report->order], context, NULL});
    }
    VECTOR_SORT_BY_KEY(&entries);
    if (json) {
        totals_in_json(profile, &contexts, json);
        json_begin_array(json, "contexts");
    } else {
        print_totals(profile, &contexts, report->text);
    }
    for (size_t i = 0; i < MINIMUM(entries.count, report->top); i++) {
        const struct context *context = entries.items[i].a;
        if (json) {
            json_begin_object(json, NULL);
            figures_in_json(&context->stats, contexts.fields, json);
            json_string(json, "class", CLASS_NAMES[context->class]);
            stack_in_json(profile, context->stack, json);
            json_end_object(json);
        } else {
            buffer_printf(report->text, "\n%2zu. ", i + 1);
            print_context(context, &contexts, report->text);
            print_stack(profile, context->stack, report);
        }
    }
    if (json)
        json_end_array(json);
    VECTOR_FREE(&entries);
    contexts_free(&contexts);
}

static const struct context ABSENT = {.stack = NO_INDEX};

static void consider_change(entry_vector *entries, const struct context *a, const struct context *b,
                            enum heap_field order)
{
    const uint64_t *x = a->stats.of, *y = b->stats.of;
    if (x[order] != y[order] || x[HEAP_TOTAL_SIZE] != y[HEAP_TOTAL_SIZE] ||
        x[HEAP_ALLOC_COUNT] != y[HEAP_ALLOC_COUNT] || a->class != b->class)
        VECTOR_PUSH(
            entries,
            (struct entry){~(MAXIMUM(x[order], y[order]) - MINIMUM(x[order], y[order])), a, b});
}

static entry_vector list_changes(const struct contexts *a, const struct contexts *b,
                                 enum heap_field order)
{
    entry_vector entries = {0};
    for (size_t i = 0; i < a->all.count; i++) {
        uint32_t match = table_find(&b->by_stack, a->all.items[i].stack);
        consider_change(&entries, &a->all.items[i],
                        match == NO_INDEX ? &ABSENT : &b->all.items[match], order);
    }
    for (size_t i = 0; i < b->all.count; i++)
        if (table_find(&a->by_stack, b->all.items[i].stack) == NO_INDEX)
            consider_change(&entries, &ABSENT, &b->all.items[i], order);
    VECTOR_SORT_BY_KEY(&entries);
    return entries;
}

static void print_side(const struct context *context, struct buffer *text)
{
    if (context == &ABSENT)
        buffer_text(text, "nothing");
    else
        print_amount(context->stats.of[HEAP_TOTAL_SIZE], context->stats.of[HEAP_ALLOC_COUNT], text);
    if (context->class != HEAP_NOT_COLD)
        buffer_printf(text, " (%s)", CLASS_NAMES[context->class]);
}

static void print_change(const struct context *a, const struct context *b, struct buffer *text)
{
    uint64_t from = a->stats.of[HEAP_TOTAL_SIZE], to = b->stats.of[HEAP_TOTAL_SIZE];
    buffer_printf(text, "%c%s: from ", to < from ? '-' : '+',
                  byte_size(to < from ? from - to : to - from).text);
    print_side(a, text);
    buffer_text(text, " to ");
    print_side(b, text);
    buffer_u8(text, '\n');
}

static void side_in_json(const char *key, const struct context *context, uint32_t fields,
                         struct json *json)
{
    json_begin_object(json, key);
    figures_in_json(&context->stats, fields, json);
    json_string(json, "class", context == &ABSENT ? NULL : CLASS_NAMES[context->class]);
    json_end_object(json);
}

void report_heap_difference(struct heap_profile *a, const struct heap_profile *b,
                            const struct heap_report *report)
{
    struct json *json = report->json;
    uint32_t *stacks = heap_intern_stacks_of(a, b);
    struct contexts sides[] = {gather(a, NULL, report->limits), gather(b, stacks, report->limits)};
    entry_vector entries = list_changes(&sides[0], &sides[1], report->order);
    if (json) {
        for (size_t i = 0; i < COUNT_OF(sides); i++) {
            json_begin_object(json, i ? "b" : "a");
            totals_in_json(i ? b : a, &sides[i], json);
            json_end_object(json);
        }
        json_unsigned(json, "differing_contexts", entries.count);
        json_begin_array(json, "contexts");
    } else {
        buffer_printf(report->text, "Heap profiles that differ in %s calling context%s\n  in all  ",
                      grouped(entries.count).text, plural(entries.count));
        print_change(&(struct context){.stats = sides[0].total},
                     &(struct context){.stats = sides[1].total}, report->text);
    }
    for (size_t i = 0; i < MINIMUM(entries.count, report->top); i++) {
        struct entry entry = entries.items[i];
        uint32_t stack = entry.a == &ABSENT ? entry.b->stack : entry.a->stack;
        if (json) {
            json_begin_object(json, NULL);
            side_in_json("a", entry.a, sides[0].fields, json);
            side_in_json("b", entry.b, sides[1].fields, json);
            stack_in_json(a, stack, json);
            json_end_object(json);
        } else {
            buffer_printf(report->text, "\n%2zu. ", i + 1);
            print_change(entry.a, entry.b, report->text);
            print_stack(a, stack, report);
        }
    }
    if (json)
        json_end_array(json);
    VECTOR_FREE(&entries);
    contexts_free(&sides[0]);
    contexts_free(&sides[1]);
    free(stacks);
}
