/* The parts of a merge that concern whole profiles: their flags, ids, traces and heap sections. */
#pragma once
#include "profile/llvm/merge.h"

/* Zeroed, apart from the first two. */
struct llvm_collector {
    const struct llvm_merge_options *options;
    struct llvm_merge_result *result;
    struct llvm_sum sum;
    struct table known_ids, known_vtables;
    const char *first_path; /* of the first input with counters */
    uint64_t first_flags;
    uint64_t random_state;
};

/* What an input, or one raw profile in it, says of its counters. */
struct llvm_heading {
    const char *path;
    uint64_t flags;
    bool has_counters, declares_front_end;
};

/* Fails for counters that mean something else than those before them. */
bool llvm_check_heading(struct llvm_collector *collector, struct llvm_heading heading,
                        struct error *err);

void llvm_collect_id(struct llvm_collector *collector, struct llvm_binary_id id);
void llvm_collect_vtables(struct llvm_collector *collector, const llvm_symbol_vector *vtables);
/* Takes the trace's memory. */
void llvm_collect_trace(struct llvm_collector *collector, struct llvm_trace *trace);

/* Adds all of an indexed or text profile, whose heading has been checked. */
void llvm_collect_profile(struct llvm_collector *collector, const char *path,
                          struct llvm_profile *profile, uint64_t weight);

/* Moves the finished sum into the result. */
void llvm_collector_finish(struct llvm_collector *collector);
