/* Tail duplication: where a block ends in a jump to a few short blocks, duplicates of those take
 * the jump's place. All decisions for a function are made before any edge changes. */
#include "rewrite/passes/passes.h"

enum { SIZE_LIMIT = 48, LENGTH_LIMIT = 3 };

/* The `length` blocks from position `source` on are duplicated behind position `after`. */
struct tail {
    uint32_t after, source;
    uint8_t fragment, length;
};

/* One worker's state. */
struct duplicator {
    struct plan *plan;
    struct planned_function *function;
    const struct output_fragment *fragment;
    u32_vector positions; /* of each block in its fragment */
    VECTOR(struct tail) tails;
    u32_vector order;
};

/* The taken branches that one run of a block ends in, if `following` is placed after it. */
static double exit_cost(const struct planned_function *function, uint32_t block, uint32_t following)
{
    enum block_exit exit = origin_of(function, block)->exit;
    if (exit == EXIT_RETURN || following == NO_BLOCK)
        return 1;
    const struct block_counts *counts = &function->counts[block];
    double taken = exit == EXIT_BRANCH
                       ? (double)counts->taken / (double)MAXIMUM(counts->taken + counts->next, 1)
                       : exit == EXIT_JUMP;
    return following == function->blocks[block].next    ? taken
           : following == function->blocks[block].taken ? 1 - taken
                                                        : 1;
}

static uint32_t block_after(const struct output_fragment *fragment, uint32_t position)
{
    return position + 1 < fragment->block_count ? fragment->blocks[position + 1] : NO_BLOCK;
}

static bool can_duplicate(const struct duplicator *d, uint32_t block)
{
    if (!is_in_fragment(d->fragment, block))
        return false;
    const struct block *origin = origin_of(d->function, block);
    return (origin->exit <= EXIT_BRANCH || origin->exit == EXIT_RETURN) &&
           !(origin->traits & (BLOCK_HAS_MARKER | BLOCK_SIGNS));
}

/* Follows the layout from `block` on, and returns how many of those blocks are best duplicated for
 * the `count` runs that jump there from `position`. */
static uint8_t choose_length(const struct duplicator *d, uint32_t position, uint32_t block,
                             uint64_t count)
{
    uint32_t following = block_after(d->fragment, position), size = 0;
    double reached = (double)count, best = 0;
    uint8_t chosen = 0;
    for (uint8_t length = 1; length <= LENGTH_LIMIT && can_duplicate(d, block); length++) {
        const struct block *origin = origin_of(d->function, block);
        uint32_t own_following = block_after(d->fragment, d->positions.items[block]);
        double own_cost = exit_cost(d->function, block, own_following);
        size += origin->size + (origin->exit == EXIT_BRANCH ? 4U : 0U);
        double saving =
            (double)count + reached * (own_cost - exit_cost(d->function, block, following));
        bool pays =
            saving > best && saving >= (double)count / 2 && saving >= d->plan->least_saving * size;
        if (size <= SIZE_LIMIT && (pays || d->plan->settings->shuffle_seed)) {
            best = saving;
            chosen = length;
        }
        reached *= 1 - own_cost;
        block = own_cost < 1 ? own_following : NO_BLOCK;
    }
    return chosen;
}

/* Returns how many blocks they add. */
static uint32_t choose_tails(struct duplicator *d, uint8_t index)
{
    const struct output_fragment *fragment = d->fragment = &d->function->fragments[index];
    uint32_t added = 0;
    for (uint32_t i = 0; i < fragment->block_count; i++)
        d->positions.items[fragment->blocks[i]] = i;
    for (uint32_t i = 0; i < fragment->block_count; i++) {
        struct exit_plan exit = plan_exit(d->plan, fragment, i);
        const struct plan_block *block = &d->function->blocks[fragment->blocks[i]];
        const struct block_counts *counts = &d->function->counts[fragment->blocks[i]];
        uint32_t target = exit.jump_is_taken_edge ? block->taken : block->next;
        uint64_t count = exit.jump_is_taken_edge ? counts->taken : counts->next;
        uint8_t length = exit.needs_jump ? choose_length(d, i, target, count) : 0;
        if (length)
            VECTOR_PUSH(&d->tails, (struct tail){i, d->positions.items[target], index, length});
        added += length;
    }
    return added;
}

static struct block_counts scale_counts(const struct block_counts *counts, uint64_t count)
{
    double share = (double)count / (double)MAXIMUM(counts->count, 1);
    return count == counts->count
               ? *counts
               : (struct block_counts){count, (uint64_t)(share * (double)counts->next),
                                       (uint64_t)(share * (double)counts->taken), counts->entries};
}

/* A duplicate takes over the runs that fall into it, and its origin keeps the rest. `origins` are
 * the plan blocks as they were before this pass. */
static void add_duplicates(struct duplicator *d, const struct tail *tail,
                           const struct plan_block *origins)
{
    struct planned_function *function = d->function;
    uint32_t before = d->fragment->blocks[tail->after];
    struct block_counts reaching = function->origin_counts[before];
    for (uint32_t i = 0; i < tail->length; i++) {
        uint32_t origin = d->fragment->blocks[tail->source + i],
                 duplicate = function->block_count++;
        struct plan_block *edges = &function->blocks[before];
        bool is_taken = edges->next != origin;
        *(is_taken ? &edges->taken : &edges->next) = duplicate;
        function->blocks[duplicate] = origins[origin];
        function->blocks[duplicate].marks &= (uint8_t)~PLAN_ALIGN;
        reaching = scale_counts(&function->origin_counts[origin],
                                is_taken ? reaching.taken : reaching.next);
        reaching.entries = 0;
        function->counts[duplicate] = reaching;
        uint64_t left = function->counts[origin].count;
        function->counts[origin] =
            scale_counts(&function->origin_counts[origin], left - MINIMUM(left, reaching.count));
        VECTOR_PUSH(&d->order, duplicate);
        before = duplicate;
    }
}

static void apply_tails(struct duplicator *d, uint32_t added, struct arena *arena)
{
    struct planned_function *function = d->function;
    const struct plan_block *origins = function->blocks;
    uint32_t count = function->block_count;
    function->blocks = memcpy(ARENA_ARRAY(arena, struct plan_block, count + added), origins,
                              count * sizeof *origins);
    function->counts = memcpy(ARENA_ARRAY(arena, struct block_counts, count + added),
                              function->origin_counts, count * sizeof *function->counts);
    for (const struct tail *tail = d->tails.items, *end = tail + d->tails.count; tail < end;) {
        uint8_t index = tail->fragment;
        struct output_fragment *fragment = &function->fragments[index];
        d->fragment = fragment;
        d->order.count = 0;
        for (uint32_t i = 0; i < fragment->block_count; i++) {
            VECTOR_PUSH(&d->order, fragment->blocks[i]);
            if (tail < end && tail->fragment == index && tail->after == i)
                add_duplicates(d, tail++, origins);
        }
        fragment->blocks = ARENA_COPY_VECTOR(arena, &d->order);
        fragment->block_count = (uint32_t)d->order.count;
    }
}

static void duplicate_in_function(void *context, size_t index, unsigned worker)
{
    struct duplicator *d = (struct duplicator *)context + worker;
    d->function = &d->plan->functions[d->plan->copied.items[index]];
    d->tails.count = 0;
    VECTOR_RESERVE(&d->positions, d->function->block_count);
    uint32_t added = 0;
    for (uint8_t i = 0; i < d->function->fragment_count; i++)
        if (d->function->fragments[i].tier != TIER_COLD)
            added += choose_tails(d, i);
    if (added)
        apply_tails(d, added, &d->plan->arenas[worker]);
}

void duplicate_tails(struct plan *plan)
{
    if (plan->settings->block_order == BLOCKS_UNCHANGED)
        return;
    struct duplicator workers[WORKER_LIMIT];
    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        workers[i] = (struct duplicator){.plan = plan};
    parallel_for(plan->copied.count, 64, duplicate_in_function, workers);
    for (unsigned i = 0; i < WORKER_LIMIT; i++) {
        VECTOR_FREE(&workers[i].positions);
        VECTOR_FREE(&workers[i].tails);
        VECTOR_FREE(&workers[i].order);
    }
}
