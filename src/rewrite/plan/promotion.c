#include "rewrite/plan/promotion.h"

/* Measured, in taken branches: running one guard, and an indirect branch whose target changes. */
static const double GUARD_COST = 0.6, CHANGE_COST = 1;

void note_target(struct promotion_site *site, uint64_t count)
{
    site->sum_of_squares += (double)count * (double)count;
}

void add_candidate(struct promotion_site *site, struct promotion_candidate candidate)
{
    unsigned place = site->candidate_count;
    site->candidate_count = MINIMUM(place + 1, PROMOTION_LIMIT);
    for (; place > 0 && site->candidates[place - 1].count < candidate.count; place--)
        if (place < PROMOTION_LIMIT)
            site->candidates[place] = site->candidates[place - 1];
    if (place < PROMOTION_LIMIT)
        site->candidates[place] = candidate;
}

/* How often the target differs from the last one, if the targets come in random order. */
static double target_changes(double runs, double sum_of_squares)
{
    return runs > 0 ? MAXIMUM(runs - sum_of_squares / runs, 0) : 0;
}

unsigned choose_promotions(const struct plan *plan, const struct promotion_site *site)
{
    if (plan->settings->shuffle_seed)
        return site->candidate_count;
    double squares = site->sum_of_squares, changes = target_changes((double)site->runs, squares);
    double saving = 0, best = 0, size = 0;
    bool is_in_line = true;
    uint64_t left = site->runs;
    unsigned chosen = 0;
    for (unsigned i = 0; i < site->candidate_count; i++) {
        const struct promotion_candidate *candidate = &site->candidates[i];
        uint64_t matches = MINIMUM(candidate->count, left);
        bool falls = is_dominant(matches, left) && (site->is_call || is_in_line);
        saving += (double)matches * candidate->saving - (double)left * GUARD_COST;
        left -= matches;
        saving -= (double)(falls ? left : matches);
        saving -= site->is_call && !(falls && is_in_line) ? (double)matches : 0;
        is_in_line &= !falls;
        squares -= (double)matches * (double)matches;
        size += candidate->size;
        double net = saving - (site->is_call && !is_in_line ? (double)left : 0) +
                     CHANGE_COST * (changes - target_changes((double)left, squares)) -
                     plan->least_saving * size;
        if (net > best) {
            best = net;
            chosen = i + 1;
        }
    }
    return chosen;
}
