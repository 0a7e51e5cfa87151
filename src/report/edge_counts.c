#include "report/edge_counts.h"

#include "base/sort.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

struct row {
    uint64_t key;
    const struct profiled_function *function;
    uint64_t calls, branches;
    uint64_t
        heat; /* instructions where the profile knows them, else all that leaves the function */
};
typedef VECTOR(struct row) row_vector;

static struct row *row_at(const struct edge_profile *profile, const row_vector *rows,
                          uint64_t address)
{
    const struct profiled_function *function = edge_profile_function_at(profile, address);
    return function ? &rows->items[function - profile->functions.items] : NULL;
}

static bool knows_instructions(const struct edge_profile *profile)
{
    for (size_t i = 0; i < profile->functions.count; i++)
        if (profile->functions.items[i].instructions)
            return true;
    return false;
}

static struct metric heat_metric(const struct edge_profile *profile)
{
    return knows_instructions(profile) ? (struct metric){"instructions", "count", "Instructions"}
           : edge_profile_has_samples(profile) ? (struct metric){"samples", "count", "Samples"}
                                               : (struct metric){"branches", "count", "Branches"};
}

/* Hottest first. Returns the heat of all. */
static uint64_t make_rows(const struct edge_profile *profile, row_vector *rows)
{
    VECTOR_RESET(rows, profile->functions.count);
    for (size_t i = 0; i < profile->edges.count; i++) {
        const struct edge *edge = &profile->edges.items[i];
        struct row *source =
            row_at(profile, rows, edge->kind == EDGE_SAMPLE ? edge->to : edge->from);
        struct row *target = row_at(profile, rows, edge->to);
        if (source && edge->kind != EDGE_RETURN)
            source->branches = add_saturating(source->branches, (uint64_t)edge->count);
        bool is_arrival = edge->kind == EDGE_ENTRY ||
                          (!edge_profile_lists_every_edge(profile) && edge->kind < EDGE_RETURN);
        if (target && is_arrival &&
            edge->to == profile->functions.items[target - rows->items].address)
            target->calls = add_saturating(target->calls, (uint64_t)edge->count);
    }
    bool has_instructions = knows_instructions(profile);
    uint64_t total = 0;
    for (size_t i = 0; i < rows->count; i++) {
        struct row *row = &rows->items[i];
        row->function = &profile->functions.items[i];
        row->heat = has_instructions ? (uint64_t)row->function->instructions : row->branches;
        row->key = ~row->heat;
        total = add_saturating(total, row->heat);
    }
    VECTOR_SORT_BY_KEY(rows);
    while (rows->count && !VECTOR_LAST(rows).heat && !VECTOR_LAST(rows).calls)
        rows->count--;
    return total;
}

static void describe_symbolic_totals(const struct edge_profile *profile, struct buffer *text,
                                     struct json *json)
{
    const char *form = heat_metric(profile).name;
    uint64_t total = 0;
    for (size_t i = 0; i < profile->edges.count; i++)
        total = add_saturating(total, (uint64_t)profile->edges.items[i].count);
    if (!json) {
        buffer_printf(text, "BOLT's fdata: %s %s, in %s entr%s.\n", grouped(total).text, form,
                      grouped(profile->edges.count).text, profile->edges.count == 1 ? "y" : "ies");
        return;
    }
    json_string(json, "form", form);
    json_unsigned(json, "entries", profile->edges.count);
    json_unsigned(json, "total_count", total);
}

void describe_edge_totals(const struct edge_profile *profile, struct buffer *text,
                          struct json *json)
{
    size_t edges = 0;
    for (size_t i = 0; i < profile->edges.count; i++)
        edges += profile->edges.items[i].count > 0;
    const char *name = profile->binary_name ? profile->binary_name : "";
    if (json) {
        json_string(json, "binary", name);
        json_unsigned(json, "processes", profile->processes);
        json_unsigned(json, "unfinished", profile->unfinished);
        if (profile->sharers)
            json_unsigned(json, "sharing_children", profile->sharers);
        json_unsigned(json, "edges", edges);
        json_unsigned(json, "lost_targets", profile->lost_targets);
        return;
    }
    buffer_text(text, "Edge profile of ");
    buffer_printable(text, *name ? name : "a binary");
    buffer_printf(text, ": %s edges from %s process%s, of which %s did not finish.\n",
                  grouped(edges).text, grouped(profile->processes).text,
                  profile->processes == 1 ? "" : "es", grouped(profile->unfinished).text);
    if (profile->sharers)
        buffer_printf(text, "%s forked %s a parent's counters, so some counts may be low.\n",
                      grouped(profile->sharers).text,
                      profile->sharers == 1 ? "child shared" : "children shared");
    if (profile->lost_targets)
        buffer_printf(text, "The targets of %s indirect calls and jumps found no room.\n",
                      grouped(profile->lost_targets).text);
}

static void begin_function(struct json *json, const struct profiled_function *function,
                           bool is_symbolic)
{
    json_begin_object(json, NULL);
    json_string(json, "name", function->name);
    if (is_symbolic)
        json_unsigned(json, "local_rank", function->local_rank);
    else
        json_hex(json, "address", function->address);
}

void describe_edge_profile(const struct edge_profile *profile, size_t top, struct buffer *text,
                           struct json *json)
{
    row_vector rows = {0};
    uint64_t total = make_rows(profile, &rows);
    const char *heat_name = heat_metric(profile).name;
    (profile->is_symbolic ? describe_symbolic_totals : describe_edge_totals)(profile, text, json);
    if (json) {
        json_unsigned(json, "function_count", rows.count);
        json_begin_array(json, "functions");
    } else {
        buffer_printf(text, "%s function%s ran.\n\n%7s %18s %15s  function\n",
                      grouped(rows.count).text, plural(rows.count), "share", heat_name, "calls");
    }
    for (const struct row *row = rows.items; row < rows.items + MINIMUM(rows.count, top); row++) {
        if (json) {
            begin_function(json, row->function, profile->is_symbolic);
            json_unsigned(json, "calls", row->calls);
            json_unsigned(json, heat_name, row->heat);
            json_double(json, "percent", percent(row->heat, total));
            json_end_object(json);
            continue;
        }
        buffer_printf(text, "%6.2f%% %18s %15s  ", percent(row->heat, total),
                      grouped(row->heat).text, grouped(row->calls).text);
        buffer_function(text, row->function->name, row->function->address);
        buffer_text(text, "\n");
    }
    if (json)
        json_end_array(json);
    VECTOR_FREE(&rows);
}

struct change {
    uint64_t key;
    const struct profiled_function *function;
    double shares[2];
    uint64_t calls[2];
};
typedef VECTOR(struct change) change_vector;

/* Functions are paired by name, so that two builds can be compared. */
static void add_side(const struct edge_profile *profile, unsigned side, bool by_address,
                     struct table *index, change_vector *changes)
{
    row_vector rows = {0};
    uint64_t total = make_rows(profile, &rows);
    VECTOR_RESERVE(changes, changes->count + rows.count);
    for (const struct row *row = rows.items; row < rows.items + rows.count; row++) {
        const char *name = row->function->name;
        uint64_t key = *name && !by_address
                           ? hash_bytes(name, strlen(name)) + row->function->local_rank
                           : row->function->address;
        uint32_t place = table_intern(index, key, (uint32_t)changes->count);
        if (place == changes->count)
            VECTOR_PUSH(changes, (struct change){.function = row->function});
        changes->items[place].shares[side] += percent(row->heat, total);
        changes->items[place].calls[side] += row->calls;
    }
    VECTOR_FREE(&rows);
}

static void describe_change(const struct change *change, bool is_symbolic, struct buffer *text,
                            struct json *json)
{
    if (json) {
        begin_function(json, change->function, is_symbolic);
        json_double(json, "percent_a", change->shares[0]);
        json_double(json, "percent_b", change->shares[1]);
        json_unsigned(json, "calls_a", change->calls[0]);
        json_unsigned(json, "calls_b", change->calls[1]);
        json_end_object(json);
        return;
    }
    buffer_printf(text, "%6.2f%% %6.2f%% %15s %15s  ", change->shares[0], change->shares[1],
                  grouped(change->calls[0]).text, grouped(change->calls[1]).text);
    buffer_function(text, change->function->name, change->function->address);
    buffer_text(text, "\n");
}

void compare_edge_profiles(const struct edge_profile *a, const struct edge_profile *b, size_t top,
                           struct buffer *text, struct json *json)
{
    change_vector changes = {0};
    struct table index = {0};
    bool is_same_binary =
        load_u64(a->identity) && memcmp(a->identity, b->identity, IMAGE_IDENTITY_SIZE) == 0;
    add_side(a, 0, is_same_binary, &index, &changes);
    add_side(b, 1, is_same_binary, &index, &changes);
    double overlap = 0;
    size_t changed = 0;
    for (size_t i = 0; i < changes.count; i++) {
        struct change change = changes.items[i];
        overlap += fmin(change.shares[0], change.shares[1]);
        change.key = ~(uint64_t)(fabs(change.shares[0] - change.shares[1]) * 1e12);
        if (change.key != UINT64_MAX || change.calls[0] != change.calls[1])
            changes.items[changed++] = change;
    }
    changes.count = changed;
    VECTOR_SORT_BY_KEY(&changes);
    if (json) {
        json_double(json, "overlap_percent", overlap);
        json_unsigned(json, "changed_functions", changed);
        json_begin_array(json, "functions");
    } else {
        buffer_printf(text, "The profiles overlap by %.2f%%, and differ in %s function%s.\n",
                      overlap, grouped(changed).text, plural(changed));
        if (changed)
            buffer_printf(text, "\n%7s %7s %15s %15s  function\n", "A", "B", "calls in A",
                          "calls in B");
    }
    for (size_t i = 0; i < MINIMUM(changed, top); i++)
        describe_change(&changes.items[i], a->is_symbolic, text, json);
    if (json)
        json_end_array(json);
    table_free(&index);
    VECTOR_FREE(&changes);
}

void edge_profile_to_tree(const struct edge_profile *profile, struct call_tree *tree)
{
    row_vector rows = {0};
    make_rows(profile, &rows);
    call_tree_add_metric(tree, heat_metric(profile));
    call_tree_add_metric(tree, (struct metric){"calls", "count", "Calls"});
    for (const struct row *row = rows.items; row < rows.items + rows.count; row++) {
        char *name = *row->function->name ? copy_string(row->function->name)
                                          : format_string("sub_%" PRIx64, row->function->address);
        uint32_t function = call_tree_function(
            tree,
            (struct tree_function){name, profile->binary_name ? profile->binary_name : "", ""});
        call_tree_add(tree, call_tree_node(tree, (struct tree_node){NO_INDEX, function, 0}),
                      (const uint64_t[]){row->heat, row->calls});
        free(name);
    }
    VECTOR_FREE(&rows);
}
