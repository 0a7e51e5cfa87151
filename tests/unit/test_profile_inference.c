#include "unit.h"

#include "rewrite/counts/profile_inference.h"

/* A flow is the cheapest if no cycle of open arcs has a negative cost. */
static bool has_cheaper_cycle(const struct network *network)
{
    int64_t distances[32] = {0};
    bool changed = true;
    for (size_t round = 0; changed && round <= network->nodes.count; round++) {
        changed = false;
        for (uint32_t i = 0; i < network->arcs.count; i++) {
            const struct network_arc *arc = &network->arcs.items[i];
            int64_t distance = distances[network->arcs.items[i ^ 1].to] + arc->cost;
            if (arc->room > 0 && distance < distances[arc->to]) {
                distances[arc->to] = distance;
                changed = true;
            }
        }
    }
    return changed;
}

static void flows_are_the_cheapest(void **state)
{
    (void)state;
    struct network network = {0};
    for (uint64_t seed = 0, random = 0; seed < 300; random = ++seed) {
        uint32_t count = 2 + random_below(&random, 30);
        int64_t excess[32] = {0};
        network_reset(&network, count);
        for (uint32_t i = 0; i < count; i++) {
            network_add_arc(&network, i, (i + 1) % count, UNLIMITED, 50);
            for (int k = 0; k < 3; k++) {
                uint32_t to = random_below(&random, count), room = random_below(&random, 20);
                network_add_arc(&network, i, to, room, random_below(&random, 30));
            }
            uint32_t amount = random_below(&random, 40);
            excess[i] += amount;
            excess[random_below(&random, count)] -= amount;
        }
        for (uint32_t i = 0; i < count; i++)
            network.nodes.items[i].excess = excess[i];
        assert_true(network_solve(&network, UINT64_MAX));
        for (uint32_t arc = 0; arc < network.arcs.count; arc += 2) {
            excess[network.arcs.items[arc ^ 1].to] -= network_flow(&network, arc);
            excess[network.arcs.items[arc].to] += network_flow(&network, arc);
        }
        for (uint32_t i = 0; i < count; i++)
            assert_int_equal(excess[i], 0);
        assert_false(has_cheaper_cycle(&network));
    }
    network_free(&network);
}

static void add_edge(struct inference_problem *r, uint32_t from, uint32_t to)
{
    VECTOR_PUSH(&r->edges, (struct estimated_edge){.from = from, .to = to});
}

static void add_block(struct inference_problem *r, uint64_t estimate, uint32_t weight)
{
    VECTOR_PUSH(&r->blocks, (struct estimated_block){.estimate = estimate, .weight = weight});
}

/* A chain of blocks with branches to anywhere near. */
static struct inference_problem random_function(uint64_t random, uint32_t count)
{
    struct inference_problem r = {0};
    add_edge(&r, OUTSIDE, 0);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t estimate = random_below(&random, 3) ? 0 : 16 + random_below(&random, 9999);
        add_block(&r, estimate, 1 + random_below(&random, 9));
        add_edge(&r, i, i + 1 < count ? i + 1 : OUTSIDE);
        uint32_t target = i + random_below(&random, 40) - 10;
        if (random_below(&random, 2))
            add_edge(&r, i, target < count ? target : OUTSIDE);
    }
    return r;
}

static void check_counts(const struct inference_problem *r)
{
    uint64_t *leaving = ALLOCATE(uint64_t, r->blocks.count);
    bool *reached = ALLOCATE(bool, r->blocks.count);
    for (bool changed = true, first = true; changed; first = false) {
        changed = false;
        for (const struct estimated_edge *edge = r->edges.items;
             edge < r->edges.items + r->edges.count; edge++) {
            if (first && edge->from != OUTSIDE)
                leaving[edge->from] += edge->count;
            if (edge->count && edge->to != OUTSIDE && !reached[edge->to] &&
                (edge->from == OUTSIDE || reached[edge->from]))
                changed = reached[edge->to] = true;
        }
    }
    for (size_t i = 0; i < r->blocks.count; i++) {
        const struct estimated_block *block = &r->blocks.items[i];
        assert_int_equal(block->count, leaving[i]);
        assert_int_equal(reached[i], block->count > 0);
        assert_true(block->count > 0 || block->estimate == 0);
    }
    free(reached);
    free(leaving);
}

static void counts_are_consistent(void **state)
{
    (void)state;
    for (uint32_t seed = 0; seed <= 300; seed++) {
        struct inference_problem r = random_function(seed, seed < 300 ? 1 + seed % 60 : 20000);
        assert_true(infer_counts(&r));
        check_counts(&r);
        inference_problem_free(&r);
    }
}

static void a_short_block_without_samples_takes_what_its_sibling_leaves(void **state)
{
    (void)state;
    struct inference_problem r = {0};
    const uint32_t edges[][2] = {{OUTSIDE, 0}, {0, 1}, {0, 2}, {1, 3}, {2, 3}, {3, OUTSIDE}};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        add_edge(&r, edges[i][0], edges[i][1]);
    add_block(&r, 1000, 30);
    add_block(&r, 300, 30);
    add_block(&r, 0, 1);
    add_block(&r, 1000, 30);
    assert_true(infer_counts(&r));
    assert_int_equal(r.edges.items[1].count, 300);
    assert_int_equal(r.edges.items[2].count, 700);
    inference_problem_free(&r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flows_are_the_cheapest),
        cmocka_unit_test(counts_are_consistent),
        cmocka_unit_test(a_short_block_without_samples_takes_what_its_sibling_leaves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
