/* Maps what ran in a file that hone optimized back to its original, through the address map. */
#pragma once
#include "arch/arch.h"
#include "elf/address_map.h"
#include "profile/edges/edges.h"

/* Whether `output` has all of the code of `original` at its addresses, apart from patches. */
bool is_rewrite_of(const struct image *output, const struct image *original);

struct tuned_code {
    const struct image *original;
    const struct arch *arch;
    map_range_vector ranges;
};

/* ELSEWHERE for new code that stands for nothing, such as a veneer. */
uint64_t original_address(const struct tuned_code *code, uint64_t address);

/* Control went from one instruction of the tuned file to another. Adds the branches and calls that
 * the original would have taken on that way. */
void add_original_edges(const struct tuned_code *code, uint64_t from, uint64_t to, uint64_t count,
                        struct edge_profile *profile);
