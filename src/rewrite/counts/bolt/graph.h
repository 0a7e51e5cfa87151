/* A fragment as BOLT sees it, which its profiles refer to. BOLT takes a cold part for a function of
 * its own, decodes every byte in order, and does not end a block at a call. */
#pragma once
#include "rewrite/cfg/cfgs.h"

struct bolt_arc {
    uint64_t from, to; /* as an edge profile names it */
    uint32_t block;
    bool is_implied; /* control falls through without a branch */
};

struct bolt_block {
    uint64_t address;
    uint64_t hash; /* as a YAML profile has it, but with only the offset and the loose hash */
    uint32_t size;
    uint32_t insn_count;           /* with the prefixes that LLVM counts */
    uint32_t first_arc, arc_count; /* a taken branch comes first */
    uint32_t first_call, call_count;
};

/* Holds one fragment at a time. A zeroed one is empty. */
struct bolt_graph {
    const struct fragment *fragment;
    uint64_t hash; /* 0 for an architecture whose instructions hone cannot name as LLVM does */
    VECTOR(struct bolt_block) blocks;
    VECTOR(struct bolt_arc) arcs;
    u64_vector calls; /* the addresses of calls, and of jumps that may leave the fragment */
};

/* `cfg` gives jump tables and landing pads, and may be NULL. */
void build_bolt_graph(struct bolt_graph *graph, const struct binary *binary,
                      const struct fragment *fragment, const struct cfg *cfg);
void bolt_graph_free(struct bolt_graph *graph);

/* Of the fragments' functions. A fragment may be NO_INDEX. */
void build_cfgs_of_fragments(struct cfgs *cfgs, const struct binary *binary,
                             const u32_vector *fragments);

/* The block that starts at `address`, or NO_INDEX. */
uint32_t bolt_block_at(const struct bolt_graph *graph, uint64_t address);

/* The address is in the fragment. */
static inline struct code fragment_code_at(const struct fragment *fragment, uint64_t address)
{
    return code_from((struct code){fragment->bytes, fragment->address, fragment->size},
                     address - fragment->address);
}

static inline struct insn fragment_insn_at(const struct binary *binary,
                                           const struct fragment *fragment, uint64_t address)
{
    struct insn insn;
    binary->arch->decode(fragment_code_at(fragment, address), &insn);
    return insn;
}

static inline bool fragment_holds(const struct fragment *fragment, uint64_t address)
{
    return address - fragment->address < fragment->size;
}
