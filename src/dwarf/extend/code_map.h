/* Where the rewriter put copies of code, and what it overwrote in the original. */
#pragma once
#include "base/vector.h"

#include <stdbool.h>

struct address_range {
    uint64_t start, end;
};
typedef VECTOR(struct address_range) address_range_vector;

/* Byte k of the copy stands for byte k of the original. Only the last instruction may differ in
 * length, be missing, or have a jump added after it. */
struct code_run {
    uint64_t original, copy;
    uint32_t original_size, copy_size;
};
typedef VECTOR(struct code_run) code_run_vector;

/* Fill `runs` and `patches` in any order, then call code_map_finish. */
struct code_map {
    code_run_vector runs;
    address_range_vector patches;
    u64_vector reach; /* the furthest original end among the runs up to each */
};

void code_map_finish(struct code_map *map);
void code_map_free(struct code_map *map);

/* Steps through the runs that overlap `range`. Start with `*next` as code_map_seek gives it. */
size_t code_map_seek(const struct code_map *map, uint64_t address);
const struct code_run *code_map_next(const struct code_map *map, struct address_range range,
                                     size_t *next);

/* `address` is within the run's original, or at its end. */
static inline uint64_t place_in_copy(const struct code_run *run, uint64_t address)
{
    return run->copy + MINIMUM(address - run->original, run->copy_size);
}

/* 0 if the byte was not copied. */
uint64_t code_map_copy_of(const struct code_map *map, uint64_t address);

/* A jump added after a run belongs to the scope of the run's last instruction. But it sees the
 * registers as that instruction leaves them, so a location must outlast the run to hold there. */
enum range_meaning { RANGE_OF_SCOPE, RANGE_OF_LOCATION };

/* Adds the copies of `range`, in the order of their originals. */
void code_map_translate(const struct code_map *map, struct address_range range,
                        enum range_meaning meaning, address_range_vector *copies);

/* Sorts the ranges and joins those that touch, except at `seam`. */
void join_ranges(address_range_vector *ranges, uint64_t seam);

bool code_map_patches_overlap(const struct code_map *map, struct address_range range);

/* The patch that holds `address`, or NULL. */
const struct address_range *code_map_patch_at(const struct code_map *map, uint64_t address);

/* `address`, or the end of the patch if a breakpoint at `address` would fall in its middle. */
uint64_t code_map_clear_of_patch(const struct code_map *map, uint64_t address);
