/* Edge profiles: merging, and the merged format. */
#include "unit.h"

#include "profile/edges/edges.h"

static struct edge_profile random_profile(uint64_t *seed)
{
    static const char *const names[] = {"", "main", "_Z1fv"};
    struct edge_profile profile = {.processes = random_below(seed, 5), .is_complete = true};
    for (unsigned i = random_below(seed, 200) + 1; i > 0; i--)
        edge_profile_add(&profile, (struct edge){random_below(seed, 8) * 1000ULL,
                                                 random_below(seed, 8) * 0x70000000ULL,
                                                 (int64_t)random_below(seed, 1000) - 3,
                                                 random_below(seed, EDGE_KIND_COUNT)});
    for (unsigned i = random_below(seed, 6); i > 0; i--)
        edge_profile_add_function(&profile,
                                  (struct profiled_function){random_below(seed, 8) * 1000ULL, 1000,
                                                             names[random_below(seed, 3)], 0,
                                                             random_below(seed, 99)});
    return profile;
}

static struct buffer written(struct edge_profile *profile)
{
    struct buffer out = {0};
    edge_profile_sort(profile);
    edge_profile_write_merged(profile, &out);
    edge_profile_free(profile);
    return out;
}

static void add(struct edge_profile *sum, const struct buffer *file, uint64_t weight)
{
    struct edge_profile part = {0};
    struct error err;
    assert_true(edge_profile_read_merged(&part, file->data, file->size, "", &err));
    assert_true(edge_profile_merge(sum, &part, weight, "", &err));
    edge_profile_free(&part);
}

static void merging_ignores_order_and_grouping(void **state)
{
    (void)state;
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        struct buffer files[6];
        struct edge_profile sum = {0};
        for (unsigned i = 0; i < 3; i++) {
            struct edge_profile profile = random_profile(&seed);
            files[i] = written(&profile);
            add(&sum, &files[i], 1);
        }
        files[3] = written(&sum);
        add(&sum, &files[2], 1);
        add(&sum, &files[1], 1);
        files[4] = written(&sum);
        add(&sum, &files[4], 1);
        add(&sum, &files[0], 1);
        files[5] = written(&sum);
        assert_int_equal(files[3].size, files[5].size);
        assert_memory_equal(files[3].data, files[5].data, files[3].size);
        for (unsigned i = 0; i < COUNT_OF(files); i++)
            buffer_free(&files[i]);
    }
}

static void sums_saturate(void **state)
{
    (void)state;
    struct edge_profile profile = {0};
    edge_profile_add(&profile, (struct edge){1, 2, INT64_MAX / 3, EDGE_BRANCH});
    struct buffer file = written(&profile);
    add(&profile, &file, UINT64_MAX);
    add(&profile, &file, 2);
    assert_int_equal(profile.edges.items[0].count, INT64_MAX);
    edge_profile_free(&profile);
    buffer_free(&file);
}

static void every_cut_is_refused(void **state)
{
    (void)state;
    struct edge_profile profile = random_profile(&(uint64_t){7});
    struct buffer file = written(&profile);
    for (size_t size = 0; size < file.size; size++) {
        struct error err;
        assert_false(edge_profile_read_merged(&profile, file.data, size, "", &err));
        assert_non_null(strstr(err.cause, "cut"));
        edge_profile_free(&profile);
    }
    buffer_free(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merging_ignores_order_and_grouping),
        cmocka_unit_test(sums_saturate),
        cmocka_unit_test(every_cut_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
