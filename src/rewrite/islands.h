/* Stubs for the jumps and calls that cannot reach their targets. */
#pragma once
#include "base/table.h"
#include "base/vector.h"

struct island_stub {
    uint64_t key; /* stands for the members up to `has_marker` */
    uint64_t target;
    uint8_t form, reg; /* of its jump */
    bool has_marker;   /* for a distant patch */
    bool is_hot;
    uint32_t island, offset;
};

/* Room for stubs, in front of the pieces that share them. */
struct island {
    uint64_t address;
    uint64_t capacity, size;
    size_t first_piece;
    VECTOR(struct island_stub) stubs;
    struct table by_key;
};

struct rewrite;
struct patch;

/* Whether a patch there has to be a jump through a register. */
bool is_too_distant_to_patch(const struct rewrite *rw, uint64_t address);

/* Where the patch jumps: to its destination, or to a stub that leads there. */
uint64_t patch_target(const struct rewrite *rw, const struct patch *patch);

/* Of the pieces and the islands together. */
void count_stubs(const struct rewrite *rw, uint64_t *hot, uint64_t *cold);

void free_islands(struct rewrite *rw);
