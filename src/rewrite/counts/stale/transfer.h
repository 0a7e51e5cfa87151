/* Carries a profile over to another build of its binary. The result is only a hint: it is never a
 * complete profile, so the rewriter draws no proof from it. */
#pragma once
#include "profile/edges/edges.h"
#include "rewrite/load/binary.h"

/* By what became of each block: its partner has the same instructions, or others, or there is none.
 */
struct match_shares {
    double exact, loose, unmatched;
};

struct match_report {
    struct match_shares executed;          /* instructions or samples */
    struct match_shares code;              /* the instructions of the blocks that ran, each once */
    uint64_t functions, matched_functions; /* of those that ran */
};

/* The share that has a partner, from 0 to 1. It is 0 without any. */
double matched_share(const struct match_shares *shares);
void add_match_shares(struct match_shares *sum, const struct match_shares *more, double weight);
void match_report_add(struct match_report *sum, const struct match_report *more, uint64_t weight);

/* `old` is settled, has signatures, and holds either samples or counts. `new` is empty, and is not
 * settled afterwards. For testing, a `shuffle_seed` other than 0 makes the pairs and the counts
 * random. */
void transfer_profile(const struct edge_profile *old, const struct binary *binary,
                      uint64_t shuffle_seed, struct edge_profile *new, struct match_report *report);

/* Handwritten code may pass condition flags through an indirect call. The rewriter learns that from
 * the call's targets, and a wrong match could hide the one that reads them. So no targets are
 * carried over to a binary in which that is possible. */
bool may_pass_flags_indirectly(const struct binary *binary);
