/* Pairs the blocks of two versions of a function. */
#pragma once
#include "rewrite/counts/stale/match_functions.h"

/* Whether both have the same blocks, in the same order and with the same edges. */
bool have_same_graph(const struct function_details *old, const struct function_details *new);

/* Empty blocks get a partner only if the graphs are the same. */
struct matching match_blocks(const struct function_details *old, const struct function_details *new,
                             const struct matching *functions);
