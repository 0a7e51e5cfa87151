/* What the ordering algorithms share. Every node starts as a chain of its own; chains are merged,
 * best gain first, by a rule that the algorithm supplies; the result is the chains by density. */
#pragma once
#include "base/table.h"
#include "layout/layout.h"

struct chain_node {
    uint64_t start; /* in bytes, within its chain */
    uint32_t size;  /* at least 1, so that no two nodes start together */
    uint32_t chain;
    uint32_t previous, next; /* NO_INDEX at the ends */
    double bond; /* at most the count of the arc from `previous`; kept by merge_by_gain */
};

/* An edge that ran. Each is in one list: that of a chain, or that of a pair of chains. */
struct arc {
    uint32_t from, to, offset;
    uint32_t next;
    double count;
};

struct chain {
    uint32_t first, last;
    uint32_t length;     /* 0 once it is merged into another */
    uint32_t inner_arcs; /* the list of arcs with both ends in it; kept by merge_by_gain */
    uint64_t size;
    double count;
};

struct chains {
    struct chain_node *nodes;
    struct chain *chains; /* chain i starts as node i */
    struct arc *arcs;     /* in the graph's order, without loops */
    uint32_t node_count, arc_count;
};

/* `host` is cut before its node `cut` into a head and a tail, and `guest` joins them. Without a cut
 * the head is the whole chain. */
enum shape {
    HEAD_GUEST_TAIL,
    GUEST_TAIL_HEAD,
    TAIL_HEAD_GUEST,
    SHAPE_COUNT,
};

struct merge {
    double gain;
    uint32_t host, guest;
    uint32_t cut; /* NO_INDEX for none */
    enum shape shape;
};

static inline struct merge concatenation(uint32_t first, uint32_t second)
{
    return (struct merge){.host = first, .guest = second, .cut = NO_INDEX};
}

static inline double chain_density(const struct chain *chain)
{
    return chain->count / (double)chain->size;
}

/* A key for sort_by_key that puts the greatest value first. `value` is not negative. */
uint64_t descending_key(double value);

void chains_init(struct chains *chains, const struct layout_graph *graph);

/* Leaves the result in `survivor`, which is one of the two. Takes time in their length. */
void chains_merge(struct chains *chains, const struct merge *merge, uint32_t survivor);

/* Puts `second` after `first`, in time that follows the shorter one. The nodes' `start` is wrong
 * until chains_measure. */
void chains_append(struct chains *chains, uint32_t first, uint32_t second);
void chains_measure(struct chains *chains);

/* The best way to merge chains `a` and `b`, which the list `arcs` connects. A gain of 0 refuses. */
typedef struct merge merge_rule(const void *context, const struct chains *chains, uint32_t a,
                                uint32_t b, uint32_t arcs);

/* Merges until the rule sees no gain. The rule must bound a chain's length. Pairs of chains compete
 * `batch` at a time, in the order of their arcs: that keeps a huge graph's work in the cache. */
void merge_by_gain(struct chains *chains, merge_rule *rule, const void *context, size_t batch);

/* Writes the densest chain first, or that of `leader` unless it is NO_INDEX. Frees the chains. */
void chains_finish(struct chains *chains, uint32_t leader, uint32_t *order);
