/* The passes, each in the file of its name. A pass reads the plan's inputs, writes only the plan,
 * and gives the same result on any number of threads. The drivers list them in order. */
#pragma once
#include "rewrite/plan/plan.h"

/* For both drivers. */
void plan_patches(struct plan *plan); /* patches.c */

/* For optimizing. */
void fold_identical_code(struct plan *plan);
void apply_size_budget(struct plan *plan);
void thread_jumps(struct plan *plan);
void promote_cases(struct plan *plan);
void reorder_blocks(struct plan *plan);
void split_functions(struct plan *plan);
void retarget_vtables(struct plan *plan);
void bypass_plt(struct plan *plan);
void inline_partially(struct plan *plan);
void promote_indirect_calls(struct plan *plan);
void align_hot_code(struct plan *plan);
void duplicate_tails(struct plan *plan);
void align_branches(struct plan *plan);
/* These need plan->sizes. */
void reorder_functions(struct plan *plan);
void drop_costly_patches(struct plan *plan);
void align_to_huge_pages(struct plan *plan);

/* For instrumenting. */
void keep_original_order(struct plan *plan);
void add_fork_checks(struct plan *plan);
void place_counters(struct plan *plan);
