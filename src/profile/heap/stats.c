#include "profile/heap/stats.h"

#include "base/bytes.h"

enum combination { TAKE_SUM, TAKE_UNWEIGHTED_SUM, TAKE_LEAST, TAKE_GREATEST, TAKE_LAST };

static const struct {
    const char *name;
    uint8_t width;
    enum combination combination;
} FIELDS[HEAP_FIELD_END] = {
    [HEAP_ALLOC_COUNT] = {"AllocCount", 4, TAKE_SUM},
    [HEAP_TOTAL_ACCESSES] = {"TotalAccessCount", 8, TAKE_SUM},
    [HEAP_MIN_ACCESSES] = {"MinAccessCount", 8, TAKE_LEAST},
    [HEAP_MAX_ACCESSES] = {"MaxAccessCount", 8, TAKE_GREATEST},
    [HEAP_TOTAL_SIZE] = {"TotalSize", 8, TAKE_SUM},
    [HEAP_MIN_SIZE] = {"MinSize", 4, TAKE_LEAST},
    [HEAP_MAX_SIZE] = {"MaxSize", 4, TAKE_GREATEST},
    [HEAP_ALLOC_TIME] = {"AllocTimestamp", 4, TAKE_LAST},
    [HEAP_FREE_TIME] = {"DeallocTimestamp", 4, TAKE_LAST},
    [HEAP_TOTAL_LIFETIME] = {"TotalLifetime", 8, TAKE_SUM},
    [HEAP_MIN_LIFETIME] = {"MinLifetime", 4, TAKE_LEAST},
    [HEAP_MAX_LIFETIME] = {"MaxLifetime", 4, TAKE_GREATEST},
    [HEAP_ALLOC_CPU] = {"AllocCpuId", 4, TAKE_LAST},
    [HEAP_FREE_CPU] = {"DeallocCpuId", 4, TAKE_LAST},
    [HEAP_MIGRATED_COUNT] = {"NumMigratedCpu", 4, TAKE_SUM},
    [HEAP_OVERLAP_COUNT] = {"NumLifetimeOverlaps", 4, TAKE_SUM},
    [HEAP_SAME_ALLOC_CPU_COUNT] = {"NumSameAllocCpu", 4, TAKE_SUM},
    [HEAP_SAME_FREE_CPU_COUNT] = {"NumSameDeallocCpu", 4, TAKE_SUM},
    [HEAP_DATA_TYPE] = {"DataTypeId", 8, TAKE_LAST},
    [HEAP_TOTAL_DENSITY] = {"TotalAccessDensity", 8, TAKE_SUM},
    [HEAP_MIN_DENSITY] = {"MinAccessDensity", 4, TAKE_LEAST},
    [HEAP_MAX_DENSITY] = {"MaxAccessDensity", 4, TAKE_GREATEST},
    [HEAP_TOTAL_LIFETIME_DENSITY] = {"TotalLifetimeAccessDensity", 8, TAKE_SUM},
    [HEAP_MIN_LIFETIME_DENSITY] = {"MinLifetimeAccessDensity", 4, TAKE_LEAST},
    [HEAP_MAX_LIFETIME_DENSITY] = {"MaxLifetimeAccessDensity", 4, TAKE_GREATEST},
    [HEAP_HISTOGRAM_SIZE] = {"AccessHistogramSize", 4, TAKE_LAST},
    [HEAP_HISTOGRAM] = {"AccessHistogram", 8, TAKE_LAST},
    [HEAP_PEAK_SIZE] = {"PeakSize", 8, TAKE_GREATEST},
    [HEAP_SHORT_LIVED_COUNT] = {"ShortLivedCount", 8, TAKE_SUM},
    [HEAP_UNFREED_COUNT] = {"UnfreedCount", 8, TAKE_SUM},
    [HEAP_UNFREED_SIZE] = {"UnfreedSize", 8, TAKE_SUM},
    [HEAP_AT_PEAK_SIZE] = {"AtPeakSize", 8, TAKE_UNWEIGHTED_SUM},
    [HEAP_AT_OWN_PEAK_SIZE] = {"AtOwnPeakSize", 8, TAKE_UNWEIGHTED_SUM},
    [HEAP_THREAD_PEAK_SIZE] = {"ThreadPeakSize", 8, TAKE_GREATEST},
};

unsigned heap_field_width(enum heap_field field)
{
    return FIELDS[field].width;
}

const char *heap_field_name(enum heap_field field)
{
    return FIELDS[field].name;
}

void heap_stats_add(struct heap_stats *sum, const struct heap_stats *other, uint64_t weight)
{
    bool is_first = sum->of[HEAP_ALLOC_COUNT] == 0;
    bool has_blocks = other->of[HEAP_ALLOC_COUNT] != 0;
    for (size_t field = HEAP_ALLOC_COUNT; field < HEAP_FIELD_END; field++) {
        uint64_t *to = &sum->of[field], value = other->of[field];
        enum combination combination = FIELDS[field].combination;
        if (combination == TAKE_SUM)
            *to = add_saturating(*to, multiply_saturating(value, weight));
        else if (combination == TAKE_UNWEIGHTED_SUM)
            *to = add_saturating(*to, value);
        else if (combination == TAKE_GREATEST)
            *to = MAXIMUM(*to, value);
        else if (is_first || (has_blocks && (combination == TAKE_LAST || value < *to)))
            *to = value;
    }
}

struct heap_stats heap_stats_narrowed(const struct heap_stats *stats)
{
    struct heap_stats narrow = *stats;
    uint64_t divisor = (stats->of[HEAP_ALLOC_COUNT] >> 32) + 1;
    for (size_t field = HEAP_ALLOC_COUNT; field < HEAP_FIELD_END; field++) {
        if (divisor > 1 && FIELDS[field].combination == TAKE_SUM)
            narrow.of[field] /= divisor;
        if (FIELDS[field].width == 4)
            narrow.of[field] = MINIMUM(narrow.of[field], UINT32_MAX);
    }
    return narrow;
}

/* The file's densities are in hundredths. */
enum { DENSITY_SCALE = 100 };

void heap_stats_make_neutral(struct heap_stats *stats)
{
    stats->of[HEAP_TOTAL_LIFETIME_DENSITY] =
        multiply_saturating(stats->of[HEAP_ALLOC_COUNT], DENSITY_SCALE);
}

/* In single precision, as the compiler does it: the two must agree at the limits. */
enum heap_class heap_classify(const struct heap_stats *stats, struct heap_limits limits)
{
    if (stats->of[HEAP_ALLOC_COUNT] == 0)
        return HEAP_NOT_COLD;
    float count = (float)stats->of[HEAP_ALLOC_COUNT];
    float density = (float)stats->of[HEAP_TOTAL_LIFETIME_DENSITY] / count / DENSITY_SCALE;
    float lifetime = (float)stats->of[HEAP_TOTAL_LIFETIME] / count;
    if (density < limits.cold_density && lifetime >= (float)limits.cold_lifetime * 1000)
        return HEAP_COLD;
    return density > limits.hot_density ? HEAP_HOT : HEAP_NOT_COLD;
}
