#include "rewrite/plan/placed.h"

static uint64_t entry_address(const struct placed *placed, const struct planned_function *function)
{
    return placed_fragment(placed, function->fragments)->address +
           placed_function(placed, function)->entry_offset;
}

uint64_t entry_destination(const struct placed *placed, uint32_t fragment, uint64_t address)
{
    const struct binary *binary = placed->plan->binary;
    const struct function *named = function_of_fragment(binary, fragment);
    const struct planned_function *function = copy_of(placed->plan, named);
    if (!function)
        return address;
    if (address == function_address(binary, named))
        return entry_address(placed, function);
    uint32_t block = block_at(function->cfg, address - function_address(binary, named) +
                                                 planned_address(function));
    /* What was proved about the registers of a block holds only for its known predecessors. */
    if (!is_copied(function, block) ||
        !(function->cfg->blocks[block].traits & (BLOCK_ENTRY | BLOCK_JOINED)))
        return address;
    return copy_address(placed, function, block);
}

uint64_t edge_destination(const struct placed *placed, const struct planned_function *function,
                          uint32_t block, bool is_taken)
{
    uint32_t successor = is_taken ? function->blocks[block].taken : function->blocks[block].next;
    if (is_copied(function, successor))
        return copy_address(placed, function, successor);
    if (successor != NO_BLOCK)
        return origin_of(function, successor)->address;
    const struct block *origin = origin_of(function, block);
    return is_taken ? entry_destination(placed, origin->target_fragment, block_target(origin))
                    : block_end(origin);
}

uint64_t patch_destination(const struct placed *placed, const struct patch *patch)
{
    const struct planned_function *patched = &placed->plan->functions[patch->function];
    const struct planned_function *copied = representative(placed->plan, patched);
    const struct block *block = &patched->cfg->blocks[patch->block];
    /* The original has signed the return address already. */
    if (block->traits & BLOCK_SIGNS)
        return copy_address(placed, copied, patch->block) + (patch->address - block->address);
    /* The check for a fork comes before the entry block. */
    if (copied->checks_fork_on_entry && patch->block == 0)
        return placed_fragment(placed, copied->fragments)->address;
    return copy_address(placed, copied, patch->block);
}
