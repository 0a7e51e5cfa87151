/* Turns what a processor recorded into the edges of a binary. Addresses are those of the file that
 * ran, or ELSEWHERE. */
#pragma once
#include "profile/perf/tuned_code.h"

struct branch_records {
    const struct image *ran;
    struct tuned_code tuned;
    struct edge_profile *profile;
    u64_vector passed; /* the two ends of each branch that a run did not take */
};

/* `ran` is `binary`, or hone's output for it. Free the records even if this fails. */
bool branch_records_start(struct branch_records *r, const struct image *ran,
                          const struct image *binary, struct edge_profile *profile,
                          struct error *err);
void branch_records_free(struct branch_records *r);

/* Leaves out returns, which the calls imply, and interrupts. */
void add_taken_branch(struct branch_records *r, uint64_t from, uint64_t to, uint64_t count);

/* Adds a fall-through edge for each conditional branch from `start` up to `last`. Drops a run that
 * crosses a jump, a call or a return, as it cannot have happened. */
void add_straight_run(struct branch_records *r, uint64_t start, uint64_t last, uint64_t count);

void add_sampled_address(struct branch_records *r, uint64_t address, uint64_t count);
