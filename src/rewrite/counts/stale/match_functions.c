/* Names and hashes that occur once on each side give the first pairs. Those imply more: equal code
 * refers to corresponding functions, and a linker keeps the order of most functions. For each
 * function that ran and is still left, the call graph, its anchors and its neighbours propose
 * candidates, and the most similar pairs are accepted first. */
#include "rewrite/counts/stale/match_functions.h"

#include "base/parallel.h"
#include "base/sort.h"

/* These bound the work for one function. */
enum {
    CALLER_LIMIT = 24,
    LONGEST_LIST = 48,
    NEIGHBOUR_REACH = 6,
    SEARCH_REACH = 32,
    FINALIST_LIMIT = 5,
    ROUND_LIMIT = 4
};

static const float THRESHOLDS[] = {0.8F, 0.65F, 0.5F, 0.4F, 0.3F};

/* For each function, the distinct functions that refer to it. */
struct callers {
    uint32_t *first, *items;
};

struct candidate {
    uint32_t function;
    uint32_t last_voter;
    uint32_t caller_votes; /* how many matched callers lead to it */
    float nearness;        /* to where its neighbours say that it should be, from 0 to 1 */
};

struct proposal {
    uint64_t key; /* rises as the score falls */
    uint32_t old, new;
};

struct worker {
    VECTOR(struct candidate) candidates;
    uint32_t *place;       /* for each new function: its index in `candidates`, if it is there */
    uint32_t *is_expected; /* for each new function: `stamp`, if a match of a callee */
    uint32_t stamp;
};

struct matcher {
    const struct function_signature *old, *new;
    uint32_t old_count, new_count;
    sketch_source *sketch_of;
    void *context;
    float threshold; /* of the present round */
    struct matching pairs;
    u32_vector pending; /* old functions whose pair has not been followed yet */
    struct callers old_callers, new_callers;
    VECTOR(struct sort_entry)
    users; /* of each anchor and hash, among the unmatched new functions */
    VECTOR(struct proposal) proposals;
    struct worker workers[WORKER_LIMIT];
};

struct matching matching_make(size_t old_count, size_t new_count)
{
    struct matching matching = {ALLOCATE(uint32_t, old_count), ALLOCATE(uint32_t, new_count)};
    memset(matching.new_of_old, 0xff, old_count * sizeof(uint32_t));
    memset(matching.old_of_new, 0xff, new_count * sizeof(uint32_t));
    return matching;
}

void matching_free(struct matching *matching)
{
    free(matching->new_of_old);
    free(matching->old_of_new);
    *matching = (struct matching){0};
}

static bool pair(struct matcher *m, uint32_t old, uint32_t new)
{
    if (m->pairs.new_of_old[old] != NO_INDEX || m->pairs.old_of_new[new] != NO_INDEX)
        return false;
    m->pairs.new_of_old[old] = new;
    m->pairs.old_of_new[new] = old;
    VECTOR_PUSH(&m->pending, old);
    return true;
}

enum key_kind { KEY_NAME_AND_HASH, KEY_NAME, KEY_HASH };

/* 0 if it has none. */
static uint64_t key_of(const struct function_signature *function, enum key_kind kind)
{
    if (kind == KEY_HASH)
        return function->hash;
    return function->name ? (uint64_t)function->name << 32 | (kind == KEY_NAME ? 0 : function->hash)
                          : 0;
}

/* Equally large groups of one name pair up in the order of their addresses. */
static void pair_by_key(struct matcher *m, enum key_kind kind)
{
    VECTOR(struct sort_entry) all = {0};
    for (uint32_t i = 0; i < m->old_count; i++)
        if (m->pairs.new_of_old[i] == NO_INDEX && key_of(&m->old[i], kind))
            VECTOR_PUSH(&all, (struct sort_entry){key_of(&m->old[i], kind), i});
    for (uint32_t i = 0; i < m->new_count; i++)
        if (m->pairs.old_of_new[i] == NO_INDEX && key_of(&m->new[i], kind))
            VECTOR_PUSH(&all, (struct sort_entry){key_of(&m->new[i], kind), m->old_count + i});
    VECTOR_SORT_BY_KEY(&all);
    for (size_t start = 0, end = 0; start < all.count; start = end) {
        size_t olds = 0;
        for (; end < all.count && all.items[end].key == all.items[start].key; end++)
            olds += all.items[end].index < m->old_count;
        if (2 * olds == end - start && (olds == 1 || kind == KEY_NAME_AND_HASH))
            for (size_t i = start; i < start + olds; i++)
                pair(m, all.items[i].index, all.items[i + olds].index - m->old_count);
    }
    VECTOR_FREE(&all);
}

static void follow_references(struct matcher *m, uint32_t old, uint32_t new)
{
    const struct function_details *a = m->old[old].details, *b = m->new[new].details;
    if (!a || m->old[old].hash != m->new[new].hash || a->reference_count != b->reference_count)
        return;
    /* Instances of one template have equal code. Their callees tell them apart. */
    for (uint32_t i = 0; i < a->reference_count; i++) {
        uint32_t known = m->pairs.new_of_old[a->references[i]];
        if (known != NO_INDEX && m->new[known].hash != m->new[b->references[i]].hash)
            return;
    }
    for (uint32_t i = 0; i < a->reference_count; i++)
        pair(m, a->references[i], b->references[i]);
}

static void follow_pairs(struct matcher *m)
{
    for (size_t followed = 0, extended = 0; extended < m->pending.count; extended++) {
        for (; followed < m->pending.count; followed++)
            follow_references(m, m->pending.items[followed],
                              m->pairs.new_of_old[m->pending.items[followed]]);
        uint32_t old = m->pending.items[extended], new = m->pairs.new_of_old[old];
        if (old + 1 < m->old_count && new + 1 < m->new_count &&
            m->old[old + 1].hash == m->new[new + 1].hash)
            pair(m, old + 1, new + 1);
        if (old > 0 && new > 0 && m->old[old - 1].hash == m->new[new - 1].hash)
            pair(m, old - 1, new - 1);
    }
    m->pending.count = 0;
}

static struct callers list_callers(const struct function_signature *functions, uint32_t count)
{
    struct callers callers = {ALLOCATE(uint32_t, (size_t)count + 2), NULL};
    uint32_t *last_caller = ALLOCATE(uint32_t, count);
    for (unsigned fills = 0; fills < 2; fills++) {
        memset(last_caller, 0xff, count * sizeof(uint32_t));
        for (uint32_t i = 0; i < count; i++) {
            const struct function_details *details = functions[i].details;
            for (uint32_t k = 0; details && k < details->reference_count; k++) {
                uint32_t callee = details->references[k];
                if (last_caller[callee] != i && fills)
                    callers.items[callers.first[callee + 1]++] = i;
                else if (last_caller[callee] != i)
                    callers.first[callee + 2]++;
                last_caller[callee] = i;
            }
        }
        for (uint32_t i = 0; !fills && i <= count; i++)
            callers.first[i + 1] += callers.first[i];
        if (!fills)
            callers.items = ALLOCATE(uint32_t, callers.first[count + 1]);
    }
    free(last_caller);
    return callers;
}

static void index_users(struct matcher *m)
{
    m->users.count = 0;
    for (uint32_t i = 0; i < m->new_count; i++) {
        const struct function_details *details = m->new[i].details;
        if (m->pairs.old_of_new[i] != NO_INDEX)
            continue;
        VECTOR_PUSH(&m->users, (struct sort_entry){m->new[i].hash, i});
        if (m->new[i].name)
            VECTOR_PUSH(&m->users, (struct sort_entry){m->new[i].name, i});
        for (uint32_t k = 0; k < details->anchor_count; k++)
            VECTOR_PUSH(&m->users, (struct sort_entry){details->anchors[k], i});
    }
    VECTOR_SORT_BY_KEY(&m->users);
}

/* NULL if the function has a partner. */
static struct candidate *consider(const struct matcher *m, struct worker *w, uint32_t function)
{
    if (m->pairs.old_of_new[function] != NO_INDEX)
        return NULL;
    uint32_t *place = &w->place[function];
    if (*place >= w->candidates.count || w->candidates.items[*place].function != function) {
        *place = (uint32_t)w->candidates.count;
        VECTOR_PUSH(&w->candidates, (struct candidate){function, NO_INDEX, 0, 0});
    }
    return &w->candidates.items[*place];
}

static void consider_users(const struct matcher *m, struct worker *w, uint32_t key)
{
    const struct sort_entry *users = m->users.items;
    size_t first = COUNT_BELOW(users, m->users.count, key);
    if (first + LONGEST_LIST < m->users.count && users[first + LONGEST_LIST].key == key)
        return;
    for (size_t i = first; i < m->users.count && users[i].key == key; i++)
        consider(m, w, users[i].index);
}

/* Returns how many matched callers voted. */
static uint32_t consider_callees_of_callers(const struct matcher *m, struct worker *w, uint32_t old)
{
    enum { REFERENCE_LIMIT = 4096 };
    uint32_t voters = 0;
    for (uint32_t i = m->old_callers.first[old];
         i < m->old_callers.first[old + 1] && voters < CALLER_LIMIT; i++) {
        uint32_t caller = m->pairs.new_of_old[m->old_callers.items[i]];
        if (caller == NO_INDEX || m->new[caller].details->reference_count > REFERENCE_LIMIT)
            continue;
        const struct function_details *details = m->new[caller].details;
        for (uint32_t k = 0; k < details->reference_count; k++) {
            struct candidate *candidate = consider(m, w, details->references[k]);
            if (candidate && candidate->last_voter != caller) {
                candidate->last_voter = caller;
                candidate->caller_votes++;
            }
        }
        voters++;
    }
    return voters;
}

/* Marks the matches of the function's callees, and returns how many there are. */
static uint32_t consider_callers_of_callees(const struct matcher *m, struct worker *w,
                                            const struct function_details *details)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < details->reference_count; i++) {
        uint32_t callee = m->pairs.new_of_old[details->references[i]];
        if (callee == NO_INDEX || w->is_expected[callee] == w->stamp)
            continue;
        w->is_expected[callee] = w->stamp;
        count++;
        uint32_t first = m->new_callers.first[callee], end = m->new_callers.first[callee + 1];
        for (uint32_t k = first; end - first <= LONGEST_LIST && k < end; k++)
            consider(m, w, m->new_callers.items[k]);
    }
    return count;
}

static void consider_neighbours(const struct matcher *m, struct worker *w, uint32_t old,
                                int64_t step)
{
    for (int64_t distance = 1; distance <= SEARCH_REACH; distance++) {
        int64_t neighbour = old + step * distance;
        if (neighbour < 0 || neighbour >= m->old_count)
            return;
        if (m->pairs.new_of_old[neighbour] == NO_INDEX)
            continue;
        int64_t expected = m->pairs.new_of_old[neighbour] - step * distance;
        for (int64_t at = MAXIMUM(expected - NEIGHBOUR_REACH, 0);
             at <= expected + NEIGHBOUR_REACH && at < m->new_count; at++) {
            struct candidate *candidate = consider(m, w, (uint32_t)at);
            if (candidate)
                candidate->nearness += at == expected ? 0.5F : 0.3F;
        }
        return;
    }
}

static float sketch_similarity(const uint8_t *a, const uint8_t *b)
{
    unsigned equal = 0, filled = 0;
    for (unsigned i = 0; i < SKETCH_SIZE; i++) {
        filled += (a[i] | b[i]) != 0;
        equal += a[i] == b[i] && a[i];
    }
    return filled ? (float)equal / (float)filled : 1;
}

/* A weighted mean of several kinds of evidence. */
struct evidence {
    float sum, weight;
};

struct finalist {
    uint32_t function;
    struct evidence evidence;
    float promise; /* its score with a guess for the similarity */
    bool is_namesake;
};

static float score(const struct finalist *finalist, float similarity)
{
    if (!finalist->is_namesake && similarity < 0.05F)
        return 0;
    return (finalist->evidence.sum + 2 * similarity) / finalist->evidence.weight +
           (finalist->is_namesake ? 0.5F : 0);
}

/* Adds how much two sets overlap. Small sets say little. */
static void add_overlap(struct evidence *evidence, uint32_t common, uint32_t a, uint32_t b)
{
    float weight = (float)MINIMUM(a + b, 8) / 6;
    evidence->weight += weight;
    evidence->sum += common ? weight * 2 * (float)common / (float)(a + b) : 0;
}

static void compare_anchors(const struct function_details *a, const struct function_details *b,
                            struct evidence *evidence)
{
    uint32_t common = 0;
    for (uint32_t i = 0, k = 0; i < a->anchor_count && k < b->anchor_count;) {
        uint32_t x = a->anchors[i], y = b->anchors[k];
        common += x == y;
        i += x <= y;
        k += y <= x;
    }
    add_overlap(evidence, common, a->anchor_count, b->anchor_count);
}

/* It compares references as they occur, and not as a set, which needs no more memory. */
static void compare_callees(const struct matcher *m, const struct worker *w, uint32_t expected,
                            const struct function_details *details, struct evidence *evidence)
{
    uint32_t common = 0, matched = 0;
    for (uint32_t i = 0; i < details->reference_count; i++) {
        matched += m->pairs.old_of_new[details->references[i]] != NO_INDEX;
        common += w->is_expected[details->references[i]] == w->stamp;
    }
    uint32_t distinct = MINIMUM(common, expected);
    add_overlap(evidence, distinct, expected,
                common ? (uint32_t)((uint64_t)matched * distinct / common) : matched);
}

/* All but the similarity of the code, which is costly to find. False if the sizes rule it out. */
static bool gather_evidence(const struct matcher *m, const struct worker *w, uint32_t old,
                            const struct candidate *candidate, uint32_t voters, uint32_t expected,
                            struct finalist *out)
{
    const struct function_signature *a = &m->old[old], *b = &m->new[candidate->function];
    float sizes = ((float)MINIMUM(a->size, b->size) + 16) / ((float)MAXIMUM(a->size, b->size) + 16);
    *out = (struct finalist){candidate->function,
                             {0.5F * sizes + 0.75F * candidate->nearness, 3},
                             .is_namesake = a->name && a->name == b->name};
    if (!out->is_namesake && sizes < 0.125F)
        return false;
    compare_anchors(a->details, b->details, &out->evidence);
    compare_callees(m, w, expected, b->details, &out->evidence);
    add_overlap(&out->evidence, candidate->caller_votes, voters,
                MAXIMUM(voters, candidate->caller_votes));
    out->promise = score(out, a->hash == b->hash ? 1 : 0.6F * sizes);
    return true;
}

/* Keeps the most promising ones, the best first. */
static void add_finalist(struct finalist *finalists, unsigned *count, const struct finalist *more)
{
    unsigned place = *count;
    *count += *count < FINALIST_LIMIT;
    for (; place > 0 && finalists[place - 1].promise < more->promise; place--)
        if (place < FINALIST_LIMIT)
            finalists[place] = finalists[place - 1];
    if (place < FINALIST_LIMIT)
        finalists[place] = *more;
}

static void propose(void *context, size_t index, unsigned worker)
{
    struct matcher *m = context;
    struct worker *w = &m->workers[worker];
    struct proposal *proposal = &m->proposals.items[index];
    const struct function_signature *function = &m->old[proposal->old];
    if (!w->place) {
        w->place = ALLOCATE(uint32_t, m->new_count);
        w->is_expected = ALLOCATE(uint32_t, m->new_count);
    }
    w->stamp++;
    w->candidates.count = 0;
    uint32_t voters = consider_callees_of_callers(m, w, proposal->old);
    uint32_t expected = consider_callers_of_callees(m, w, function->details);
    consider_users(m, w, function->hash);
    consider_users(m, w, function->name);
    for (uint32_t i = 0; i < function->details->anchor_count; i++)
        consider_users(m, w, function->details->anchors[i]);
    consider_neighbours(m, w, proposal->old, -1);
    consider_neighbours(m, w, proposal->old, 1);
    struct finalist finalists[FINALIST_LIMIT], next;
    unsigned count = 0;
    for (size_t i = 0; i < w->candidates.count; i++)
        if (gather_evidence(m, w, proposal->old, &w->candidates.items[i], voters, expected, &next))
            add_finalist(finalists, &count, &next);
    float best = 0;
    for (const struct finalist *f = finalists; f < finalists + count; f++) {
        if (score(f, 1) <= MAXIMUM(best, m->threshold))
            continue;
        float value =
            score(f, function->hash == m->new[f->function].hash
                         ? 1
                         : sketch_similarity(function->details->sketch,
                                             m->sketch_of(m->context, f->function, worker)));
        if (value > best) {
            best = value;
            proposal->new = f->function;
        }
    }
    proposal->key = UINT32_MAX - (uint64_t)(best * 1e6F);
}

/* Returns whether it found enough pairs that another round may find more. */
static bool pair_by_similarity(struct matcher *m, float threshold)
{
    m->proposals.count = 0;
    for (uint32_t i = 0; i < m->old_count; i++)
        if (m->old[i].details && m->pairs.new_of_old[i] == NO_INDEX)
            VECTOR_PUSH(&m->proposals, (struct proposal){0, i, NO_INDEX});
    m->threshold = threshold;
    parallel_for(m->proposals.count, 16, propose, m);
    VECTOR_SORT_BY_KEY(&m->proposals);
    size_t found = 0;
    uint64_t limit = UINT32_MAX - (uint64_t)(threshold * 1e6F);
    for (size_t i = 0; i < m->proposals.count && m->proposals.items[i].key <= limit; i++)
        found += pair(m, m->proposals.items[i].old, m->proposals.items[i].new);
    follow_pairs(m);
    return found > m->proposals.count / 20;
}

struct matching match_functions(const struct signatures *old, const struct signatures *new,
                                sketch_source *sketch_of, void *context)
{
    struct matcher *m = ALLOCATE(struct matcher, 1);
    m->sketch_of = sketch_of;
    m->context = context;
    m->old = old->functions.items;
    m->new = new->functions.items;
    m->old_count = (uint32_t)old->functions.count;
    m->new_count = (uint32_t) new->functions.count;
    m->pairs = matching_make(m->old_count, m->new_count);
    for (enum key_kind kind = KEY_NAME_AND_HASH; kind <= KEY_HASH; kind++)
        pair_by_key(m, kind);
    follow_pairs(m);
    pair_by_key(m, KEY_HASH);
    follow_pairs(m);
    m->old_callers = list_callers(m->old, m->old_count);
    m->new_callers = list_callers(m->new, m->new_count);
    for (size_t i = 0; i < COUNT_OF(THRESHOLDS); i++) {
        index_users(m);
        for (unsigned round = 0; round < ROUND_LIMIT && pair_by_similarity(m, THRESHOLDS[i]);)
            round++;
    }
    struct matching pairs = m->pairs;
    for (unsigned i = 0; i < WORKER_LIMIT; i++) {
        VECTOR_FREE(&m->workers[i].candidates);
        free(m->workers[i].place);
        free(m->workers[i].is_expected);
    }
    free(m->old_callers.first);
    free(m->old_callers.items);
    free(m->new_callers.first);
    free(m->new_callers.items);
    VECTOR_FREE(&m->pending);
    VECTOR_FREE(&m->users);
    VECTOR_FREE(&m->proposals);
    free(m);
    return pairs;
}
