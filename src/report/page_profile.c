/* The parts of a page that come from call trees. What does not fit is left out from the cold end.
 */
#include "report/page.h"

#include "base/sort.h"
#include "base/text.h"

#include <math.h>

/* Bytes of names for each figure of the flame graph. */
enum { BUDGET_PER_FIGURE = 16 };

struct summary {
    struct call_tree tree; /* by function */
    uint64_t whole[METRIC_LIMIT];
    /* Each has metric_count values for every node or function. */
    uint64_t *node_totals, *function_selves, *function_totals;
    uint32_t *rows; /* each function's place in the page's table, or NO_INDEX */
};

static void add_values(const struct call_tree *tree, uint64_t *sums, const uint64_t *values)
{
    for (size_t i = 0; i < tree->metric_count; i++)
        sums[i] = add_saturating(sums[i], values[i]);
}

/* A recursive function's total counts only its outermost call, so this walks down the tree. */
static void sum_function_totals(struct summary *summary)
{
    const struct call_tree *tree = &summary->tree;
    const struct tree_node *nodes = tree->nodes.items;
    size_t root = tree->nodes.count, width = tree->metric_count;
    /* Links are indices plus one. */
    uint32_t *first_callee = ALLOCATE(uint32_t, root + 1), *sibling = ALLOCATE(uint32_t, root);
    uint32_t *open_calls = ALLOCATE(uint32_t, tree->functions.count);
    for (uint32_t i = 0; i < root; i++) {
        uint32_t *first = &first_callee[MINIMUM(nodes[i].caller, root)];
        sibling[i] = *first;
        *first = i + 1;
    }
    for (size_t at = root; at != root || first_callee[root];) {
        if (first_callee[at]) {
            uint32_t callee = first_callee[at] - 1, function = nodes[callee].function;
            first_callee[at] = sibling[callee];
            if (open_calls[function]++ == 0)
                add_values(tree, summary->function_totals + function * width,
                           summary->node_totals + callee * width);
            at = callee;
        } else {
            open_calls[nodes[at].function]--;
            at = MINIMUM(nodes[at].caller, root);
        }
    }
    free(open_calls);
    free(sibling);
    free(first_callee);
}

static struct summary summarize(const struct call_tree *with_lines)
{
    struct summary summary = {.tree = call_tree_by_function(with_lines)};
    const struct call_tree *tree = &summary.tree;
    size_t width = tree->metric_count;
    summary.node_totals = ALLOCATE(uint64_t, tree->nodes.count * width);
    summary.function_selves = ALLOCATE(uint64_t, tree->functions.count * width);
    summary.function_totals = ALLOCATE(uint64_t, tree->functions.count * width);
    summary.rows = ALLOCATE(uint32_t, tree->functions.count);
    for (size_t i = tree->nodes.count; i-- > 0;) {
        const struct tree_node *node = &tree->nodes.items[i];
        uint64_t *total = summary.node_totals + i * width;
        add_values(tree, total, call_tree_values(tree, i));
        add_values(tree, summary.function_selves + node->function * width,
                   call_tree_values(tree, i));
        add_values(tree,
                   node->caller == NO_INDEX ? summary.whole
                                            : summary.node_totals + node->caller * width,
                   total);
    }
    sum_function_totals(&summary);
    return summary;
}

static void summary_free(struct summary *summary)
{
    call_tree_free(&summary->tree);
    free(summary->node_totals);
    free(summary->function_selves);
    free(summary->function_totals);
    free(summary->rows);
}

/* `share` is at most 100, and its largest values sort first. */
static uint64_t key_of_share(double share)
{
    return ~(uint64_t)ceil(ldexp(share, 55));
}

/* By the largest share in any metric. What has none is dropped. A caller precedes its callees. */
static size_t rank(const struct summary *summary, const uint64_t *totals, size_t count,
                   struct sort_entry **order)
{
    size_t width = summary->tree.metric_count, kept = 0;
    *order = ALLOCATE(struct sort_entry, count);
    for (uint32_t i = 0; i < count; i++) {
        double share = 0;
        for (size_t metric = 0; metric < width; metric++)
            share = fmax(share, percent(totals[i * width + metric], summary->whole[metric]));
        if (share > 0)
            (*order)[kept++] = (struct sort_entry){key_of_share(share), i};
    }
    sort_by_key(*order, kept, sizeof **order);
    return kept;
}

static void write_values(struct json *json, const uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_unsigned(json, NULL, values[i]);
}

/* A row is the name, the module, the own values and then the totals. */
static void write_functions(struct page *page, struct summary *summary)
{
    const struct call_tree *tree = &summary->tree;
    size_t width = tree->metric_count, budget = page->name_budget / (1 + tree->has_callers);
    struct sort_entry *order;
    size_t count = rank(summary, summary->function_totals, tree->functions.count, &order), row = 0;
    memset(summary->rows, 0xff, tree->functions.count * sizeof *summary->rows);
    json_begin_array(&page->json, "functions");
    for (; row < count && budget > 0; row++) {
        uint32_t index = order[row].index;
        summary->rows[index] = (uint32_t)row;
        json_begin_array(&page->json, NULL);
        page_name(page, tree->functions.items[index].symbol, &budget);
        json_string(&page->json, NULL, basename(tree->functions.items[index].module));
        write_values(&page->json, summary->function_selves + index * width, width);
        write_values(&page->json, summary->function_totals + index * width,
                     tree->has_callers ? width : 0);
        json_end_array(&page->json);
    }
    json_end_array(&page->json);
    json_unsigned(&page->json, "omitted", count - row);
    free(order);
}

/* One flat list: each node's caller (-1 for a root), its function's row and its totals. */
static void write_nodes(struct page *page, const struct summary *summary)
{
    const struct call_tree *tree = &summary->tree;
    size_t width = tree->metric_count, limit = page->name_budget / BUDGET_PER_FIGURE / (width + 2);
    struct sort_entry *order;
    size_t count = rank(summary, summary->node_totals, tree->nodes.count, &order);
    uint32_t *numbers = ALLOCATE(uint32_t, tree->nodes.count), written = 0; /* from 1 */
    json_begin_array(&page->json, "nodes");
    for (size_t i = 0; i < count && written < limit; i++) {
        const struct tree_node *node = &tree->nodes.items[order[i].index];
        uint32_t caller = node->caller == NO_INDEX ? 0 : numbers[node->caller];
        if (summary->rows[node->function] == NO_INDEX || (node->caller != NO_INDEX && !caller))
            continue;
        numbers[order[i].index] = ++written;
        json_signed(&page->json, NULL, (int64_t)caller - 1);
        json_unsigned(&page->json, NULL, summary->rows[node->function]);
        write_values(&page->json, summary->node_totals + order[i].index * width, width);
    }
    json_end_array(&page->json);
    free(numbers);
    free(order);
}

static void write_metric(struct json *json, const char *key, const struct metric *metric)
{
    json_begin_object(json, key);
    json_string(json, "title", metric->title);
    json_string(json, "unit", metric->unit);
    json_end_object(json);
}

void page_add_profile(struct page *page, const char *path, const char *kind,
                      const struct call_tree *tree)
{
    struct summary summary = summarize(tree);
    struct json *json = &page->json;
    json_begin_object(json, NULL);
    json_string(json, "type", "profile");
    json_string(json, "title", path);
    json_string(json, "kind", kind);
    json_begin_array(json, "metrics");
    for (size_t i = 0; i < tree->metric_count; i++)
        write_metric(json, NULL, &tree->metrics[i]);
    json_end_array(json);
    json_begin_array(json, "whole");
    write_values(json, summary.whole, tree->metric_count);
    json_end_array(json);
    write_functions(page, &summary);
    if (tree->has_callers)
        write_nodes(page, &summary);
    json_end_object(json);
    summary_free(&summary);
}

/* Two builds may lie in different files, so functions are matched by name alone. */
static struct call_tree pair_up(const struct call_tree trees[2], uint64_t whole[2])
{
    struct call_tree pairs = {0};
    for (int side = 0; side < 2; side++)
        call_tree_add_metric(&pairs, trees[side].metrics[0]);
    for (int side = 0; side < 2; side++) {
        const struct call_tree *tree = &trees[side];
        for (size_t i = 0; i < tree->nodes.count; i++) {
            uint64_t values[METRIC_LIMIT] = {0};
            values[side] = call_tree_values(tree, i)[0];
            if (values[side] == 0)
                continue;
            const char *symbol = tree->functions.items[tree->nodes.items[i].function].symbol;
            uint32_t function = call_tree_function(&pairs, (struct tree_function){symbol, "", ""});
            call_tree_add(&pairs, call_tree_node(&pairs, (struct tree_node){NO_INDEX, function, 0}),
                          values);
            whole[side] = add_saturating(whole[side], values[side]);
        }
    }
    return pairs;
}

void page_add_difference(struct page *page, const char *const paths[2],
                         const struct call_tree trees[2])
{
    uint64_t whole[2] = {0};
    struct call_tree pairs = pair_up(trees, whole);
    struct sort_entry *order = ALLOCATE(struct sort_entry, pairs.nodes.count);
    for (uint32_t i = 0; i < pairs.nodes.count; i++) {
        const uint64_t *values = call_tree_values(&pairs, i);
        double change = percent(values[1], whole[1]) - percent(values[0], whole[0]);
        order[i] = (struct sort_entry){key_of_share(fabs(change)), i};
    }
    sort_by_key(order, pairs.nodes.count, sizeof *order);

    struct json *json = &page->json;
    json_begin_object(json, NULL);
    json_string(json, "type", "difference");
    json_string(json, "title", "Difference");
    json_string(json, "a", paths[0]);
    json_string(json, "b", paths[1]);
    write_metric(json, "metric", &pairs.metrics[0]);
    json_begin_array(json, "whole");
    write_values(json, whole, 2);
    json_end_array(json);
    json_begin_array(json, "functions");
    size_t row = 0;
    for (size_t budget = page->name_budget; row < pairs.nodes.count && budget > 0; row++) {
        json_begin_array(json, NULL);
        page_name(page, pairs.functions.items[order[row].index].symbol, &budget);
        write_values(json, call_tree_values(&pairs, order[row].index), 2);
        json_end_array(json);
    }
    json_end_array(json);
    json_unsigned(json, "omitted", pairs.nodes.count - row);
    json_end_object(json);
    free(order);
    call_tree_free(&pairs);
}
