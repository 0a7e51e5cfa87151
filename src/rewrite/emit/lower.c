#include "rewrite/emit/lower.h"

#include "base/sort.h"
#include "inject/descriptor.h"
#include "rewrite/plan/calls.h"

enum { LOOP_ALIGNMENT = 32, LOOP_PADDING_LIMIT = 24 };

static void add_count(struct lowering *l, uint64_t origin, uint64_t counter, uint8_t live_flags)
{
    /* A store between an exclusive load and its store could make that store fail for ever. */
    if (live_flags & FLAG_EXCLUSIVE)
        return;
    add_inserted(l, OP_COUNT, origin, counter,
                 (live_flags & l->binary->arch->counter_flags ? OPTION_KEEP_FLAGS : 0) |
                     (l->plan->settings->counts_atomically ? OPTION_ATOMIC : 0));
}

static struct edge_block edge_for_successor(const struct lowering *l, uint32_t block, bool is_taken)
{
    const struct block *origin = origin_of(l->function, block);
    uint32_t successor =
        is_taken ? l->function->blocks[block].taken : l->function->blocks[block].next;
    struct edge_block edge = {.origin = is_taken ? block_target(origin) : block_end(origin),
                              .branch = block_last(origin),
                              .label = NO_INDEX};
    if (is_in_fragment(l->fragment, successor))
        edge.label = successor;
    else if (l->has_addresses)
        edge.target = edge_destination(&l->e->placed, l->function, block, is_taken);
    return edge;
}

static void add_target_profiling(struct lowering *l, struct code transfer)
{
    struct op *op = add_op(l, OP_PROFILE_TARGET, transfer);
    op->options = OPTION_INSERTED;
    op->target = l->e->counting.profile_target;
    op->value = RUNTIME_SLOT + SLOT_SITES + 16 * l->sites++;
}

/* The GOT entry that the block calls through instead of its PLT entry, or 0. */
static uint64_t got_entry_of(const struct lowering *l, uint32_t block)
{
    return l->function->blocks[block].marks & PLAN_THROUGH_GOT
               ? plt_got_entry_at(l->binary, block_target(origin_of(l->function, block)))
               : 0;
}

static void lower_call(struct lowering *l, uint32_t block, struct code call)
{
    const struct block *origin = origin_of(l->function, block);
    uint64_t got_entry = got_entry_of(l, block);
    struct op *op = add_op(l, got_entry ? OP_CALL_GOT : OP_CALL, call);
    op->form = l->binary->arch->outward_form;
    if (l->has_addresses)
        op->target = got_entry ? got_entry
                               : entry_destination(&l->e->placed, origin->target_fragment,
                                                   block_target(origin));
}

static void lower_jump(struct lowering *l, uint32_t block, struct code jump, bool is_needed)
{
    uint64_t got_entry = got_entry_of(l, block);
    if (got_entry)
        add_op(l, OP_JUMP_GOT, jump)->target = got_entry;
    else if (is_needed)
        aim(l, add_op(l, OP_JUMP, jump), edge_for_successor(l, block, true));
}

static void count_edge(struct lowering *l, const struct block *block, bool is_taken,
                       uint64_t origin)
{
    uint8_t live = flags_live_after(l->plan->cfgs, l->cfg, block, is_taken);
    add_count(l, origin, take_counter(l), live);
}

static void lower_exit(struct lowering *l, uint32_t position)
{
    uint32_t index = l->fragment->blocks[position], next = l->function->blocks[index].next;
    const struct block *block = origin_of(l->function, index);
    struct code last = block_terminator(l->cfg, block);
    uint8_t marks = l->function->blocks[index].marks;
    struct exit_plan exit = plan_exit(l->plan, l->fragment, position);
    if (block->exit == EXIT_JUMP) {
        if (marks & PLAN_COUNT_TAKEN)
            count_edge(l, block, true, last.address);
        lower_jump(l, index, last, exit.needs_jump);
        return;
    }
    if (planned_call_of(l->function, index))
        lower_planned_call(l, index);
    else if (block->exit == EXIT_CALL)
        lower_call(l, index, last);
    if (block->exit == EXIT_BRANCH) {
        struct edge_block target = edge_for_successor(l, index, !exit.is_inverted);
        if (marks & PLAN_COUNT_TAKEN) {
            target.counter = take_counter(l);
            target.live_flags = flags_live_after(l->plan->cfgs, l->cfg, block, true);
            target = (struct edge_block){.label = add_edge_block(l, target)};
        }
        struct op *branch = add_op(l, OP_BRANCH, last);
        branch->options = exit.is_inverted ? OPTION_INVERTED : 0;
        aim_branch(l, branch, target);
    }
    /* longjmp returns here with an indirect jump, which needs a marker to land on. */
    if (block_calls(block) && next != NO_BLOCK &&
        (origin_of(l->function, next)->traits & BLOCK_HAS_MARKER))
        add_inserted(l, OP_MARKER, block_end(block), 0, 0);
    if ((marks & PLAN_CHECK_FORK) && block->exit == EXIT_SYSTEM_CALL)
        add_inserted(l, OP_CHECK_FORK, block_end(block), l->e->counting.check_fork, 0);
    else if (marks & PLAN_CHECK_FORK)
        add_inserted(l, OP_CHECK_FORK, block_end(block), l->e->counting.check_fork_after_call,
                     OPTION_AFTER_CALL);
    if (marks & PLAN_COUNT_NEXT)
        count_edge(l, block, false, block_end(block));
    if (exit.needs_jump) {
        struct edge_block target = edge_for_successor(l, index, exit.jump_is_taken_edge);
        aim(l, add_inserted(l, OP_JUMP, target.origin, 0, 0), target);
    }
}

/* A patch lies behind the instruction that signs the return address, and leads to behind its copy.
 * So that copy comes before all inserted code. Returns its size. */
static uint32_t lower_signing(struct lowering *l, uint32_t block, struct code code)
{
    if (!(origin_of(l->function, block)->traits & BLOCK_SIGNS))
        return 0;
    uint32_t size = l->binary->arch->insn_alignment;
    add_op(l, OP_COPY, code_before(code, size));
    if (block == 0 && l->function->checks_fork_on_entry)
        add_inserted(l, OP_CHECK_FORK, code.address + size, l->e->counting.check_fork, 0);
    return size;
}

static void lower_block(struct lowering *l, uint32_t position)
{
    uint32_t index = l->fragment->blocks[position];
    uint8_t marks = l->function->blocks[index].marks;
    const struct block *block = origin_of(l->function, index);
    struct code code = block_code(l->cfg, block);
    if (marks & PLAN_ALIGN) {
        struct op *align = add_inserted(l, OP_ALIGN, block->address, 0, 0);
        align->value = LOOP_ALIGNMENT;
        align->size = LOOP_PADDING_LIMIT;
    }
    place_label(l, index);
    l->aligns_branches = marks & PLAN_ALIGN_BRANCHES;
    uint32_t start = lower_signing(l, index, code);
    if (marks & PLAN_COUNT_BLOCK) {
        if (block->traits & BLOCK_HAS_MARKER)
            add_inserted(l, OP_MARKER, block->address, 0, 0);
        add_count(l, block->address + start, take_counter(l), block->flags_live);
    }
    uint32_t last = block->size - block->last_size;
    if (is_instrumenting(l->plan) && block_profiles_target(l->cfg, block)) {
        add_instructions(l, l->cfg, block, start, last);
        add_target_profiling(l, code_from(code, last));
        add_instructions(l, l->cfg, block, last, block->size);
    } else if (block->exit == EXIT_SYSTEM_CALL && (marks & PLAN_CHECK_FORK)) {
        add_instructions(l, l->cfg, block, start, last);
        add_inserted(l, OP_CHECK_FORK, block->address + last, l->e->counting.before_system_call, 0);
        add_instructions(l, l->cfg, block, last, block->size);
    } else if (block->exit == EXIT_TABLE) {
        lower_table_jump(l, position, start);
    } else if (block_jumps(block) || block->exit == EXIT_CALL ||
               planned_call_of(l->function, index)) {
        add_instructions(l, l->cfg, block, start, last);
    } else if (block->exit == EXIT_INDIRECT_CALL || block->exit > EXIT_TABLE) {
        add_last_instructions(l, block, start);
    } else {
        add_instructions(l, l->cfg, block, start, block->size);
    }
    lower_exit(l, position);
    l->aligns_branches = false;
}

/* A landing pad has to lie in the output fragment, and not at its start, because offset 0 means
 * that there is none. */
static void lower_landing_pads(struct lowering *l, const struct block *block)
{
    const call_site_vector *sites = &l->exceptions.sites;
    size_t first = COUNT_BELOW(sites->items, sites->count, block->address + 1);
    for (size_t i = first ? first - 1 : 0;
         i < sites->count && sites->items[i].start < block_end(block); i++) {
        uint64_t pad = sites->items[i].landing_pad;
        if (!pad || sites->items[i].end <= block->address ||
            table_find(&l->pad_labels, pad) != NO_INDEX)
            continue;
        uint32_t pad_block = block_at(l->cfg, pad);
        bool is_usable = is_in_fragment(l->fragment, pad_block) &&
                         l->op_of_label.items[pad_block] > (l->ops.items[0].kind == OP_ALIGN);
        table_intern(&l->pad_labels, pad,
                     is_usable ? pad_block : add_edge_block(l, edge_to_block(l, pad, pad_block)));
    }
}

static void read_exceptions(struct lowering *l)
{
    const struct fde *fde = original_fde(l->e, l->fragment);
    l->has_exceptions =
        fde && fde->lsda &&
        exceptions_read(&l->exceptions, image_bytes_at(&l->binary->image, fde->lsda), fde->lsda,
                        fde->start);
    if (l->pad_labels.count)
        table_free(&l->pad_labels);
}

static void lower_edge_blocks(struct lowering *l)
{
    VECTOR_RESERVE(&l->op_of_label, next_label(l));
    for (size_t i = 0; i < l->edge_blocks.count; i++) {
        const struct edge_block *edge = &l->edge_blocks.items[i];
        if (edge->is_only_label)
            continue;
        l->op_of_label.items[l->function->block_count + i] = (uint32_t)l->ops.count;
        size_t first = l->ops.count;
        if (edge->has_marker)
            add_inserted(l, OP_MARKER, edge->origin, 0, 0);
        if (edge->counter)
            add_count(l, edge->origin, edge->counter, edge->live_flags);
        aim(l, add_inserted(l, OP_JUMP, edge->origin, 0, 0), *edge);
        for (size_t k = first; k < l->ops.count; k++)
            l->ops.items[k].branch = edge->branch;
    }
}

void lower_fragment(struct lowering *l, const struct emitter *e,
                    const struct output_fragment *fragment, bool has_addresses)
{
    visit_blocks(e->plan->cfgs, fragment->function->cfg);
    l->e = e;
    l->plan = e->plan;
    l->binary = e->binary;
    l->fragment = fragment;
    l->function = fragment->function;
    l->cfg = fragment->function->cfg;
    l->has_addresses = has_addresses;
    l->ops.count = l->edge_blocks.count = l->planned_calls.count = l->planned_switches.count = 0;
    l->counters = state_of(e, fragment)->first_counter;
    l->sites = state_of(e, fragment)->first_site;
    VECTOR_RESERVE(&l->op_of_label, l->function->block_count);
    read_exceptions(l);
    if (l->exit_labels.count)
        table_free(&l->exit_labels);
    if (l->function->checks_fork_on_entry && fragment->blocks[0] == 0 &&
        !(l->cfg->blocks[0].traits & BLOCK_SIGNS))
        add_inserted(l, OP_CHECK_FORK, l->cfg->blocks[0].address, e->counting.check_fork, 0);
    for (uint32_t position = 0; position < fragment->block_count; position++)
        lower_block(l, position);
    lower_out_of_line_calls(l);
    lower_out_of_line_cases(l);
    for (uint32_t position = 0; l->has_exceptions && position < fragment->block_count; position++)
        lower_landing_pads(l, origin_of(l->function, fragment->blocks[position]));
    lower_edge_blocks(l);
    add_op(l, OP_COPY, (struct code){0});
    l->ops.count--;
}

void lowering_free(struct lowering *l)
{
    VECTOR_FREE(&l->ops);
    VECTOR_FREE(&l->op_of_label);
    VECTOR_FREE(&l->edge_blocks);
    VECTOR_FREE(&l->planned_calls);
    VECTOR_FREE(&l->planned_switches);
    exceptions_free(&l->exceptions);
    table_free(&l->exit_labels);
    table_free(&l->pad_labels);
}
