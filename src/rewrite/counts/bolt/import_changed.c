/* A YAML profile tells little about a block: its length, its loose hash, its callees and its
 * successors. Those make signatures for the ordinary block matcher. Functions are numbered as in
 * the profile on both sides. */
#include "base/random.h"
#include "rewrite/counts/bolt/importer.h"
#include "rewrite/counts/stale/match_blocks.h"
#include "rewrite/counts/stale/old_counts.h"

enum { MATCHED_WEIGHT = 64, UNMATCHED_WEIGHT = 1, COST_EXCEPTIONAL = 512 };

struct signed_graph {
    VECTOR(struct block_signature) blocks;
    u32_vector successors;
    struct function_details details;
};

/* Takes the successors from `first` on, in BOLT's order, and puts them in that of signatures. The
 * filter of tokens stands for the length, so that two blocks overlap by the ratio of their lengths.
 */
static void add_signature(struct signed_graph *g, size_t first, uint64_t insn_count, uint16_t loose,
                          uint32_t callee)
{
    size_t count = g->successors.count - first;
    while (g->successors.count < first + 2)
        VECTOR_PUSH(&g->successors, NO_INDEX);
    uint32_t *successors = g->successors.items + first, taken = successors[0];
    if (count == 2) {
        successors[0] = successors[1];
        successors[1] = taken;
    }
    VECTOR_PUSH(&g->blocks, (struct block_signature){
                                .callee = callee,
                                .first_successor = (uint32_t)first,
                                .successor_count = (uint32_t)(g->successors.count - first),
                                .tokens = (uint32_t)((UINT64_C(1) << MINIMUM(insn_count, 32)) - 1),
                                .exact = (uint16_t)mix_bits(insn_count << 16 | loose),
                                .loose = loose ?: (uint16_t)insn_count,
                                .exit = count == 0   ? SIGNATURE_ENDS
                                        : count == 1 ? SIGNATURE_GOES_ON
                                        : count == 2 ? SIGNATURE_BRANCHES
                                                     : SIGNATURE_JUMPS_INDIRECTLY,
                            });
    g->details = (struct function_details){.blocks = g->blocks.items,
                                           .successors = g->successors.items,
                                           .block_count = (uint32_t)g->blocks.count,
                                           .successor_count = (uint32_t)g->successors.count};
}

static void sign_listed_blocks(const struct importer *m, const struct yaml_function *function,
                               struct signed_graph *g)
{
    const struct yaml_profile *yaml = m->yaml;
    bool has_hashes = m->graph.hash && !yaml->has_old_hashes;
    for (uint32_t i = 0; i < function->block_count; i++) {
        const struct yaml_block *block = &yaml->blocks.items[function->first_block + i];
        size_t first = g->successors.count;
        for (uint32_t k = 0; k < block->successor_count; k++)
            VECTOR_PUSH(&g->successors,
                        find_yaml_block(yaml, function,
                                        yaml->successors.items[block->first_successor + k].block));
        uint32_t callee = NO_INDEX;
        for (uint32_t k = 0; k < block->call_count && callee == NO_INDEX; k++)
            callee = table_find(&m->ids, yaml->calls.items[block->first_call + k].callee);
        add_signature(g, first, block->insn_count, has_hashes ? yaml_loose_hash(block->hash) : 0,
                      callee);
    }
}

static void sign_graph(const struct importer *m, struct signed_graph *g)
{
    const struct bolt_graph *graph = &m->graph;
    for (size_t i = 0; i < graph->blocks.count; i++) {
        const struct bolt_block *block = &graph->blocks.items[i];
        size_t first = g->successors.count;
        for (uint32_t k = 0; k < block->arc_count; k++)
            VECTOR_PUSH(&g->successors, graph->arcs.items[block->first_arc + k].block);
        uint32_t callee = NO_INDEX;
        for (uint32_t k = 0; k < block->call_count && callee == NO_INDEX; k++) {
            struct insn insn = fragment_insn_at(m->binary, graph->fragment,
                                                graph->calls.items[block->first_call + k]);
            callee = insn_is_direct(&insn)
                         ? table_find(&m->by_fragment, fragment_at(m->binary, insn.target))
                         : NO_INDEX;
        }
        add_signature(g, first, block->insn_count,
                      m->yaml->has_old_hashes ? 0 : yaml_loose_hash(block->hash), callee);
    }
}

/* The old edge that corresponds to an arc, or NULL. One to a block that the file does not list has
 * no count, and needs none. */
static const struct yaml_successor *old_edge(const struct importer *m,
                                             const struct yaml_function *function,
                                             uint32_t old_from, uint32_t old_to)
{
    enum { SEARCH_LIMIT = 1024 };
    if (old_from == NO_INDEX || old_to == NO_INDEX)
        return NULL;
    const struct yaml_block *blocks = m->yaml->blocks.items + function->first_block;
    for (uint32_t i = 0; i < MINIMUM(blocks[old_from].successor_count, SEARCH_LIMIT); i++) {
        const struct yaml_successor *edge =
            &m->yaml->successors.items[blocks[old_from].first_successor + i];
        if (edge->block == blocks[old_to].number)
            return edge;
    }
    return NULL;
}

/* Block B is node B, and arc A is node A after the blocks, so that both can have an estimate. */
static void pose_problem(struct importer *m, const struct yaml_function *function,
                         const uint32_t *old_of_new)
{
    const struct bolt_graph *graph = &m->graph;
    struct inference_problem *r = &m->problem;
    uint32_t count = (uint32_t)graph->blocks.count;
    VECTOR_RESET(&r->blocks, count + graph->arcs.count);
    r->edges.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct bolt_block *block = &graph->blocks.items[i];
        const struct yaml_block *old =
            old_of_new[i] == NO_INDEX
                ? NULL
                : &m->yaml->blocks.items[function->first_block + old_of_new[i]];
        uint64_t estimate =
            MAXIMUM(old ? count_of_yaml_block(m->yaml, old) : 0, i == 0 ? function->count : 0);
        r->blocks.items[i] = (struct estimated_block){
            limited_count(estimate), estimate ? MATCHED_WEIGHT : UNMATCHED_WEIGHT, 0};
        VECTOR_PUSH(&r->edges,
                    (struct estimated_edge){OUTSIDE, i, i == 0 ? 0 : COST_EXCEPTIONAL, 0});
        VECTOR_PUSH(&r->edges, (struct estimated_edge){i, OUTSIDE,
                                                       block->arc_count == 0 ? 0
                                                       : block->call_count   ? MATCHED_WEIGHT / 2
                                                                             : COST_EXCEPTIONAL,
                                                       0});
        for (uint32_t k = block->first_arc; k < block->first_arc + block->arc_count; k++) {
            const struct yaml_successor *edge =
                old_edge(m, function, old_of_new[i], old_of_new[graph->arcs.items[k].block]);
            if (edge)
                r->blocks.items[count + k] =
                    (struct estimated_block){limited_count(edge->count), MATCHED_WEIGHT / 2, 0};
            VECTOR_PUSH(&r->edges, (struct estimated_edge){i, count + k, 0, 0});
            VECTOR_PUSH(&r->edges,
                        (struct estimated_edge){count + k, graph->arcs.items[k].block, 0, 0});
        }
    }
}

/* An indirect call gets the targets of the old block's call at the same place among its calls. */
static void add_calls(struct importer *m, const struct bolt_block *block,
                      const struct yaml_block *old, uint64_t count)
{
    uint32_t next = 0;
    for (uint32_t i = 0; i < block->call_count; i++) {
        uint64_t at = m->graph.calls.items[block->first_call + i];
        struct insn insn = fragment_insn_at(m->binary, m->graph.fragment, at);
        enum edge_kind kind =
            insn.kind == INSN_CALL || insn.kind == INSN_INDIRECT_CALL ? EDGE_CALL : EDGE_BRANCH;
        if (insn.kind == INSN_CALL || insn.kind == INSN_JUMP)
            import_edge(m, at, insn.target, count, kind);
        const struct yaml_call *calls =
            old && next < old->call_count ? m->yaml->calls.items + old->first_call : NULL;
        for (uint32_t first = next;
             calls && next < old->call_count && calls[next].offset == calls[first].offset; next++)
            if (!insn_is_direct(&insn) && m->carries_call_targets)
                import_edge(m, at, address_of_callee(m, &calls[next]),
                            MINIMUM(calls[next].count, count), kind);
    }
}

static void add_counts(struct importer *m, const struct yaml_function *function,
                       const uint32_t *old_of_new)
{
    const struct bolt_graph *graph = &m->graph;
    struct inference_problem *r = &m->problem;
    bool is_solved = false;
    if (!m->yaml->has_samples) {
        pose_problem(m, function, old_of_new);
        is_solved = infer_counts(r);
    }
    for (size_t i = 0; i < r->blocks.count && !is_solved; i++)
        r->blocks.items[i].count = r->blocks.items[i].estimate;
    for (size_t i = 0; i < graph->blocks.count; i++) {
        const struct bolt_block *block = &graph->blocks.items[i];
        const struct yaml_block *old =
            old_of_new[i] == NO_INDEX
                ? NULL
                : &m->yaml->blocks.items[function->first_block + old_of_new[i]];
        if (m->yaml->has_samples) {
            import_samples(m, block, old ? old->samples : 0);
            continue;
        }
        for (uint32_t k = block->first_arc; k < block->first_arc + block->arc_count; k++) {
            const struct bolt_arc *arc = &graph->arcs.items[k];
            if (!arc->is_implied)
                import_edge(m, arc->from, arc->to, r->blocks.items[graph->blocks.count + k].count,
                            EDGE_BRANCH);
        }
        add_calls(m, block, old, r->blocks.items[i].count);
    }
}

uint32_t *import_changed(struct importer *m, const struct yaml_function *function)
{
    struct signed_graph old = {0}, new = {0};
    sign_listed_blocks(m, function, &old);
    sign_graph(m, &new);
    struct matching pairs = match_blocks(&old.details, &new.details, &m->same_functions);
    add_counts(m, function, pairs.old_of_new);
    VECTOR_FREE(&old.blocks);
    VECTOR_FREE(&old.successors);
    VECTOR_FREE(&new.blocks);
    VECTOR_FREE(&new.successors);
    free(pairs.old_of_new);
    return pairs.new_of_old;
}
