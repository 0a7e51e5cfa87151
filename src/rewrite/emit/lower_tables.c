/* The ops of a jump through a table: the guards of promoted cases, the bounds check, the load from
 * the table's copy, and the jump. */
#include "rewrite/emit/lower.h"
#include "rewrite/plan/cases.h"

static void add_table_edge_blocks(struct lowering *l, const struct block *block)
{
    const struct jump_table *table = block_table(l->cfg, block);
    for (uint32_t i = 0; i < table->block_count; i++) {
        const struct block *target = &l->cfg->blocks[table->blocks[i]];
        struct edge_block edge = edge_to_block(l, target->address, table->blocks[i]);
        edge.counter = take_counter(l);
        edge.live_flags = target->flags_live;
        edge.offset = &placed_function(&l->e->placed, l->function)->edge_offsets[block->taken][i];
        add_edge_block(l, edge);
    }
}

static struct code table_load(const struct lowering *l, const struct block *block)
{
    const struct table_jump *jump = &l->cfg->table_sites[block->taken].jump;
    return code_before(code_from(block_code(l->cfg, block), jump->load_address - block->address),
                       jump->load_size);
}

static void lower_load_and_jump(struct lowering *l, const struct block *block)
{
    const struct table_site *site = &l->cfg->table_sites[block->taken];
    struct code load = table_load(l, block);
    uint32_t rest = (uint32_t)(load.address + load.size - block->address);
    if (rest == block->size)
        align_branch(l, load.address, 1U + site->needs_guard);
    if (site->needs_guard) {
        struct op *guard = add_inserted(l, OP_TABLE_GUARD, load.address, 0, 0);
        guard->code = load.bytes;
        guard->jump = &site->jump;
        guard->value = block_table(l->cfg, block)->count;
        aim_branch(l, guard, (struct edge_block){load.address, load.address, .label = NO_INDEX});
    }
    struct op *op = add_op(l, OP_TABLE_LOAD, load);
    op->jump = &site->jump;
    op->target = placed_function(&l->e->placed, l->function)
                     ->table_addresses[is_instrumenting(l->plan) ? block->taken : site->table];
    add_last_instructions(l, block, rest);
    if (is_instrumenting(l->plan))
        add_table_edge_blocks(l, block);
}

static struct op *add_case_guard(struct lowering *l, const struct block *block,
                                 const struct promoted_case *tested)
{
    const struct jump_table *table = block_table(l->cfg, block);
    struct op *guard = add_op(l, OP_CASE_GUARD, table_load(l, block));
    guard->jump = &l->cfg->table_sites[block->taken].jump;
    guard->value = tested->index;
    if (tested->has_more_entries) {
        guard->options = OPTION_BY_ENTRY;
        guard->value = (uint32_t)(table->entries[tested->index].address -
                                  (table->format.anchor == ANCHOR_TABLE ? table->address : 0));
    }
    return guard;
}

static void add_case_guards(struct lowering *l, const struct block *block,
                            const struct promoted_case *first, const struct promoted_case *end)
{
    for (const struct promoted_case *tested = first; tested < end; tested++)
        aim_branch(l, add_case_guard(l, block, tested),
                   edge_to_block(l, l->cfg->blocks[tested->block].address, tested->block));
}

void lower_table_jump(struct lowering *l, uint32_t position, uint32_t start)
{
    uint32_t index = l->fragment->blocks[position];
    const struct block *block = origin_of(l->function, index);
    const struct planned_switch *planned = planned_switch_of(l->function, index);
    add_instructions(l, l->cfg, block, start,
                     (uint32_t)(table_load(l, block).address - block->address));
    unsigned falling = planned ? falling_case(planned, l->fragment, position) : 0;
    if (planned)
        add_case_guards(l, block, planned->cases, planned->cases + falling);
    if (!planned || falling == planned->count) {
        lower_load_and_jump(l, block);
        return;
    }
    struct op *guard = add_case_guard(l, block, &planned->cases[falling]);
    guard->options |= OPTION_INVERTED;
    guard->label = reserve_labels(l, 1);
    VECTOR_PUSH(&l->planned_switches, (struct site_labels){index, guard->label});
}

void lower_out_of_line_cases(struct lowering *l)
{
    for (size_t i = 0; i < l->planned_switches.count; i++) {
        struct site_labels site = l->planned_switches.items[i];
        const struct block *block = origin_of(l->function, site.block);
        const struct planned_switch *planned = planned_switch_of(l->function, site.block);
        place_label(l, site.first_label);
        add_case_guards(l, block, planned->cases + planned->dominant + 1,
                        planned->cases + planned->count);
        lower_load_and_jump(l, block);
    }
}
