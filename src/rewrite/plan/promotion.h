/* The cost model that the promotion passes share. Promotion puts guards before an indirect branch:
 * each compares the destination with a usual target, and goes there directly if they are equal.
 * Costs and savings are in taken branches. */
#pragma once
#include "rewrite/plan/plan.h"

enum { PROMOTION_LIMIT = 4 };

/* A target that could get a guard. */
struct promotion_candidate {
    uint64_t count;
    double saving; /* of one match, apart from what prediction gains */
    uint32_t size; /* of the code that it adds */
    uint32_t item; /* for the pass */
};

/* An indirect branch and its targets. */
struct promotion_site {
    struct promotion_candidate candidates[PROMOTION_LIMIT]; /* the likeliest first */
    unsigned candidate_count;
    uint64_t runs;
    double sum_of_squares; /* of the counts of all targets, candidates or not */
    bool is_call;          /* so that a path which is not in line has to jump back */
};

/* Takes the counts of all targets, in any order. */
void note_target(struct promotion_site *site, uint64_t count);
void add_candidate(struct promotion_site *site, struct promotion_candidate candidate);

/* Whether a match is better placed right behind its guard than reached by a taken branch. `left`
 * is the number of runs that reach the guard. */
static inline bool is_dominant(uint64_t count, uint64_t left)
{
    return count > left / 2;
}

/* How many of the candidates are best promoted. */
unsigned choose_promotions(const struct plan *plan, const struct promotion_site *site);
