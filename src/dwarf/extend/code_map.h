/* Where the rewriter put copies of code, and what it overwrote in the original. */
#pragma once
#include "base/vector.h"

#include <stdbool.h>

struct address_range {
    uint64_t start, end;
};
typedef VECTOR(struct address_range) address_range_vector;

#define ALL_ADDRESSES ((struct address_range){0, UINT64_MAX})

enum run_kind {
    /* Byte k stands for byte k of the original. Only the last instruction may differ in length. */
    RUN_COPIED,
    /* In the other kinds, every byte stands for the one instruction at `original`. */
    RUN_BEFORE, /* it has the state before that instruction */
    RUN_DURING, /* it has a state in the course of that instruction, as an inlined callee does */
    RUN_CALL,   /* as RUN_DURING, and ends with a call that returns as the original does */
};

struct code_run {
    uint64_t original, copy;
    uint32_t original_size, copy_size; /* neither is 0 */
    uint8_t kind;                      /* enum run_kind */
    bool is_stop; /* it runs once each time that the original would, so a breakpoint goes here */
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
bool code_map_overlaps(const struct code_map *map, struct address_range range);

/* `address` is within the run's original, or at its end. The last byte stays the last, as a
 * debugger looks up a return address by the byte before it. */
static inline uint64_t place_in_copy(const struct code_run *run, uint64_t address)
{
    uint64_t offset = address - run->original;
    if (offset == 0 || offset >= run->original_size)
        return run->copy + (offset ? run->copy_size : 0);
    return run->copy + (offset + 1 == run->original_size ? run->copy_size - 1
                                                         : MINIMUM(offset, run->copy_size - 1U));
}

static inline bool range_holds(struct address_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

/* Replaces `stops` with the places in `window` that a breakpoint at `address` needs, sorted. */
void code_map_stops(const struct code_map *map, uint64_t address, struct address_range window,
                    u64_vector *stops);

/* In the course of an instruction, a location holds only if it does both before and after it. */
enum range_meaning { RANGE_OF_SCOPE, RANGE_OF_LOCATION };

/* Adds those copies of `range` that lie in `window`, in the order of their originals. */
void code_map_translate(const struct code_map *map, struct address_range range,
                        enum range_meaning meaning, struct address_range window,
                        address_range_vector *copies);

/* Sorts the ranges and joins those that touch, except at `seam`. */
void join_ranges(address_range_vector *ranges, uint64_t seam);

bool code_map_patches_overlap(const struct code_map *map, struct address_range range);

/* The patch that holds `address`, or NULL. */
const struct address_range *code_map_patch_at(const struct code_map *map, uint64_t address);

/* `address`, or the end of the patch if a breakpoint at `address` would fall in its middle. */
uint64_t code_map_clear_of_patch(const struct code_map *map, uint64_t address);

struct named_code {
    struct address_range range;
    const char *name;
};

/* The code of one callee that runs in place of one call. */
struct inlined_call {
    uint64_t address; /* of the call, in the original */
    struct named_code callee;
    struct code_map map;
};

/* A function that uses the copy of an identical one. */
struct folded_function {
    uint64_t kept;
    struct address_range range;
};

/* A direct call or tail call to a function that has a copy. */
struct call_destination {
    uint64_t end; /* of the instruction, in the original */
    uint64_t copy;
    const char *name; /* of its symbol; may be NULL */
};

/* All that debug information has to describe. code_changes_finish sorts each vector. */
struct code_changes {
    struct code_map map; /* in which inlined code stands for its call */
    VECTOR(struct inlined_call) inlined_calls;
    VECTOR(struct named_code) functions; /* the originals of the copies */
    VECTOR(struct folded_function) folded;
    VECTOR(struct call_destination) destinations;
    /* A bit for each DWARF register that has another value in inlined code than in the callee. */
    uint64_t frame_registers;
};

void code_changes_finish(struct code_changes *changes);
void code_changes_free(struct code_changes *changes);
