/* What assemble.c and islands.c, which solve reach between them, ask of each other. */
#pragma once
#include "rewrite/lower.h"

/* Lowers a piece that has its address, with the forms and offsets that measuring gave it. */
void lower_placed_piece(struct lowering *l, const struct rewrite *rw, const struct piece *piece);

/* Whether every jump reaches with the addresses as they are. If not, it has made room for more
 * stubs or dropped some copies, and the addresses have to be assigned again. */
bool settle_islands(struct rewrite *rw);

/* The stub to which the op at `address` can go instead of its target, or 0. */
uint64_t stub_for_op(const struct rewrite *rw, const struct op *op, uint64_t address);

/* False if a stub does not reach. */
bool emit_islands(struct rewrite *rw);
