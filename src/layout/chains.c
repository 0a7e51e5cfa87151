#include "layout/chains.h"

#include "base/sort.h"

uint64_t descending_key(double value)
{
    /* Floats that are not negative sort as their bits do, and 32 bits take half the passes. */
    float rounded = (float)value;
    return (uint32_t)~load_u32(&rounded);
}

void chains_init(struct chains *chains, const struct layout_graph *graph)
{
    *chains = (struct chains){
        .nodes = reallocate(NULL, graph->node_count, sizeof(struct chain_node)),
        .chains = reallocate(NULL, graph->node_count, sizeof(struct chain)),
        .arcs = reallocate(NULL, graph->edge_count, sizeof(struct arc)),
        .node_count = graph->node_count,
    };
    for (uint32_t i = 0; i < graph->node_count; i++) {
        uint32_t size = MAXIMUM(graph->nodes[i].size, 1);
        chains->nodes[i] =
            (struct chain_node){.size = size, .chain = i, .previous = NO_INDEX, .next = NO_INDEX};
        chains->chains[i] = (struct chain){
            .first = i, .last = i, .length = 1, .inner_arcs = NO_INDEX, .size = size};
    }
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        const struct layout_edge *edge = &graph->edges[i];
        if (edge->count == 0 || edge->from == edge->to)
            continue;
        chains->arcs[chains->arc_count++] = (struct arc){
            .from = edge->from,
            .to = edge->to,
            .offset = MINIMUM(edge->offset, graph->nodes[edge->from].size),
            .next = NO_INDEX,
            .count = (double)edge->count,
        };
        chains->chains[edge->to].count += (double)edge->count;
    }
    /* Counts need not balance, but a node ran at least as often as it was entered. */
    for (uint32_t i = 0; i < graph->node_count; i++)
        chains->chains[i].count = MAXIMUM(chains->chains[i].count, (double)graph->nodes[i].count);
}

/* Nodes from `first` to `last`; empty if `first` is NO_INDEX. */
struct stretch {
    uint32_t first, last;
};

static struct stretch join(struct chain_node *nodes, struct stretch a, struct stretch b)
{
    if (a.first == NO_INDEX || b.first == NO_INDEX)
        return a.first == NO_INDEX ? b : a;
    nodes[a.last].next = b.first;
    if (nodes[b.first].previous != a.last)
        nodes[b.first].bond = 0;
    nodes[b.first].previous = a.last;
    return (struct stretch){a.first, b.last};
}

static void absorb(struct chains *chains, uint32_t survivor, uint32_t other, struct stretch whole)
{
    struct chain *into = &chains->chains[survivor], *from = &chains->chains[other];
    chains->nodes[whole.first].previous = NO_INDEX;
    chains->nodes[whole.first].bond = 0;
    chains->nodes[whole.last].next = NO_INDEX;
    into->first = whole.first;
    into->last = whole.last;
    into->length += from->length;
    into->size += from->size;
    into->count += from->count;
    from->length = 0;
}

static void measure_chain(struct chains *chains, uint32_t chain)
{
    uint64_t start = 0;
    for (uint32_t i = chains->chains[chain].first; i != NO_INDEX; i = chains->nodes[i].next) {
        chains->nodes[i].chain = chain;
        chains->nodes[i].start = start;
        start += chains->nodes[i].size;
    }
}

void chains_merge(struct chains *chains, const struct merge *merge, uint32_t survivor)
{
    struct chain_node *nodes = chains->nodes;
    const struct chain *host = &chains->chains[merge->host];
    struct stretch guest = {chains->chains[merge->guest].first, chains->chains[merge->guest].last};
    struct stretch head = {host->first, host->last}, tail = {merge->cut, host->last};
    if (merge->cut != NO_INDEX)
        head.last = nodes[merge->cut].previous;
    const struct stretch parts[SHAPE_COUNT][3] = {
        [HEAD_GUEST_TAIL] = {head, guest, tail},
        [GUEST_TAIL_HEAD] = {guest, tail, head},
        [TAIL_HEAD_GUEST] = {tail, head, guest},
    };
    const struct stretch *part = parts[merge->shape];
    absorb(chains, survivor, survivor == merge->host ? merge->guest : merge->host,
           join(nodes, join(nodes, part[0], part[1]), part[2]));
    measure_chain(chains, survivor);
}

void chains_append(struct chains *chains, uint32_t first, uint32_t second)
{
    const struct chain *a = &chains->chains[first], *b = &chains->chains[second];
    uint32_t longer = a->length >= b->length ? first : second;
    uint32_t shorter = longer == first ? second : first;
    for (uint32_t i = chains->chains[shorter].first; i != NO_INDEX; i = chains->nodes[i].next)
        chains->nodes[i].chain = longer;
    struct stretch front = {a->first, a->last}, back = {b->first, b->last};
    absorb(chains, longer, shorter, join(chains->nodes, front, back));
}

void chains_measure(struct chains *chains)
{
    for (uint32_t i = 0; i < chains->node_count; i++)
        if (chains->chains[i].length > 1)
            measure_chain(chains, i);
}

void chains_finish(struct chains *chains, uint32_t leader, uint32_t *order)
{
    struct ranked {
        uint64_t key;
        uint32_t first;
    } *ranked = reallocate(NULL, chains->node_count, sizeof *ranked);
    size_t count = 0;
    for (uint32_t i = 0; i < chains->node_count; i++) {
        if (chains->nodes[i].previous != NO_INDEX)
            continue;
        double density = chain_density(&chains->chains[chains->nodes[i].chain]);
        ranked[count++] = (struct ranked){i == leader ? 0 : descending_key(density), i};
    }
    sort_by_key(ranked, count, sizeof *ranked);
    for (size_t i = 0; i < count; i++)
        for (uint32_t node = ranked[i].first; node != NO_INDEX; node = chains->nodes[node].next)
            *order++ = node;
    free(ranked);
    free(chains->nodes);
    free(chains->chains);
    free(chains->arcs);
}
