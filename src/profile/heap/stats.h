/* Arithmetic on the figures of a calling context, and how MemProf stores and judges them. */
#pragma once
#include "base/cursor.h"
#include "profile/heap/capture.h"

/* The bytes that a field takes in a MemInfoBlock, and LLVM's name for it. */
unsigned heap_field_width(enum heap_field field);
const char *heap_field_name(enum heap_field field);

static inline uint64_t heap_take_field(struct cursor *in, enum heap_field field)
{
    return heap_field_width(field) == 4 ? cursor_u32(in) : cursor_u64(in);
}

/* `sum` may be all zero. */
void heap_stats_add(struct heap_stats *sum, const struct heap_stats *other, uint64_t weight);

/* Makes the figures fit their fields, keeping the averages that the compiler takes. */
struct heap_stats heap_stats_narrowed(const struct heap_stats *stats);

/* Without access counts every long-lived block would look cold. This gives the context a density
 * that is neither cold nor hot. */
void heap_stats_make_neutral(struct heap_stats *stats);

enum heap_class { HEAP_NOT_COLD, HEAP_COLD, HEAP_HOT };

/* clang's limits: lifetime in seconds, and densities in accesses per byte per second. */
struct heap_limits {
    uint64_t cold_lifetime;
    float cold_density, hot_density;
};
#define HEAP_DEFAULT_LIMITS ((struct heap_limits){200, 0.05F, 1000})

enum heap_class heap_classify(const struct heap_stats *stats, struct heap_limits limits);
