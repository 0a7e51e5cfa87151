/* Hashes that occur once on each side give the first pairs. Pairs then spread along the edges of
 * both graphs, to ever less similar blocks. */
#include "rewrite/counts/stale/match_blocks.h"

#include "base/random.h"

/* Similarities, and what adds to them. */
enum { SAME = 100, SAME_OPERATIONS = 70, SAME_ANCHOR = 40, SAME_EDGE = 15, SAME_ORDER = 6 };

/* Comparisons, which bound the time for a function with large tables. */
enum { WORK_PER_BLOCK = 400, LEAST_WORK = 1 << 20 };

enum key_kind { KEY_EXACT, KEY_CONTEXT, KEY_ANCHORS, KEY_TOKENS, KEY_LOOSE_CONTEXT };

struct graph {
    const struct function_details *details;
    const struct block_signature *blocks;
    uint32_t count;
    uint32_t *first_predecessor, *predecessors;
    uint32_t *partner;
    const uint32_t *renaming; /* of its callees into new functions; NULL if they are */
};

struct block_list {
    const uint32_t *items;
    uint32_t count;
};

struct best {
    int score;
    uint32_t block; /* NO_INDEX after a tie */
};

/* The old and the new blocks that have one key: how many, and the last of each. */
struct keyed_blocks {
    uint64_t key;
    uint32_t counts[2], blocks[2];
};

struct matcher {
    struct graph old, new;
    const struct matching *functions;
    u32_vector matched;               /* old blocks */
    VECTOR(struct keyed_blocks) keys; /* a hash table, at most half full */
    u32_vector used_keys;
    VECTOR(struct best) bests;
    uint64_t work_left;
};

bool have_same_graph(const struct function_details *old, const struct function_details *new)
{
    if (old->block_count != new->block_count || old->successor_count != new->successor_count)
        return false;
    for (uint32_t i = 0; i < old->block_count; i++) {
        const struct block_signature *a = &old->blocks[i], *b = &new->blocks[i];
        if (a->exact != b->exact || a->exit != b->exit || a->is_inverted != b->is_inverted ||
            a->jumps != b->jumps || a->successor_count != b->successor_count)
            return false;
    }
    return memcmp(old->successors, new->successors, old->successor_count * sizeof(uint32_t)) == 0;
}

static struct block_list successors_of(const struct graph *g, uint32_t block)
{
    return (struct block_list){g->details->successors + g->blocks[block].first_successor,
                               g->blocks[block].successor_count};
}

static struct block_list predecessors_of(const struct graph *g, uint32_t block)
{
    return (struct block_list){g->predecessors + g->first_predecessor[block],
                               g->first_predecessor[block + 1] - g->first_predecessor[block]};
}

static struct graph make_graph(const struct function_details *details, uint32_t *partner,
                               const uint32_t *renaming)
{
    struct graph g = {details,
                      details->blocks,
                      details->block_count,
                      ALLOCATE(uint32_t, (size_t)details->block_count + 2),
                      ALLOCATE(uint32_t, details->successor_count),
                      partner,
                      renaming};
    for (unsigned fills = 0; fills < 2; fills++) {
        for (uint32_t i = 0; i < g.count; i++) {
            struct block_list list = successors_of(&g, i);
            for (uint32_t k = 0; k < list.count && !g.blocks[i].is_empty; k++) {
                if (list.items[k] != NO_INDEX && fills)
                    g.predecessors[g.first_predecessor[list.items[k] + 1]++] = i;
                else if (list.items[k] != NO_INDEX)
                    g.first_predecessor[list.items[k] + 2]++;
            }
        }
        for (uint32_t i = 0; !fills && i <= g.count; i++)
            g.first_predecessor[i + 1] += g.first_predecessor[i];
    }
    return g;
}

static bool is_open(const struct graph *g, uint32_t block)
{
    return block < g->count && g->partner[block] == NO_INDEX && !g->blocks[block].is_empty;
}

static void pair(struct matcher *m, uint32_t old, uint32_t new)
{
    m->old.partner[old] = new;
    m->new.partner[new] = old;
    VECTOR_PUSH(&m->matched, old);
}

/* As a new function; NO_INDEX if there is none, or it has no partner. */
static uint32_t callee_of(const struct matcher *m, const struct graph *g, uint32_t block)
{
    uint32_t callee = g->blocks[block].callee;
    if (callee == NO_INDEX || g->renaming)
        return callee == NO_INDEX ? NO_INDEX : g->renaming[callee];
    return m->functions->old_of_new[callee] == NO_INDEX ? NO_INDEX : callee;
}

static int similarity(const struct matcher *m, uint32_t old, uint32_t new)
{
    const struct block_signature *a = &m->old.blocks[old], *b = &m->new.blocks[new];
    int all = __builtin_popcount(a->tokens | b->tokens);
    int overlap = all ? SAME * __builtin_popcount(a->tokens & b->tokens) / all : SAME / 2;
    int score = a->exact == b->exact   ? SAME
                : a->loose == b->loose ? SAME_OPERATIONS - 20 + overlap * 2 / 5
                                       : overlap * SAME_OPERATIONS / SAME;
    if (a->exit != b->exit)
        score = score * 2 / 3;
    uint32_t x = callee_of(m, &m->old, old), y = callee_of(m, &m->new, new);
    if (x != NO_INDEX && y != NO_INDEX)
        score = x == y ? score + SAME_ANCHOR : score / 2;
    if (a->anchor && b->anchor)
        score = a->anchor == b->anchor ? score + SAME_ANCHOR : score * 3 / 4;
    return score;
}

static uint64_t hash_list(const struct graph *g, struct block_list list, bool is_loose)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < list.count; i++) {
        const struct block_signature *block =
            list.items[i] == NO_INDEX ? NULL : &g->blocks[list.items[i]];
        sum += block ? mix_bits(is_loose ? block->loose : block->tokens) : 0;
    }
    return mix_bits(sum);
}

/* 0 if the block says too little to be known by this kind of key. */
static uint64_t key_of(const struct matcher *m, const struct graph *g, uint32_t index,
                       enum key_kind kind)
{
    enum { TELLING_TOKENS = 3 };
    const struct block_signature *block = &g->blocks[index];
    uint64_t anchors = (uint64_t)(callee_of(m, g, index) + 1) << 32 | (uint32_t)block->anchor << 16;
    bool is_telling = anchors || __builtin_popcount(block->tokens) >= TELLING_TOKENS;
    switch (kind) {
    case KEY_EXACT:
        return is_telling ? anchors | block->exact : 0;
    case KEY_ANCHORS:
        return anchors;
    case KEY_TOKENS:
        return is_telling ? mix_bits(anchors | block->loose) + block->tokens : 0;
    case KEY_CONTEXT:
    case KEY_LOOSE_CONTEXT:
        break;
    }
    bool is_loose = kind == KEY_LOOSE_CONTEXT;
    return mix_bits(anchors | block->loose) + (is_loose ? 0 : block->tokens) +
           3 * hash_list(g, successors_of(g, index), is_loose) +
           5 * hash_list(g, predecessors_of(g, index), is_loose);
}

/* Notes a block under its key. Only an old block makes a new slot. */
static void note_key(struct matcher *m, uint64_t key, uint32_t block, bool is_new)
{
    size_t mask = m->keys.count - 1, at = mix_bits(key) & mask;
    while (m->keys.items[at].key && m->keys.items[at].key != key)
        at = (at + 1) & mask;
    struct keyed_blocks *slot = &m->keys.items[at];
    if (!slot->key && is_new)
        return;
    if (!slot->key)
        VECTOR_PUSH(&m->used_keys, (uint32_t)at);
    slot->key = key;
    slot->blocks[is_new] = block;
    slot->counts[is_new]++;
}

static void pair_by_key(struct matcher *m, enum key_kind kind)
{
    m->used_keys.count = 0;
    for (unsigned is_new = 0; is_new < 2 && (!is_new || m->used_keys.count > 0); is_new++) {
        const struct graph *g = is_new ? &m->new : &m->old;
        for (uint32_t block = 0; block < g->count; block++) {
            uint64_t key = is_open(g, block) ? key_of(m, g, block, kind) : 0;
            if (key)
                note_key(m, key, block, is_new);
        }
    }
    for (size_t i = 0; i < m->used_keys.count; i++) {
        struct keyed_blocks *slot = &m->keys.items[m->used_keys.items[i]];
        if (slot->counts[0] == 1 && slot->counts[1] == 1)
            pair(m, slot->blocks[0], slot->blocks[1]);
        *slot = (struct keyed_blocks){0};
    }
}

/* Each successor of the old block that is paired with one of the new block adds to their score. */
static int shared_successors(const struct matcher *m, uint32_t old, uint32_t new)
{
    struct block_list a = successors_of(&m->old, old), b = successors_of(&m->new, new);
    int score = 0;
    for (uint32_t i = 0; a.count == 2 && b.count == 2 && i < 2; i++) {
        uint32_t partner = a.items[i] == NO_INDEX ? NO_INDEX : m->old.partner[a.items[i]];
        if (partner != NO_INDEX && (partner == b.items[0] || partner == b.items[1]))
            score += SAME_EDGE;
    }
    return score;
}

static void note_score(struct best *best, int score, uint32_t block)
{
    if (score > best->score || (score == best->score && block != best->block))
        *best = (struct best){score, score == best->score ? NO_INDEX : block};
}

/* Pairs the blocks of two lists that prefer each other. Two places correspond if their indices
 * differ by `flip` in the lowest bit; with NO_INDEX, none do. */
static void pair_lists(struct matcher *m, struct block_list a, struct block_list b, uint32_t flip,
                       int threshold)
{
    VECTOR_RESET(&m->bests, (size_t)a.count + b.count);
    struct best *of_old = m->bests.items, *of_new = of_old + a.count;
    for (uint32_t i = 0; i < a.count; i++) {
        uint32_t old = a.items[i];
        if (!is_open(&m->old, old) || m->work_left < b.count)
            continue;
        m->work_left -= b.count;
        for (uint32_t k = 0; k < b.count; k++) {
            uint32_t new = b.items[k];
            if (!is_open(&m->new, new))
                continue;
            int score = similarity(m, old, new) + shared_successors(m, old, new) +
                        ((i ^ flip) == k ? SAME_EDGE : 0) +
                        (old > 0 && new > 0 && m->old.partner[old - 1] == new - 1 ? SAME_ORDER : 0);
            note_score(&of_old[i], score, new);
            note_score(&of_new[k], score, old);
        }
    }
    for (uint32_t i = 0; i < a.count; i++) {
        for (uint32_t k = 0; of_old[i].score >= threshold && k < b.count; k++)
            if (b.items[k] == of_old[i].block && of_new[k].block == a.items[i] &&
                is_open(&m->old, a.items[i]) && is_open(&m->new, b.items[k]))
                pair(m, a.items[i], b.items[k]);
    }
}

static void spread(struct matcher *m, int threshold)
{
    for (size_t i = 0; i < m->matched.count; i++) {
        uint32_t old = m->matched.items[i], new = m->old.partner[old];
        const struct block_signature *a = &m->old.blocks[old], *b = &m->new.blocks[new];
        uint32_t flip = a->exit != b->exit              ? NO_INDEX
                        : a->exit == SIGNATURE_GOES_ON  ? a->jumps != b->jumps
                        : a->exit == SIGNATURE_BRANCHES ? a->is_inverted != b->is_inverted
                                                        : 0;
        pair_lists(m, successors_of(&m->old, old), successors_of(&m->new, new), flip, threshold);
        pair_lists(m, predecessors_of(&m->old, old), predecessors_of(&m->new, new), NO_INDEX,
                   threshold + SAME_EDGE);
    }
}

/* Reaches the blocks that no listed edge leads to, such as landing pads and labels. */
static void pair_by_order(struct matcher *m)
{
    for (uint32_t old = 0; old + 1 < m->old.count; old++) {
        uint32_t new = m->old.partner[old];
        if (new != NO_INDEX && is_open(&m->old, old + 1) && is_open(&m->new, new + 1) &&
            similarity(m, old + 1, new + 1) >= SAME_OPERATIONS + SAME_EDGE)
            pair(m, old + 1, new + 1);
    }
}

static void pair_changed_blocks(struct matcher *m)
{
    static const int THRESHOLDS[] = {SAME + 1, 70, 50, 35};
    if (is_open(&m->old, 0) && is_open(&m->new, 0) && similarity(m, 0, 0) >= SAME_OPERATIONS)
        pair(m, 0, 0);
    pair_by_key(m, KEY_EXACT);
    pair_by_key(m, KEY_CONTEXT);
    for (size_t i = 0; i < COUNT_OF(THRESHOLDS); i++) {
        spread(m, THRESHOLDS[i]);
        for (enum key_kind kind = KEY_EXACT; i < 2 && kind <= KEY_LOOSE_CONTEXT; kind++)
            pair_by_key(m, kind);
        if (i == 1 && is_open(&m->old, 0) && is_open(&m->new, 0) && m->matched.count > 0)
            pair(m, 0, 0);
        if (i > 0)
            pair_by_order(m);
    }
}

struct matching match_blocks(const struct function_details *old, const struct function_details *new,
                             const struct matching *functions)
{
    struct matching pairs = matching_make(old->block_count, new->block_count);
    if (have_same_graph(old, new)) {
        for (uint32_t i = 0; i < old->block_count; i++)
            pairs.new_of_old[i] = pairs.old_of_new[i] = i;
        return pairs;
    }
    struct matcher m = {
        .old = make_graph(old, pairs.new_of_old, functions->new_of_old),
        .new = make_graph(new, pairs.old_of_new, NULL),
        .functions = functions,
        .work_left = LEAST_WORK + (uint64_t)WORK_PER_BLOCK *new->block_count,
    };
    VECTOR_RESET(&m.keys, (size_t)4 << (63 - __builtin_clzll(old->block_count | 1)));
    pair_changed_blocks(&m);
    free(m.old.first_predecessor);
    free(m.old.predecessors);
    free(m.new.first_predecessor);
    free(m.new.predecessors);
    VECTOR_FREE(&m.matched);
    VECTOR_FREE(&m.keys);
    VECTOR_FREE(&m.used_keys);
    VECTOR_FREE(&m.bests);
    return pairs;
}
