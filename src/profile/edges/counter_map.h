/* What the counters of an instrumented binary mean. The map travels in the head of each raw
 * profile, so a reader needs neither the binary nor the analysis that made it.
 *
 * A function is a flow graph with two nodes for each block, its top and its bottom, and one for all
 * that is outside. Some arcs have a counter; the others form a tree, and follow from those because
 * as much leaves a node as enters it. Control that passes to a callee has gone outside, and comes
 * back along an arc of its own, so a call that returns twice or never breaks nothing.
 *
 * Numbers are ULEB128, or SLEB128 where they may be negative:
 *
 *     function   counters, sites, length of the rest, part count, parts, block count, blocks
 *     part       address, size, name, local rank
 *     block      MAP_ bits (1 byte), address - the last block's end, size, size of its last
 *                instruction (1 byte), instructions, links
 *     link       LINK_ bits (1 byte), then unless it is LINK_SILENT the target: a block's index -
 *                this one's, or an address - this block's end
 *
 * Counters and sites are numbered in the order in which they appear. */
#pragma once
#include "base/cursor.h"
#include "profile/edges/edges.h"

enum map_block_bit {
    MAP_COUNTED = 1,
    MAP_ROOT = 2, /* has an arc from outside, without a counter */
    MAP_CALL_SITE = 4,
    MAP_JUMP_SITE = 8,
};

enum map_link_bit {
    LINK_SILENT = 0, /* to outside, and no edge of the profile */
    LINK_BRANCH = 1,
    LINK_CALL = 2,
    LINK_RETURN = 3, /* its arc starts outside */
    LINK_KIND = 3,
    LINK_COUNTED = 4,
    LINK_TO_BLOCK = 8,
    LINK_LAST = 16,
};

/* How often an indirect transfer went to a target. */
struct target_count {
    uint64_t key; /* the site's number in the upper half, and the target's code below */
    uint64_t count;
};

/* The counts that are still to be explained. */
struct raw_counts {
    const uint64_t *counters;
    const struct target_count *targets; /* sorted */
    size_t counter_count, target_count;
    uint64_t site;
    uint64_t image_start;
};

/* Whether any of the next counters or sites has a count. */
bool raw_counts_any(const struct raw_counts *counts, uint64_t counters, uint64_t sites);
/* False if there are not that many counters. */
bool raw_counts_skip(struct raw_counts *counts, uint64_t counters, uint64_t sites);

/* Adds the edges of the functions in `map`, and takes their counts. False if it is malformed. */
bool solve_counter_map(struct cursor map, struct raw_counts *counts, struct edge_profile *profile);
