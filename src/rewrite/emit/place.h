#pragma once
#include "rewrite/emit/emitter.h"

/* Starts the output file. */
bool begin_output(struct emitter *e, struct spill *spill, struct error *err);

/* Gives the measured fragments addresses, in the plan's order, and adds the section for them.
 * Returns false instead if it lists functions in `out_of_reach`: drop their copies, and call it
 * again. */
bool place_fragments(struct emitter *e, u32_vector *out_of_reach);
