/* Block order by the extended travelling-salesman score (Newell and Pupyrev, "Improved Basic Block
 * Reordering"): a fall-through earns its count, and a short jump up to a tenth of it.
 *
 * Edges that no rival could outweigh are chained first, which settles most of a function cheaply.
 * The rest is merged by gain, cutting a chain open wherever that makes a fall-through. */
#include "base/sort.h"
#include "layout/chains.h"

enum {
    FORWARD_REACH = 1024,
    BACKWARD_REACH = 640,
    CHAIN_LIMIT = 512,
    CUT_LIMIT = 128, /* longer chains stay whole */
    DENSITY_RATIO_LIMIT = 100,
    PAIRS_AT_ONCE = 4096,
    ARCS_TRIED = 4, /* the hottest arcs between two chains suggest where to cut */
};
static const double JUMP_WEIGHT = 0.1;
/* Falling through from a block with one successor saves a whole instruction. */
static const double UNCONDITIONAL_WEIGHT = 1.05;

struct block {
    double fall_through_weight;
    double hottest_out[2], hottest_in[2]; /* the first and the runner-up */
};

struct ranked_edge {
    uint64_t key;
    uint32_t from, to;
};

/* Where a merge puts its three parts. */
struct placement {
    uint32_t host;
    int64_t cut;
    int64_t head_shift, tail_shift, guest_shift;
};

static inline double arc_score(const struct block *blocks, const struct arc *arc, int64_t distance)
{
    if (distance == 0)
        return arc->count * blocks[arc->from].fall_through_weight;
    double used = (double)distance * (distance > 0 ? 1.0 / FORWARD_REACH : -1.0 / BACKWARD_REACH);
    return used < 1 ? arc->count * JUMP_WEIGHT * (1 - used) : 0;
}

static struct placement place(const struct chains *chains, const struct merge *merge)
{
    int64_t host = (int64_t)chains->chains[merge->host].size;
    int64_t guest = (int64_t)chains->chains[merge->guest].size;
    int64_t head = merge->cut == NO_INDEX ? host : (int64_t)chains->nodes[merge->cut].start;
    int64_t tail = host - head;
    switch (merge->shape) {
    case HEAD_GUEST_TAIL:
        return (struct placement){merge->host, head, 0, guest, head};
    case GUEST_TAIL_HEAD:
        return (struct placement){merge->host, head, guest + tail, guest - head, 0};
    default:
        return (struct placement){merge->host, head, tail, -head, host};
    }
}

static inline int64_t start_after(const struct placement *p, const struct chain_node *node)
{
    int64_t start = (int64_t)node->start;
    if (node->chain != p->host)
        return start + p->guest_shift;
    return start + (start < p->cut ? p->head_shift : p->tail_shift);
}

/* The search for the best merge of two chains. */
struct search {
    const struct block *blocks;
    const struct chains *chains;
    uint32_t arcs;
    struct merge best;
};

static double score_between(const struct search *s, const struct placement *p)
{
    double score = 0;
    for (uint32_t i = s->arcs; i != NO_INDEX; i = s->chains->arcs[i].next) {
        const struct arc *arc = &s->chains->arcs[i];
        const struct chain_node *from = &s->chains->nodes[arc->from];
        int64_t target = start_after(p, &s->chains->nodes[arc->to]);
        score += arc_score(s->blocks, arc, target - start_after(p, from) - from->size);
    }
    return score;
}

static double change_within_host(const struct search *s, const struct placement *p)
{
    const struct chains *chains = s->chains;
    double change = 0;
    for (uint32_t i = chains->chains[p->host].inner_arcs; i != NO_INDEX; i = chains->arcs[i].next) {
        const struct arc *arc = &chains->arcs[i];
        const struct chain_node *from = &chains->nodes[arc->from], *to = &chains->nodes[arc->to];
        bool from_head = (int64_t)from->start < p->cut;
        if (from_head == ((int64_t)to->start < p->cut))
            continue;
        int64_t before = (int64_t)(to->start - from->start) - from->size;
        int64_t apart = p->tail_shift - p->head_shift;
        change += arc_score(s->blocks, arc, before + (from_head ? apart : -apart)) -
                  arc_score(s->blocks, arc, before);
    }
    return change;
}

static void consider(struct search *s, struct merge merge)
{
    const struct chain *host = &s->chains->chains[merge.host];
    if (merge.cut != NO_INDEX && host->length > CUT_LIMIT)
        return;
    bool host_leads = merge.shape == HEAD_GUEST_TAIL;
    if (s->chains->chains[merge.guest].first == 0 ? merge.shape != GUEST_TAIL_HEAD
                                                  : host->first == 0 && !host_leads)
        return; /* the entry would not stay first */
    struct placement placement = place(s->chains, &merge);
    merge.gain = score_between(s, &placement);
    if (merge.cut != NO_INDEX) {
        /* A cut breaks a fall-through, and turning the chain makes at most one. */
        double loss = s->chains->nodes[merge.cut].bond * (1 - JUMP_WEIGHT);
        double hope = host_leads ? 0 : s->blocks[host->last].hottest_out[0] * UNCONDITIONAL_WEIGHT;
        if (merge.gain + hope - loss <= s->best.gain)
            return;
        merge.gain += change_within_host(s, &placement);
    }
    if (merge.gain > s->best.gain)
        s->best = merge;
}

/* Tries each cut that lets the arc fall through. */
static void consider_cuts(struct search *s, const struct arc *arc)
{
    const struct chain_node *from = &s->chains->nodes[arc->from], *to = &s->chains->nodes[arc->to];
    if (from->next != NO_INDEX && to->previous == NO_INDEX) {
        consider(s, (struct merge){0, from->chain, to->chain, from->next, HEAD_GUEST_TAIL});
        consider(s, (struct merge){0, from->chain, to->chain, from->next, TAIL_HEAD_GUEST});
    } else if (from->next == NO_INDEX && to->previous != NO_INDEX) {
        consider(s, (struct merge){0, to->chain, from->chain, arc->to, HEAD_GUEST_TAIL});
        consider(s, (struct merge){0, to->chain, from->chain, arc->to, GUEST_TAIL_HEAD});
    }
}

static bool may_merge(const struct chain *a, const struct chain *b)
{
    double a_density = a->count * (double)b->size, b_density = b->count * (double)a->size;
    return a->length + b->length <= CHAIN_LIMIT && a_density <= b_density * DENSITY_RATIO_LIMIT &&
           b_density <= a_density * DENSITY_RATIO_LIMIT;
}

static struct merge best_merge(const void *context, const struct chains *chains, uint32_t a,
                               uint32_t b, uint32_t arcs)
{
    struct search s = {.blocks = context, .chains = chains, .arcs = arcs};
    if (!may_merge(&chains->chains[a], &chains->chains[b]))
        return s.best;
    consider(&s, concatenation(a, b));
    consider(&s, concatenation(b, a));

    const struct arc *hottest[ARCS_TRIED + 1];
    size_t count = 0;
    for (uint32_t i = arcs; i != NO_INDEX; i = chains->arcs[i].next) {
        const struct arc *arc = &chains->arcs[i];
        if ((chains->nodes[arc->from].next == NO_INDEX) ==
            (chains->nodes[arc->to].previous == NO_INDEX))
            continue; /* it needs no cut, or two */
        size_t at = count;
        for (; at > 0 && hottest[at - 1]->count < arc->count; at--)
            hottest[at] = hottest[at - 1];
        hottest[at] = arc;
        count += count < ARCS_TRIED;
    }
    for (size_t i = 0; i < count; i++)
        consider_cuts(&s, hottest[i]);
    return s.best;
}

static void keep_two_greatest(double greatest[2], double value)
{
    greatest[1] = MAXIMUM(greatest[1], MINIMUM(greatest[0], value));
    greatest[0] = MAXIMUM(greatest[0], value);
}

static struct block *describe_blocks(const struct layout_graph *graph)
{
    struct block *blocks = ALLOCATE(struct block, graph->node_count);
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        const struct layout_edge *edge = &graph->edges[i];
        struct block *from = &blocks[edge->from];
        from->fall_through_weight = from->fall_through_weight == 0 ? UNCONDITIONAL_WEIGHT : 1;
        if (edge->from == edge->to)
            continue;
        keep_two_greatest(from->hottest_out, (double)edge->count);
        keep_two_greatest(blocks[edge->to].hottest_in, (double)edge->count);
    }
    return blocks;
}

static bool could_fall_through(const struct chains *chains, uint32_t from, uint32_t to)
{
    return to != 0 && chains->nodes[from].next == NO_INDEX &&
           chains->nodes[to].previous == NO_INDEX &&
           chains->nodes[from].chain != chains->nodes[to].chain;
}

/* Hottest first, so that a loop is opened at its coldest edge. */
static void chain_dominant_edges(struct chains *chains, const struct block *blocks,
                                 struct ranked_edge *edges)
{
    size_t count = 0;
    for (uint32_t i = 0; i < chains->arc_count; i++) {
        const struct arc *arc = &chains->arcs[i];
        const double *out = blocks[arc->from].hottest_out, *in = blocks[arc->to].hottest_in;
        if (arc->count == out[0] && arc->count == in[0] && arc->count > out[1] + in[1])
            edges[count++] = (struct ranked_edge){descending_key(arc->count), arc->from, arc->to};
    }
    sort_by_key(edges, count, sizeof *edges);
    for (size_t i = 0; i < count; i++) {
        uint32_t a = chains->nodes[edges[i].from].chain, b = chains->nodes[edges[i].to].chain;
        if (could_fall_through(chains, edges[i].from, edges[i].to) &&
            may_merge(&chains->chains[a], &chains->chains[b]))
            chains_append(chains, a, b);
    }
    chains_measure(chains);
}

/* Saves the jumps that the limits on chains left, and those between blocks that never ran. */
static void chain_remaining_edges(struct chains *chains, const struct layout_graph *graph,
                                  struct ranked_edge *edges)
{
    size_t count = 0;
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        const struct layout_edge *edge = &graph->edges[i];
        double weight = (double)edge->count + (edge->to == edge->from + 1 ? 0.5 : 0);
        if (could_fall_through(chains, edge->from, edge->to))
            edges[count++] = (struct ranked_edge){descending_key(weight), edge->from, edge->to};
    }
    sort_by_key(edges, count, sizeof *edges);
    for (size_t i = 0; i < count; i++) {
        uint32_t a = chains->nodes[edges[i].from].chain, b = chains->nodes[edges[i].to].chain;
        if (could_fall_through(chains, edges[i].from, edges[i].to) &&
            (chains->chains[a].count > 0) == (chains->chains[b].count > 0))
            chains_append(chains, a, b);
    }
}

void order_blocks_ext_tsp(const struct layout_graph *graph, uint32_t *order)
{
    if (graph->node_count <= 2) {
        for (uint32_t i = 0; i < graph->node_count; i++)
            order[i] = i;
        return;
    }
    struct chains chains;
    chains_init(&chains, graph);
    for (uint32_t i = 0; i < chains.arc_count; i++) {
        struct chain *source = &chains.chains[chains.arcs[i].from];
        source->count = MAXIMUM(source->count, chains.arcs[i].count);
    }
    struct block *blocks = describe_blocks(graph);
    struct ranked_edge *scratch = reallocate(NULL, graph->edge_count, sizeof *scratch);
    chain_dominant_edges(&chains, blocks, scratch);
    merge_by_gain(&chains, best_merge, blocks, PAIRS_AT_ONCE);
    chain_remaining_edges(&chains, graph, scratch);
    free(scratch);
    free(blocks);
    chains_finish(&chains, 0, order);
}
