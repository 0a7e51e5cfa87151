#include "unit.h"

#include "rewrite/counts/sample_fit.h"

#include <math.h>

enum { DIAMONDS = 12, BLOCKS = 3 * DIAMONDS + 1, LENGTH = 6, SEEDS = 50 };

static void add_edge(struct sample_fit *fit, uint32_t from, uint32_t to, float prior)
{
    VECTOR_PUSH(&fit->edges, (struct fit_edge){from, to, .prior = prior});
}

static void observe(struct sample_fit *fit, uint32_t block, float samples)
{
    fit->blocks.items[block].first_observation = (uint32_t)fit->observations.count;
    fit->blocks.items[block].observation_count = 1;
    VECTOR_PUSH(&fit->observations, (struct observation){1, samples, LENGTH});
}

/* Block 3N branches to the next two, which both lead to block 3N + 3. */
static struct sample_fit make_diamonds(float prior_of_second)
{
    struct sample_fit fit = {0};
    VECTOR_RESET(&fit.blocks, BLOCKS);
    add_edge(&fit, FIT_OUTSIDE, 0, 0);
    for (uint32_t top = 0; top + 1 < BLOCKS; top += 3) {
        add_edge(&fit, top, top + 1, 0);
        add_edge(&fit, top, top + 2, prior_of_second);
        add_edge(&fit, top + 1, top + 3, 0);
        add_edge(&fit, top + 2, top + 3, 0);
    }
    add_edge(&fit, BLOCKS - 1, FIT_OUTSIDE, 0);
    return fit;
}

static float share_of_second(const struct sample_fit *fit, uint32_t top)
{
    const struct fit_block *blocks = fit->blocks.items;
    return blocks[top + 2].count / (blocks[top + 1].count + blocks[top + 2].count);
}

static void shares_are_recovered(void **unused)
{
    (void)unused;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        uint64_t state = seed;
        struct sample_fit fit = make_diamonds(0);
        float runs = (float)(20 << random_below(&state, 10)), shares[DIAMONDS];
        for (uint32_t i = 0; i < DIAMONDS; i++) {
            shares[i] = (float)random_below(&state, 101) / 100;
            observe(&fit, 3 * i, runs);
            observe(&fit, 3 * i + 1, runs * (1 - shares[i]));
            observe(&fit, 3 * i + 2, runs * shares[i]);
        }
        fit_counts(&fit);
        for (uint32_t i = 0; i < DIAMONDS; i++)
            assert_true(fabsf(share_of_second(&fit, 3 * i) - shares[i]) < 0.05F);
        assert_true(fabsf(fit.blocks.items[BLOCKS - 1].count / runs - 1) < 0.2F);
        sample_fit_free(&fit);
    }
}

static void an_unobserved_side_gets_what_the_other_lacks(void **unused)
{
    (void)unused;
    struct sample_fit fit = make_diamonds(0);
    for (uint32_t top = 0; top + 1 < BLOCKS; top += 3) {
        observe(&fit, top, 100);
        observe(&fit, top + 1, top % 2 ? 10 : 100);
    }
    fit_counts(&fit);
    for (uint32_t top = 0; top + 1 < BLOCKS; top += 3)
        assert_true(top % 2 ? share_of_second(&fit, top) > 0.8F
                            : share_of_second(&fit, top) < 0.3F);
    sample_fit_free(&fit);
}

static void the_prior_decides_without_evidence(void **unused)
{
    (void)unused;
    struct sample_fit fit = make_diamonds(-logf(9));
    observe(&fit, 0, 5);
    fit_counts(&fit);
    for (uint32_t top = 0; top + 1 < BLOCKS; top += 3)
        assert_true(fabsf(share_of_second(&fit, top) - 0.1F) < 0.05F);
    sample_fit_free(&fit);
}

static void any_graph_gets_finite_counts(void **unused)
{
    (void)unused;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        uint64_t state = seed;
        struct sample_fit fit = {0};
        VECTOR_RESET(&fit.blocks, BLOCKS);
        for (uint32_t i = 0; i < BLOCKS; i++) {
            observe(&fit, i, seed % 5 && i % 3 ? (float)(1 << random_below(&state, 25)) : 0);
            for (uint32_t k = random_below(&state, 3); k > 0; k--)
                add_edge(&fit, i, random_below(&state, BLOCKS), -(float)random_below(&state, 9));
        }
        add_edge(&fit, FIT_OUTSIDE, 0, 0);
        fit_counts(&fit);
        for (size_t i = 0; i < fit.edges.count; i++)
            assert_true(isfinite(fit.edges.items[i].count) && fit.edges.items[i].count > 0);
        sample_fit_free(&fit);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_are_recovered),
        cmocka_unit_test(an_unobserved_side_gets_what_the_other_lacks),
        cmocka_unit_test(the_prior_decides_without_evidence),
        cmocka_unit_test(any_graph_gets_finite_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
