/* Case promotion: tests for the usual cases of a jump table before the jump, and branches to them
 * directly. A match skips the table's load and the jump. Those change only registers that the
 * table's copy changes too, so the proof that the targets do not read them is the same. */
#include "rewrite/passes/passes.h"
#include "rewrite/plan/cases.h"
#include "rewrite/plan/promotion.h"

enum { INDEX_GUARD_SIZE = 9, ENTRY_GUARD_SIZE = 14 };

/* A match takes the place of the indirect jump and its load. */
static const double MATCH_SAVING = 1.5;

/* One worker's state. */
struct promoter {
    struct plan *plan;
    VECTOR(struct promoted_case) cases; /* for each target of the table */
    struct table case_of_block;
};

/* A guard destroys the flags. */
static bool may_guard(const struct cfg *cfg, const struct table_site *site)
{
    const struct jump_table *table = &cfg->tables[site->table];
    if (!site->jump.is_contiguous)
        return false;
    for (uint32_t i = 0; i < table->block_count; i++)
        if (cfg->blocks[table->blocks[i]].flags_live)
            return false;
    return true;
}

static void list_cases(struct promoter *p, const struct jump_table *table)
{
    VECTOR_RESET(&p->cases, table->block_count);
    table_free(&p->case_of_block);
    for (uint32_t i = 0; i < table->count; i++) {
        uint32_t successor = table->entries[i].successor;
        if (successor == NO_INDEX || table->escapes_at[successor])
            continue;
        uint32_t block = table->blocks[successor];
        if (table_find(&p->case_of_block, block) != NO_INDEX) {
            p->cases.items[successor].has_more_entries = true;
            continue;
        }
        table_intern(&p->case_of_block, block, successor);
        p->cases.items[successor] = (struct promoted_case){.block = block, .index = i};
    }
}

static bool can_test(const struct plan *plan, const struct jump_table *table,
                     const struct promoted_case *tested)
{
    const struct binary *binary = plan->binary;
    if (!tested->has_more_entries)
        return tested->index < binary->arch->case_index_limit;
    return binary->arch->compares_table_entries &&
           (table->format.anchor != ANCHOR_NONE || has_low_fixed_addresses(binary));
}

static void describe_site(struct promoter *p, const struct planned_function *function,
                          uint32_t index, struct promotion_site *site)
{
    const struct block *block = origin_of(function, index);
    const struct jump_table *table = block_table(function->cfg, block);
    *site = (struct promotion_site){.runs = function->counts[index].count};
    struct edge_range range = edges_of_block(p->plan->profile, block);
    for (const struct edge *edge = range.first; edge < range.end; edge++) {
        uint32_t found = table_find(&p->case_of_block, block_at(function->cfg, edge->to));
        note_target(site, (uint64_t)edge->count);
        if (found == NO_INDEX || !can_test(p->plan, table, &p->cases.items[found]))
            continue;
        p->cases.items[found].count = (uint64_t)edge->count;
        add_candidate(site, (struct promotion_candidate){(uint64_t)edge->count, MATCH_SAVING,
                                                         p->cases.items[found].has_more_entries
                                                             ? ENTRY_GUARD_SIZE
                                                             : INDEX_GUARD_SIZE,
                                                         found});
    }
}

static void promote_site(struct promoter *p, struct planned_function *function, uint32_t block,
                         struct arena *arena)
{
    struct promotion_site site;
    describe_site(p, function, block, &site);
    uint8_t count = (uint8_t)choose_promotions(p->plan, &site);
    if (count == 0)
        return;
    struct promoted_case *cases = ARENA_ARRAY(arena, struct promoted_case, count);
    struct planned_switch planned = {cases, count, count};
    uint64_t left = site.runs;
    for (uint8_t i = 0; i < count; i++) {
        cases[i] = p->cases.items[site.candidates[i].item];
        if (planned.dominant == count && is_dominant(cases[i].count, left))
            planned.dominant = i;
        left -= MINIMUM(left, cases[i].count);
    }
    if (!function->switches)
        function->switches =
            ARENA_ARRAY(arena, const struct planned_switch *, function->cfg->block_count);
    function->switches[block] = arena_copy(arena, &planned, 1, sizeof planned);
}

static void promote_in_function(void *context, size_t index, unsigned worker)
{
    struct promoter *p = (struct promoter *)context + worker;
    struct planned_function *function = &p->plan->functions[p->plan->copied.items[index]];
    const struct cfg *cfg = function->cfg;
    uint32_t listed = NO_INDEX;
    for (uint32_t i = 0; i < cfg->table_site_count; i++) {
        const struct table_site *site = &cfg->table_sites[i];
        if (function->counts[site->block].count == 0 || !may_guard(cfg, site))
            continue;
        if (listed != site->table)
            list_cases(p, &cfg->tables[site->table]);
        listed = site->table;
        promote_site(p, function, site->block, &p->plan->arenas[worker]);
    }
}

void promote_cases(struct plan *plan)
{
    struct promoter workers[WORKER_LIMIT];
    for (unsigned i = 0; i < WORKER_LIMIT; i++)
        workers[i] = (struct promoter){.plan = plan};
    parallel_for(plan->copied.count, 128, promote_in_function, workers);
    for (unsigned i = 0; i < WORKER_LIMIT; i++) {
        VECTOR_FREE(&workers[i].cases);
        table_free(&workers[i].case_of_block);
    }
}
