/* Veneers for the jumps and calls that cannot reach their targets. */
#pragma once
#include "rewrite/emit/emitter.h"

/* Whether every jump reaches with the addresses as they are; `end` is the highest that any goes to.
 * If not, it has made room for more veneers, or has listed functions that cannot be reached at all
 * in `out_of_reach`, and the addresses have to be assigned again. */
bool settle_islands(struct emitter *e, uint64_t end, u32_vector *out_of_reach);

/* The veneer to which the op at `address` can go instead of its target, or 0. */
uint64_t veneer_for_op(const struct emitter *e, const struct op *op, uint64_t address);

/* Where the patch jumps: to its destination, or to a veneer that leads there. */
uint64_t patch_target(const struct emitter *e, const struct patch *patch);

/* False if a veneer does not reach. */
bool encode_veneers(struct emitter *e);

/* Counts the veneers, and the edge blocks through which branches of short reach leave a fragment.
 */
void count_veneers(const struct emitter *e, uint64_t *hot, uint64_t *cold);
