/* Chooses how much of each function to copy, so that the file grows little. Code that ran comes
 * first. Code that did not run is worth a copy only because another input may reach it, most of all
 * if it leads back to hot code, which would otherwise go on running in the original. */
#include "base/sort.h"
#include "rewrite/passes/passes.h"

enum { DEFAULT_GROWTH_PERCENT = 23, SMALLEST_BUDGET = 256 << 10 };

/* Measured: what a copy adds besides its instructions, in unwind rules, symbols, map and jumps. */
enum { BYTES_PER_FRAGMENT = 76, BYTES_PER_BLOCK = 3, BYTES_PER_FRAME = 8 };

/* Measured: a byte pays for its room in the caches if it saves one taken branch in this share of
 * all executed instructions. */
static const double LEAST_WORTH = 4e-9;

/* The default budget is exceeded to copy this share of the executed instructions, and to copy the
 * rejoining blocks of a function that has the second share by itself. */
static const double ALWAYS_COPIED = 0.995, DOMINANT = 0.005;

static const double WORTH[EXTENT_COUNT] = {
    [EXTENT_EXECUTED] = 1, [EXTENT_REJOINING] = 0.02, [EXTENT_ALL] = 0.002};

/* One more extent of one function. */
struct offer {
    uint64_t key; /* rises as the worth of a byte falls */
    struct planned_function *function;
    uint64_t size;
    enum extent extent;
};

struct budgeter {
    struct plan *plan;
    VECTOR(struct offer) offers; /* three for each function */
};

/* Each sweep goes backwards, so only a chain of backward jumps needs more than one. */
static void classify_blocks(struct planned_function *function)
{
    enum { SWEEP_LIMIT = 4 };
    struct plan_block *blocks = function->blocks;
    for (uint32_t i = 0; i < function->block_count; i++)
        blocks[i].extent = has_run(function, i) ? EXTENT_EXECUTED : EXTENT_ALL;
    bool changed = true;
    for (unsigned sweep = 0; changed && sweep < SWEEP_LIMIT; sweep++) {
        changed = false;
        for (uint32_t i = function->block_count; i-- > 0;) {
            struct plan_block *block = &blocks[i];
            bool rejoins = origin_of(function, i)->exit == EXIT_TABLE ||
                           (block->next != NO_BLOCK && blocks[block->next].extent < EXTENT_ALL) ||
                           (block->taken != NO_BLOCK && blocks[block->taken].extent < EXTENT_ALL);
            if (rejoins && block->extent == EXTENT_ALL) {
                block->extent = EXTENT_REJOINING;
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
    struct planned_function *function = &b->plan->functions[b->plan->copied.items[index]];
    const struct cfg *cfg = function->cfg;
    const struct fragment *fragment = cfg->parts[0];
    const struct fde *fde = fragment_fde(b->plan->binary, fragment);
    function->extent = EXTENT_NONE;
    classify_blocks(function);
    uint64_t sizes[EXTENT_COUNT] = {0};
    for (uint32_t i = 0; i < cfg->block_count; i++)
        sizes[function->blocks[i].extent] +=
            cfg->blocks[i].size + BYTES_PER_BLOCK + (fde && fde->lsda ? 4U : 0U);
    for (uint32_t i = 0; i < cfg->table_count; i++)
        sizes[EXTENT_EXECUTED] +=
            (uint64_t)cfg->tables[i].count * cfg->tables[i].new_format.entry_size;
    uint64_t per_fragment = BYTES_PER_FRAGMENT + (fragment->name ? strlen(fragment->name) : 0);
    sizes[EXTENT_EXECUTED] += per_fragment + (fde ? fde->program_size : 0);
    if (sizes[EXTENT_REJOINING] + sizes[EXTENT_ALL] > 0)
        sizes[sizes[EXTENT_REJOINING] ? EXTENT_REJOINING : EXTENT_ALL] += per_fragment;

    uint64_t key = 0;
    for (enum extent extent = EXTENT_EXECUTED; extent < EXTENT_COUNT; extent++) {
        if (sizes[extent] > 0)
            key = MAXIMUM(key, descending_key(WORTH[extent] * (double)function->instructions /
                                              (double)sizes[extent]));
        b->offers.items[3 * index + extent - EXTENT_EXECUTED] =
            (struct offer){key, function, sizes[extent], extent};
    }
}

/* The new unwind tables repeat the old. Symbols and debug information do not count, so that they
 * make no difference to the code. */
static int64_t room_for_copies(const struct plan *plan)
{
    const struct image *image = &plan->binary->image;
    const Elf64_Shdr *frames = image_section(image, ".eh_frame");
    uint64_t percent = image_loaded_size(image) / 100;
    uint64_t fixed =
        (frames ? frames->sh_size : 0) + plan->binary->frames.fdes.count * BYTES_PER_FRAME;
    if (plan->settings->has_growth_limit)
        return (int64_t)(percent * plan->settings->growth_percent - fixed);
    return MAXIMUM((int64_t)(percent * DEFAULT_GROWTH_PERCENT - fixed), SMALLEST_BUDGET);
}

static void accept(const struct offer *offer, int64_t *room)
{
    offer->function->extent = (uint8_t)offer->extent;
    *room -= (int64_t)offer->size;
}

static void accept_essentials(const struct budgeter *b, int64_t *room)
{
    double total = 0, copied = 0;
    for (size_t i = 0; i < b->plan->copied.count; i++)
        total += (double)b->plan->functions[b->plan->copied.items[i]].instructions;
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

void apply_size_budget(struct plan *plan)
{
    const u32_vector *functions = &plan->copied;
    struct budgeter b = {plan, {0}};
    VECTOR_RESET(&b.offers, 3 * functions->count);
    parallel_for(functions->count, 64, make_offers, &b);
    VECTOR_SORT_BY_KEY(&b.offers);
    /* Sizes are estimates, and later passes add code, so only half of the reach is used. */
    int64_t room = MINIMUM(room_for_copies(plan), (int64_t)room_in_reach(&plan->binary->image) / 2);
    if (!plan->settings->has_growth_limit)
        accept_essentials(&b, &room);
    for (size_t i = 0; i < b.offers.count; i++) {
        const struct offer *offer = &b.offers.items[i];
        if (offer->function->extent + 1U == offer->extent &&
            (int64_t)offer->size <= MAXIMUM(room, 0))
            accept(offer, &room);
    }
    double least_saving = 0;
    for (size_t i = 0; i < functions->count; i++) {
        struct planned_function *function = &plan->functions[functions->items[i]];
        if (function->extent == EXTENT_NONE)
            function->reason = REASON_RARELY_RUN;
        else
            least_saving += (double)function->instructions * LEAST_WORTH;
    }
    plan->least_saving = MAXIMUM(plan->least_saving, least_saving);
    prune_copied(plan);
    VECTOR_FREE(&b.offers);
}
