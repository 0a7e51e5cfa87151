/* Which arcs a block has in the flow graph whose counts a counting copy measures. Placing counters
 * and writing the counter map must agree on that. */
#pragma once
#include "rewrite/cfg/cfg.h"

/* Whether each successor of its table jump gets an edge block with a counter. */
static inline bool has_edge_blocks(const struct cfg *cfg, const struct block *block)
{
    return block->exit == EXIT_TABLE && !block_profiles_target(cfg, block);
}

/* Whether control may leave it along an arc that cannot have a counter. */
static inline bool has_uncountable_arc(const struct cfg *cfg, const struct block *block)
{
    if (!has_edge_blocks(cfg, block))
        return block->exit >= EXIT_CALL;
    const struct jump_table *table = block_table(cfg, block);
    bool may_leave = cfg->table_sites[block->taken].needs_guard;
    for (uint32_t i = 0; i < table->count && !may_leave; i++)
        may_leave = table->entries[i].successor == NO_INDEX;
    return may_leave;
}

static inline bool has_next_arc(const struct block *block)
{
    return block->exit < EXIT_CALL ? block_falls(block) : block->next != NO_BLOCK;
}
