/* Shrinking a call tree for the page keeps its totals: in all, for each thread and at each moment.
 */
#include "unit.h"

#include "report/page_reduce.h"

enum { THREADS = 3, POINTS = 6, NODES = 60 };

struct totals {
    uint64_t whole[2], of_thread[THREADS][2], live[THREADS][POINTS];
};

static struct totals totals_of(const struct call_tree *tree)
{
    struct totals totals = {0};
    for (size_t metric = 0; metric < 2; metric++) {
        for (size_t i = 0; i < tree->nodes.count; i++)
            totals.whole[metric] += call_tree_values(tree, i)[metric];
        for (size_t i = 0; i < tree->shares.count; i++)
            totals.of_thread[tree->shares.items[i].thread][metric] +=
                call_tree_share_values(tree, i)[metric];
    }
    for (size_t i = 0; i < tree->timeline.spans.count; i++) {
        const struct size_span *span = &tree->timeline.spans.items[i];
        for (size_t point = span->first; point <= span->last; point++)
            totals.live[tree->shares.items[span->owner].thread][point] += span->size;
    }
    return totals;
}

static struct call_tree random_tree(uint64_t *random)
{
    struct call_tree tree = {0};
    call_tree_add_metric(&tree, (struct metric){"a", "bytes", "A"});
    call_tree_add_metric(&tree, (struct metric){"b", "count", "B"});
    for (uint32_t i = 0; i < THREADS; i++)
        call_tree_add_thread(&tree,
                             (struct profile_thread){.id = i, .process_name = "", .name = ""});
    VECTOR_RESET(&tree.timeline.times, POINTS);
    for (size_t i = 0; i < NODES; i++) {
        char name[] = {(char)('a' + random_below(random, 8)), 0};
        uint32_t caller = random_below(random, (uint32_t)tree.nodes.count + 1) - 1;
        uint32_t function = call_tree_function(&tree, (struct tree_function){name, "", ""});
        uint32_t node = call_tree_node(&tree, (struct tree_node){caller, function, 0});
        uint64_t values[METRIC_LIMIT] = {random_below(random, 1000), random_below(random, 3)};
        call_tree_add(&tree, node, values);
        struct size_span span = {
            .size = 1 + random_below(random, 100),
            .owner = call_tree_add_share(
                &tree, (struct tree_share){node, random_below(random, THREADS)}, values),
            .first = (uint16_t)random_below(random, POINTS)};
        span.last = (uint16_t)(span.first + random_below(random, POINTS - span.first));
        VECTOR_PUSH(&tree.timeline.spans, span);
    }
    return tree;
}

static void a_reduced_tree_keeps_its_totals(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        uint64_t random = seed;
        struct call_tree tree = random_tree(&random);
        size_t limit = seed % (NODES + 10);
        struct reduced_tree reduced = reduce_call_tree(&tree, limit);
        struct totals before = totals_of(&tree), after = totals_of(&reduced.tree);
        assert_memory_equal(&before, &after, sizeof before);
        assert_int_equal(reduced.spans, NODES - MINIMUM(limit, NODES));
        assert_true(reduced.paths <= tree.nodes.count - MINIMUM(limit, tree.nodes.count));
        assert_int_equal(reduced.percent > 0, reduced.paths > 0);
        if (limit == 0)
            assert_int_equal(reduced.tree.nodes.count, 1);
        call_tree_free(&reduced.tree);
        call_tree_free(&tree);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_reduced_tree_keeps_its_totals)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
