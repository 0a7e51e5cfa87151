#include "report/llvm_counts.h"

#include "base/sort.h"
#include "base/text.h"
#include "dwarf/symbolizer.h"

#include <inttypes.h>
#include <math.h>

static const char *const FORMAT_NAMES[] = {
    [LLVM_RAW] = "raw", [LLVM_INDEXED] = "indexed", [LLVM_TEXT] = "text"};

/* A pseudo count is no count. */
static uint64_t total_of(const struct llvm_function *function)
{
    uint64_t total = 0;
    for (uint32_t i = 0; function && !llvm_is_pseudo(function) && i < function->counter_count; i++)
        total = add_saturating(total, function->counters[i]);
    return total;
}

struct totals {
    uint64_t count, counters, reached_counters, functions_run, sites;
};

static struct totals add_up(const struct llvm_profile *profile)
{
    struct totals totals = {0};
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct llvm_function *function = &profile->functions.items[i];
        totals.count = add_saturating(totals.count, total_of(function));
        totals.counters += function->counter_count;
        totals.functions_run += llvm_largest_counter(function) > 0;
        totals.sites += llvm_site_total(function->site_counts);
        for (uint32_t j = 0; j < function->counter_count; j++)
            totals.reached_counters += function->counters[j] > 0;
    }
    return totals;
}

/* A local function's name starts with its file and a colon or semicolon. The caller frees it. */
static char *readable_name(const char *name)
{
    const char *mark = strstr(name, ";_") ?: strstr(name, ":_");
    if (!mark)
        return demangle(name);
    char *plain = demangle(mark + 1);
    char *whole = format_string("%.*s%s", (int)(mark + 1 - name), name, plain);
    free(plain);
    return whole;
}

static void print_name(const struct llvm_function *function, const char *remark,
                       struct buffer *text)
{
    char *name = readable_name(function->name);
    buffer_printable(text, name);
    buffer_printf(text, "%s\n", remark);
    free(name);
}

static void begin_function(const struct llvm_function *function, struct json *json)
{
    char *name = readable_name(function->name);
    json_begin_object(json, NULL);
    json_string(json, "name", name);
    json_string(json, "symbol", function->name);
    json_hex(json, "hash", function->hash);
    free(name);
}

static const char *level_of(const struct llvm_profile *profile)
{
    return profile->flags & LLVM_CONTEXT_SENSITIVE ? "context-sensitive IR"
           : profile->flags & LLVM_IR              ? "IR"
                                                   : "front-end";
}

static struct build_id_text id_text(const struct llvm_profile *profile, size_t index)
{
    struct llvm_binary_id id = profile->binary_ids.items[index];
    struct build_id padded = build_id_make(id.bytes, id.size);
    return build_id_text(&padded);
}

static void describe_in_json(const struct llvm_profile *profile, const struct totals *totals,
                             struct json *json)
{
    json_string(json, "format", FORMAT_NAMES[profile->format]);
    json_unsigned(json, "version", profile->version);
    json_string(json, "instrumentation", level_of(profile));
    json_bool(json, "one_byte_counters", profile->flags & LLVM_BYTE_COUNTERS);
    json_begin_array(json, "build_ids");
    for (size_t i = 0; i < profile->binary_ids.count; i++)
        json_string(json, NULL, id_text(profile, i).text);
    json_end_array(json);
    json_unsigned(json, "unfinished", profile->unfinished_count);
    json_unsigned(json, "function_count", profile->functions.count);
    json_unsigned(json, "functions_run", totals->functions_run);
    json_unsigned(json, "counter_count", totals->counters);
    json_unsigned(json, "counters_reached", totals->reached_counters);
    json_unsigned(json, "value_site_count", totals->sites);
    json_unsigned(json, "trace_count", profile->traces.count);
    json_unsigned(json, "total_count", totals->count);
}

static void describe(const struct llvm_profile *profile, const struct totals *totals,
                     struct buffer *text)
{
    enum { IDS_SHOWN = 4 };
    buffer_printf(text, "LLVM %s profile", FORMAT_NAMES[profile->format]);
    if (profile->version)
        buffer_printf(text, ", version %" PRIu32, profile->version);
    buffer_printf(text, ", with %s%s counters\n",
                  profile->flags & LLVM_BYTE_COUNTERS ? "one-byte " : "", level_of(profile));
    for (size_t i = 0; i < MINIMUM(profile->binary_ids.count, IDS_SHOWN); i++)
        buffer_printf(text, "  build id     %s\n", id_text(profile, i).text);
    if (profile->binary_ids.count > IDS_SHOWN)
        buffer_printf(text, "               and %zu more\n", profile->binary_ids.count - IDS_SHOWN);
    buffer_printf(text, "  functions    %s, of which %s ran\n",
                  grouped(profile->functions.count).text, grouped(totals->functions_run).text);
    buffer_printf(text, "  counters     %s, of which %s were reached\n",
                  grouped(totals->counters).text, grouped(totals->reached_counters).text);
    buffer_printf(text, "  total count  %s\n", grouped(totals->count).text);
    if (totals->sites)
        buffer_printf(text, "  value sites  %s\n", grouped(totals->sites).text);
    if (profile->traces.count)
        buffer_printf(text, "  traces       %s\n", grouped(profile->traces.count).text);
    if (profile->unfinished_count)
        buffer_printf(
            text, "  unfinished   %s process%s did not finish; the counts so far are here\n",
            grouped(profile->unfinished_count).text, profile->unfinished_count == 1 ? "" : "es");
}

/* One function in either profile or both. */
struct entry {
    uint64_t rank; /* the least comes first */
    const struct llvm_function *a, *b;
};
typedef VECTOR(struct entry) entry_vector;

static void report_counts(const struct llvm_profile *profile, size_t top, struct buffer *text,
                          struct json *json)
{
    struct totals totals = add_up(profile);
    entry_vector entries = {0};
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct llvm_function *function = &profile->functions.items[i];
        if (top == SIZE_MAX || llvm_largest_counter(function))
            VECTOR_PUSH(&entries, (struct entry){~total_of(function), function, NULL});
    }
    VECTOR_SORT_BY_KEY(&entries);
    size_t count = MINIMUM(entries.count, top);
    if (json) {
        describe_in_json(profile, &totals, json);
        json_begin_array(json, "functions");
    } else {
        describe(profile, &totals, text);
        if (count)
            buffer_printf(text, "\n%7s %17s %17s  function\n", "share", "total count", "largest");
    }
    for (size_t i = 0; i < count; i++) {
        const struct llvm_function *function = entries.items[i].a;
        uint64_t total = total_of(function), largest = total ? llvm_largest_counter(function) : 0;
        if (json) {
            begin_function(function, json);
            json_unsigned(json, "total_count", total);
            json_unsigned(json, "largest_count", largest);
            json_unsigned(json, "counter_count", function->counter_count);
            json_end_object(json);
        } else {
            buffer_printf(text, "%6.2f%% %17s %17s  ", percent(total, totals.count),
                          grouped(total).text, grouped(largest).text);
            print_name(function, llvm_is_pseudo(function) ? "  (pseudo count)" : "", text);
        }
    }
    if (json)
        json_end_array(json);
    VECTOR_FREE(&entries);
}

struct difference {
    uint64_t total_a, total_b;
    uint64_t shared_count, only_a_count, only_b_count, reshaped_count;
    double overlap;
    entry_vector changes;
};

static bool are_comparable(const struct llvm_function *a, const struct llvm_function *b)
{
    return a && b && a->hash == b->hash && a->counter_count == b->counter_count;
}

/* Ranks by the share of all counts that has moved, and then by the counts themselves. */
static void compare_pair(struct difference *d, const struct llvm_function *a,
                         const struct llvm_function *b)
{
    uint64_t total_a = total_of(a), total_b = total_of(b);
    double moved = percent(total_a, d->total_a) + percent(total_b, d->total_b);
    bool is_equal = false;
    if (are_comparable(a, b)) {
        for (uint32_t i = 0; total_a && total_b && i < a->counter_count; i++) {
            double shared =
                fmin(percent(a->counters[i], d->total_a), percent(b->counters[i], d->total_b));
            d->overlap += shared;
            moved -= 2 * shared;
        }
        is_equal = memcmp(a->counters, b->counters, a->counter_count * sizeof(uint64_t)) == 0;
    }
    ++*(!b                     ? &d->only_a_count
        : !a                   ? &d->only_b_count
        : are_comparable(a, b) ? &d->shared_count
                               : &d->reshaped_count);
    uint64_t gap = MAXIMUM(total_a, total_b) - MINIMUM(total_a, total_b);
    uint64_t weight = (uint64_t)(fmax(moved, 0) * 1e6 + 0.5) << 32 | MINIMUM(gap, UINT32_MAX);
    if (!is_equal)
        VECTOR_PUSH(&d->changes, (struct entry){~weight, a, b});
}

static bool has_namesake_next(const struct llvm_profile *profile, size_t index)
{
    const struct llvm_function *function = &profile->functions.items[index];
    return index + 1 < profile->functions.count && llvm_same_name(function, function + 1);
}

static void compare_all(struct difference *d, const struct llvm_profile *a,
                        const struct llvm_profile *b)
{
    for (size_t i = 0, j = 0; i < a->functions.count || j < b->functions.count;) {
        const struct llvm_function *x = i < a->functions.count ? &a->functions.items[i] : NULL;
        const struct llvm_function *y = j < b->functions.count ? &b->functions.items[j] : NULL;
        int order = !x ? 1 : !y ? -1 : strcmp(x->name, y->name);
        /* The last of a name on both sides are one function whose code has changed. */
        if (order == 0 && (has_namesake_next(a, i) || has_namesake_next(b, j)))
            order = compare_u64(x->hash, y->hash);
        compare_pair(d, order <= 0 ? x : NULL, order >= 0 ? y : NULL);
        i += order <= 0;
        j += order >= 0;
    }
    VECTOR_SORT_BY_KEY(&d->changes);
}

static const char *status_of(struct entry entry)
{
    return !entry.b                           ? "only in A"
           : !entry.a                         ? "only in B"
           : are_comparable(entry.a, entry.b) ? NULL
                                              : "code changed";
}

static void print_difference(const struct difference *d, size_t count, struct buffer *text)
{
    buffer_printf(text, "LLVM profiles with an overlap of %.2f%%\n", d->overlap);
    buffer_printf(text, "  total count  %s in A, %s in B\n", grouped(d->total_a).text,
                  grouped(d->total_b).text);
    buffer_printf(text,
                  "  functions    %s in both, %s only in A, %s only in B, %s with changed code\n",
                  grouped(d->shared_count).text, grouped(d->only_a_count).text,
                  grouped(d->only_b_count).text, grouped(d->reshaped_count).text);
    if (d->changes.count == 0)
        buffer_text(text, "\nTheir counts are the same.\n");
    if (count)
        buffer_printf(text, "\n%7s %7s %17s %17s  function\n", "share A", "share B", "count A",
                      "count B");
    for (size_t i = 0; i < count; i++) {
        struct entry entry = d->changes.items[i];
        uint64_t a = total_of(entry.a), b = total_of(entry.b);
        buffer_printf(text, "%6.2f%% %6.2f%% %17s %17s  ", percent(a, d->total_a),
                      percent(b, d->total_b), grouped(a).text, grouped(b).text);
        char *remark = status_of(entry) ? format_string("  (%s)", status_of(entry)) : NULL;
        print_name(entry.a ? entry.a : entry.b, remark ? remark : "", text);
        free(remark);
    }
}

static void difference_in_json(const struct difference *d, size_t count, struct json *json)
{
    json_double(json, "overlap_percent", round(d->overlap * 1e6) / 1e6);
    json_unsigned(json, "total_count_a", d->total_a);
    json_unsigned(json, "total_count_b", d->total_b);
    json_unsigned(json, "functions_in_both", d->shared_count);
    json_unsigned(json, "functions_only_in_a", d->only_a_count);
    json_unsigned(json, "functions_only_in_b", d->only_b_count);
    json_unsigned(json, "functions_with_changed_code", d->reshaped_count);
    json_unsigned(json, "differing_functions", d->changes.count);
    json_begin_array(json, "functions");
    for (size_t i = 0; i < count; i++) {
        struct entry entry = d->changes.items[i];
        begin_function(entry.a ? entry.a : entry.b, json);
        json_string(json, "status", status_of(entry) ?: "counts changed");
        json_unsigned(json, "total_count_a", total_of(entry.a));
        json_unsigned(json, "total_count_b", total_of(entry.b));
        json_end_object(json);
    }
    json_end_array(json);
}

static void report_difference(const struct llvm_profile *a, const struct llvm_profile *b,
                              size_t top, struct buffer *text, struct json *json)
{
    struct difference d = {.total_a = add_up(a).count, .total_b = add_up(b).count};
    compare_all(&d, a, b);
    if (d.total_a == 0 && d.total_b == 0)
        d.overlap = 100;
    if (json)
        difference_in_json(&d, MINIMUM(d.changes.count, top), json);
    else
        print_difference(&d, MINIMUM(d.changes.count, top), text);
    VECTOR_FREE(&d.changes);
}

/* The records of one pass. The result borrows all but its vector of functions. */
static struct llvm_profile one_pass(const struct llvm_profile *profile, bool context_sensitive)
{
    struct llvm_profile pass = *profile;
    pass.functions = (llvm_function_vector){0};
    for (size_t i = 0; i < profile->functions.count; i++)
        if (llvm_is_context_sensitive(profile, &profile->functions.items[i]) == context_sensitive)
            VECTOR_PUSH(&pass.functions, profile->functions.items[i]);
    if (!context_sensitive)
        pass.flags &= ~LLVM_CONTEXT_SENSITIVE;
    return pass;
}

/* Reports each pass that all the profiles have. `b` is NULL for `hone show`. */
static void report_passes(const struct llvm_profile *a, const struct llvm_profile *b, size_t top,
                          struct buffer *text, struct json *json)
{
    bool is_second = false;
    for (unsigned context_sensitive = 0; context_sensitive < 2; context_sensitive++) {
        struct llvm_profile x = one_pass(a, context_sensitive),
                            y = one_pass(b ?: a, context_sensitive);
        if (x.functions.count && y.functions.count) {
            if (is_second && json)
                json_begin_object(json, "context_sensitive");
            if (!json && (is_second || (b && context_sensitive)))
                buffer_printf(text, "%sThe context-sensitive pass:\n", is_second ? "\n" : "");
            if (b)
                report_difference(&x, &y, top, text, json);
            else
                report_counts(&x, top, text, json);
            if (is_second && json)
                json_end_object(json);
            is_second = true;
        }
        VECTOR_FREE(&x.functions);
        VECTOR_FREE(&y.functions);
    }
}

void report_llvm_counts(const struct llvm_profile *profile, size_t top, struct buffer *text,
                        struct json *json)
{
    if (llvm_has_both_passes(profile))
        report_passes(profile, NULL, top, text, json);
    else
        report_counts(profile, top, text, json);
}

void report_llvm_difference(const struct llvm_profile *a, const struct llvm_profile *b, size_t top,
                            struct buffer *text, struct json *json)
{
    if ((llvm_has_both_passes(a) && b->functions.count) ||
        (llvm_has_both_passes(b) && a->functions.count))
        report_passes(a, b, top, text, json);
    else
        report_difference(a, b, top, text, json);
}
