/* Reads the input as a raw or merged edge profile, and as a counter map: in a raw profile, a
 * checksum and compression would keep mutations away from that. */
#include "fuzz.h"

#include "base/random.h"
#include "profile/edges/raw.h"

#include <assert.h>

static void round_trip(struct edge_profile *profile)
{
    struct buffer out = {0};
    struct edge_profile again = {0};
    struct error err;
    edge_profile_sort(profile);
    edge_profile_write_merged(profile, &out);
    if (edge_profile_read_merged(&again, out.data, out.size, "output", &err))
        assert(again.processes == profile->processes && again.edges.count <= profile->edges.count);
    edge_profile_free(&again);
    buffer_free(&out);
}

static void solve(const uint8_t *data, size_t size)
{
    enum { COUNTERS = 256 };
    static const struct target_count targets[] = {{1ULL << 32 | 0x1001, 7}, {2ULL << 32 | 1, 3}};
    uint64_t counters[COUNTERS], seed = size;
    for (size_t i = 0; i < COUNTERS; i++)
        counters[i] = random_below(&seed, 50) ? random_below(&seed, 4) : UINT64_MAX >> (i % 3);
    struct raw_counts counts = {counters, targets, COUNTERS, COUNT_OF(targets), 0, 0};
    struct edge_profile profile = {0};
    solve_counter_map(cursor_make(data, size), &counts, &profile);
    edge_profile_free(&profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct file file = {.path = "input", .data = data, .size = size};
    struct edge_sum sum = {0};
    struct error err;
    if (!is_edge_profile(data, size))
        solve(data, size);
    else if (edge_sum_add(&sum, &file, 3, &err) && edge_sum_finish(&sum, &err))
        round_trip(&sum.profile);
    edge_sum_free(&sum);
    return 0;
}
