/* Computes the signatures of a binary's functions and blocks. Stored profiles hold the results, so
 * a change to any hash needs a new version of that format. */
#pragma once
#include "profile/edges/edges.h"
#include "rewrite/cfg/cfg.h"

/* What the workers share, and their scratch memory. */
struct signer;

struct signer *signer_new(const struct binary *binary);
void signer_free(struct signer *signer);

/* Fills empty signatures, with the binary's indices. A function gets details without blocks if
 * `is_detailed` says so. If that is NULL, each gets details without a sketch. */
void sign_functions(struct signer *signer, const bool *is_detailed, struct signatures *signatures);

/* Makes the function's sketch the first time. Any worker may call it, and may use the result until
 * its next call. */
const uint8_t *sketch_on_demand(struct signer *signer, unsigned worker, uint32_t function,
                                struct function_details *details);

/* Sets the blocks and successors of `details`, with the graph's indices. */
void sign_blocks(struct signer *signer, unsigned worker, const struct cfg *cfg,
                 struct function_details *details, struct arena *arena);

/* Gives a settled profile of the binary all that a later build needs to be matched to it. */
void sign_profile(const struct binary *binary, struct edge_profile *profile);
