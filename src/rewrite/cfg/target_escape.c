/* Target-address escape. A jump through a register leaves the target's address in that register,
 * where the handler of a computed goto may compare or store it. A table entry whose target could do
 * so keeps the original address. */
#include "rewrite/cfg/builder.h"

enum { BLOCKS_EXAMINED = 48 };

struct search {
    const struct builder *b;
    const struct cfg *cfg;
    uint8_t reg;
    /* The address of a C label may be passed to code out of sight. Only hand-written code reads a
     * switch's offset, and it does so within the function. */
    bool is_label;
    uint32_t queue[BLOCKS_EXAMINED];
    unsigned count;
};

/* False if the queue is full. */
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

/* Queues the block's successors. Returns whether code outside the search may read the register. */
static bool escapes(struct search *s, const struct block *block)
{
    const struct arch *arch = s->b->binary->arch;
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
        const struct block *block = &s->cfg->blocks[s->queue[i]];
        enum register_use use = b->binary->arch->first_use(block_code(&b->cfg, block), s->reg);
        if (use == USE_READ || (use == USE_NONE && escapes(s, block) && s->is_label))
            return true;
    }
    return false;
}

static void examine_table(struct builder *b, const struct cfg *cfg, struct jump_table *table)
{
    struct search s = {.b = b, .cfg = cfg, .is_label = table->format.anchor == ANCHOR_NONE};
    if (!table->changed_registers ||
        (table->format.anchor == ANCHOR_TABLE && !b->has_unresolved_jump))
        return;
    for (uint32_t i = 0; i < table->block_count; i++) {
        for (s.reg = 0; s.reg < REGISTER_LIMIT && !table->escapes_at[i]; s.reg++)
            table->escapes_at[i] =
                (table->changed_registers >> s.reg & 1) && may_read(&s, table->blocks[i]);
        table->has_escape |= table->escapes_at[i];
    }
    for (uint32_t i = 0; table->has_escape && i < table->block_count; i++)
        cfg->blocks[table->blocks[i]].traits |= BLOCK_ADDRESS_TAKEN;
}

void find_target_escapes(struct builder *b, const struct cfg *cfg)
{
    for (uint32_t i = 0; i < cfg->table_count; i++)
        examine_table(b, cfg, &cfg->tables[i]);
}
