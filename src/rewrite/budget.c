/* Code that ran comes first. What did not is worth a copy only because another input may reach it:
 * most of all if it leads back to hot code, which the original would otherwise go on running. */
#include "rewrite/budget.h"

#include "base/sort.h"
#include "rewrite/flow.h"

enum { DEFAULT_GROWTH_PERCENT = 23, SMALLEST_BUDGET = 256 << 10 };

/* Measured: what a copy adds besides its instructions, in unwind rules, symbols, map and jumps. */
enum { BYTES_PER_PIECE = 76, BYTES_PER_BLOCK = 3, BYTES_PER_FRAME = 8 };

/* Whatever the default budget says, this share of the profile is copied, and so is the way back
 * into a function that has this much of it. */
static const double ALWAYS_COPIED = 0.995, DOMINANT = 0.005;

static const double WORTH[EXTENT_COUNT] = {
    [EXTENT_EXECUTED] = 1, [EXTENT_REJOINING] = 0.02, [EXTENT_ALL] = 0.002};

struct offer {
    uint64_t key; /* rises as the worth of a byte falls */
    struct function *function;
    uint64_t size;
    enum extent extent;
};

struct budgeter {
    struct rewrite *rw;
    const u32_vector *functions;
    VECTOR(struct offer) offers; /* three for each function */
};

/* Passes go backwards, so only a chain of backward jumps needs more than one. */
static void classify_blocks(struct function *function)
{
    enum { PASS_LIMIT = 4 };
    const struct graph *graph = function->graph;
    struct flow *flow = function->flow;
    for (uint32_t i = 0; i < graph->block_count; i++)
        flow[i].extent = flow[i].count > 0 || i == 0 ? EXTENT_EXECUTED : EXTENT_ALL;
    bool changed = true;
    for (unsigned pass = 0; changed && pass < PASS_LIMIT; pass++) {
        changed = false;
        for (uint32_t i = graph->block_count; i-- > 0;) {
            const struct block *block = &graph->blocks[i];
            bool rejoins = block->exit == EXIT_TABLE ||
                           (block->next != NO_BLOCK && flow[block->next].extent < EXTENT_ALL) ||
                           (block->taken != NO_BLOCK && flow[block->taken].extent < EXTENT_ALL);
            if (rejoins && flow[i].extent == EXTENT_ALL) {
                flow[i].extent = EXTENT_REJOINING;
                changed = true;
            }
        }
    }
}

static uint64_t descending_key(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return ~bits;
}

static void make_offers(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct budgeter *b = context;
    const struct program *program = &b->rw->program;
    struct function *function = &program->functions.items[b->functions->items[index]];
    const struct graph *graph = function->graph;
    const struct fragment *fragment = function_part(program, function, 0);
    const struct fde *fde = fragment_fde(program, fragment);
    classify_blocks(function);
    uint64_t sizes[EXTENT_COUNT] = {0};
    for (uint32_t i = 0; i < graph->block_count; i++)
        sizes[function->flow[i].extent] +=
            graph->blocks[i].size + BYTES_PER_BLOCK + (fde && fde->lsda ? 4U : 0U);
    for (uint32_t i = 0; i < graph->table_count; i++)
        sizes[EXTENT_EXECUTED] +=
            (uint64_t)graph->tables[i].count * graph->tables[i].new_format.entry_size;
    uint64_t per_piece = BYTES_PER_PIECE + (fragment->name ? strlen(fragment->name) : 0);
    sizes[EXTENT_EXECUTED] += per_piece + (fde ? fde->program_size : 0);
    if (sizes[EXTENT_REJOINING] + sizes[EXTENT_ALL] > 0)
        sizes[sizes[EXTENT_REJOINING] ? EXTENT_REJOINING : EXTENT_ALL] += per_piece;

    function->instructions = executed_instructions(function);
    uint64_t key = 0;
    for (enum extent extent = EXTENT_EXECUTED; extent < EXTENT_COUNT; extent++) {
        if (sizes[extent] > 0)
            key = MAXIMUM(key, descending_key(WORTH[extent] * (double)function->instructions /
                                              (double)sizes[extent]));
        b->offers.items[3 * index + extent - EXTENT_EXECUTED] =
            (struct offer){key, function, sizes[extent], extent};
    }
}

/* The new unwind tables repeat the old. */
static int64_t room_for_copies(const struct rewrite *rw)
{
    const struct image *image = &rw->program.image;
    const Elf64_Shdr *frames = image_section(image, ".eh_frame");
    uint64_t fixed =
        (frames ? frames->sh_size : 0) + rw->program.frames.fdes.count * BYTES_PER_FRAME;
    if (rw->settings->has_growth_limit)
        return (int64_t)(image->size / 100 * rw->settings->growth_percent - fixed);
    return MAXIMUM((int64_t)(image->size / 100 * DEFAULT_GROWTH_PERCENT - fixed), SMALLEST_BUDGET);
}

static void accept(const struct offer *offer, int64_t *room)
{
    offer->function->extent = (uint8_t)offer->extent;
    *room -= (int64_t)offer->size;
}

static void accept_essentials(const struct budgeter *b, int64_t *room)
{
    double total = 0, copied = 0;
    for (size_t i = 0; i < b->functions->count; i++)
        total += (double)b->rw->program.functions.items[b->functions->items[i]].instructions;
    for (size_t i = 0; i < b->offers.count; i++) {
        const struct offer *offer = &b->offers.items[i];
        double instructions = (double)offer->function->instructions;
        if (offer->extent == EXTENT_EXECUTED && copied < total * ALWAYS_COPIED) {
            accept(offer, room);
            copied += instructions;
        } else if (offer->extent == EXTENT_REJOINING && offer->function->extent &&
                   instructions >= total * DOMINANT) {
            accept(offer, room);
        }
    }
}

void choose_extents(struct rewrite *rw, const u32_vector *functions)
{
    struct budgeter b = {rw, functions, {0}};
    VECTOR_RESET(&b.offers, 3 * functions->count);
    parallel_for(functions->count, 64, make_offers, &b);
    VECTOR_SORT_BY_KEY(&b.offers);
    int64_t room = room_for_copies(rw);
    if (!rw->settings->has_growth_limit)
        accept_essentials(&b, &room);
    for (size_t i = 0; i < b.offers.count; i++) {
        const struct offer *offer = &b.offers.items[i];
        if (offer->function->extent + 1U == offer->extent &&
            (int64_t)offer->size <= MAXIMUM(room, 0))
            accept(offer, &room);
    }
    for (size_t i = 0; i < functions->count; i++) {
        struct function *function = &rw->program.functions.items[functions->items[i]];
        if (function->extent == EXTENT_NONE)
            function->reason = REASON_RARELY_RUN;
    }
    VECTOR_FREE(&b.offers);
}
