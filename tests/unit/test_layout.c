#include "unit.h"

#include "base/vector.h"
#include "layout/layout.h"

#include <stdbool.h>

typedef void ordering(const struct layout_graph *graph, uint32_t *order);
static ordering *const function_orderings[] = {order_functions_cdsort, order_functions_hfsort,
                                               order_functions_hfsort_plus};

struct graph {
    VECTOR(struct layout_node) nodes;
    VECTOR(struct layout_edge) edges;
    u32_vector order, places;
};

static void add_nodes(struct graph *g, uint32_t count, uint32_t size)
{
    for (uint32_t i = 0; i < count; i++)
        VECTOR_PUSH(&g->nodes, (struct layout_node){.size = size});
}

static void add_edge(struct graph *g, uint32_t from, uint32_t to, uint64_t count)
{
    VECTOR_PUSH(&g->edges, (struct layout_edge){.from = from, .to = to, .count = count});
    g->nodes.items[to].count += count;
}

/* Checks that the order is a permutation. */
static void run(struct graph *g, ordering *algorithm)
{
    struct layout_graph graph = {g->nodes.items, g->edges.items, (uint32_t)g->nodes.count,
                                 (uint32_t)g->edges.count};
    VECTOR_RESET(&g->order, g->nodes.count);
    VECTOR_RESET(&g->places, g->nodes.count);
    algorithm(&graph, g->order.items);
    for (uint32_t i = 0; i < graph.node_count; i++) {
        assert_in_range(g->order.items[i], 0, graph.node_count - 1);
        g->places.items[g->order.items[i]] = i;
    }
    for (uint32_t i = 0; i < graph.node_count; i++)
        assert_int_equal(g->order.items[g->places.items[i]], i);
}

static void graph_free(struct graph *g)
{
    VECTOR_FREE(&g->nodes);
    VECTOR_FREE(&g->edges);
    VECTOR_FREE(&g->order);
    VECTOR_FREE(&g->places);
}

static void any_graph_gives_a_permutation(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 600; round++) {
        struct graph g = {0};
        uint32_t count = round % 100 == 99 ? 6000 : round % 60;
        for (uint32_t i = 0; i < count; i++)
            add_nodes(&g, 1, round % 7 ? random_below(&seed, 40) : (uint32_t)random_next(&seed));
        for (uint32_t i = random_below(&seed, 4 * count); i > 0; i--) {
            uint32_t from = random_below(&seed, round % 3 ? count : MINIMUM(count, 2));
            uint64_t weight = random_next(&seed) >> (round % 5 ? 60 : random_below(&seed, 64));
            add_edge(&g, from, random_below(&seed, count), weight);
            VECTOR_LAST(&g.edges).offset = random_below(&seed, 64);
        }
        run(&g, order_blocks_ext_tsp);
        assert_true(count == 0 || g.order.items[0] == 0);
        for (size_t i = 0; i < COUNT_OF(function_orderings); i++)
            run(&g, function_orderings[i]);
        graph_free(&g);
    }
}

/* The published score, leaving out the small bonus for unconditional fall-throughs. */
static double score_of(const struct graph *g, const uint32_t *order)
{
    double starts[8], at = 0, score = 0;
    for (size_t i = 0; i < g->nodes.count; i++) {
        starts[order[i]] = at;
        at += g->nodes.items[order[i]].size;
    }
    for (size_t i = 0; i < g->edges.count; i++) {
        const struct layout_edge *edge = &g->edges.items[i];
        double distance = starts[edge->to] - starts[edge->from] - g->nodes.items[edge->from].size;
        double nearness = 1 - (distance > 0 ? distance / 1024 : -distance / 640);
        score += (double)edge->count * (distance == 0 ? 1 : 0.1 * MAXIMUM(nearness, 0));
    }
    return score;
}

static double best_score(const struct graph *g, uint32_t *order, size_t settled)
{
    double best = settled == g->nodes.count ? score_of(g, order) : 0;
    for (size_t i = settled; i < g->nodes.count; i++) {
        uint32_t trial[8];
        memcpy(trial, order, g->nodes.count * sizeof *order);
        trial[settled] = order[i];
        trial[i] = order[settled];
        double score = best_score(g, trial, settled + 1);
        best = MAXIMUM(best, score);
    }
    return best;
}

static void block_order_is_close_to_the_best(void **state)
{
    (void)state;
    enum { ROUNDS = 200, BLOCKS = 7 };
    uint64_t seed = 2;
    double shares = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct graph g = {0};
        for (int i = 0; i < BLOCKS; i++)
            add_nodes(&g, 1, 4 + random_below(&seed, 60));
        for (uint32_t i = 0; i < 2 * BLOCKS; i++)
            add_edge(&g, i / 2, random_below(&seed, BLOCKS), 100 + random_below(&seed, 1000));
        run(&g, order_blocks_ext_tsp);
        shares += score_of(&g, g.order.items) / best_score(&g, g.order.items, 1);
        graph_free(&g);
    }
    assert_true(shares / ROUNDS > 0.97);
}

static void a_hot_path_falls_through_however_long(void **state)
{
    (void)state;
    enum { STEPS = 5000 };
    struct graph g = {0};
    add_nodes(&g, 2 * STEPS + 1, 16);
    for (uint32_t i = 0; i < 2 * STEPS; i += 2) {
        add_edge(&g, i, i + 1, 1);
        add_edge(&g, i + 1, i + 2, 1);
        add_edge(&g, i, i + 2, 1000);
    }
    run(&g, order_blocks_ext_tsp);
    for (uint32_t i = 0; i <= STEPS; i++)
        assert_int_equal(g.order.items[i], 2 * i);
    graph_free(&g);
}

static void blocks_that_never_ran_go_last_in_their_order(void **state)
{
    (void)state;
    struct graph g = {0};
    add_nodes(&g, 5, 16);
    add_edge(&g, 0, 1, 0);
    add_edge(&g, 1, 3, 0);
    add_edge(&g, 1, 2, 0);
    add_edge(&g, 0, 4, 9);
    run(&g, order_blocks_ext_tsp);
    assert_memory_equal(g.order.items, ((uint32_t[]){0, 4, 1, 2, 3}), 5 * sizeof(uint32_t));
    graph_free(&g);
}

static void callers_and_callees_stay_together(void **state)
{
    (void)state;
    enum { FAMILIES = 300, MEMBERS = 4, IDLE = 50 };
    struct graph g = {0};
    add_nodes(&g, IDLE + FAMILIES * MEMBERS, 256);
    for (uint32_t family = IDLE; family < IDLE + FAMILIES; family++) {
        g.nodes.items[family].count = 1000;
        for (uint32_t i = 1; i < MEMBERS; i++)
            add_edge(&g, family + (i - 1) * FAMILIES, family + i * FAMILIES, 1000);
    }
    for (size_t i = 0; i < COUNT_OF(function_orderings); i++) {
        run(&g, function_orderings[i]);
        for (uint32_t idle = 0; idle < IDLE; idle++)
            assert_int_equal(g.places.items[idle], FAMILIES * MEMBERS + idle);
        for (size_t j = 0; j < g.edges.count; j++) {
            uint32_t from = g.places.items[g.edges.items[j].from];
            uint32_t to = g.places.items[g.edges.items[j].to];
            assert_true(MAXIMUM(from, to) - MINIMUM(from, to) < MEMBERS);
        }
    }
    graph_free(&g);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_graph_gives_a_permutation),
        cmocka_unit_test(block_order_is_close_to_the_best),
        cmocka_unit_test(a_hot_path_falls_through_however_long),
        cmocka_unit_test(blocks_that_never_ran_go_last_in_their_order),
        cmocka_unit_test(callers_and_callees_stay_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
