/* Greedy merging of chains, in time close to linear however the degrees are spread.
 *
 * A merge changes the gain of every pair that holds either chain, and judging them all again would
 * be quadratic around a hub. So only the pairs of the chain with fewer neighbours move and are
 * judged at once. A hub's own pairs are judged again when they reach the top of the queue. */
#include "base/sort.h"
#include "layout/chains.h"

enum {
    HUB_DEGREE = 12,    /* above this many neighbours, a chain's pairs are judged lazily */
    PATIENCE_LIMIT = 6, /* how often a pair goes back into the queue before any gain will do */
};

/* Two chains with arcs between them. Its side s is item 2 * pair + s in the list of chain[s]. */
struct pair {
    uint32_t chain[2], next[2];
    uint32_t first_arc, last_arc; /* first_arc is NO_INDEX once the pair is gone */
    uint32_t judged_at;
    uint32_t setbacks;
    struct merge best;
};

struct neighbours {
    uint32_t first, degree;
    uint32_t changed_at;
};

struct offer {
    uint64_t rank; /* descending_key of the gain, then the pair: the least goes first */
    uint32_t judged_at;
};

struct merging {
    struct chains *chains;
    merge_rule *rule;
    const void *context;
    VECTOR(struct pair) pairs;
    struct table pair_of_chains;
    struct neighbours *neighbours;
    /* The queue is in two parts: the first offers, sorted, and a binary heap of the later ones.
     * Offers that are out of date stay in it. */
    VECTOR(struct offer) first_offers, heap;
    uint32_t clock; /* counts merges */
};

static void push_offer(struct merging *m, struct offer offer)
{
    VECTOR_PUSH(&m->heap, offer);
    struct offer *heap = m->heap.items;
    size_t at = m->heap.count - 1;
    for (; at > 0 && offer.rank < heap[(at - 1) / 2].rank; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = offer;
}

static struct offer pop_offer(struct merging *m)
{
    struct offer *heap = m->heap.items;
    struct offer top = heap[0], last = heap[--m->heap.count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < m->heap.count; at = child) {
        child += heap[child + 1].rank < heap[child].rank; /* `last` is still there to be read */
        if (last.rank <= heap[child].rank)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return top;
}

/* Whether merging the pair would gain. */
static bool judge(struct merging *m, uint32_t index)
{
    struct pair *pair = &m->pairs.items[index];
    pair->best = m->rule(m->context, m->chains, pair->chain[0], pair->chain[1], pair->first_arc);
    pair->judged_at = m->clock;
    return pair->best.gain > 0;
}

static struct offer offer_of(const struct merging *m, uint32_t index)
{
    return (struct offer){descending_key(m->pairs.items[index].best.gain) << 32 | index, m->clock};
}

static void judge_again(struct merging *m, uint32_t index)
{
    if (judge(m, index))
        push_offer(m, offer_of(m, index));
}

static uint32_t intern_pair(struct merging *m, uint32_t a, uint32_t b, uint32_t index)
{
    return table_intern(&m->pair_of_chains, (uint64_t)MINIMUM(a, b) << 32 | MAXIMUM(a, b), index);
}

static void attach(struct merging *m, uint32_t index, uint32_t side, uint32_t chain)
{
    m->pairs.items[index].chain[side] = chain;
    m->pairs.items[index].next[side] = m->neighbours[chain].first;
    m->neighbours[chain].first = 2 * index + side;
    m->neighbours[chain].degree++;
}

static void prepend_arcs(struct arc *arcs, uint32_t first, uint32_t last, uint32_t *list)
{
    arcs[last].next = *list;
    *list = first;
}

static void note_bond(struct chains *chains, const struct arc *arc)
{
    if (chains->nodes[arc->to].previous == arc->from)
        chains->nodes[arc->to].bond = arc->count;
}

static void find_pairs(struct merging *m)
{
    struct chains *chains = m->chains;
    for (uint32_t i = 0; i < chains->arc_count; i++) {
        uint32_t a = chains->nodes[chains->arcs[i].from].chain;
        uint32_t b = chains->nodes[chains->arcs[i].to].chain;
        if (a == b) {
            note_bond(chains, &chains->arcs[i]);
            prepend_arcs(chains->arcs, i, i, &chains->chains[a].inner_arcs);
            continue;
        }
        uint32_t index = intern_pair(m, a, b, (uint32_t)m->pairs.count);
        if (index == m->pairs.count) {
            VECTOR_PUSH(&m->pairs, (struct pair){.first_arc = NO_INDEX, .last_arc = i});
            attach(m, index, 0, a);
            attach(m, index, 1, b);
        }
        prepend_arcs(chains->arcs, i, i, &m->pairs.items[index].first_arc);
    }
}

static void retire(struct merging *m, struct pair *pair, uint32_t *heir_of_arcs)
{
    prepend_arcs(m->chains->arcs, pair->first_arc, pair->last_arc, heir_of_arcs);
    pair->first_arc = NO_INDEX;
    m->neighbours[pair->chain[0]].degree--;
    m->neighbours[pair->chain[1]].degree--;
}

static void move_inner_arcs(struct chains *chains, uint32_t from, uint32_t to)
{
    uint32_t first = chains->chains[from].inner_arcs, last = first;
    if (first == NO_INDEX)
        return;
    while (chains->arcs[last].next != NO_INDEX)
        last = chains->arcs[last].next;
    prepend_arcs(chains->arcs, first, last, &chains->chains[to].inner_arcs);
}

static void move_pairs(struct merging *m, uint32_t from, uint32_t to)
{
    for (uint32_t item = m->neighbours[from].first, next; item != NO_INDEX; item = next) {
        uint32_t index = item / 2, side = item % 2;
        struct pair *pair = &m->pairs.items[index];
        next = pair->next[side];
        if (pair->first_arc == NO_INDEX)
            continue;
        uint32_t heir = intern_pair(m, to, pair->chain[!side], index);
        if (heir == index)
            attach(m, index, side, to);
        else
            retire(m, pair, &m->pairs.items[heir].first_arc);
        judge_again(m, heir);
    }
}

/* Drops the pairs that are gone from the list, too. */
static void judge_neighbours(struct merging *m, uint32_t chain)
{
    for (uint32_t *item = &m->neighbours[chain].first; *item != NO_INDEX;) {
        struct pair *pair = &m->pairs.items[*item / 2];
        if (pair->first_arc == NO_INDEX) {
            *item = pair->next[*item % 2];
            continue;
        }
        if (pair->judged_at != m->clock)
            judge_again(m, *item / 2);
        item = &pair->next[*item % 2];
    }
}

static void merge_pair(struct merging *m, struct pair *pair)
{
    bool busier = m->neighbours[pair->chain[1]].degree > m->neighbours[pair->chain[0]].degree;
    uint32_t survivor = pair->chain[busier], other = pair->chain[!busier];
    chains_merge(m->chains, &pair->best, survivor);
    m->neighbours[survivor].changed_at = ++m->clock;
    for (uint32_t i = pair->first_arc; i != NO_INDEX; i = m->chains->arcs[i].next)
        note_bond(m->chains, &m->chains->arcs[i]);
    retire(m, pair, &m->chains->chains[survivor].inner_arcs);
    move_inner_arcs(m->chains, other, survivor);
    move_pairs(m, other, survivor);
    if (m->neighbours[survivor].degree <= HUB_DEGREE)
        judge_neighbours(m, survivor);
}

static void take_offer(struct merging *m, struct offer offer)
{
    uint32_t index = (uint32_t)offer.rank;
    struct pair *pair = &m->pairs.items[index];
    if (pair->first_arc == NO_INDEX || pair->judged_at != offer.judged_at)
        return;
    if (pair->judged_at < m->neighbours[pair->chain[0]].changed_at ||
        pair->judged_at < m->neighbours[pair->chain[1]].changed_at) {
        judge_again(m, index);
        if (pair->best.gain <= 0 || ++pair->setbacks <= PATIENCE_LIMIT)
            return;
    }
    merge_pair(m, pair);
}

static void merge_batch(struct merging *m, uint32_t first, uint32_t end)
{
    m->first_offers.count = 0;
    for (uint32_t i = first; i < end; i++)
        if (m->pairs.items[i].first_arc != NO_INDEX && judge(m, i))
            VECTOR_PUSH(&m->first_offers, offer_of(m, i));
    VECTOR_SORT_BY_KEY(&m->first_offers);
    const struct offer *sorted = m->first_offers.items;
    for (size_t next = 0; next < m->first_offers.count || m->heap.count > 0;) {
        bool is_later = next == m->first_offers.count ||
                        (m->heap.count > 0 && m->heap.items[0].rank < sorted[next].rank);
        take_offer(m, is_later ? pop_offer(m) : sorted[next++]);
    }
}

void merge_by_gain(struct chains *chains, merge_rule *rule, const void *context, size_t batch)
{
    struct merging m = {.chains = chains, .rule = rule, .context = context};
    m.neighbours = reallocate(NULL, chains->node_count, sizeof *m.neighbours);
    for (uint32_t i = 0; i < chains->node_count; i++)
        m.neighbours[i] = (struct neighbours){.first = NO_INDEX};
    VECTOR_RESERVE(&m.pairs, chains->arc_count);
    find_pairs(&m);
    for (size_t first = 0; first < m.pairs.count; first += batch)
        merge_batch(&m, (uint32_t)first, (uint32_t)MINIMUM(first + batch, m.pairs.count));
    VECTOR_FREE(&m.first_offers);
    VECTOR_FREE(&m.pairs);
    VECTOR_FREE(&m.heap);
    table_free(&m.pair_of_chains);
    free(m.neighbours);
}
