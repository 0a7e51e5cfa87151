#include "rewrite/refine.h"

enum { REPEAT_SIZE_LIMIT = 48, REPEAT_LIMIT = 3, CACHE_LINE = 64, FUNCTION_ALIGNMENT = 16 };

/* Measured, as multiples of rw->least_saving: how often control has to jump to a function or to a
 * block for its alignment to pay. Padding before a block is executed by those that fall into it. */
enum { LINE_ALIGNED_HEAT = 250, LOOP_HEAT = 25000, JUMPS_PER_FALL = 8 };

struct refiner {
    struct rewrite *rw;
    const u32_vector *functions;
    VECTOR(struct placement) scratch[WORKER_LIMIT];
};

struct piece_refiner {
    const struct rewrite *rw;
    const struct piece *piece;
    const struct block *blocks;
    const struct flow *flow;
    uint32_t *places; /* of the piece's blocks */
};

static double taken_share(const struct flow *flow)
{
    return (double)flow->taken / (double)MAXIMUM(flow->taken + flow->next, 1);
}

/* The taken branches that a run of a block ends in, if `following` comes after it. */
static double exit_cost(const struct piece_refiner *p, uint32_t index, uint32_t following)
{
    const struct block *block = &p->blocks[index];
    if (block->exit == EXIT_RETURN || following == NO_BLOCK)
        return 1;
    double taken =
        block->exit == EXIT_BRANCH ? taken_share(&p->flow[index]) : block->exit == EXIT_JUMP;
    return following == block->next ? taken : following == block->taken ? 1 - taken : 1;
}

static uint32_t block_after(const struct piece *piece, uint32_t place)
{
    return place + 1 < piece->placement_count ? piece->placements[place + 1].block : NO_BLOCK;
}

static bool can_repeat(const struct piece_refiner *p, uint32_t index)
{
    const struct copy *copy = p->piece->function->copy;
    return index != NO_BLOCK && copy->piece_of[index] == p->piece - copy->pieces &&
           (p->blocks[index].exit <= EXIT_BRANCH || p->blocks[index].exit == EXIT_RETURN) &&
           !(p->blocks[index].traits & (BLOCK_HAS_MARKER | BLOCK_SIGNS));
}

/* Follows the layout from `first` on, and returns how many of those blocks are best repeated. */
static unsigned choose_repeats(const struct piece_refiner *p, uint32_t place, uint32_t first,
                               uint64_t count)
{
    uint32_t following = block_after(p->piece, place), size = 0, index = first;
    double reached = (double)count, best = 0;
    unsigned chosen = 0;
    for (unsigned length = 1; length <= REPEAT_LIMIT && can_repeat(p, index); length++) {
        uint32_t own_following = block_after(p->piece, p->places[index]);
        double own_cost = exit_cost(p, index, own_following);
        size += p->blocks[index].size + (p->blocks[index].exit == EXIT_BRANCH ? 4U : 0U);
        double saving = (double)count + reached * (own_cost - exit_cost(p, index, following));
        bool pays =
            saving > best && saving >= (double)count / 2 && saving >= p->rw->least_saving * size;
        if (size <= REPEAT_SIZE_LIMIT && (pays || p->rw->settings->shuffle_seed)) {
            best = saving;
            chosen = length;
        }
        reached *= 1 - own_cost;
        index = own_cost < 1 ? own_following : NO_BLOCK;
    }
    return chosen;
}

/* The runs that get to it by a taken branch. */
static uint64_t jumped_to(const struct piece_refiner *p, uint32_t place)
{
    uint32_t index = p->piece->placements[place].block,
             before = p->piece->placements[place - 1].block;
    const struct block *block = &p->blocks[before];
    uint64_t fallen = block->next == index                          ? p->flow[before].next
                      : block_jumps(block) && block->taken == index ? p->flow[before].taken
                                                                    : 0;
    return p->flow[index].count - MINIMUM(fallen, p->flow[index].count);
}

static bool deserves_alignment(const struct piece_refiner *p, uint32_t place)
{
    uint64_t jumps = jumped_to(p, place),
             fallen = p->flow[p->piece->placements[place].block].count - jumps;
    return (double)jumps >= p->rw->least_saving * LOOP_HEAT && fallen <= jumps / JUMPS_PER_FALL;
}

static void refine_piece(struct refiner *r, struct piece *piece, uint32_t *places, unsigned worker)
{
    const struct function *function = piece->function;
    struct piece_refiner p = {r->rw, piece, function->graph->blocks, function->flow, places};
    for (uint32_t place = 0; place < piece->placement_count; place++)
        places[piece->placements[place].block] = place;
    r->scratch[worker].count = 0;
    bool has_changed = false;
    for (uint32_t place = 0; place < piece->placement_count; place++) {
        struct placement placement = piece->placements[place];
        const struct block *block = &p.blocks[placement.block];
        placement.marks |= place > 0 && deserves_alignment(&p, place) ? PLACE_ALIGN : 0;
        VECTOR_PUSH(&r->scratch[worker], placement);
        struct exit_plan plan = plan_exit(&r->rw->program, piece, place);
        uint32_t target = plan.jump_is_taken_edge ? block->taken : block->next;
        uint64_t count =
            plan.jump_is_taken_edge ? p.flow[placement.block].taken : p.flow[placement.block].next;
        unsigned repeats = plan.needs_jump && !r->rw->keeps_lines &&
                                   r->rw->settings->block_order != BLOCKS_UNCHANGED
                               ? choose_repeats(&p, place, target, count)
                               : 0;
        for (unsigned i = 0; i < repeats; i++) {
            struct placement original = piece->placements[places[target] + i];
            VECTOR_PUSH(&r->scratch[worker],
                        (struct placement){original.block, original.marks | PLACE_REPEAT});
        }
        has_changed |= repeats || (placement.marks & PLACE_ALIGN);
    }
    if (has_changed) {
        piece->placements = ARENA_COPY_VECTOR(&r->rw->program.arenas[worker], &r->scratch[worker]);
        piece->placement_count = (uint32_t)r->scratch[worker].count;
    }
}

static void refine_function(void *context, size_t index, unsigned worker)
{
    struct refiner *r = context;
    const struct function *function = &r->rw->program.functions.items[r->functions->items[index]];
    struct copy *copy = function->copy;
    double entries = (double)function->flow[0].count;
    copy->pieces->alignment = entries >= r->rw->least_saving * LINE_ALIGNED_HEAT ? CACHE_LINE
                              : entries >= r->rw->least_saving ? FUNCTION_ALIGNMENT
                                                               : 1;
    /* Offsets are not known yet, so their array is free. */
    for (struct piece *piece = copy->pieces; piece < copy->pieces + copy->piece_count; piece++)
        if (piece->tier != TIER_COLD)
            refine_piece(r, piece, copy->offsets, worker);
}

void refine_copies(struct rewrite *rw, const u32_vector *functions)
{
    struct refiner r = {rw, functions, {{0}}};
    parallel_for(functions->count, 64, refine_function, &r);
    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        VECTOR_FREE(&r.scratch[i]);
}
