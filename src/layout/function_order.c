/* Function orders. hfsort is the call-chain clustering of Ottoni and Maher ("Optimizing Function
 * Placement for Large-Scale Data-Center Applications"). cdsort and hfsort+ merge by gain: short
 * calls, and fewer misses in a small cache of lines or of pages that holds the densest code. */
#include "base/sort.h"
#include "layout/chains.h"

#include <math.h>

enum {
    CDSORT_ENTRY_SIZE = 2048,
    CDSORT_CHAIN_LIMIT = 128,
    PAGE_SIZE = 4096,
    HFSORT_PLUS_CHAIN_LIMIT = 512,
    CLUSTER_SIZE_LIMIT = 1 << 20,
    DENSITY_FALL_LIMIT = 8,
};
static const double MISS_WEIGHT = 0.25;
static const double LIKELY_CALLER = 0.1, CERTAIN_CALL = 0.9;

struct cache_model {
    double (*call_score)(double distance);
    double entry_size;
    uint32_t chain_limit;

    double total_count;
    double calls_per_count; /* brings misses to the scale of calls, whatever a node's count means */
    double stranger_score;  /* of a call between chains that stay apart */
};

static double cdsort_call_score(double distance)
{
    return 1 / sqrt(sqrt(MAXIMUM(distance, 1)));
}

/* The chance that a call stays within its page. */
static double same_page_score(double distance)
{
    return distance < PAGE_SIZE ? 1 - distance / PAGE_SIZE : 0;
}

/* The cache has 16 entries: code misses if none of the last 16 samples fell in its entry. */
static double expected_misses(const struct cache_model *model, double count, uint64_t size)
{
    double elsewhere = 1 - count * model->entry_size / ((double)size * model->total_count);
    double chance = MAXIMUM(elsewhere, 0);
    for (int i = 0; i < 4; i++)
        chance *= chance;
    return count * chance;
}

static struct merge best_concatenation(const void *context, const struct chains *chains, uint32_t a,
                                       uint32_t b, uint32_t arcs)
{
    const struct cache_model *model = context;
    const struct chain *x = &chains->chains[a], *y = &chains->chains[b];
    if (x->length + y->length > model->chain_limit)
        return (struct merge){0};
    double a_first = 0, b_first = 0;
    for (uint32_t i = arcs; i != NO_INDEX; i = chains->arcs[i].next) {
        const struct arc *arc = &chains->arcs[i];
        const struct chain_node *caller = &chains->nodes[arc->from];
        double site = (double)(caller->start + arc->offset);
        double target = (double)chains->nodes[arc->to].start;
        double b_less_a = caller->chain == a ? target - site : site - target;
        double apart = model->stranger_score;
        a_first += arc->count * (model->call_score((double)x->size + b_less_a) - apart);
        b_first += arc->count * (model->call_score((double)y->size - b_less_a) - apart);
    }
    double misses_saved = expected_misses(model, x->count, x->size) +
                          expected_misses(model, y->count, y->size) -
                          expected_misses(model, x->count + y->count, x->size + y->size);
    struct merge merge = a_first >= b_first ? concatenation(a, b) : concatenation(b, a);
    merge.gain = MAXIMUM(a_first, b_first) + MISS_WEIGHT * model->calls_per_count * misses_saved;
    merge.gain /= (double)MINIMUM(x->size, y->size);
    return merge;
}

static void merge_for_cache(struct chains *chains, struct cache_model model)
{
    double total_size = 0, total_calls = 0;
    for (uint32_t i = 0; i < chains->node_count; i++) {
        total_size += chains->nodes[i].size;
        model.total_count += chains->chains[i].length ? chains->chains[i].count : 0;
    }
    for (uint32_t i = 0; i < chains->arc_count; i++)
        total_calls += chains->arcs[i].count;
    if (total_calls == 0)
        return;
    model.calls_per_count = total_calls / model.total_count;
    model.stranger_score = model.call_score(total_size);
    merge_by_gain(chains, best_concatenation, &model, chains->arc_count);
}

void order_functions_cdsort(const struct layout_graph *graph, uint32_t *order)
{
    struct chains chains;
    chains_init(&chains, graph);
    merge_for_cache(&chains, (struct cache_model){.call_score = cdsort_call_score,
                                                  .entry_size = CDSORT_ENTRY_SIZE,
                                                  .chain_limit = CDSORT_CHAIN_LIMIT});
    chains_finish(&chains, NO_INDEX, order);
}

/* A function and its most frequent caller. */
struct callee {
    uint64_t key;
    uint32_t node, caller;
    double calls_from_caller, calls_received, calls_made;
};

/* Indexed by node. */
static struct callee *find_main_callers(const struct chains *chains)
{
    struct callee *callees = ALLOCATE(struct callee, chains->node_count);
    struct table index_of_pair = {0};
    double *pair_calls = ALLOCATE(double, chains->arc_count);
    for (uint32_t i = 0; i < chains->arc_count; i++) {
        const struct arc *arc = &chains->arcs[i];
        uint32_t pair = table_intern(&index_of_pair, (uint64_t)arc->from << 32 | arc->to, i);
        pair_calls[pair] += arc->count;
        callees[arc->from].calls_made += arc->count;
        struct callee *callee = &callees[arc->to];
        callee->calls_received += arc->count;
        if (pair_calls[pair] > callee->calls_from_caller) {
            callee->calls_from_caller = pair_calls[pair];
            callee->caller = arc->from;
        }
    }
    free(pair_calls);
    table_free(&index_of_pair);
    for (uint32_t i = 0; i < chains->node_count; i++) {
        callees[i].node = i;
        callees[i].key = descending_key(chain_density(&chains->chains[i]));
    }
    return callees;
}

/* Puts each function's cluster after that of its main caller, the densest function first. */
static void cluster_with_callers(struct chains *chains, struct callee *callees, double least_share,
                                 uint32_t length_limit)
{
    sort_by_key(callees, chains->node_count, sizeof *callees);
    for (uint32_t i = 0; i < chains->node_count; i++) {
        const struct callee *callee = &callees[i];
        if (callee->calls_from_caller == 0 ||
            callee->calls_from_caller < least_share * callee->calls_received)
            continue;
        uint32_t a = chains->nodes[callee->caller].chain, b = chains->nodes[callee->node].chain;
        const struct chain *x = &chains->chains[a], *y = &chains->chains[b];
        double density = (x->count + y->count) / (double)(x->size + y->size);
        if (a != b && x->size + y->size <= CLUSTER_SIZE_LIMIT &&
            x->length + y->length <= length_limit &&
            density * DENSITY_FALL_LIMIT >= MAXIMUM(chain_density(x), chain_density(y)))
            chains_append(chains, a, b);
    }
    chains_measure(chains);
}

void order_functions_hfsort(const struct layout_graph *graph, uint32_t *order)
{
    struct chains chains;
    chains_init(&chains, graph);
    struct callee *callees = find_main_callers(&chains);
    cluster_with_callers(&chains, callees, LIKELY_CALLER, UINT32_MAX);
    free(callees);
    chains_finish(&chains, NO_INDEX, order);
}

void order_functions_hfsort_plus(const struct layout_graph *graph, uint32_t *order)
{
    struct chains chains;
    chains_init(&chains, graph);
    /* First the pairs that call, and are called by, little else. */
    struct callee *callees = find_main_callers(&chains);
    for (uint32_t i = 0; i < chains.node_count; i++)
        if (callees[i].calls_from_caller < CERTAIN_CALL * callees[callees[i].caller].calls_made)
            callees[i].calls_from_caller = 0;
    cluster_with_callers(&chains, callees, CERTAIN_CALL, HFSORT_PLUS_CHAIN_LIMIT);
    free(callees);
    merge_for_cache(&chains, (struct cache_model){.call_score = same_page_score,
                                                  .entry_size = PAGE_SIZE,
                                                  .chain_limit = HFSORT_PLUS_CHAIN_LIMIT});
    chains_finish(&chains, NO_INDEX, order);
}
