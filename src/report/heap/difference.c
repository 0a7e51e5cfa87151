/* `hone diff`: the call paths that grew most in the chosen figure. */
#include "base/sort.h"
#include "report/heap/contexts.h"
#include "report/heap/groups.h"
#include "report/heap/stacks.h"

struct change {
    uint64_t rank;       /* the least comes first */
    struct context a, b; /* a side without the path has the stack NO_INDEX */
};
typedef VECTOR(struct change) change_vector;

static const struct context ABSENT = {.stack = NO_INDEX};

/* Numbers the stacks so that those with the same functions, at any lines, have the same number. */
static uint32_t *number_by_functions(const struct heap_profile *profile)
{
    uint32_t *numbers = ALLOCATE(uint32_t, profile->stacks.count);
    struct table known = {0};
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        uint32_t caller = profile->stacks.items[i].caller;
        uint64_t outer = caller == NO_INDEX ? NO_INDEX : numbers[caller];
        numbers[i] = table_intern(&known, outer << 32 | heap_top_frame(profile, i)->function, i);
    }
    table_free(&known);
    return numbers;
}

/* The sum is shown with the stack that ranks highest. */
static void add_to_side(struct context *side, const struct context *context, enum heap_field order)
{
    if (side->stack == NO_INDEX) {
        *side = *context;
        return;
    }
    if (context->stats.of[order] > side->stats.of[order])
        side->stack = context->stack;
    side->class = side->class == context->class ? side->class : HEAP_NOT_COLD;
    heap_stats_add(&side->stats, &context->stats, 1);
}

/* Contexts pair up by their stacks. An edit between two builds moves lines, so those that are left
 * pair up by their functions alone, where both sides have some. */
static change_vector pair_contexts(const struct heap_profile *profile, const struct contexts *sides,
                                   enum heap_field order)
{
    uint32_t *paths = number_by_functions(profile);
    uint8_t *unpaired_sides = ALLOCATE(uint8_t, profile->stacks.count);
    for (unsigned side = 0; side < 2; side++) {
        for (size_t i = 0; i < sides[side].all.count; i++) {
            uint32_t stack = sides[side].all.items[i].stack;
            if (table_find(&sides[!side].by_stack, stack) == NO_INDEX)
                unpaired_sides[paths[stack]] |= (uint8_t)(1U << side);
        }
    }
    change_vector changes = {0};
    VECTOR_RESERVE(&changes, sides[0].all.count + 1);
    struct table index = {0};
    for (unsigned side = 0; side < 2; side++) {
        for (size_t i = 0; i < sides[side].all.count; i++) {
            const struct context *context = &sides[side].all.items[i];
            uint32_t path = paths[context->stack], next = (uint32_t)changes.count;
            bool has_moved = unpaired_sides[path] == 3 &&
                             table_find(&sides[!side].by_stack, context->stack) == NO_INDEX;
            uint64_t key = has_moved ? UINT64_C(1) << 32 | path : context->stack;
            uint32_t at = table_intern(&index, key, next);
            if (at == next)
                VECTOR_PUSH(&changes, (struct change){0, ABSENT, ABSENT});
            add_to_side(side ? &changes.items[at].b : &changes.items[at].a, context, order);
        }
    }
    table_free(&index);
    free(unpaired_sides);
    free(paths);
    return changes;
}

static void rank_changes(change_vector *changes, enum heap_field order)
{
    size_t count = 0;
    for (size_t i = 0; i < changes->count; i++) {
        struct change *change = &changes->items[i];
        const uint64_t *x = change->a.stats.of, *y = change->b.stats.of;
        change->rank = rank_of_change(x[order], y[order]);
        if (x[order] != y[order] || x[HEAP_TOTAL_SIZE] != y[HEAP_TOTAL_SIZE] ||
            x[HEAP_ALLOC_COUNT] != y[HEAP_ALLOC_COUNT] || change->a.class != change->b.class)
            changes->items[count++] = *change;
    }
    changes->count = count;
    VECTOR_SORT_BY_KEY(changes);
}

static void print_side(const struct context *context, enum heap_field order, struct buffer *text)
{
    const uint64_t *of = context->stats.of;
    if (context->stack == NO_INDEX)
        buffer_text(text, "nothing");
    else if (order == HEAP_TOTAL_SIZE)
        print_amount(of[HEAP_TOTAL_SIZE], of[HEAP_ALLOC_COUNT], text);
    else
        buffer_text(text, figure_text(order, of[order]).text);
    if (context->class != HEAP_NOT_COLD)
        buffer_printf(text, " (%s)", HEAP_CLASS_NAMES[context->class]);
}

static void print_change(const struct context *a, const struct context *b, enum heap_field order,
                         struct buffer *text)
{
    buffer_text(text, change_text(order, a->stats.of[order], b->stats.of[order]).text);
    if (order != HEAP_TOTAL_SIZE)
        buffer_printf(text, " %s", figure_words(order));
    buffer_text(text, ": from ");
    print_side(a, order, text);
    buffer_text(text, " to ");
    print_side(b, order, text);
    buffer_u8(text, '\n');
}

static void print_totals(const struct heap_profile *const *profiles, const struct contexts *sides,
                         const change_vector *changes, const struct heap_report *report)
{
    enum heap_field order = report->order;
    struct context totals[] = {{.stats = sides[0].total}, {.stats = sides[1].total}};
    uint64_t grown = 0, shrunk = 0;
    for (size_t i = 0; i < changes->count; i++) {
        uint64_t from = changes->items[i].a.stats.of[order],
                 to = changes->items[i].b.stats.of[order];
        grown += to > from;
        shrunk += to < from;
    }
    buffer_printf(report->text,
                  "Heap profiles that differ in %s calling context%s: %s grew and %s shrank\n",
                  grouped(changes->count).text, plural(changes->count), grouped(grown).text,
                  grouped(shrunk).text);
    /* The contexts' own peaks come at different times, so they have no sum. */
    enum heap_field summed = order == HEAP_PEAK_SIZE ? HEAP_TOTAL_SIZE : order;
    buffer_text(report->text, "  in all  ");
    print_change(&totals[0], &totals[1], summed, report->text);
    uint64_t from = profiles[0]->peak_size, to = profiles[1]->peak_size;
    if (from && to && order != HEAP_AT_PEAK_SIZE)
        buffer_printf(report->text, "  peak    %s: from %s to %s\n",
                      change_text(HEAP_PEAK_SIZE, from, to).text, byte_size(from).text,
                      byte_size(to).text);
}

static void side_in_json(const char *key, const struct context *context, uint64_t fields,
                         struct json *json)
{
    json_begin_object(json, key);
    figures_in_json(&context->stats, fields, json);
    json_string(json, "class",
                context->stack == NO_INDEX ? NULL : HEAP_CLASS_NAMES[context->class]);
    json_end_object(json);
}

void report_heap_difference(struct heap_profile *a, const struct heap_profile *b,
                            const struct heap_report *report)
{
    struct json *json = report->json;
    enum heap_field order = report->order;
    const struct heap_profile *profiles[] = {a, b};
    uint32_t *stacks = heap_intern_stacks_of(a, b);
    struct contexts sides[] = {contexts_by_stack(a, NULL, report->limits),
                               contexts_by_stack(b, stacks, report->limits)};
    change_vector changes = pair_contexts(a, sides, order);
    rank_changes(&changes, order);
    for (size_t i = 0; json && i < COUNT_OF(sides); i++) {
        json_begin_object(json, i ? "b" : "a");
        totals_in_json(profiles[i], &sides[i], json);
        json_end_object(json);
    }
    if (json)
        json_unsigned(json, "differing_contexts", changes.count);
    else
        print_totals(profiles, sides, &changes, report);
    if (report->grouping)
        report_heap_group_difference(a, b, report);
    if (json)
        json_begin_array(json, "contexts");
    size_t count = json || !report->grouping ? MINIMUM(changes.count, report->top) : 0;
    for (size_t i = 0; i < count; i++) {
        const struct change *change = &changes.items[i];
        uint32_t stack = change->b.stack == NO_INDEX ? change->a.stack : change->b.stack;
        if (json) {
            json_begin_object(json, NULL);
            json_signed(json, "change",
                        (int64_t)(change->b.stats.of[order] - change->a.stats.of[order]));
            side_in_json("a", &change->a, sides[0].fields, json);
            side_in_json("b", &change->b, sides[1].fields, json);
            heap_stack_in_json(a, stack, json);
            json_end_object(json);
        } else {
            buffer_printf(report->text, "\n%2zu. ", i + 1);
            print_change(&change->a, &change->b, order, report->text);
            print_heap_stack(a, stack, report);
        }
    }
    if (json)
        json_end_array(json);
    VECTOR_FREE(&changes);
    contexts_free(&sides[0]);
    contexts_free(&sides[1]);
    free(stacks);
}
