/* What import.c and import_changed.c share. */
#pragma once
#include "profile/fdata/yaml.h"
#include "rewrite/counts/bolt/graph.h"
#include "rewrite/counts/profile_inference.h"
#include "rewrite/counts/stale/match_functions.h"

struct importer {
    const struct binary *binary;
    const struct yaml_profile *yaml;
    struct table ids, by_fragment;  /* to the functions of `yaml` */
    u32_vector fragments;           /* for each of those; may be NO_INDEX */
    struct matching same_functions; /* pairs each of those with itself */
    bool carries_call_targets;      /* into changed functions */

    /* For one function at a time. */
    struct bolt_graph graph;
    VECTOR(struct edge) edges;
    u64_vector placed;  /* the address of each listed block */
    uint64_t work_left; /* instructions, so that overlapping blocks cannot take quadratic time */
    struct inference_problem problem;
};

void import_edge(struct importer *m, uint64_t from, uint64_t to, uint64_t count,
                 enum edge_kind kind);
/* Spreads them over the block's instructions. */
void import_samples(struct importer *m, const struct bolt_block *block, uint64_t samples);

/* ELSEWHERE unless the file lists the callee, and the binary has it. */
uint64_t address_of_callee(const struct importer *m, const struct yaml_call *call);
uint64_t count_of_yaml_block(const struct yaml_profile *yaml, const struct yaml_block *block);

/* Matches the function's blocks to the graph's, and adds its edges. Returns each listed block's
 * partner, or NO_INDEX; the caller frees the array. */
uint32_t *import_changed(struct importer *m, const struct yaml_function *function);
