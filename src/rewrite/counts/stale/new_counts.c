#include "rewrite/counts/stale/new_counts.h"

/* How much an estimate is trusted. */
enum weight {
    NO_WEIGHT = 0,
    GUESSED = 2,
    PRESUMED_COLD = 12,
    MATCHED_LOOSELY = 24,
    MATCHED_EXACTLY = 64
};

/* Of a run along an arc that has no estimate, in the same unit. */
enum { COST_TAKEN = 1, COST_UNLIKELY = 48, COST_EXCEPTIONAL = 512 };

enum arc_kind { ARC_ENTRY, ARC_NEXT, ARC_TAKEN, ARC_INDIRECT, ARC_EXIT };

struct solver_block {
    uint64_t count;
    enum weight weight;
    uint32_t first_arc; /* of those that leave it, or enter it from outside */
};

struct solver_arc {
    uint32_t from, to; /* either may be OUTSIDE */
    uint64_t count;
    uint32_t cost;
    enum weight weight;
    enum arc_kind kind;
};

static uint32_t partner_of(const struct count_solver *s, uint32_t block)
{
    return block == NO_BLOCK ? NO_INDEX : s->function->blocks.old_of_new[block];
}

/* In a changed function, an empty block stands for its successor. */
static uint32_t past_empty(const struct matched_function *f, const struct function_details *details,
                           uint32_t index)
{
    const struct block_signature *block = index == NO_INDEX ? NULL : &details->blocks[index];
    if (!block || f->has_same_graph || !block->is_empty || block->successor_count != 2)
        return index;
    return details->successors[block->first_successor + block->jumps];
}

static struct solver_arc *add_arc(struct count_solver *s, uint32_t from, uint32_t to,
                                  enum arc_kind kind, uint32_t cost)
{
    VECTOR_PUSH(&s->arcs, (struct solver_arc){from, to, 0, cost, NO_WEIGHT, kind});
    return &VECTOR_LAST(&s->arcs);
}

static void set_arc(struct solver_arc *arc, uint64_t count, enum weight weight)
{
    arc->count = count;
    arc->weight = weight;
}

/* The sides of two branches correspond by their successors, or else by their conditions. */
static void estimate_branch(const struct count_solver *s, uint32_t index, struct solver_arc arcs[2])
{
    const struct matched_function *f = s->function;
    uint32_t old = partner_of(s, index);
    const struct block_signature *a = &f->old->details->blocks[old], *b = &f->new->blocks[index];
    if (a->exit != SIGNATURE_BRANCHES)
        return;
    int straight = 0;
    for (unsigned side = 0; side < 2; side++) {
        uint32_t partner = partner_of(s, f->new->successors[b->first_successor + side]);
        const uint32_t *successors = &f->old->details->successors[a->first_successor];
        if (partner != NO_INDEX)
            straight += (successors[side] == partner) - (successors[!side] == partner);
    }
    if (straight == 0 && a->loose != b->loose)
        return;
    bool is_flipped = straight ? straight < 0 : a->is_inverted != b->is_inverted;
    enum weight weight = straight ? s->blocks.items[index].weight : PRESUMED_COLD;
    set_arc(&arcs[is_flipped], f->old->blocks.items[old].next, weight);
    set_arc(&arcs[!is_flipped], f->old->blocks.items[old].taken, weight);
}

static void add_direct_arcs(struct count_solver *s, uint32_t index)
{
    const struct block *block = &s->function->cfg->blocks[index];
    uint32_t old = partner_of(s, index);
    if (block_falls(block))
        add_arc(s, index, block->next, ARC_NEXT, 0);
    if (block_jumps(block))
        add_arc(s, index, block->taken, ARC_TAKEN, block->exit == EXIT_BRANCH ? COST_TAKEN : 0);
    else if (block->exit != EXIT_FALL)
        add_arc(s, index, OUTSIDE, ARC_EXIT, block->exit == EXIT_RETURN ? 0 : COST_EXCEPTIONAL);
    if (old == NO_INDEX)
        return;
    struct solver_arc *last = &VECTOR_LAST(&s->arcs);
    const struct block_counts *counts = &s->function->old->blocks.items[old];
    enum signature_exit old_exit = s->function->old->details->blocks[old].exit;
    if (block->exit == EXIT_BRANCH) {
        estimate_branch(s, index, last - 1);
    } else if (block_calls(block) && old_exit == s->function->new->blocks[index].exit) {
        set_arc(last - 1, counts->next, MATCHED_LOOSELY);
        if (counts->next < counts->count)
            *last = (struct solver_arc){index, OUTSIDE,         counts->count - counts->next,
                                        0,     MATCHED_LOOSELY, ARC_EXIT};
    } else if (block_jumps(block) || block->exit == EXIT_FALL) {
        last->count = counts->count;
    }
}

/* Adds or clears the counts of the old block's jumps, in `arrivals` by old block. */
static void note_arrivals(struct count_solver *s, uint32_t old, bool adds)
{
    const struct matched_function *f = s->function;
    struct edge_range range = edges_of_old_block(f->old, old);
    for (const struct edge *edge = range.first; edge < range.end; edge++) {
        uint32_t target = past_empty(f, f->old->details, old_block_at(f->old, edge->to));
        if (target != NO_INDEX)
            s->arrivals.items[target] =
                adds ? limited_count(s->arrivals.items[target] + (uint64_t)edge->count) : 0;
    }
}

static void add_indirect_arcs(struct count_solver *s, uint32_t index)
{
    const struct matched_function *f = s->function;
    const struct block *block = &f->cfg->blocks[index];
    uint32_t old = partner_of(s, index);
    bool is_known =
        old != NO_INDEX && f->old->details->blocks[old].exit == SIGNATURE_JUMPS_INDIRECTLY;
    if (block->exit == EXIT_TABLE) {
        const struct jump_table *table = block_table(f->cfg, block);
        if (is_known)
            note_arrivals(s, old, true);
        for (uint32_t i = 0; i < table->block_count; i++) {
            struct solver_arc *arc = add_arc(s, index, table->blocks[i], ARC_INDIRECT, COST_TAKEN);
            uint32_t target = partner_of(s, past_empty(f, f->new, table->blocks[i]));
            if (is_known && target != NO_INDEX)
                set_arc(arc, s->arrivals.items[target], MATCHED_LOOSELY);
        }
        if (is_known)
            note_arrivals(s, old, false);
    } else if (is_known) {
        struct edge_range range = edges_of_old_block(f->old, old);
        for (const struct edge *edge = range.first; edge < range.end; edge++) {
            uint32_t target = past_empty(f, f->old->details, old_block_at(f->old, edge->to));
            if (target != NO_INDEX && target != 0 && f->blocks.new_of_old[target] != NO_BLOCK)
                set_arc(add_arc(s, index, f->blocks.new_of_old[target], ARC_INDIRECT, 0),
                        limited_count((uint64_t)edge->count), MATCHED_LOOSELY);
        }
    }
    add_arc(s, index, OUTSIDE, ARC_EXIT, block->exit == EXIT_TABLE ? COST_UNLIKELY : COST_TAKEN);
}

static void add_block(struct count_solver *s, uint32_t index)
{
    const struct matched_function *f = s->function;
    const struct block *block = &f->cfg->blocks[index];
    uint32_t old = partner_of(s, index);
    struct solver_block *own = &s->blocks.items[index];
    own->first_arc = (uint32_t)s->arcs.count;
    uint64_t entries = index == 0 ? f->entries : 0;
    if (old != NO_INDEX) {
        own->count = f->old->blocks.items[old].count;
        own->weight = f->old->details->blocks[old].exact == f->new->blocks[index].exact
                          ? MATCHED_EXACTLY
                          : MATCHED_LOOSELY;
        entries = index == 0 ? entries : f->old->blocks.items[old].entries;
    }
    if (index == 0 || entries > 0)
        set_arc(add_arc(s, OUTSIDE, index, ARC_ENTRY, 0), entries, MATCHED_EXACTLY);
    else if (block->traits & BLOCK_ROOTS)
        add_arc(s, OUTSIDE, index, ARC_ENTRY,
                block->traits & BLOCK_ADDRESS_TAKEN ? COST_UNLIKELY : COST_EXCEPTIONAL);
    if (block->exit == EXIT_TABLE || block->exit == EXIT_INDIRECT_JUMP)
        add_indirect_arcs(s, index);
    else
        add_direct_arcs(s, index);
}

static bool calls_idle_function(const struct matched_function *f, uint32_t index)
{
    uint32_t callee = f->new->blocks[index].callee;
    uint32_t old = callee == NO_INDEX ? NO_INDEX : f->builds->functions.old_of_new[callee];
    return old != NO_INDEX && !f->builds->old->signatures.functions.items[old].details;
}

static bool is_cold(const struct count_solver *s, uint32_t block)
{
    return block != OUTSIDE && s->blocks.items[block].weight > GUESSED &&
           s->blocks.items[block].count == 0;
}

/* An unmatched block is presumed cold if the compiler thought so, if its callee never ran, or if it
 * leads only to cold blocks or to nothing. */
static void presume_cold_blocks(struct count_solver *s)
{
    const struct cfg *cfg = s->function->cfg;
    for (uint32_t i = cfg->block_count; i-- > 1;) {
        const struct block *block = &cfg->blocks[i];
        if (s->blocks.items[i].weight != NO_WEIGHT)
            continue;
        bool goes_on =
            (block_falls(block) && block->next != NO_BLOCK && !is_cold(s, block->next)) ||
            (block_jumps(block) && !is_cold(s, block->taken)) || block->exit > EXIT_TRAP;
        if (!goes_on || block_part(block) || calls_idle_function(s->function, i))
            s->blocks.items[i].weight = PRESUMED_COLD;
    }
}

/* The most that an arc without an estimate is thought to carry. */
static uint64_t room_of(const struct count_solver *s, const struct solver_arc *arc, uint64_t flow)
{
    if (arc->weight != NO_WEIGHT || arc->kind == ARC_ENTRY || arc->cost >= COST_UNLIKELY)
        return 0;
    uint32_t to = past_empty(s->function, s->function->new, arc->to);
    return to != OUTSIDE && s->blocks.items[to].weight > GUESSED
               ? MINIMUM(flow, s->blocks.items[to].count)
               : flow;
}

/* Shares what the block's known arcs leave over among its other arcs. */
static void spread_count(struct count_solver *s, uint32_t index)
{
    const struct solver_block *block = &s->blocks.items[index];
    struct solver_arc *first = s->arcs.items + block->first_arc,
                      *end = s->arcs.items + block[1].first_arc;
    uint64_t flow = block->count;
    for (const struct solver_arc *arc = first; arc < end; arc++)
        flow -= arc->weight != NO_WEIGHT && arc->kind != ARC_ENTRY ? MINIMUM(flow, arc->count) : 0;
    double total = 0;
    for (const struct solver_arc *arc = first; arc < end; arc++)
        total += (double)room_of(s, arc, flow) * (arc->kind == ARC_NEXT ? 2 : 1);
    for (struct solver_arc *arc = first; arc < end; arc++) {
        double share = (double)room_of(s, arc, flow) * (arc->kind == ARC_NEXT ? 2 : 1);
        uint64_t count = share > 0 ? (uint64_t)((double)flow * share / total + 0.5) : 0;
        if (arc->weight != NO_WEIGHT)
            continue;
        if (arc->to != OUTSIDE)
            s->arrivals.items[arc->to] += count - arc->count;
        arc->count = count;
    }
}

/* Without a guess, inference would send all of a region's flow along its cheapest path, and the
 * other paths would count as cold. */
static void guess_unmatched_blocks(struct count_solver *s)
{
    enum { SWEEPS = 3 };
    uint32_t count = s->function->cfg->block_count;
    VECTOR_RESET(&s->arrivals, count);
    for (size_t i = 0; i < s->arcs.count; i++)
        if (s->arcs.items[i].to != OUTSIDE)
            s->arrivals.items[s->arcs.items[i].to] += s->arcs.items[i].count;
    for (unsigned sweep = 0; sweep < SWEEPS; sweep++) {
        for (uint32_t i = 0; i < count; i++) {
            struct solver_block *block = &s->blocks.items[i];
            if (block->weight <= GUESSED) {
                block->count = limited_count(s->arrivals.items[i]);
                block->weight = GUESSED;
            }
            spread_count(s, i);
        }
    }
}

/* How likely an arc is to be taken, if none of its block's arcs has a count. */
static double plausibility(const struct count_solver *s, const struct solver_arc *arc)
{
    if (arc->cost >= COST_UNLIKELY)
        return 1e-9;
    uint32_t to = past_empty(s->function, s->function->new, arc->to);
    double count = to == OUTSIDE ? 1 : (double)s->blocks.items[to].count;
    return (count > 0 ? count : is_cold(s, to) ? 1e-3 : 0.5) * (arc->kind == ARC_NEXT ? 2 : 1);
}

/* Makes the arcs that leave a block carry its count, in their present proportions. */
static void scale_exits(struct count_solver *s, uint32_t index)
{
    const struct solver_block *block = &s->blocks.items[index];
    struct solver_arc *first = s->arcs.items + block->first_arc,
                      *end = s->arcs.items + block[1].first_arc;
    first += first->kind == ARC_ENTRY;
    double sum = 0, plausible = 0;
    for (const struct solver_arc *arc = first; arc < end; arc++)
        sum += (double)arc->count;
    if (sum == (double)block->count)
        return;
    for (const struct solver_arc *arc = first; sum == 0 && arc < end; arc++)
        plausible += plausibility(s, arc);
    for (struct solver_arc *arc = first; arc < end; arc++) {
        double share = sum > 0 ? (double)arc->count / sum : plausibility(s, arc) / plausible;
        uint64_t count = MAXIMUM((uint64_t)((double)block->count * share + 0.5), arc->count > 0);
        if (arc->to != OUTSIDE)
            s->arrivals.items[arc->to] += count - arc->count;
        arc->count = count;
    }
}

/* For a graph that is too complex for profile inference: a block into which much more flows than it
 * has takes that count, and passes it on. */
static void propagate_counts(struct count_solver *s)
{
    enum { SWEEPS = 2 };
    for (unsigned sweep = 0; sweep < SWEEPS; sweep++) {
        for (uint32_t i = 0; i < s->function->cfg->block_count; i++) {
            struct solver_block *block = &s->blocks.items[i];
            uint64_t arrivals = limited_count(s->arrivals.items[i]);
            if (block->weight <= GUESSED || block->count < arrivals / 2 + (arrivals > 0))
                block->count = arrivals;
            scale_exits(s, i);
        }
    }
}

/* Inference takes estimates of blocks only, so an arc with one passes through a block of its own.
 * False if the graph is too complex. */
static bool infer(struct count_solver *s)
{
    enum { WORK_PER_ARC = 60 };
    struct inference_problem *r = &s->problem;
    uint32_t count = s->function->cfg->block_count;
    r->blocks.count = r->edges.count = 0;
    for (uint32_t i = 0; i < count; i++)
        VECTOR_PUSH(&r->blocks, (struct estimated_block){s->blocks.items[i].count,
                                                         s->blocks.items[i].weight, 0});
    for (size_t i = 0; i < s->arcs.count; i++) {
        const struct solver_arc *arc = &s->arcs.items[i];
        uint32_t to = arc->weight == NO_WEIGHT ? arc->to : (uint32_t)r->blocks.count;
        VECTOR_PUSH(&r->edges,
                    (struct estimated_edge){arc->from, to, arc->weight ? 0 : arc->cost, 0});
        if (arc->weight != NO_WEIGHT)
            VECTOR_PUSH(&r->blocks, (struct estimated_block){arc->count, arc->weight, 0});
    }
    for (uint32_t i = 0, from = count; i < s->arcs.count; i++)
        if (s->arcs.items[i].weight != NO_WEIGHT)
            VECTOR_PUSH(&r->edges, (struct estimated_edge){from++, s->arcs.items[i].to, 0, 0});
    if (!infer_counts_within(r, WORK_PER_ARC))
        return false;
    for (uint32_t i = 0; i < count; i++)
        s->blocks.items[i].count = r->blocks.items[i].count;
    for (size_t i = 0; i < s->arcs.count; i++)
        s->arcs.items[i].count = r->edges.items[i].count;
    return true;
}

static void add_edge(edge_vector *edges, uint64_t from, uint64_t to, uint64_t count,
                     enum edge_kind kind)
{
    if (count > 0)
        VECTOR_PUSH(edges, (struct edge){from, to, (int64_t)count, kind});
}

/* Shares `count` among the functions that the old block called or jumped to. */
static void add_call_targets(const struct count_solver *s, uint32_t index, uint64_t count,
                             enum edge_kind kind, edge_vector *edges)
{
    const struct matched_function *f = s->function;
    const struct matched_builds *builds = f->builds;
    uint64_t from = block_last(&f->cfg->blocks[index]);
    uint32_t old = builds->drops_call_targets ? NO_INDEX : partner_of(s, index);
    bool is_known = old != NO_INDEX &&
                    f->old->details->blocks[old].exit == f->new->blocks[index].exit &&
                    f->old->blocks.items[old].taken > 0;
    struct edge_range range = is_known ? edges_of_old_block(f->old, old) : (struct edge_range){0};
    double scale =
        is_known ? (double)s->blocks.items[index].count / (double)f->old->blocks.items[old].taken
                 : 0;
    for (const struct edge *edge = range.first; edge != range.end; edge++) {
        uint32_t target =
            edge->kind == kind ? signature_at(&builds->old->signatures, edge->to) : NO_INDEX;
        target = target == NO_INDEX ? NO_INDEX : builds->functions.new_of_old[target];
        if (target == NO_INDEX)
            continue;
        uint64_t share = (uint64_t)((double)limited_count((uint64_t)edge->count) * scale + 0.5);
        share = MINIMUM(share, count);
        add_edge(edges, from, builds->new.functions.items[target].address, share, kind);
        count -= share;
    }
    add_edge(edges, from, ELSEWHERE, count, kind);
}

static void list_edges(const struct count_solver *s, uint32_t index, edge_vector *edges)
{
    const struct block *blocks = s->function->cfg->blocks, *block = &blocks[index];
    const struct solver_block *own = &s->blocks.items[index];
    uint64_t last = block_last(block), leaving = own->count;
    for (uint32_t i = own->first_arc; i < own[1].first_arc; i++) {
        const struct solver_arc *arc = &s->arcs.items[i];
        if (arc->kind == ARC_ENTRY)
            add_edge(edges, 0, block->address, arc->count, EDGE_ENTRY);
        else if (arc->kind == ARC_NEXT)
            add_edge(edges, last, block_end(block), arc->count,
                     block_calls(block) ? EDGE_RETURN : EDGE_BRANCH);
        else if (arc->kind != ARC_EXIT)
            add_edge(edges, last,
                     arc->kind == ARC_TAKEN ? block_target(block) : blocks[arc->to].address,
                     arc->count, EDGE_BRANCH);
        leaving -= arc->kind == ARC_INDIRECT ? MINIMUM(leaving, arc->count) : 0;
    }
    if (block->exit == EXIT_CALL)
        add_edge(edges, last, block_target(block), own->count, EDGE_CALL);
    else if (block->exit == EXIT_INDIRECT_CALL)
        add_call_targets(s, index, own->count, EDGE_CALL, edges);
    else if (block->exit == EXIT_INDIRECT_JUMP)
        add_call_targets(s, index, leaving, EDGE_BRANCH, edges);
}

uint64_t carry_counts(struct count_solver *s, const struct matched_function *function,
                      edge_vector *edges)
{
    uint32_t count = function->cfg->block_count;
    s->function = function;
    s->arcs.count = 0;
    VECTOR_RESET(&s->blocks, (size_t)count + 1);
    VECTOR_RESET(&s->arrivals, function->old->blocks.count);
    for (uint32_t i = 0; i < count; i++)
        add_block(s, i);
    s->blocks.items[count].first_arc = (uint32_t)s->arcs.count;
    if (!function->has_same_graph) {
        presume_cold_blocks(s);
        guess_unmatched_blocks(s);
        if (!infer(s))
            propagate_counts(s);
    }
    uint64_t instructions = 0;
    for (uint32_t i = 0; i < count; i++) {
        list_edges(s, i, edges);
        instructions = add_saturating(instructions, s->blocks.items[i].count *
                                                        function->cfg->blocks[i].insn_count);
    }
    return instructions;
}

/* Where a call or a jump out of the function leads in the new build. */
static uint64_t moved_target(const struct matched_builds *builds, uint64_t from,
                             uint64_t old_target)
{
    struct insn insn;
    builds->binary->arch->decode(code_at(builds->binary, from), &insn);
    if (insn_is_direct(&insn))
        return insn.target;
    uint32_t target =
        builds->drops_call_targets ? NO_INDEX : signature_at(&builds->old->signatures, old_target);
    target = target == NO_INDEX ? NO_INDEX : builds->functions.new_of_old[target];
    return target == NO_INDEX ? ELSEWHERE : builds->new.functions.items[target].address;
}

uint64_t carry_moved_counts(const struct matched_builds *builds, const struct old_counts *old,
                            uint64_t old_address, const struct fragment *fragment,
                            edge_vector *edges)
{
    uint64_t shift = fragment->address - old_address, instructions = 0;
    for (uint32_t i = 0; i < old->blocks.count; i++) {
        const struct block_signature *block = &old->details->blocks[i];
        add_edge(edges, 0, block->address + shift, old->blocks.items[i].entries, EDGE_ENTRY);
        instructions = add_saturating(instructions, old->blocks.items[i].count * block->insn_count);
    }
    struct edge_range range =
        edges_leaving(builds->old, old_address ?: 1, old_address + fragment->size);
    for (const struct edge *edge = range.first; edge < range.end; edge++) {
        bool stays = edge->kind == EDGE_RETURN ||
                     (edge->kind == EDGE_BRANCH && edge->to - old_address < fragment->size);
        add_edge(edges, edge->from + shift,
                 stays ? edge->to + shift : moved_target(builds, edge->from + shift, edge->to),
                 limited_count((uint64_t)edge->count), edge->kind);
    }
    return instructions;
}

void count_solver_free(struct count_solver *solver)
{
    VECTOR_FREE(&solver->blocks);
    VECTOR_FREE(&solver->arcs);
    VECTOR_FREE(&solver->arrivals);
    inference_problem_free(&solver->problem);
}

void carry_samples(const struct matched_function *f, edge_vector *edges)
{
    for (uint32_t i = 0; i < f->old->blocks.count; i++) {
        const struct block_signature *old = &f->old->details->blocks[i];
        if (f->blocks.new_of_old[i] == NO_BLOCK)
            continue;
        const struct block *block = &f->cfg->blocks[f->blocks.new_of_old[i]];
        struct edge_range range = samples_of_old_block(f->old, i);
        for (const struct edge *sample = range.first; sample < range.end; sample++)
            add_edge(edges, 0,
                     block->address + (sample->to - old->address) * block->size / old->size,
                     (uint64_t)sample->count, EDGE_SAMPLE);
    }
}
