/* The plan for an indirect jump within a function whose usual targets are tested first. */
#pragma once
#include "rewrite/plan/plan.h"

struct promoted_case {
    uint64_t count;
    uint32_t block;
    uint32_t index;        /* of an entry of the jump table that leads there */
    bool has_more_entries; /* so the guard compares the entry, not the index */
};

struct planned_switch {
    const struct promoted_case *cases; /* in the order of their guards */
    uint8_t count;
    uint8_t dominant; /* the case that gains from being placed next, or `count` */
};

/* NULL if the plan block's jump is copied as it is. */
static inline const struct planned_switch *
planned_switch_of(const struct planned_function *function, uint32_t block)
{
    return function->switches ? function->switches[function->blocks[block].origin] : NULL;
}

/* The case that the block at `position` falls into, or the number of cases. */
static inline unsigned falling_case(const struct planned_switch *planned,
                                    const struct output_fragment *fragment, uint32_t position)
{
    bool follows = planned->dominant < planned->count && position + 1 < fragment->block_count &&
                   fragment->blocks[position + 1] == planned->cases[planned->dominant].block;
    return follows ? planned->dominant : planned->count;
}
