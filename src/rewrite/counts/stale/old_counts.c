/* It follows the rules of counts.c, without the graph that those need. */
#include "rewrite/counts/stale/old_counts.h"

static bool is_entry(const struct edge_profile *profile, const struct edge *edge)
{
    if (edge->kind == EDGE_ENTRY || edge_profile_lists_every_edge(profile))
        return edge->kind == EDGE_ENTRY;
    uint32_t callee =
        edge->kind == EDGE_BRANCH ? signature_at(&profile->signatures, edge->to) : NO_INDEX;
    return edge->kind == EDGE_CALL ||
           (callee != NO_INDEX &&
            edge->from - edge->to >= profile->signatures.functions.items[callee].size);
}

void count_entries(struct entry_counts *entries, const struct edge_profile *profile)
{
    for (size_t i = 0; i < profile->edges.count; i++) {
        const struct edge *edge = &profile->edges.items[i];
        if (!is_entry(profile, edge))
            continue;
        uint32_t index = table_intern(&entries->index, edge->to, (uint32_t)entries->counts.count);
        if (index == entries->counts.count)
            VECTOR_PUSH(&entries->counts, 0);
        entries->counts.items[index] =
            limited_count(entries->counts.items[index] + (uint64_t)edge->count);
    }
}

uint64_t entries_at(const struct entry_counts *entries, uint64_t address)
{
    uint32_t index = table_find(&entries->index, address);
    return index == NO_INDEX ? 0 : entries->counts.items[index];
}

void entry_counts_free(struct entry_counts *entries)
{
    table_free(&entries->index);
    VECTOR_FREE(&entries->counts);
}

uint32_t old_block_at(const struct old_counts *counts, uint64_t address)
{
    const struct sort_entry *items = counts->by_address.items;
    size_t count = counts->by_address.count, index = COUNT_BELOW(items, count, address);
    return index < count && items[index].key == address ? items[index].index : NO_INDEX;
}

struct edge_range edges_of_old_block(const struct old_counts *counts, uint32_t index)
{
    const struct block_signature *block = &counts->details->blocks[index];
    uint64_t last = block->address + block->size - block->last_size;
    return edges_leaving(counts->profile, last ?: 1, last + 1);
}

/* All samples have the same source, so they are in the order of their addresses. */
struct edge_range samples_of_old_block(const struct old_counts *counts, uint32_t index)
{
    const struct block_signature *block = &counts->details->blocks[index];
    const struct edge *edges = counts->profile->edges.items;
    size_t count = counts->profile->edges.count;
    size_t first = count_below(&edges->to, count, sizeof *edges, block->address), end = first;
    while (end < count && edges[end].to - block->address < block->size)
        end++;
    return (struct edge_range){edges + first, edges + end};
}

static void add_to(uint64_t *sum, uint64_t count)
{
    *sum = limited_count(*sum + count);
}

static void attach_edges(struct old_counts *counts, uint32_t index)
{
    const struct block_signature *block = &counts->details->blocks[index];
    struct block_counts *all = counts->blocks.items;
    bool is_indirect = block->exit == SIGNATURE_JUMPS_INDIRECTLY;
    bool only_jumps = is_indirect || (block->jumps && block->exit == SIGNATURE_GOES_ON);
    struct edge_range range = edges_of_old_block(counts, index);
    for (const struct edge *edge = range.first; edge < range.end; edge++) {
        uint64_t count = (uint64_t)edge->count;
        if (!only_jumps && edge->kind != EDGE_CALL && edge->to == block->address + block->size) {
            add_to(&all[index].next, count);
            continue;
        }
        add_to(&all[index].taken, count);
        uint32_t target = is_indirect || block->jumps ? old_block_at(counts, edge->to) : NO_INDEX;
        if (target != NO_INDEX && !(is_indirect && target == 0))
            add_to(&all[target].count, count);
    }
}

static void infer_rest(struct old_counts *counts, uint32_t index)
{
    const struct block_signature *block = &counts->details->blocks[index];
    struct block_counts *own = &counts->blocks.items[index];
    bool calls = block->exit == SIGNATURE_CALLS || block->exit == SIGNATURE_CALLS_INDIRECTLY;
    bool has_next = block->exit != SIGNATURE_JUMPS_INDIRECTLY &&
                    counts->details->successors[block->first_successor] != NO_INDEX &&
                    index + 1 < counts->blocks.count;
    bool is_unlisted = own->next == 0 && !edge_profile_lists_every_edge(counts->profile);
    add_to(&own->count, own->entries);
    own->count = limited_count(MAXIMUM(own->count, own->taken + (calls ? 0 : own->next)));
    if ((block->exit == SIGNATURE_GOES_ON && !block->jumps) ||
        (block->exit == SIGNATURE_BRANCHES && is_unlisted))
        own->next = own->count - own->taken;
    else if (calls && is_unlisted && has_next)
        own->next = own->count;
    if (has_next)
        add_to(&own[1].count, own->next);
}

void count_old_blocks(struct old_counts *counts, const struct edge_profile *profile,
                      const struct entry_counts *entries, const struct function_details *details)
{
    counts->profile = profile;
    counts->details = details;
    VECTOR_RESET(&counts->blocks, details->block_count);
    VECTOR_RESET(&counts->by_address, details->block_count);
    for (uint32_t i = 0; i < details->block_count; i++)
        counts->by_address.items[i] = (struct sort_entry){details->blocks[i].address, i};
    VECTOR_SORT_BY_KEY(&counts->by_address);
    for (uint32_t i = 0; i < details->block_count; i++) {
        if (entries) {
            counts->blocks.items[i].entries = entries_at(entries, details->blocks[i].address);
            attach_edges(counts, i);
            continue;
        }
        struct edge_range range = samples_of_old_block(counts, i);
        for (const struct edge *sample = range.first; sample < range.end; sample++)
            add_to(&counts->blocks.items[i].count, (uint64_t)sample->count);
    }
    for (uint32_t i = 0; entries && i < details->block_count; i++)
        infer_rest(counts, i);
}

void old_counts_free(struct old_counts *counts)
{
    VECTOR_FREE(&counts->blocks);
    VECTOR_FREE(&counts->by_address);
}
