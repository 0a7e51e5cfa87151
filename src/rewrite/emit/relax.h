#pragma once
#include "rewrite/emit/lower.h"

/* Computes the size of each output fragment and the offset of each block. */
void measure_fragments(struct emitter *e);

/* Lowers a fragment that has its address, with the forms and offsets that measuring gave it. */
void lower_placed_fragment(struct lowering *l, const struct emitter *e,
                           const struct output_fragment *fragment);
