#include "profile/edges/edges.h"

#include "base/random.h"
#include "base/sort.h"

static int64_t signed_sum(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? (b < 0 ? INT64_MIN : INT64_MAX) : sum;
}

static int64_t weighted(int64_t count, uint64_t weight)
{
    int64_t product;
    return __builtin_mul_overflow(count, weight, &product) ? (count < 0 ? INT64_MIN : INT64_MAX)
                                                           : product;
}

struct edge_search {
    const struct edge *edges;
    struct edge wanted;
};

static bool is_wanted_edge(const void *context, uint32_t index)
{
    const struct edge_search *search = context;
    const struct edge *edge = &search->edges[index];
    return edge->from == search->wanted.from && edge->to == search->wanted.to &&
           edge->kind == search->wanted.kind;
}

static uint32_t intern_edge(struct edge_profile *profile, struct edge edge, size_t index)
{
    uint64_t hash = mix_bits(edge.from * EDGE_KIND_COUNT + edge.kind) ^ edge.to;
    return table_intern_hashed(&profile->edge_index, hash, (uint32_t)index, is_wanted_edge,
                               &(struct edge_search){profile->edges.items, edge});
}

static bool comes_after(const struct edge *a, const struct edge *b)
{
    return a->from != b->from ? a->from > b->from
           : a->to != b->to   ? a->to > b->to
                              : a->kind > b->kind;
}

/* Edges that come in order, as those of a merged profile do, need no index. */
void edge_profile_add(struct edge_profile *profile, struct edge edge)
{
    if (edge.count == 0)
        return;
    if (profile->edge_index.count == 0) {
        if (profile->edges.count == 0 || comes_after(&edge, &VECTOR_LAST(&profile->edges))) {
            VECTOR_PUSH(&profile->edges, edge);
            return;
        }
        for (size_t i = 0; i < profile->edges.count; i++)
            intern_edge(profile, profile->edges.items[i], i);
    }
    uint32_t index = intern_edge(profile, edge, profile->edges.count);
    if (index == profile->edges.count)
        VECTOR_PUSH(&profile->edges, edge);
    else
        profile->edges.items[index].count =
            signed_sum(profile->edges.items[index].count, edge.count);
}

static const char *keep_string(struct edge_profile *profile, const char *text)
{
    return *text ? arena_string(&profile->strings, text, strlen(text)) : "";
}

void edge_profile_add_function(struct edge_profile *profile, struct profiled_function function)
{
    uint32_t index = table_intern(&profile->function_index, function.address,
                                  (uint32_t)profile->functions.count);
    if (index == profile->functions.count)
        VECTOR_PUSH(&profile->functions, (struct profiled_function){function.address, .name = ""});
    struct profiled_function *known = &profile->functions.items[index];
    known->size = MAXIMUM(known->size, function.size);
    known->instructions = signed_sum(known->instructions, function.instructions);
    /* A stripped binary has the same code and fewer names. Which came first must not matter. */
    if (strcmp(function.name, known->name) > 0) {
        known->name = keep_string(profile, function.name);
        known->local_rank = function.local_rank;
    }
}

static bool is_known(const uint8_t identity[IMAGE_IDENTITY_SIZE])
{
    return (load_u64(identity) | load_u64(identity + 8)) != 0;
}

bool edge_profile_is_of_another(const struct edge_profile *profile,
                                const uint8_t identity[IMAGE_IDENTITY_SIZE])
{
    return is_known(identity) && is_known(profile->identity) &&
           memcmp(identity, profile->identity, IMAGE_IDENTITY_SIZE) != 0;
}

bool edge_profile_claim(struct edge_profile *profile, const uint8_t identity[IMAGE_IDENTITY_SIZE],
                        const char *binary_name, const char *path, struct error *err)
{
    if (edge_profile_is_of_another(profile, identity))
        return FAIL(err, path,
                    "keep each binary's profiles apart; to sum several builds of one, add --stale "
                    "and name the newest with --binary",
                    "it is a profile of another binary: of %s, whose code differs from that of %s",
                    binary_name, profile->binary_name);
    if (is_known(identity))
        memcpy(profile->identity, identity, IMAGE_IDENTITY_SIZE);
    if (!profile->binary_name || strcmp(binary_name, profile->binary_name) > 0)
        profile->binary_name = keep_string(profile, binary_name);
    return true;
}

bool edge_profile_merge(struct edge_profile *into, const struct edge_profile *from, uint64_t weight,
                        const char *path, struct error *err)
{
    if (!edge_profile_claim(into, from->identity, from->binary_name ? from->binary_name : "", path,
                            err))
        return false;
    if (into->edges.count == 0 || from->edges.count > 0) {
        bool is_first = into->edges.count == 0;
        bool lists_all = edge_profile_lists_every_edge(from) &&
                         (is_first || edge_profile_lists_every_edge(into));
        into->is_complete = from->is_complete && (is_first || into->is_complete);
        into->is_transferred = lists_all && !into->is_complete;
    }
    signatures_merge(&into->signatures, &from->signatures);
    into->processes = add_saturating(into->processes, from->processes);
    into->unfinished = add_saturating(into->unfinished, from->unfinished);
    into->sharers = add_saturating(into->sharers, from->sharers);
    into->lost_targets =
        add_saturating(into->lost_targets, multiply_saturating(from->lost_targets, weight));
    for (size_t i = 0; i < from->edges.count; i++) {
        struct edge edge = from->edges.items[i];
        edge.count = weighted(edge.count, weight);
        edge_profile_add(into, edge);
    }
    for (size_t i = 0; i < from->functions.count; i++) {
        struct profiled_function function = from->functions.items[i];
        function.instructions = weighted(function.instructions, weight);
        edge_profile_add_function(into, function);
    }
    return true;
}

static int compare_targets(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return a->to != b->to ? compare_u64(a->to, b->to) : compare_u64(a->kind, b->kind);
}

void edge_profile_sort(struct edge_profile *profile)
{
    table_free(&profile->edge_index);
    table_free(&profile->function_index);
    VECTOR_SORT_BY_KEY(&profile->functions);
    VECTOR_SORT_BY_KEY(&profile->edges);
    struct edge *edges = profile->edges.items;
    for (size_t start = 0, end = 0; start < profile->edges.count; start = end) {
        while (end < profile->edges.count && edges[end].from == edges[start].from)
            end++;
        if (end - start > 1)
            qsort(edges + start, end - start, sizeof *edges, compare_targets);
    }
}

void edge_profile_combine_edges(struct edge_profile *profile)
{
    edge_profile_sort(profile);
    struct edge *edges = profile->edges.items;
    size_t kept = 0;
    for (size_t i = 0; i < profile->edges.count; i++)
        if (kept > 0 && !comes_after(&edges[i], &edges[kept - 1]))
            edges[kept - 1].count = signed_sum(edges[kept - 1].count, edges[i].count);
        else
            edges[kept++] = edges[i];
    profile->edges.count = kept;
}

void edge_profile_settle(struct edge_profile *profile)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->edges.count; i++)
        if (profile->edges.items[i].count > 0)
            profile->edges.items[kept++] = profile->edges.items[i];
    profile->edges.count = kept;
    for (size_t i = 0; i < profile->functions.count; i++)
        profile->functions.items[i].instructions =
            MAXIMUM(profile->functions.items[i].instructions, 0);
    edge_profile_sort(profile);
}

void edge_profile_drop_implied(struct edge_profile *profile)
{
    struct table entries = {0};
    struct edge *edges = profile->edges.items;
    /* Entry edges have no source, so they come first. */
    for (uint32_t i = 0; edge_profile_lists_every_edge(profile) && i < profile->edges.count; i++) {
        if (edges[i].kind == EDGE_ENTRY)
            table_intern(&entries, edges[i].to, i);
        uint32_t entry = edges[i].kind <= EDGE_CALL ? table_find(&entries, edges[i].to) : NO_INDEX;
        if (entry != NO_INDEX &&
            (edges[i].kind == EDGE_CALL || edge_profile_function_at(profile, edges[i].from) !=
                                               edge_profile_function_at(profile, edges[i].to)))
            edges[entry].count -= MINIMUM(edges[entry].count, edges[i].count);
    }
    table_free(&entries);
    profile->is_complete = profile->is_transferred = false;
    edge_profile_settle(profile);
}

bool edge_profile_has_samples(const struct edge_profile *profile)
{
    for (size_t i = 0; i < profile->edges.count; i++)
        if (profile->edges.items[i].kind == EDGE_SAMPLE)
            return true;
    return false;
}

const struct profiled_function *edge_profile_function_at(const struct edge_profile *profile,
                                                         uint64_t address)
{
    size_t count = COUNT_BELOW(profile->functions.items, profile->functions.count, address + 1);
    const struct profiled_function *function = count ? &profile->functions.items[count - 1] : NULL;
    return function && address - function->address < function->size ? function : NULL;
}

void edge_profile_free(struct edge_profile *profile)
{
    VECTOR_FREE(&profile->edges);
    VECTOR_FREE(&profile->functions);
    VECTOR_FREE(&profile->idle_targets);
    signatures_free(&profile->signatures);
    table_free(&profile->edge_index);
    table_free(&profile->function_index);
    arena_free(&profile->strings);
    *profile = (struct edge_profile){0};
}
