#include "report/page_reduce.h"

#include "base/sort.h"
#include "base/text.h"

#include <math.h>

struct reducer {
    const struct call_tree *from;
    struct reduced_tree *result;
    uint64_t whole[METRIC_LIMIT];
    uint32_t merged_function;
    uint32_t *nodes, *shares; /* the new index of each old one */
};

static void add_values(size_t count, uint64_t *sums, const uint64_t *values)
{
    for (size_t i = 0; i < count; i++)
        sums[i] = add_saturating(sums[i], values[i]);
}

static double largest_percent(const struct reducer *reducer, const uint64_t *values)
{
    double largest = 0;
    for (size_t i = 0; i < reducer->from->metric_count; i++)
        largest = fmax(largest, percent(values[i], reducer->whole[i]));
    return largest;
}

/* Marks the `limit` entries with the smallest keys, and frees them all. The sort is stable. */
static bool *mark_first(struct sort_entry *order, size_t count, size_t limit)
{
    sort_by_key(order, count, sizeof *order);
    bool *marked = ALLOCATE(bool, count);
    for (size_t i = 0; i < MINIMUM(count, limit); i++)
        marked[order[i].index] = true;
    free(order);
    return marked;
}

/* `values` has a row of metrics for each item. A caller's total is never below its callee's, and
 * its index is lower, so the callers of a marked node are marked. */
static bool *mark_largest(const struct reducer *reducer, const uint64_t *values, size_t count,
                          size_t limit)
{
    struct sort_entry *order = ALLOCATE(struct sort_entry, count);
    for (uint32_t i = 0; i < count; i++) {
        double share = largest_percent(reducer, values + i * reducer->from->metric_count);
        order[i] = (struct sort_entry){~(uint64_t)ldexp(share, 55), i};
    }
    return mark_first(order, count, limit);
}

static uint32_t copy_node(struct reducer *reducer, struct tree_node node, uint32_t caller)
{
    struct call_tree *to = &reducer->result->tree;
    node.caller = caller;
    node.function = call_tree_function(to, reducer->from->functions.items[node.function]);
    return call_tree_node(to, node);
}

static uint32_t merged_node(struct reducer *reducer, uint32_t caller)
{
    return call_tree_node(&reducer->result->tree,
                          (struct tree_node){caller, reducer->merged_function, 0});
}

static void copy_nodes(struct reducer *reducer, const bool *keeps_node, const bool *keeps_leaf)
{
    const struct call_tree *from = reducer->from;
    uint64_t merged[METRIC_LIMIT] = {0};
    /* For a kept node, its copy. For any other, the frame that it is merged into. */
    uint32_t *homes = ALLOCATE(uint32_t, from->nodes.count);
    for (size_t i = 0; i < from->nodes.count; i++) {
        struct tree_node node = from->nodes.items[i];
        const uint64_t *values = call_tree_values(from, i);
        bool is_root = node.caller == NO_INDEX;
        uint32_t above = is_root ? NO_INDEX : homes[node.caller];
        if (keeps_node[i])
            homes[i] = copy_node(reducer, node, above);
        else
            homes[i] = is_root || keeps_node[node.caller] ? merged_node(reducer, above) : above;
        reducer->nodes[i] = homes[i];
        if (!keeps_node[i] && largest_percent(reducer, values) > 0) {
            reducer->result->paths++;
            add_values(from->metric_count, merged, values);
            if (from->has_callers && keeps_leaf[node.function])
                reducer->nodes[i] = copy_node(reducer, node, homes[i]);
        }
        call_tree_add(&reducer->result->tree, reducer->nodes[i], values);
    }
    reducer->result->percent = largest_percent(reducer, merged);
    free(homes);
}

static void reduce_nodes(struct reducer *reducer, size_t limit)
{
    const struct call_tree *from = reducer->from;
    size_t width = from->metric_count;
    uint64_t *totals = ALLOCATE(uint64_t, from->nodes.count * width);
    uint64_t *selves = ALLOCATE(uint64_t, from->functions.count * width);
    for (size_t i = from->nodes.count; i-- > 0;) {
        const struct tree_node *node = &from->nodes.items[i];
        add_values(width, totals + i * width, call_tree_values(from, i));
        add_values(width, selves + node->function * width, call_tree_values(from, i));
        add_values(width, node->caller == NO_INDEX ? reducer->whole : totals + node->caller * width,
                   totals + i * width);
    }
    bool *keeps_node = mark_largest(reducer, totals, from->nodes.count, limit);
    bool *keeps_leaf = mark_largest(reducer, selves, from->functions.count, limit / 4);
    copy_nodes(reducer, keeps_node, keeps_leaf);
    free(keeps_leaf);
    free(keeps_node);
    free(selves);
    free(totals);
}

/* Replaces some spans of one thread with their sum, which has at most one span for each point. */
static void add_sum_of_spans(struct reducer *reducer, const struct sort_entry *spans, size_t count)
{
    static const uint64_t zeros[METRIC_LIMIT];
    const struct size_timeline *timeline = &reducer->from->timeline;
    struct call_tree *to = &reducer->result->tree;
    uint64_t *steps = ALLOCATE(uint64_t, timeline->times.count + 1);
    for (size_t i = 0; i < count; i++) {
        const struct size_span *span = &timeline->spans.items[spans[i].index];
        steps[span->first] += span->size;
        steps[span->last + 1] -= span->size;
    }
    struct tree_share share = {merged_node(reducer, NO_INDEX), (uint32_t)spans->key};
    struct size_span sum = {.owner = call_tree_add_share(to, share, zeros)};
    for (size_t point = 0; point <= timeline->times.count; point++) {
        if (steps[point] == 0)
            continue;
        sum.last = (uint16_t)(point - 1);
        if (sum.size)
            VECTOR_PUSH(&to->timeline.spans, sum);
        sum.size += steps[point];
        sum.first = (uint16_t)point;
    }
    free(steps);
}

static void reduce_timeline(struct reducer *reducer, size_t limit)
{
    const struct size_timeline *from = &reducer->from->timeline;
    struct size_timeline *to = &reducer->result->tree.timeline;
    VECTOR_APPEND(&to->times, from->times.items, from->times.count);
    to->peak_point = from->peak_point;
    struct sort_entry *order = ALLOCATE(struct sort_entry, from->spans.count);
    for (uint32_t i = 0; i < from->spans.count; i++) {
        const struct size_span *span = &from->spans.items[i];
        order[i] =
            (struct sort_entry){~multiply_saturating(span->size, span->last - span->first + 1U), i};
    }
    bool *kept = mark_first(order, from->spans.count, limit);

    VECTOR(struct sort_entry) by_thread = {0};
    for (uint32_t i = 0; i < from->spans.count; i++) {
        struct size_span span = from->spans.items[i];
        uint32_t thread = reducer->from->shares.items[span.owner].thread;
        span.owner = reducer->shares[span.owner];
        if (kept[i])
            VECTOR_PUSH(&to->spans, span);
        else
            VECTOR_PUSH(&by_thread, (struct sort_entry){thread, i});
    }
    VECTOR_SORT_BY_KEY(&by_thread);
    for (size_t first = 0, end = 0; first < by_thread.count; first = end) {
        while (end < by_thread.count && by_thread.items[end].key == by_thread.items[first].key)
            end++;
        add_sum_of_spans(reducer, by_thread.items + first, end - first);
    }
    reducer->result->spans = by_thread.count;
    VECTOR_FREE(&by_thread);
    free(kept);
}

struct reduced_tree reduce_call_tree(const struct call_tree *tree, size_t limit)
{
    struct reduced_tree result = {.tree.peak_size = tree->peak_size};
    struct call_tree *to = &result.tree;
    for (size_t i = 0; i < tree->metric_count; i++)
        call_tree_add_metric(to, tree->metrics[i]);
    for (size_t i = 0; i < tree->threads.count; i++)
        call_tree_add_thread(to, tree->threads.items[i]);
    struct reducer reducer = {
        .from = tree,
        .result = &result,
        .merged_function =
            call_tree_function(to, (struct tree_function){"[smaller entries]", "", ""}),
        .nodes = ALLOCATE(uint32_t, tree->nodes.count),
        .shares = ALLOCATE(uint32_t, tree->shares.count),
    };
    reduce_nodes(&reducer, limit);
    for (size_t i = 0; i < tree->shares.count; i++) {
        struct tree_share share = tree->shares.items[i];
        share.node = reducer.nodes[share.node];
        reducer.shares[i] = call_tree_add_share(to, share, call_tree_share_values(tree, i));
    }
    reduce_timeline(&reducer, limit);
    free(reducer.shares);
    free(reducer.nodes);
    return result;
}
