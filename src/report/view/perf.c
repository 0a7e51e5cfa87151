/* perf.data: the hottest functions and lines, native and JIT together. */
#include "base/sort.h"
#include "base/text.h"
#include "profile/call_trees.h"
#include "report/view/perf_threads.h"

#include <math.h>

struct named_profile {
    struct perf_profile profile;
    struct perf_names names;
};

/* `line_count` is as for perf_names_find. Call `unload` even after a failure. */
static bool load(struct named_profile *loaded, const struct file *file, const struct view *view,
                 size_t line_count, bool with_all_events, struct error *err)
{
    *loaded = (struct named_profile){0};
    struct perf_profile *profile = &loaded->profile;
    struct perf_options options = {.event = view->event,
                                   .threads = view->threads,
                                   .binaries = view->binaries,
                                   .kallsyms = view->kallsyms,
                                   .with_stacks = true,
                                   .with_all_events = with_all_events,
                                   .opens_files = true};
    if (!perf_profile_read(profile, file, &options, err))
        return false;
    perf_names_find(&loaded->names, profile, line_count);
    for (size_t i = 0; i < profile->warnings.count; i++)
        tell_error(view->listener, &profile->warnings.items[i]);
    if (profile->dropped_warnings)
        tell_warning(view->listener, "%s has %zu more warning%s of these kinds", file->path,
                     profile->dropped_warnings, plural(profile->dropped_warnings));
    return true;
}

static void unload(struct named_profile *loaded)
{
    perf_names_free(&loaded->names);
    perf_profile_free(&loaded->profile);
}

typedef VECTOR(struct sort_entry) ranking;

static void keep_top(ranking *order, size_t top)
{
    VECTOR_SORT_BY_KEY(order);
    order->count = MINIMUM(order->count, top);
}

static void json_function(struct json *json, const struct perf_function *function)
{
    char *readable = demangle(function->name);
    json_string(json, "name", readable);
    json_string(json, "symbol", function->name);
    json_string(json, "module", function->module);
    free(readable);
}

static void json_tally(struct json *json, struct tally part, struct tally whole)
{
    json_unsigned(json, "samples", part.samples);
    json_double(json, "percent", percent(part.weight, whole.weight));
}

static void text_function(struct buffer *out, const struct perf_function *function)
{
    buffer_symbol(out, function->name);
    buffer_text(out, "  ");
    buffer_printable(out, basename(function->module));
    buffer_u8(out, '\n');
}

static void show_summary(const struct perf_profile *profile, struct view *view)
{
    struct json *json = view->json;
    if (json) {
        json_string(json, "event", profile->event_name);
        json_unsigned(json, "samples", profile->total.samples);
        json_unsigned(json, "lost", profile->lost_samples);
        json_unsigned(json, "incomplete_stacks", profile->incomplete_stacks);
        json_unsigned(json, "processes", profile->process_count);
        json_begin_array(json, "events");
        for (size_t i = 0; i < profile->events.count; i++) {
            json_begin_object(json, NULL);
            json_string(json, "name", profile->events.items[i].name);
            json_unsigned(json, "samples", profile->events.items[i].samples);
            json_end_object(json);
        }
        json_end_array(json);
        return;
    }
    struct buffer *out = view->text;
    buffer_printf(out, "%s sample%s of ", grouped(profile->total.samples).text,
                  plural(profile->total.samples));
    buffer_printable(out, profile->event_name);
    if (profile->events.items[profile->event].counts_time)
        buffer_printf(out, " (%.2f s)", (double)profile->total.weight * 1e-9);
    buffer_printf(out, " in %s process%s\n", grouped(profile->process_count).text,
                  profile->process_count == 1 ? "" : "es");
    for (size_t i = 0; i < profile->events.count; i++) {
        if (profile->events.items[i].summed_with == profile->event ||
            profile->events.items[i].samples == 0)
            continue;
        buffer_printf(out, "%s more with --event ", grouped(profile->events.items[i].samples).text);
        buffer_printable(out, profile->events.items[i].name);
        buffer_u8(out, '\n');
    }
}

static void show_functions(const struct named_profile *loaded, struct view *view)
{
    const struct perf_profile *profile = &loaded->profile;
    ranking order = {0};
    for (uint32_t i = 0; i < loaded->names.functions.count; i++)
        VECTOR_PUSH(&order, (struct sort_entry){~loaded->names.functions.items[i].self.weight, i});
    keep_top(&order, view->top);

    if (view->json)
        json_begin_array(view->json, "functions");
    else
        buffer_printf(view->text, "\n   Self%s     Samples  Function\n",
                      profile->has_call_chains ? "    Total" : "");
    for (size_t i = 0; i < order.count; i++) {
        const struct perf_function *function = &loaded->names.functions.items[order.items[i].index];
        if (view->json) {
            json_begin_object(view->json, NULL);
            json_function(view->json, function);
            json_tally(view->json, function->self, profile->total);
            json_unsigned(view->json, "total_samples", function->total.samples);
            json_end_object(view->json);
            continue;
        }
        buffer_printf(view->text, "%6.2f%%", percent(function->self.weight, profile->total.weight));
        if (profile->has_call_chains)
            buffer_printf(view->text, "  %6.2f%%",
                          percent(function->total.weight, profile->total.weight));
        buffer_printf(view->text, "  %10s  ", grouped(function->self.samples).text);
        text_function(view->text, function);
    }
    if (view->json)
        json_end_array(view->json);
    VECTOR_FREE(&order);
}

static void show_lines(const struct named_profile *loaded, struct view *view)
{
    ranking order = {0};
    for (uint32_t i = 0; i < loaded->names.lines.count; i++)
        if (loaded->names.lines.items[i].self.samples)
            VECTOR_PUSH(&order, (struct sort_entry){~loaded->names.lines.items[i].self.weight, i});
    keep_top(&order, view->top);

    if (view->json)
        json_begin_array(view->json, "lines");
    else if (order.count > 0)
        buffer_text(view->text, "\n   Self     Samples  Line\n");
    for (size_t i = 0; i < order.count; i++) {
        const struct perf_line *line = &loaded->names.lines.items[order.items[i].index];
        const struct perf_function *function = &loaded->names.functions.items[line->function];
        if (view->json) {
            json_begin_object(view->json, NULL);
            json_string(view->json, "file", line->file);
            json_unsigned(view->json, "line", line->line);
            json_function(view->json, function);
            json_tally(view->json, line->self, loaded->profile.total);
            json_end_object(view->json);
            continue;
        }
        buffer_printf(view->text, "%6.2f%%  %10s  ",
                      percent(line->self.weight, loaded->profile.total.weight),
                      grouped(line->self.samples).text);
        buffer_printable(view->text, line->file);
        buffer_printf(view->text, ":%u  ", line->line);
        buffer_symbol(view->text, function->name);
        buffer_u8(view->text, '\n');
    }
    if (view->json)
        json_end_array(view->json);
    VECTOR_FREE(&order);
}

static bool show(const struct file *file, struct view *view, struct error *err)
{
    struct named_profile loaded;
    bool ok = load(&loaded, file, view, view->top, false, err);
    if (ok) {
        show_summary(&loaded.profile, view);
        if (view->grouping)
            show_perf_groups(&loaded.profile, &loaded.names, view);
        show_functions(&loaded, view);
        show_lines(&loaded, view);
    }
    unload(&loaded);
    return ok;
}

/* A function's share of each of two recordings, in percent. */
struct change {
    const struct perf_function *function;
    double shares[2];
};
typedef VECTOR(struct change) change_vector;

/* Functions are matched by name, as addresses and often paths differ between two builds. */
static void add_shares(change_vector *changes, struct table *by_name,
                       const struct named_profile *loaded, int side)
{
    for (size_t i = 0; i < loaded->names.functions.count; i++) {
        const struct perf_function *function = &loaded->names.functions.items[i];
        const char *name = function->is_named ? function->name : basename(function->module);
        if (function->self.samples == 0)
            continue;
        uint32_t index =
            table_intern(by_name, hash_bytes(name, strlen(name)), (uint32_t)changes->count);
        if (index >= changes->count)
            VECTOR_PUSH(changes, (struct change){.function = function});
        changes->items[index].shares[side] +=
            percent(function->self.weight, loaded->profile.total.weight);
    }
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    double a_size = fabs(a->shares[1] - a->shares[0]), b_size = fabs(b->shares[1] - b->shares[0]);
    return a_size == b_size ? strcmp(a->function->name, b->function->name)
                            : (a_size < b_size) - (a_size > b_size);
}

static void show_changes(const struct named_profile sides[2], struct view *view)
{
    change_vector changes = {0};
    struct table by_name = {0};
    VECTOR_RESERVE(&changes, sides[0].names.functions.count);
    add_shares(&changes, &by_name, &sides[0], 0);
    add_shares(&changes, &by_name, &sides[1], 1);
    VECTOR_SORT(&changes, compare_changes);
    if (view->json) {
        json_unsigned(view->json, "samples_a", sides[0].profile.total.samples);
        json_unsigned(view->json, "samples_b", sides[1].profile.total.samples);
        json_begin_array(view->json, "functions");
    } else {
        buffer_printf(view->text,
                      "%s samples in A, %s in B\n\n      A        B   Change  Function\n",
                      grouped(sides[0].profile.total.samples).text,
                      grouped(sides[1].profile.total.samples).text);
    }
    for (size_t i = 0; i < changes.count && i < view->top; i++) {
        const struct change *change = &changes.items[i];
        if (view->json) {
            json_begin_object(view->json, NULL);
            json_function(view->json, change->function);
            json_double(view->json, "percent_a", change->shares[0]);
            json_double(view->json, "percent_b", change->shares[1]);
            json_end_object(view->json);
        } else {
            buffer_printf(view->text, "%6.2f%%  %6.2f%%  %+7.2f  ", change->shares[0],
                          change->shares[1], change->shares[1] - change->shares[0]);
            text_function(view->text, change->function);
        }
    }
    if (view->json)
        json_end_array(view->json);
    table_free(&by_name);
    VECTOR_FREE(&changes);
}

static bool diff(const struct file *a, const struct file *b, struct view *view, struct error *err)
{
    struct named_profile sides[2] = {0};
    bool ok = load(&sides[0], a, view, 0, false, err) && load(&sides[1], b, view, 0, false, err);
    if (ok)
        show_changes(sides, view);
    if (ok && view->grouping)
        diff_perf_groups(&sides[0].profile, &sides[1].profile, view);
    unload(&sides[0]);
    unload(&sides[1]);
    return ok;
}

static bool read_tree(const struct file *file, const struct view *view, struct call_tree *tree,
                      struct error *err)
{
    struct named_profile loaded;
    bool ok = load(&loaded, file, view, SIZE_MAX, !view->event, err);
    if (ok)
        call_tree_of_perf(tree, &loaded.profile, &loaded.names);
    if (ok && !loaded.profile.has_call_chains)
        tell_note(view->listener,
                  "%s has no call chains; perf record adds them with -g or --call-graph dwarf",
                  file->path);
    unload(&loaded);
    return ok;
}

const struct renderer renderer_perf = {.show = show, .diff = diff, .tree = read_tree};
