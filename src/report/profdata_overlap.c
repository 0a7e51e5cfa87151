/* Two profiles overlap by the sum, over their counters, of the smaller of the two shares. */
#include "base/sort.h"
#include "profile/llvm/sum.h"
#include "report/profdata.h"

#include <inttypes.h>

/* Each kind of value is measured as the counters are. */
enum { EDGES = LLVM_VALUE_KINDS, MEASURES };
static const unsigned MEASURE_ORDER[MEASURES] = {EDGES, LLVM_CALL_TARGET, LLVM_MEMORY_SIZE,
                                                 LLVM_VTABLE};
static const char *const MEASURE_NAMES[MEASURES] = {"IndirectCall", "MemOP", "VTable", "Edge"};

struct amounts {
    double of[MEASURES];
    uint64_t entry_count;
};

/* Of the program or of one function. The first two are sums of counts, and the others shares. */
struct level {
    struct amounts base, test, shared, mismatched, unique;
};

static void add_sums(struct amounts *sums, const struct llvm_function *function)
{
    sums->of[EDGES] += (double)llvm_counter_sum(function);
    for (unsigned kind = 0; kind < LLVM_VALUE_KINDS; kind++) {
        uint64_t total = 0;
        for (uint32_t i = 0; i < function->site_counts[kind]; i++) {
            const struct llvm_site *site = llvm_site_at(function, kind, i);
            for (uint32_t j = 0; j < site->count; j++)
                total += site->values[j].count;
        }
        sums->of[kind] += (double)total;
    }
}

static struct amounts profile_sums(const struct llvm_profile *profile, bool cs)
{
    struct amounts sums = {0};
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct llvm_function *function = &profile->functions.items[i];
        if (!(profile->flags & LLVM_IR) || !(function->hash & LLVM_HASH_CONTEXT_SENSITIVE) == !cs)
            add_sums(&sums, function);
    }
    return sums;
}

static void add_shares(struct amounts *shares, const struct amounts *part,
                       const struct amounts *whole)
{
    shares->entry_count++;
    for (size_t i = 0; i < MEASURES; i++)
        if (whole->of[i] >= 1)
            shares->of[i] += part->of[i] / whole->of[i];
}

static double smaller_share(const struct level *level, size_t measure, uint64_t base, uint64_t test)
{
    double base_sum = level->base.of[measure], test_sum = level->test.of[measure];
    return base_sum < 1 || test_sum < 1 ? 0
                                        : MINIMUM((double)base / base_sum, (double)test / test_sum);
}

static double site_overlap(const struct level *level, unsigned kind, const struct llvm_site *base,
                           const struct llvm_site *test)
{
    double overlap = 0;
    for (uint32_t i = 0, j = 0; i < base->count && j < test->count;) {
        int order = compare_u64(base->values[i].value, test->values[j].value);
        if (order == 0)
            overlap += smaller_share(level, kind, base->values[i].count, test->values[j].count);
        i += order <= 0;
        j += order >= 0;
    }
    return overlap;
}

static void add_overlap(struct level *level, const struct llvm_function *base,
                        const struct llvm_function *test)
{
    for (unsigned kind = 0; kind < LLVM_VALUE_KINDS; kind++)
        for (uint32_t i = 0; i < base->site_counts[kind]; i++) {
            struct llvm_site *a = llvm_site_at(base, kind, i), *b = llvm_site_at(test, kind, i);
            sort_by_key(a->values, a->count, sizeof *a->values);
            sort_by_key(b->values, b->count, sizeof *b->values);
            level->shared.of[kind] += site_overlap(level, kind, a, b);
        }
    double overlap = 0;
    for (uint32_t i = 0; i < base->counter_count; i++)
        overlap += smaller_share(level, EDGES, base->counters[i], test->counters[i]);
    level->shared.of[EDGES] += overlap;
}

static void print_level(const struct level *level, const char *entries, struct buffer *out)
{
    buffer_printf(out, "  # of %s overlap: %" PRIu64 "\n", entries, level->shared.entry_count);
    if (level->mismatched.entry_count)
        buffer_printf(out, "  # of %s mismatch: %" PRIu64 "\n", entries,
                      level->mismatched.entry_count);
    if (level->unique.entry_count)
        buffer_printf(out, "  # of %s only in test_profile: %" PRIu64 "\n", entries,
                      level->unique.entry_count);
    for (size_t k = 0; k < MEASURES; k++) {
        size_t i = MEASURE_ORDER[k];
        const char *name = MEASURE_NAMES[i];
        if (i != EDGES && level->base.of[i] < 1 && level->test.of[i] < 1)
            continue;
        buffer_printf(out, "  %s profile overlap: %.3f%%\n", name, level->shared.of[i] * 100);
        if (level->mismatched.entry_count)
            buffer_printf(out, "  Mismatched count percentage (%s): %.3f%%\n", name,
                          level->mismatched.of[i] * 100);
        if (level->unique.entry_count)
            buffer_printf(out, "  Percentage of %s profile only in test_profile: %.3f%%\n", name,
                          level->unique.of[i] * 100);
        buffer_printf(out, "  %s profile base count sum: %.0f\n  %s profile test count sum: %.0f\n",
                      name, level->base.of[i], name, level->test.of[i]);
    }
}

static const struct llvm_function *find_named(const struct llvm_profile *profile, const char *name,
                                              uint64_t least_hash)
{
    size_t at = llvm_find_function(profile, name, least_hash);
    bool found = at < profile->functions.count && !strcmp(profile->functions.items[at].name, name);
    return found ? &profile->functions.items[at] : NULL;
}

static void compare_function(struct level *program, const struct llvm_profile *base_profile,
                             const struct llvm_function *test,
                             const struct profdata_overlap *options, struct buffer *out)
{
    struct level function = {0};
    add_sums(&function.test, test);
    if (!find_named(base_profile, test->name, 0)) {
        add_shares(&program->unique, &function.test, &program->test);
        return;
    }
    if (function.test.of[EDGES] < 1) {
        program->shared.entry_count++;
        return;
    }
    const struct llvm_function *base = find_named(base_profile, test->name, test->hash);
    if (!base || base->hash != test->hash || base->counter_count != test->counter_count ||
        memcmp(base->site_counts, test->site_counts, sizeof base->site_counts) != 0) {
        add_shares(&program->mismatched, &function.test, &program->test);
        return;
    }
    add_overlap(program, base, test);
    program->shared.entry_count++;
    bool is_chosen =
        options->function && *options->function && strstr(test->name, options->function);
    if (!is_chosen && llvm_largest_counter(test) < options->value_cutoff)
        return;
    add_sums(&function.base, base);
    add_overlap(&function, base, test);
    function.shared.entry_count = test->counter_count;
    buffer_printf(out, "Function level:\n  Function: %s (Hash=%" PRIu64 ")\n", test->name,
                  test->hash);
    print_level(&function, "edge counters", out);
}

void profdata_overlap(struct llvm_profile *base, const struct llvm_profile *test,
                      const struct profdata_overlap *overlap, struct buffer *out)
{
    struct level program = {.base = profile_sums(base, overlap->cs),
                            .test = profile_sums(test, overlap->cs)};
    if (program.base.of[EDGES] < 1 || program.test.of[EDGES] < 1) {
        buffer_printf(out, "Sum of edge counts for profile %s is 0.\n",
                      program.base.of[EDGES] < 1 ? overlap->base_path : overlap->test_path);
        return;
    }
    llvm_sum_records(base);
    for (size_t i = 0; i < test->functions.count; i++)
        compare_function(&program, base, &test->functions.items[i], overlap, out);
    buffer_printf(out, "Profile overlap %s for base_profile: %s and test_profile: %s\n",
                  overlap->release >= PROFDATA_WITH_TOTALS ? "information" : "infomation",
                  overlap->base_path, overlap->test_path);
    buffer_text(out, "Program level:\n");
    print_level(&program, "functions", out);
}
