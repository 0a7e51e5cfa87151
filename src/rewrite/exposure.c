/* A jump through a register leaves the destination in that register, where a computed goto's
 * handler may compare or store it. An entry whose target could do so keeps the original address. */
#include "rewrite/builder.h"

enum { BLOCKS_EXAMINED = 48 };

struct search {
    const struct builder *b;
    const struct graph *graph;
    uint8_t reg;
    /* A switch's offsets are no values of the language, so only hand-written code reads them, and
     * in plain sight. A label may also be passed to another function. */
    bool is_label;
    uint32_t queue[BLOCKS_EXAMINED];
    unsigned count;
};

/* False if that was one too many. */
static bool enqueue(struct search *s, uint32_t block)
{
    for (unsigned i = 0; i < s->count; i++)
        if (s->queue[i] == block)
            return true;
    if (s->count == BLOCKS_EXAMINED)
        return false;
    s->queue[s->count++] = block;
    return true;
}

/* Whether the register may be read out of sight after the block. Queues what is in sight. */
static bool escapes(struct search *s, const struct block *block)
{
    const struct arch *arch = s->b->program->arch;
    uint32_t bit = 1U << s->reg;
    if (block->exit == EXIT_RETURN)
        return bit & arch->result_registers;
    if (block->exit >= EXIT_TABLE)
        return true;
    bool is_tail_call = block_jumps(block) && block->taken == NO_BLOCK;
    if ((block_calls(block) || is_tail_call) && (bit & arch->argument_registers))
        return true;
    if (block_calls(block) && !(bit & arch->preserved_registers))
        return false;
    if (block->exit == EXIT_TRAP)
        return false;
    bool is_lost = block->taken != NO_BLOCK && !enqueue(s, block->taken);
    if (block_falls(block))
        is_lost |= block->next == NO_BLOCK ? !block_calls(block) : !enqueue(s, block->next);
    return is_lost;
}

static bool may_read(struct search *s, uint32_t start)
{
    const struct builder *b = s->b;
    s->queue[0] = start;
    s->count = 1;
    for (unsigned i = 0; i < s->count; i++) {
        const struct block *block = &s->graph->blocks[s->queue[i]];
        enum register_use use =
            b->program->arch->first_use(block_code(b->program, b->function, block), s->reg);
        if (use == USE_READ || (use == USE_NONE && escapes(s, block) && s->is_label))
            return true;
    }
    return false;
}

static void examine_table(struct builder *b, const struct graph *graph, struct jump_table *table)
{
    struct search s = {.b = b, .graph = graph, .is_label = table->format.anchor == ANCHOR_NONE};
    if (!table->changed_registers || (table->format.anchor == ANCHOR_TABLE && !b->has_loose_jump))
        return;
    for (uint32_t i = 0; i < table->block_count; i++) {
        for (s.reg = 0; s.reg < REGISTER_LIMIT && !table->is_exposed[i]; s.reg++)
            table->is_exposed[i] =
                (table->changed_registers >> s.reg & 1) && may_read(&s, table->blocks[i]);
        table->has_exposed |= table->is_exposed[i];
    }
    for (uint32_t i = 0; table->has_exposed && i < table->block_count; i++)
        graph->blocks[table->blocks[i]].traits |= BLOCK_LABEL;
}

void mark_exposed_entries(struct builder *b, const struct graph *graph)
{
    for (uint32_t i = 0; i < graph->table_count; i++)
        examine_table(b, graph, &graph->tables[i]);
}
