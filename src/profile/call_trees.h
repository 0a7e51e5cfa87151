/* Each kind of profile as a call tree. Every function fills an empty tree. */
#pragma once
#include "profile/call_tree.h"
#include "profile/llvm/profile.h"
#include "profile/perf/names.h"

void call_tree_of_perf(struct call_tree *tree, const struct perf_profile *profile,
                       const struct perf_names *names);
void call_tree_of_heap(struct call_tree *tree, const struct heap_profile *profile);
void call_tree_of_llvm_counters(struct call_tree *tree, const struct llvm_profile *profile);
