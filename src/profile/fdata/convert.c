#include "profile/fdata/convert.h"

#include "base/sort.h"

#include <inttypes.h>

struct exporter {
    struct fdata *sum;
    const struct edge_profile *profile;
    uint32_t *symbols; /* for each function */
    uint32_t outside;
    u64_vector jump_targets; /* sorted */
};

static uint32_t intern_function(struct fdata *sum, const struct profiled_function *function)
{
    if (*function->name && !strchr(function->name, '\n'))
        return fdata_intern_name(sum, function->name, function->local_rank);
    char *name = format_string(FDATA_UNNAMED_PREFIX "%" PRIx64, function->address);
    uint32_t index = fdata_intern_name(sum, name, 0);
    free(name);
    return index;
}

static uint32_t locate(const struct exporter *e, uint64_t address, uint64_t *offset)
{
    const struct profiled_function *function = edge_profile_function_at(e->profile, address);
    *offset = function ? address - function->address : 0;
    return function ? e->symbols[function - e->profile->functions.items] : e->outside;
}

static bool is_jump_target(const struct exporter *e, uint64_t address)
{
    size_t below = COUNT_BELOW(e->jump_targets.items, e->jump_targets.count, address);
    return below < e->jump_targets.count && e->jump_targets.items[below] == address;
}

/* A call does not end a block of BOLT's, and one edge into the middle of a block makes it discard
 * the function's profile. Where a block does start, it infers no edge. */
static void add_edge(const struct exporter *e, const struct edge *edge)
{
    struct fdata_key key;
    key.from = locate(e, edge->from, &key.from_offset);
    key.to = locate(e, edge->to, &key.to_offset);
    if (edge->kind == EDGE_SAMPLE || (key.from == e->outside && key.to == e->outside) ||
        (edge->kind == EDGE_ENTRY && key.to_offset != 0) ||
        (edge->kind == EDGE_RETURN && !is_jump_target(e, edge->to)))
        return;
    fdata_add_counts(e->sum, fdata_intern_entry(e->sum, key),
                     (struct fdata_counts){(uint64_t)edge->count, 0}, 1);
}

void fdata_add_edges(struct fdata *sum, const struct edge_profile *profile, const char *path)
{
    struct exporter e = {
        .sum = sum,
        .profile = profile,
        .symbols = ALLOCATE(uint32_t, profile->functions.count),
        .outside = fdata_intern_outside(sum),
    };
    for (size_t i = 0; i < profile->functions.count; i++)
        e.symbols[i] = intern_function(sum, &profile->functions.items[i]);
    for (size_t i = 0; i < profile->edges.count; i++)
        if (profile->edges.items[i].kind == EDGE_BRANCH)
            VECTOR_PUSH(&e.jump_targets, profile->edges.items[i].to);
    VECTOR_APPEND(&e.jump_targets, profile->idle_targets.items, profile->idle_targets.count);
    sort_unique(&e.jump_targets);
    for (size_t i = 0; i < profile->edges.count; i++)
        add_edge(&e, &profile->edges.items[i]);
    fdata_add_heading(sum, (struct fdata_heading){.event = "", .path = path});
    VECTOR_FREE(&e.jump_targets);
    free(e.symbols);
}

static uint64_t made_up_address(const struct fdata *sum, uint32_t symbol, uint64_t offset)
{
    return sum->symbols.items[symbol].kind == FDATA_OUTSIDE
               ? ELSEWHERE
               : ((uint64_t)symbol + 1) << 32 | MINIMUM(offset, UINT32_MAX - 1);
}

/* Cuts "name/2" or "name/file.c/2" down to the name, and returns the number. */
static uint32_t take_local_rank(char *name)
{
    const char *last = strrchr(name, '/');
    if (!last || !last[1] || last[1 + strspn(last + 1, "0123456789")])
        return 0;
    uint32_t rank = (uint32_t)strtoul(last + 1, NULL, 10);
    name[strcspn(name, "/")] = '\0';
    return rank;
}

void fdata_to_edges(const struct fdata *sum, struct edge_profile *profile)
{
    struct buffer name = {0};
    profile->is_symbolic = true;
    for (uint32_t i = 0; i < sum->symbols.count; i++) {
        struct profiled_function function = {made_up_address(sum, i, 0), UINT32_MAX,
                                             .name =
                                                 fdata_symbol_name(&sum->symbols.items[i], &name)};
        function.local_rank = take_local_rank((char *)name.data);
        if (function.address != ELSEWHERE)
            edge_profile_add_function(profile, function);
    }
    for (size_t i = 0; i < sum->entries.count; i++) {
        const struct fdata_key *key = &sum->entries.items[i].key;
        struct edge edge = {made_up_address(sum, key->from, key->from_offset),
                            made_up_address(sum, key->to, key->to_offset),
                            (int64_t)MINIMUM(sum->entries.items[i].total.count, INT64_MAX),
                            EDGE_BRANCH};
        if (sum->heading.has_samples)
            edge = (struct edge){0, edge.to, edge.count, EDGE_SAMPLE};
        if (!fdata_is_memory(sum, key))
            edge_profile_add(profile, edge);
    }
    edge_profile_settle(profile);
    buffer_free(&name);
}
