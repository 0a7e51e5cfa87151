#include "rewrite/copy.h"

struct copy *copy_create(struct arena *arena, const struct graph *graph, uint32_t piece_count)
{
    struct copy *copy = ARENA_ARRAY(arena, struct copy, 1);
    copy->pieces = ARENA_ARRAY(arena, struct piece, piece_count);
    copy->piece_of =
        memset(ARENA_ARRAY(arena, uint8_t, graph->block_count), NOT_COPIED, graph->block_count);
    copy->offsets = ARENA_ARRAY(arena, uint32_t, graph->block_count);
    copy->table_addresses =
        ARENA_ARRAY(arena, uint64_t, MAXIMUM(graph->table_count, graph->dispatch_count));
    return copy;
}

struct piece *copy_add_piece(struct function *function, const struct placement *placements,
                             uint32_t count, unsigned part, enum tier tier)
{
    struct copy *copy = function->copy;
    for (uint32_t i = 0; i < count; i++)
        copy->piece_of[placements[i].block] = (uint8_t)copy->piece_count;
    struct piece *piece = &copy->pieces[copy->piece_count++];
    *piece =
        (struct piece){function, placements, count, (uint8_t)part, (uint8_t)tier, .alignment = 1};
    return piece;
}

uint64_t entry_destination(const struct program *program, uint32_t fragment, uint64_t address)
{
    struct function *named = function_of_fragment(program, fragment);
    const struct function *function = representative(program, named);
    if (!function || !function->copy)
        return address;
    uint32_t block = block_at(function->graph, address - function_address(program, named) +
                                                   function_address(program, function));
    /* What was proved about the registers holds only if nothing else comes in. */
    if (!is_copied(function, block) ||
        !(function->graph->blocks[block].traits & (BLOCK_ENTRY | BLOCK_JOINED)))
        return address;
    return copy_address(function->copy, block);
}

uint64_t edge_destination(const struct program *program, const struct function *function,
                          const struct block *block, bool is_taken)
{
    uint32_t successor = is_taken ? block->taken : block->next;
    if (is_copied(function, successor))
        return copy_address(function->copy, successor);
    if (successor != NO_BLOCK)
        return function->graph->blocks[successor].address;
    return is_taken ? entry_destination(program, block->target_fragment, block_target(block))
                    : block_end(block);
}

struct exit_plan plan_exit(const struct program *program, const struct piece *piece, uint32_t place)
{
    const struct placement *placement = &piece->placements[place];
    const struct block *block = &piece->function->graph->blocks[placement->block];
    bool has_following = place + 1 < piece->placement_count;
    bool next_follows = has_following && placement[1].block == block->next;
    bool taken_follows = has_following && placement[1].block == block->taken;
    if (block->exit == EXIT_JUMP)
        return (struct exit_plan){.needs_jump = !taken_follows, .jump_is_taken_edge = true};
    if (block->exit == EXIT_BRANCH && !next_follows &&
        (taken_follows || (placement->marks & PLACE_PREFER_NEXT)) &&
        !(placement->marks & (PLACE_COUNT_NEXT | PLACE_COUNT_TAKEN))) {
        struct code code = block_code(program, piece->function, block);
        if (program->arch->can_invert(code.bytes + block->size - block->last_size))
            return (struct exit_plan){true, !taken_follows, true};
    }
    return (struct exit_plan){.needs_jump = block_falls(block) && !next_follows};
}
