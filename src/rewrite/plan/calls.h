/* The plan for a call that is inlined, promoted or both. */
#pragma once
#include "rewrite/plan/plan.h"

enum { BODY_STEP_LIMIT = 14, STEP_RETURNS = 0xff };

/* An inlined block of the callee, or a call to where one of the block's edges leads. */
struct step {
    uint32_t block;
    uint8_t next, taken; /* steps, or STEP_RETURNS */
    bool is_call, calls_taken_edge;
    uint32_t
        callee_block; /* for a call: where that edge leads, or NO_BLOCK if it leaves the callee */
};

/* The part of a function that its callers may inline. All of them share it. The likeliest path
 * comes first and takes the call's place; the other steps go to the end of the caller's fragment.
 */
struct inline_body {
    struct step steps[BODY_STEP_LIMIT];
    uint8_t count, path_length;
    uint32_t size;
    /* Averages for one run. */
    float calls;  /* into the rest of the callee */
    float jumps;  /* back to the return address */
    float saving; /* of taken branches, calls and returns */
};

struct call_target {
    const struct planned_function *function; /* as the original names it; it may be folded */
    const struct inline_body *body;          /* NULL for a plain call or jump */
    uint64_t count;
    bool is_dominant; /* its code follows its guard; the first such target's is in line */
};

struct planned_call {
    const struct call_target *targets; /* in the order of their guards */
    uint8_t count;
    uint64_t got_entry; /* of the PLT entry that the original calls, or 0 */
};

/* Whether guards compare the call's destination with its targets. */
static inline bool call_is_promoted(const struct planned_call *call, const struct block *block)
{
    return block->exit != EXIT_CALL || call->got_entry;
}

/* The number of targets if there is none from `first` on. */
static inline unsigned next_dominant_target(const struct planned_call *call, unsigned first)
{
    while (first < call->count && !call->targets[first].is_dominant)
        first++;
    return first;
}

/* NULL if the plan block's call or jump is copied as it is. */
static inline const struct planned_call *planned_call_of(const struct planned_function *function,
                                                         uint32_t block)
{
    return function->calls ? function->calls[function->blocks[block].origin] : NULL;
}

/* Copies the call and its targets. */
void set_planned_call(struct planned_function *function, uint32_t block,
                      const struct planned_call *call, struct arena *arena);

/* Whether `size` more bytes pay for themselves by saving that many taken branches. */
bool is_worth_size(const struct plan *plan, double saving, uint32_t size);

/* Whether a block ran often enough to be considered, and its call, if any, returns to plain code.
 */
bool is_call_candidate(const struct plan *plan, const struct planned_function *function,
                       uint32_t block);

/* The function at `address` as a target of `block`, with its body if inlining that pays. Empty
 * unless a function with a copy starts there. */
struct call_target call_target_at(const struct plan *plan, const struct block *block,
                                  uint64_t address, uint64_t count);
