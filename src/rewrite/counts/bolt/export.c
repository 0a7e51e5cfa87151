#include "rewrite/counts/bolt/export.h"

#include "base/sort.h"
#include "rewrite/counts/bolt/graph.h"
#include "rewrite/counts/counts.h"

#include <inttypes.h>

struct exporter {
    const struct binary *binary;
    const struct edge_profile *profile;
    struct yaml_profile *yaml;
    struct fdata *fdata;
    uint32_t *ids;                 /* for each fragment: its function's in `yaml`, or 0 */
    u32_vector fragments, symbols; /* for each function of `yaml` */
    VECTOR(struct edge) arrivals; /* the edges between fragments, by target; `from` is the target */
    uint32_t outside;
    bool lists_returns;

    struct bolt_graph graph;
    u64_vector block_counts, arc_counts, limits;
};

/* The PLT is outside, and so is code without bounds. */
static uint32_t id_at(const struct exporter *e, uint64_t address)
{
    uint32_t index = fragment_at(e->binary, address);
    return index == NO_INDEX ? 0 : e->ids[index];
}

static void list_functions(struct exporter *e)
{
    const struct binary *binary = e->binary;
    for (size_t i = 0; i < 2 * e->profile->edges.count; i++) {
        const struct edge *edge = &e->profile->edges.items[i / 2];
        uint32_t index = fragment_at(binary, i % 2 ? edge->to : edge->from);
        if (index != NO_INDEX && binary->fragments.items[index].reason != REASON_PLT)
            e->ids[index] = 1;
    }
    uint32_t *ranks = rank_local_names(binary);
    for (uint32_t i = 0; i < binary->fragments.count; i++) {
        const struct fragment *fragment = &binary->fragments.items[i];
        if (!e->ids[i])
            continue;
        char *name = !fragment->name || !*fragment->name || strchr(fragment->name, '\n')
                         ? format_string(FDATA_UNNAMED_PREFIX "%" PRIx64, fragment->address)
                     : ranks[i] ? format_string("%s/%" PRIu32, fragment->name, ranks[i])
                                : copy_string(fragment->name);
        e->ids[i] = (uint32_t)e->fragments.count + 1;
        VECTOR_PUSH(&e->fragments, i);
        VECTOR_PUSH(&e->symbols, fdata_intern_name(e->fdata, name, 0));
        VECTOR_PUSH(&e->yaml->functions,
                    (struct yaml_function){arena_string(&e->yaml->strings, name, strlen(name)),
                                           .id = e->ids[i]});
        free(name);
    }
    free(ranks);
}

static uint32_t locate(const struct exporter *e, uint64_t address, uint64_t *offset)
{
    uint32_t id = id_at(e, address);
    *offset = id ? address - e->binary->fragments.items[e->fragments.items[id - 1]].address : 0;
    return id ? e->symbols.items[id - 1] : e->outside;
}

static void add_line(const struct exporter *e, uint64_t from, uint64_t to, uint64_t count)
{
    struct fdata_key key;
    key.from = locate(e, from, &key.from_offset);
    key.to = locate(e, to, &key.to_offset);
    if (count > 0)
        fdata_add_counts(e->fdata, fdata_intern_entry(e->fdata, key),
                         (struct fdata_counts){count, 0}, 1);
}

static void list_arrivals(struct exporter *e)
{
    for (size_t i = 0; i < e->profile->edges.count; i++) {
        const struct edge *edge = &e->profile->edges.items[i];
        bool arrives = edge->kind == EDGE_BRANCH ? id_at(e, edge->from) != id_at(e, edge->to)
                                                 : edge->kind != EDGE_RETURN;
        if (arrives && id_at(e, edge->to))
            VECTOR_PUSH(&e->arrivals, (struct edge){edge->to, edge->from, edge->count, edge->kind});
    }
    VECTOR_SORT_BY_KEY(&e->arrivals);
}

static struct edge_range arrivals_in(const struct exporter *e, uint64_t start, uint64_t size)
{
    const struct edge *items = e->arrivals.items;
    size_t count = e->arrivals.count;
    return count ? (struct edge_range){items + COUNT_BELOW(items, count, start),
                                       items + COUNT_BELOW(items, count, start + size)}
                 : (struct edge_range){0};
}

static void add_to(uint64_t *sum, uint64_t count)
{
    *sum = add_saturating(*sum, count);
}

static uint64_t count_of_arc(const struct exporter *e, const struct bolt_arc *arc)
{
    struct edge_range range = edges_leaving(e->profile, arc->from, arc->from + 1);
    for (const struct edge *edge = range.first; edge < range.end; edge++)
        if (edge->to == arc->to && edge->kind != EDGE_CALL)
            return (uint64_t)edge->count;
    return 0;
}

/* A block that ends in a jump ran no more often than that jump, and so did those that fall into it.
 */
static void find_limits(struct exporter *e)
{
    const struct bolt_graph *graph = &e->graph;
    VECTOR_RESET(&e->limits, graph->blocks.count);
    for (size_t i = graph->blocks.count; i-- > 0;) {
        const struct bolt_block *block = &graph->blocks.items[i];
        const struct bolt_arc *arc =
            block->arc_count == 1 ? &graph->arcs.items[block->first_arc] : NULL;
        bool jumps =
            arc && fragment_insn_at(e->binary, graph->fragment, arc->from).kind == INSN_JUMP;
        e->limits.items[i] = jumps                    ? count_of_arc(e, arc)
                             : arc && arc->is_implied ? e->limits.items[i + 1]
                                                      : UINT64_MAX;
    }
}

/* How often control fell out of a block that was entered `count` times. Its last call may not have
 * returned. */
static uint64_t count_falls(const struct exporter *e, size_t index, uint64_t count)
{
    const struct bolt_block *block = &e->graph.blocks.items[index];
    if (block->call_count == 0)
        return count;
    if (!e->lists_returns)
        return MINIMUM(count, e->limits.items[index]);
    uint64_t call = e->graph.calls.items[block->first_call + block->call_count - 1];
    uint64_t next = call + fragment_insn_at(e->binary, e->graph.fragment, call).size;
    return count_of_arc(e, &(struct bolt_arc){call, .to = next});
}

static void count_blocks(struct exporter *e, struct yaml_function *function)
{
    const struct bolt_graph *graph = &e->graph;
    VECTOR_RESET(&e->block_counts, graph->blocks.count);
    VECTOR_RESET(&e->arc_counts, graph->arcs.count);
    find_limits(e);
    uint64_t *blocks = e->block_counts.items, *arcs = e->arc_counts.items;
    for (unsigned is_implied = 0; is_implied < 2; is_implied++) {
        for (size_t i = 0; i < graph->blocks.count; i++) {
            const struct bolt_block *block = &graph->blocks.items[i];
            for (uint32_t k = block->first_arc; k < block->first_arc + block->arc_count; k++) {
                const struct bolt_arc *arc = &graph->arcs.items[k];
                if (arc->is_implied != is_implied)
                    continue;
                arcs[k] = count_of_arc(e, arc) ?: is_implied ? count_falls(e, i, blocks[i]) : 0;
                add_to(&blocks[arc->block], arcs[k]);
            }
            struct edge_range range = arrivals_in(e, block->address, !is_implied);
            for (const struct edge *edge = range.first; edge != range.end; edge++) {
                add_to(&blocks[i], (uint64_t)edge->count);
                add_to(&function->count, i == 0 ? (uint64_t)edge->count : 0);
                if (i == 0 && !id_at(e, edge->to))
                    add_to(&function->outside_count, (uint64_t)edge->count);
            }
        }
    }
    add_line(e, ELSEWHERE, graph->fragment->address, function->outside_count);
}

static void add_calls(struct exporter *e, const struct bolt_block *block)
{
    for (uint32_t i = 0; i < block->call_count; i++) {
        uint64_t at = e->graph.calls.items[block->first_call + i];
        struct edge_range range = edges_leaving(e->profile, at, at + 1);
        for (const struct edge *edge = range.first; edge < range.end; edge++) {
            if (edge->kind != EDGE_CALL && fragment_holds(e->graph.fragment, edge->to))
                continue;
            uint64_t offset;
            locate(e, edge->to, &offset);
            add_line(e, at, edge->to, (uint64_t)edge->count);
            VECTOR_PUSH(&e->yaml->calls,
                        (struct yaml_call){at - block->address, offset ? 0 : id_at(e, edge->to),
                                           .count = (uint64_t)edge->count});
        }
    }
}

static void add_branches(struct exporter *e, size_t index, struct yaml_block *out)
{
    const struct bolt_block *block = &e->graph.blocks.items[index];
    bool has_run = e->block_counts.items[index] > 0;
    for (uint32_t k = block->first_arc; k < block->first_arc + block->arc_count; k++)
        has_run |= e->arc_counts.items[k] > 0;
    for (uint32_t k = block->first_arc; has_run && k < block->first_arc + block->arc_count; k++) {
        const struct bolt_arc *arc = &e->graph.arcs.items[k];
        add_line(e, arc->from, arc->to, e->arc_counts.items[k]);
        VECTOR_PUSH(&e->yaml->successors,
                    (struct yaml_successor){arc->block, e->arc_counts.items[k], 0});
    }
    add_calls(e, block);
    out->count = e->block_counts.items[index];
    out->call_count = (uint32_t)e->yaml->calls.count - out->first_call;
    out->successor_count = (uint32_t)e->yaml->successors.count - out->first_successor;
}

static void add_samples(struct exporter *e, const struct bolt_block *block, struct yaml_block *out)
{
    struct edge_range range = arrivals_in(e, block->address, block->size);
    for (const struct edge *sample = range.first; sample != range.end; sample++) {
        add_line(e, sample->from, sample->from, (uint64_t)sample->count);
        add_to(&out->samples, (uint64_t)sample->count);
    }
}

static void export_function(struct exporter *e, struct yaml_function *function)
{
    struct yaml_profile *yaml = e->yaml;
    function->hash = e->graph.hash;
    function->all_blocks = e->graph.blocks.count;
    function->first_block = (uint32_t)yaml->blocks.count;
    if (!yaml->has_samples)
        count_blocks(e, function);
    for (size_t i = 0; i < e->graph.blocks.count; i++) {
        const struct bolt_block *block = &e->graph.blocks.items[i];
        struct yaml_block out = {i,
                                 block->insn_count,
                                 block->hash,
                                 .first_call = (uint32_t)yaml->calls.count,
                                 .first_successor = (uint32_t)yaml->successors.count,
                                 .has_hash = true};
        if (yaml->has_samples)
            add_samples(e, block, &out);
        else
            add_branches(e, i, &out);
        if (out.count || out.samples || out.call_count || out.successor_count)
            VECTOR_PUSH(&yaml->blocks, out);
    }
    function->block_count = (uint32_t)yaml->blocks.count - function->first_block;
}

void export_for_bolt(const struct binary *binary, struct edge_profile *profile,
                     struct yaml_profile *yaml, struct fdata *fdata)
{
    struct exporter e = {binary,
                         profile,
                         yaml,
                         fdata,
                         ALLOCATE(uint32_t, binary->fragments.count),
                         .outside = fdata_intern_outside(fdata)};
    e.lists_returns = edge_profile_lists_every_edge(profile);
    edge_profile_drop_implied(profile);
    yaml->has_samples = edge_profile_has_samples(profile);
    list_functions(&e);
    list_arrivals(&e);
    struct cfgs cfgs;
    build_cfgs_of_fragments(&cfgs, binary, &e.fragments);
    for (size_t i = 0; i < e.fragments.count; i++) {
        const struct fragment *fragment = &binary->fragments.items[e.fragments.items[i]];
        build_bolt_graph(&e.graph, binary, fragment, cfgs.of_function[fragment->function]);
        export_function(&e, &yaml->functions.items[i]);
    }
    cfgs_free(&cfgs);
    bolt_graph_free(&e.graph);
    VECTOR_FREE(&e.fragments);
    VECTOR_FREE(&e.symbols);
    VECTOR_FREE(&e.arrivals);
    VECTOR_FREE(&e.block_counts);
    VECTOR_FREE(&e.arc_counts);
    VECTOR_FREE(&e.limits);
    free(e.ids);
}
