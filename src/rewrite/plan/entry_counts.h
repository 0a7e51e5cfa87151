/* How control enters the copies. A call through a pointer or from original code goes to the
 * original entry, where it either pays for the jump of a patch or stays in the original. */
#pragma once
#include "rewrite/plan/plan.h"

/* For each function of the binary: the entries that come neither straight from a copy nor through a
 * vtable entry that points at the copy. The caller frees the array. Adds the indirect jumps within
 * functions to `*label_jumps`; those go through patches too. */
uint64_t *count_indirect_entries(const struct plan *plan, uint64_t *label_jumps);
