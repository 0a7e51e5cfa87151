#include "rewrite/counts/stale/transfer.h"

#include "base/random.h"
#include "rewrite/counts/stale/match_blocks.h"
#include "rewrite/counts/stale/new_counts.h"
#include "rewrite/counts/stale/signing.h"

/* How many calls deep new functions get counts. */
enum { DEPTH_LIMIT = 4 };

/* Graphs are built for this much code at a time, which bounds the memory. */
enum { BATCH_SIZE = 4 << 20 };

struct worker {
    struct old_counts old;
    struct count_solver solver;
    struct arena arena;
    edge_vector edges;
};

struct transfer {
    const struct binary *binary;
    struct matched_builds builds;
    struct signer *signer;
    struct entry_counts entries;
    bool has_samples;
    uint64_t shuffle_seed;
    struct edge_profile *result;

    /* For each old function, so that the sums do not depend on the workers. */
    struct match_report *reports;
    /* For each new function. */
    uint64_t *calls, *instructions;
    bool *is_done;

    const uint32_t *batch;
    struct cfgs cfgs;
    struct worker workers[WORKER_LIMIT];
};

double matched_share(const struct match_shares *shares)
{
    double matched = shares->exact + shares->loose;
    return matched > 0 ? matched / (matched + shares->unmatched) : 0;
}

void add_match_shares(struct match_shares *sum, const struct match_shares *more, double weight)
{
    sum->exact += more->exact * weight;
    sum->loose += more->loose * weight;
    sum->unmatched += more->unmatched * weight;
}

void match_report_add(struct match_report *sum, const struct match_report *more, uint64_t weight)
{
    add_match_shares(&sum->executed, &more->executed, (double)weight);
    add_match_shares(&sum->code, &more->code, 1);
    sum->functions += more->functions;
    sum->matched_functions += more->matched_functions;
}

static void pair_at_random(struct matching *pairs, uint32_t old_count, uint32_t new_count,
                           uint64_t *seed)
{
    for (uint32_t old = 0; old < old_count && new_count > 0; old++) {
        uint32_t new = random_below(seed, new_count), own = pairs->new_of_old[old],
                 other = pairs->old_of_new[new];
        if (random_below(seed, 3) == 0)
            continue;
        if (own != NO_INDEX)
            pairs->old_of_new[own] = other;
        if (other != NO_INDEX)
            pairs->new_of_old[other] = own;
        pairs->new_of_old[old] = new;
        pairs->old_of_new[new] = old;
    }
}

static uint64_t random_count(uint64_t *seed)
{
    return limited_count(random_next(seed) >> (16 + random_below(seed, 48))) *
           (random_next(seed) % 4 != 0);
}

static void shuffle_function(struct matched_function *f, struct old_counts *old, uint64_t seed)
{
    f->has_same_graph = false;
    pair_at_random(&f->blocks, (uint32_t)old->blocks.count, f->cfg->block_count, &seed);
    for (size_t i = 0; i < old->blocks.count; i++)
        old->blocks.items[i] =
            (struct block_counts){random_count(&seed), random_count(&seed), random_count(&seed), 0};
}

/* `f` is NULL for a function that has only moved, or whose blocks have no partners. */
static void weigh_blocks(const struct transfer *t, const struct old_counts *old,
                         const struct matched_function *f, bool has_moved,
                         struct match_report *report)
{
    for (uint32_t i = 0; i < old->blocks.count; i++) {
        const struct block_signature *block = &old->details->blocks[i];
        double count = (double)old->blocks.items[i].count;
        if (count == 0 || block->is_empty)
            continue;
        uint32_t new = f ? f->blocks.new_of_old[i] : has_moved ? i : NO_INDEX;
        bool is_exact = new != NO_INDEX && (!f || f->new->blocks[new].exact == block->exact);
        struct match_shares kind = {is_exact, new != NO_INDEX && !is_exact, new == NO_INDEX};
        add_match_shares(&report->executed, &kind,
                         count * (t->has_samples ? 1 : block->insn_count));
        add_match_shares(&report->code, &kind, block->insn_count);
        report->functions = 1;
        report->matched_functions |= new != NO_INDEX;
    }
}

/* Whether the function has the code of its partner, at the same offsets. */
static bool has_only_moved(const struct transfer *t, uint32_t index)
{
    uint32_t old = t->builds.functions.old_of_new[index];
    if (old == NO_INDEX || t->shuffle_seed || !edge_profile_lists_every_edge(t->builds.old) ||
        part_count(&t->binary->functions.items[index]) > 1)
        return false;
    const struct function_signature *a = &t->builds.old->signatures.functions.items[old],
                                    *b = &t->builds.new.functions.items[index];
    return a->details && a->hash == b->hash && a->size == b->size;
}

static void transfer_moved_function(void *context, size_t place, unsigned worker)
{
    struct transfer *t = context;
    struct worker *w = &t->workers[worker];
    uint32_t index = t->batch[place], old = t->builds.functions.old_of_new[index];
    const struct function_signature *before = &t->builds.old->signatures.functions.items[old];
    count_old_blocks(&w->old, t->builds.old, &t->entries, before->details);
    weigh_blocks(t, &w->old, NULL, true, &t->reports[old]);
    t->instructions[index] = carry_moved_counts(
        &t->builds, &w->old, before->address,
        function_part(t->binary, &t->binary->functions.items[index], 0), &w->edges);
}

static void transfer_function(void *context, size_t place, unsigned worker)
{
    static const struct function_details NO_DETAILS;
    struct transfer *t = context;
    struct worker *w = &t->workers[worker];
    uint32_t index = t->batch[place], old = t->builds.functions.old_of_new[index];
    const struct function_signature *before =
        old == NO_INDEX ? NULL : &t->builds.old->signatures.functions.items[old];
    const struct function_details *details =
        before && before->details ? before->details : &NO_DETAILS;
    struct function_details new = {0};
    struct matched_function f = {&t->builds, t->cfgs.of_function[index], &new, &w->old,
                                 .entries = details == &NO_DETAILS
                                                ? t->calls[index]
                                                : entries_at(&t->entries, before->address)};
    if (!f.cfg)
        return;
    count_old_blocks(&w->old, t->builds.old, t->has_samples ? NULL : &t->entries, details);
    sign_blocks(t->signer, worker, f.cfg, &new, &w->arena);
    f.has_same_graph = have_same_graph(details, &new);
    f.blocks = match_blocks(details, &new, &t->builds.functions);
    if (t->shuffle_seed)
        shuffle_function(&f, &w->old, t->shuffle_seed + index);
    if (before)
        weigh_blocks(t, &w->old, &f, false, &t->reports[old]);
    if (t->has_samples)
        carry_samples(&f, &w->edges);
    else
        t->instructions[index] = carry_counts(&w->solver, &f, &w->edges);
    matching_free(&f.blocks);
    arena_reset(&w->arena);
}

/* Moves the workers' edges into the result, and counts the calls of functions that have none yet.
 */
static void collect_edges(struct transfer *t, uint64_t *calls)
{
    for (unsigned i = 0; i < WORKER_LIMIT; i++) {
        edge_vector *edges = &t->workers[i].edges;
        for (size_t k = 0; k < edges->count; k++) {
            const struct edge *edge = &edges->items[k];
            VECTOR_PUSH(&t->result->edges, *edge);
            const struct function *callee =
                edge->kind <= EDGE_CALL ? function_at(t->binary, edge->to) : NULL;
            if (callee && edge->to == function_address(t->binary, callee)) {
                uint64_t *sum = &calls[function_index(t->binary, callee)];
                *sum = limited_count(*sum + (uint64_t)edge->count);
            }
        }
        edges->count = 0;
    }
}

static void transfer_functions(struct transfer *t, const u32_vector *moved,
                               const u32_vector *functions)
{
    size_t count = t->binary->functions.count;
    uint64_t *calls = ALLOCATE(uint64_t, count);
    t->batch = moved->items;
    parallel_for(moved->count, 32, transfer_moved_function, t);
    collect_edges(t, calls);
    for (size_t start = 0, end = 0; start < functions->count; start = end) {
        for (uint64_t size = 0; end < functions->count && size < BATCH_SIZE; end++)
            size += function_size(t->binary, &t->binary->functions.items[functions->items[end]]);
        u32_vector batch = {functions->items + start, end - start, 0};
        build_bare_cfgs(&t->cfgs, t->binary, &batch, NULL);
        t->batch = batch.items;
        parallel_for(batch.count, 8, transfer_function, t);
        cfgs_free(&t->cfgs);
        collect_edges(t, calls);
    }
    free(t->calls);
    t->calls = calls;
}

/* Whether the function ran without counters, as it does under --skip. */
static bool was_left_alone(const struct transfer *t, uint32_t old)
{
    const struct function_details *details =
        old == NO_INDEX ? NULL : t->builds.old->signatures.functions.items[old].details;
    return details && details->block_count == 0;
}

/* First the partners of the functions that ran, then the functions that those now call. */
static void transfer_all(struct transfer *t)
{
    u32_vector moved = {0}, functions = {0};
    for (unsigned depth = 0; depth <= DEPTH_LIMIT; depth++) {
        moved.count = functions.count = 0;
        for (uint32_t i = 0; i < t->binary->functions.count; i++) {
            uint32_t old = t->builds.functions.old_of_new[i];
            bool has_run =
                old != NO_INDEX && t->builds.old->signatures.functions.items[old].details;
            if (!t->is_done[i] && !was_left_alone(t, old) &&
                !t->binary->functions.items[i].reason && (has_run || t->calls[i])) {
                u32_vector *list = has_only_moved(t, i) ? &moved : &functions;
                VECTOR_PUSH(list, i);
                t->is_done[i] = true;
            }
        }
        transfer_functions(t, &moved, &functions);
    }
    VECTOR_FREE(&moved);
    VECTOR_FREE(&functions);
}

static void weigh_if_unmatched(void *context, size_t index, unsigned worker)
{
    struct transfer *t = context;
    const struct function_details *details =
        t->builds.old->signatures.functions.items[index].details;
    struct old_counts *old = &t->workers[worker].old;
    if (!details || t->reports[index].functions)
        return;
    count_old_blocks(old, t->builds.old, t->has_samples ? NULL : &t->entries, details);
    weigh_blocks(t, old, NULL, false, &t->reports[index]);
}

static bool reads_flags_on_entry(const struct binary *binary, uint64_t address)
{
    enum { INSN_LIMIT = 32 };
    uint8_t written = 0;
    struct code code = code_at(binary, address);
    for (unsigned i = 0; i < INSN_LIMIT && code.size > 0; i++) {
        struct insn insn;
        binary->arch->decode(code, &insn);
        if (insn.flags_read & ~written & ALL_FLAGS)
            return true;
        written |= insn.flags_written;
        if (insn.kind > INSN_BRANCH || (written & ALL_FLAGS) == ALL_FLAGS)
            break;
        code = insn.kind == INSN_JUMP ? code_at(binary, insn.target) : code_from(code, insn.size);
    }
    return false;
}

bool may_pass_flags_indirectly(const struct binary *binary)
{
    for (size_t i = 0; i < binary->functions.count; i++) {
        uint64_t address = function_address(binary, &binary->functions.items[i]);
        if ((bitmap_test(&binary->pointed_to, address) ||
             bitmap_test(&binary->address_taken, address)) &&
            reads_flags_on_entry(binary, address))
            return true;
    }
    return false;
}

static void name_functions(const struct transfer *t)
{
    const struct binary *binary = t->binary;
    uint32_t *ranks = rank_local_names(binary);
    for (size_t i = 0; i < binary->fragments.count; i++) {
        const struct fragment *part = &binary->fragments.items[i];
        uint64_t instructions = part->is_cold_part ? 0 : t->instructions[part->function];
        if (t->is_done[part->function])
            edge_profile_add_function(
                t->result,
                (struct profiled_function){part->address, part->size, part->name ?: "", ranks[i],
                                           (int64_t)MINIMUM(instructions, INT64_MAX)});
    }
    free(ranks);
}

static void transfer_free(struct transfer *t)
{
    for (unsigned i = 0; i < WORKER_LIMIT; i++) {
        old_counts_free(&t->workers[i].old);
        count_solver_free(&t->workers[i].solver);
        arena_free(&t->workers[i].arena);
        VECTOR_FREE(&t->workers[i].edges);
    }
    signatures_free(&t->builds.new);
    matching_free(&t->builds.functions);
    signer_free(t->signer);
    entry_counts_free(&t->entries);
    free(t->reports);
    free(t->calls);
    free(t->instructions);
    free(t->is_done);
    free(t);
}

static const uint8_t *sketch_of_new_function(void *context, uint32_t function, unsigned worker)
{
    struct transfer *t = context;
    return sketch_on_demand(t->signer, worker, function,
                            t->builds.new.functions.items[function].details);
}

void transfer_profile(const struct edge_profile *old, const struct binary *binary,
                      uint64_t shuffle_seed, struct edge_profile *new, struct match_report *report)
{
    size_t old_count = old->signatures.functions.count, new_count = binary->functions.count;
    struct transfer *t = ALLOCATE(struct transfer, 1);
    t->binary = binary;
    t->builds.old = old;
    t->builds.binary = binary;
    t->builds.drops_call_targets = may_pass_flags_indirectly(binary);
    t->signer = signer_new(binary);
    t->has_samples = edge_profile_has_samples(old);
    t->shuffle_seed = shuffle_seed;
    t->result = new;
    t->reports = ALLOCATE(struct match_report, old_count);
    t->calls = ALLOCATE(uint64_t, new_count);
    t->instructions = ALLOCATE(uint64_t, new_count);
    t->is_done = ALLOCATE(bool, new_count);

    sign_functions(t->signer, NULL, &t->builds.new);
    t->builds.functions =
        match_functions(&old->signatures, &t->builds.new, sketch_of_new_function, t);
    if (shuffle_seed)
        pair_at_random(&t->builds.functions, (uint32_t)old_count, (uint32_t)new_count,
                       &shuffle_seed);
    count_entries(&t->entries, old);
    VECTOR_RESERVE(&new->edges, old->edges.count + old->edges.count / 4);
    transfer_all(t);
    edge_profile_combine_edges(new);
    parallel_for(old_count, 256, weigh_if_unmatched, t);
    name_functions(t);

    *report = (struct match_report){0};
    for (size_t i = 0; i < old_count; i++)
        match_report_add(report, &t->reports[i], 1);
    new->is_transferred = !t->has_samples;
    new->processes = old->processes;
    new->unfinished = old->unfinished;
    transfer_free(t);
}
