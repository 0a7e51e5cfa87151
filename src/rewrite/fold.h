/* Identical functions share one copy. Their originals stay, so their addresses stay distinct. */
#pragma once
#include "rewrite/copy.h"

/* Sets `folded_into`, and adds the flow of each folded function to the one that stands for it. */
void fold_functions(struct program *program, const u32_vector *functions);

/* Whether either function's code could run for the other, given what is already folded. */
bool are_identical(const struct program *program, const struct function *a,
                   const struct function *b);
