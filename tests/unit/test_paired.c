#include "unit.h"

#include "tune/paired.h"

#include <math.h>

static double noise(uint64_t *seed)
{
    double sum = 0;
    for (int i = 0; i < 6; i++)
        sum += random_below(seed, 1001) / 1000.0 - 0.5;
    return exp(sum / 20);
}

static void the_interval_holds_the_truth_19_times_in_20(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (size_t count = 2; count <= 32; count += count / 2) {
        int held = 0;
        for (int round = 0; round < 2000; round++) {
            double before[32], after[32];
            for (size_t i = 0; i < count; i++) {
                before[i] = noise(&seed);
                after[i] = 0.8 * noise(&seed);
            }
            struct ratio_estimate estimate = estimate_ratio(before, after, count);
            held += estimate.low <= 0.8 && 0.8 <= estimate.high;
        }
        assert_in_range(held, 1840, 1950);
    }
}

static void one_disturbed_run_changes_nothing(void **state)
{
    (void)state;
    const double before[] = {2, 2, 2, 2, 2}, after[] = {1, 1, 90, 1, 1};
    assert_float_equal(estimate_ratio(before, after, 5).high, 0.5, 1e-6);
    assert_float_equal(median(after, 5), 1, 0);
}

static void one_pair_proves_nothing(void **state)
{
    (void)state;
    assert_true(estimate_ratio((double[]){9}, (double[]){1}, 1).high > 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_interval_holds_the_truth_19_times_in_20),
        cmocka_unit_test(one_disturbed_run_changes_nothing),
        cmocka_unit_test(one_pair_proves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
