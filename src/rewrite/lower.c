#include "rewrite/lower.h"

#include "base/sort.h"

enum { LOOP_ALIGNMENT = 32, LOOP_PADDING_LIMIT = 24 };

struct op *add_op(struct lowering *l, enum op_kind kind, struct code original)
{
    VECTOR_PUSH(&l->ops, (struct op){.kind = (uint8_t)kind,
                                     .origin = original.address,
                                     .code = original.bytes,
                                     .size = (uint32_t)original.size,
                                     .return_to = l->return_to,
                                     .label = NO_INDEX});
    return &VECTOR_LAST(&l->ops);
}

struct op *add_extra(struct lowering *l, enum op_kind kind, uint64_t origin, uint64_t target,
                     unsigned options)
{
    struct op *op = add_op(l, kind, (struct code){.address = origin});
    op->target = target;
    op->options = (uint8_t)(options | OPTION_ADDED);
    return op;
}

static uint64_t take_counter(struct lowering *l)
{
    return l->rw->counting.counters + 8ULL * l->counters++;
}

static void add_count(struct lowering *l, uint64_t origin, uint64_t counter, uint8_t live_flags)
{
    /* A store between the two could make the exclusive store fail for ever. */
    if (live_flags & FLAG_EXCLUSIVE)
        return;
    add_extra(l, OP_COUNT, origin, counter,
              (live_flags & l->rw->program.arch->counter_flags ? OPTION_KEEP_FLAGS : 0) |
                  (l->rw->settings->counts_atomically ? OPTION_ATOMIC : 0));
}

static bool is_in_piece(const struct lowering *l, uint32_t block)
{
    const struct copy *copy = l->piece->function->copy;
    return block != NO_BLOCK && copy->piece_of[block] == l->piece - copy->pieces;
}

static struct stub edge_stub(const struct lowering *l, const struct block *block, bool is_taken)
{
    uint32_t successor = is_taken ? block->taken : block->next;
    struct stub stub = {.origin = is_taken ? block_target(block) : block_end(block),
                        .label = NO_INDEX};
    if (is_in_piece(l, successor))
        stub.label = successor;
    else if (l->has_addresses)
        stub.target = edge_destination(&l->rw->program, l->piece->function, block, is_taken);
    return stub;
}

static struct stub block_stub(const struct lowering *l, uint64_t address, uint32_t block)
{
    struct stub stub = {.origin = address, .target = address, .label = NO_INDEX};
    stub.has_marker =
        block != NO_BLOCK && (l->graph->blocks[block].traits & (BLOCK_HAS_MARKER | BLOCK_SIGNS));
    if (is_in_piece(l, block))
        stub.label = block;
    else if (l->has_addresses && is_copied(l->piece->function, block))
        stub.target = copy_address(l->piece->function->copy, block);
    return stub;
}

static uint32_t add_stub(struct lowering *l, struct stub stub)
{
    VECTOR_PUSH(&l->stubs, stub);
    return l->graph->block_count + (uint32_t)l->stubs.count - 1;
}

static void aim(const struct lowering *l, struct op *op, struct stub at)
{
    op->label = at.label;
    op->target = at.target;
    op->form = at.label == NO_INDEX ? l->rw->program.arch->outward_form : 0;
}

/* A branch of short reach leaves the piece by way of a jump, which keeps it untaken where it was.
 */
static void aim_branch(struct lowering *l, struct op *op, struct stub at)
{
    if (at.label == NO_INDEX && l->rw->program.arch->short_reach) {
        uint32_t fresh = l->graph->block_count + (uint32_t)l->stubs.count;
        uint32_t label = table_intern(&l->exit_labels, at.origin, fresh);
        at = (struct stub){.label = label == fresh ? add_stub(l, at) : label};
    }
    aim(l, op, at);
}

void lower_instructions_of(struct lowering *l, const struct function *function,
                           const struct block *block, uint32_t start, uint32_t end)
{
    struct code code = block_code(&l->rw->program, function, block);
    const struct arch *arch = l->rw->program.arch;
    for (uint32_t i = block->first_fixup; i <= block[1].first_fixup && start < end; i++) {
        uint32_t fixup = i < block[1].first_fixup ? MINIMUM(function->graph->fixups[i], end) : end;
        if (fixup < start)
            continue;
        if (fixup > start)
            add_op(l, OP_COPY, code_before(code_from(code, start), fixup - start));
        if (fixup == end)
            return;
        const struct fragment *fragment =
            function_part(&l->rw->program, function, block_part(block));
        struct code rest = code_from(code, fixup);
        rest.size = fragment->address + fragment->size - rest.address;
        struct insn insn;
        arch->decode(rest, &insn);
        if (insn.kind != INSN_NOP)
            add_op(l, OP_RELOCATE, code_before(rest, insn.size))->target = insn.target;
        start = fixup + insn.size;
    }
}

static void add_table_stubs(struct lowering *l, const struct block *block)
{
    const struct jump_table *table = block_table(l->graph, block);
    for (uint32_t i = 0; i < table->block_count; i++) {
        const struct block *target = &l->graph->blocks[table->blocks[i]];
        struct stub stub = block_stub(l, target->address, table->blocks[i]);
        stub.counter = take_counter(l);
        stub.live_flags = target->flags_live;
        stub.offset = &l->piece->function->copy->stub_offsets[block->taken][i];
        add_stub(l, stub);
    }
}

static void lower_dispatch(struct lowering *l, const struct block *block, struct code code,
                           uint32_t start)
{
    const struct dispatch *dispatch = &l->graph->dispatches[block->taken];
    uint32_t load = (uint32_t)(dispatch->jump.load_address - block->address);
    lower_instructions_of(l, l->piece->function, block, start, load);
    if (dispatch->needs_guard) {
        uint64_t original = dispatch->jump.load_address;
        struct op *guard = add_extra(l, OP_TABLE_GUARD, original, 0, 0);
        guard->code = code.bytes + load;
        guard->jump = &dispatch->jump;
        guard->value = block_table(l->graph, block)->count;
        aim_branch(l, guard, (struct stub){original, original, .label = NO_INDEX});
    }
    struct op *op =
        add_op(l, OP_TABLE_LOAD, code_before(code_from(code, load), dispatch->jump.load_size));
    op->jump = &dispatch->jump;
    op->target = l->piece->function->copy
                     ->table_addresses[l->rw->is_counting ? block->taken : dispatch->table];
    lower_instructions_of(l, l->piece->function, block, load + dispatch->jump.load_size,
                          block->size);
    if (l->rw->is_counting)
        add_table_stubs(l, block);
}

static void add_probe(struct lowering *l, struct code transfer)
{
    struct op *op = add_op(l, OP_PROBE, transfer);
    op->options = OPTION_ADDED;
    op->target = l->rw->counting.probe;
    op->value = l->rw->counting.sites + 16 * l->sites++;
}

uint64_t bypassed_slot(const struct rewrite *rw, const struct piece *piece,
                       const struct block *block)
{
    const struct program *program = &rw->program;
    bool is_call =
        block->exit == EXIT_CALL || (block->exit == EXIT_JUMP && block->taken == NO_BLOCK);
    if (!is_call || !program->arch->calls_through_slots || rw->is_counting ||
        rw->settings->keeps_slots || piece->tier == TIER_COLD ||
        (block->target_fragment != NO_INDEX &&
         program->fragments.items[block->target_fragment].reason != REASON_STUB))
        return 0;
    return stub_slot_at(program, block_target(block));
}

static void lower_call(struct lowering *l, const struct block *block, struct code call)
{
    uint64_t slot = bypassed_slot(l->rw, l->piece, block);
    struct op *op = add_op(l, slot ? OP_CALL_SLOT : OP_CALL, call);
    op->form = l->rw->program.arch->outward_form;
    if (l->has_addresses)
        op->target =
            slot ? slot
                 : entry_destination(&l->rw->program, block->target_fragment, block_target(block));
}

static void lower_jump(struct lowering *l, const struct block *block, struct code jump,
                       bool is_needed)
{
    uint64_t slot = bypassed_slot(l->rw, l->piece, block);
    if (slot)
        add_op(l, OP_JUMP_SLOT, jump)->target = slot;
    else if (is_needed)
        aim(l, add_op(l, OP_JUMP, jump), edge_stub(l, block, true));
    else if (l->rw->keeps_lines)
        add_op(l, OP_NOP, jump);
}

static void count_edge(struct lowering *l, const struct block *block, bool is_taken,
                       uint64_t origin)
{
    uint8_t live = flags_live_after(&l->rw->program, l->graph, block, is_taken);
    add_count(l, origin, take_counter(l), live);
}

static bool has_shortcut(const struct lowering *l, uint32_t block)
{
    return l->piece->function->flow && l->piece->function->flow[block].shortcut;
}

static void lower_exit(struct lowering *l, uint32_t place, const struct block *block,
                       struct code last)
{
    uint8_t marks = l->piece->placements[place].marks;
    struct exit_plan plan = plan_exit(&l->rw->program, l->piece, place);
    if (block->exit == EXIT_JUMP) {
        if (marks & PLACE_COUNT_TAKEN)
            count_edge(l, block, true, last.address);
        lower_jump(l, block, last, plan.needs_jump);
        return;
    }
    if (has_shortcut(l, l->piece->placements[place].block))
        lower_shortcut(l, l->piece->placements[place].block);
    else if (block->exit == EXIT_CALL)
        lower_call(l, block, last);
    if (block->exit == EXIT_BRANCH) {
        struct stub target = edge_stub(l, block, !plan.is_inverted);
        if (marks & PLACE_COUNT_TAKEN) {
            target.counter = take_counter(l);
            target.live_flags = flags_live_after(&l->rw->program, l->graph, block, true);
            target = (struct stub){.label = add_stub(l, target)};
        }
        struct op *branch = add_op(l, OP_BRANCH, last);
        branch->options = plan.is_inverted ? OPTION_INVERTED : 0;
        aim_branch(l, branch, target);
    }
    /* longjmp comes back with an indirect jump. */
    if (block_calls(block) && block->next != NO_BLOCK &&
        (l->graph->blocks[block->next].traits & BLOCK_HAS_MARKER))
        add_extra(l, OP_MARKER, block_end(block), 0, 0);
    if ((marks & PLACE_CHECK_FORK) && block->exit == EXIT_SYSTEM_CALL)
        add_extra(l, OP_CHECK_FORK, block_end(block), l->rw->counting.check_fork, 0);
    else if (marks & PLACE_CHECK_FORK)
        add_extra(l, OP_CHECK_FORK, block_end(block), l->rw->counting.check_fork_after_call,
                  OPTION_AFTER_CALL);
    if (marks & PLACE_COUNT_NEXT)
        count_edge(l, block, false, block_end(block));
    if (plan.needs_jump) {
        struct stub target = edge_stub(l, block, plan.jump_is_taken_edge);
        aim(l, add_extra(l, OP_JUMP, target.origin, 0, 0), target);
    }
}

/* A patch lies after a signing instruction and leads to after its copy, so that comes before all
 * that is added to the block. Returns its size. */
static uint32_t lower_signing(struct lowering *l, uint32_t block, struct code code)
{
    if (!(l->graph->blocks[block].traits & BLOCK_SIGNS))
        return 0;
    uint32_t size = l->rw->program.arch->insn_alignment;
    add_op(l, OP_COPY, code_before(code, size));
    if (block == 0 && l->piece->function->copy->checks_fork_on_entry)
        add_extra(l, OP_CHECK_FORK, code.address + size, l->rw->counting.check_fork, 0);
    return size;
}

static void lower_block(struct lowering *l, uint32_t place)
{
    const struct placement *placement = &l->piece->placements[place];
    const struct block *block = &l->graph->blocks[placement->block];
    struct code code = block_code(&l->rw->program, l->piece->function, block);
    if (placement->marks & PLACE_ALIGN) {
        struct op *align = add_extra(l, OP_ALIGN, block->address, 0, 0);
        align->value = LOOP_ALIGNMENT;
        align->size = LOOP_PADDING_LIMIT;
    }
    if (!(placement->marks & PLACE_REPEAT))
        l->op_of_label.items[placement->block] = (uint32_t)l->ops.count;
    uint32_t start = lower_signing(l, placement->block, code);
    if (placement->marks & PLACE_COUNT_BLOCK) {
        if (block->traits & BLOCK_HAS_MARKER)
            add_extra(l, OP_MARKER, block->address, 0, 0);
        add_count(l, block->address + start, take_counter(l), block->flags_live);
    }
    uint32_t last = block->size - block->last_size;
    if (l->rw->is_counting && block_is_probed(l->graph, block)) {
        lower_instructions_of(l, l->piece->function, block, start, last);
        add_probe(l, code_from(code, last));
        lower_instructions_of(l, l->piece->function, block, last, block->size);
    } else if (block->exit == EXIT_SYSTEM_CALL && (placement->marks & PLACE_CHECK_FORK)) {
        lower_instructions_of(l, l->piece->function, block, start, last);
        add_extra(l, OP_CHECK_FORK, block->address + last, l->rw->counting.before_system_call, 0);
        lower_instructions_of(l, l->piece->function, block, last, block->size);
    } else if (block->exit == EXIT_TABLE) {
        lower_dispatch(l, block, code, start);
    } else {
        bool is_last_replaced =
            block_jumps(block) || block->exit == EXIT_CALL || has_shortcut(l, placement->block);
        lower_instructions_of(l, l->piece->function, block, start,
                              is_last_replaced ? last : block->size);
    }
    lower_exit(l, place, block, code_from(code, last));
}

/* A landing pad has to lie in the piece, and not at its start, as offset 0 means that there is
 * none. */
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
        uint32_t pad_block = block_at(l->graph, pad);
        bool is_usable = is_in_piece(l, pad_block) &&
                         l->op_of_label.items[pad_block] > (l->ops.items[0].kind == OP_ALIGN);
        table_intern(&l->pad_labels, pad,
                     is_usable ? pad_block : add_stub(l, block_stub(l, pad, pad_block)));
    }
}

static void read_exceptions(struct lowering *l)
{
    const struct program *program = &l->rw->program;
    const struct fde *fde =
        fragment_fde(program, function_part(program, l->piece->function, l->piece->part));
    l->has_exceptions = fde && fde->lsda &&
                        exceptions_read(&l->exceptions, image_bytes_at(&program->image, fde->lsda),
                                        fde->lsda, fde->start);
    if (l->pad_labels.count)
        table_free(&l->pad_labels);
}

static void lower_stubs(struct lowering *l)
{
    VECTOR_RESERVE(&l->op_of_label, l->graph->block_count + l->stubs.count);
    for (size_t i = 0; i < l->stubs.count; i++) {
        const struct stub *stub = &l->stubs.items[i];
        if (stub->is_only_label)
            continue;
        l->op_of_label.items[l->graph->block_count + i] = (uint32_t)l->ops.count;
        if (stub->has_marker)
            add_extra(l, OP_MARKER, stub->origin, 0, 0);
        if (stub->counter)
            add_count(l, stub->origin, stub->counter, stub->live_flags);
        aim(l, add_extra(l, OP_JUMP, stub->origin, 0, 0), *stub);
    }
}

void lower_piece(struct lowering *l, const struct rewrite *rw, const struct piece *piece,
                 bool has_addresses)
{
    l->rw = rw;
    l->piece = piece;
    l->graph = piece->function->graph;
    l->has_addresses = has_addresses;
    l->ops.count = l->stubs.count = l->shortcut_sites.count = 0;
    l->counters = piece->first_counter;
    l->sites = piece->first_site;
    VECTOR_RESERVE(&l->op_of_label, l->graph->block_count);
    read_exceptions(l);
    if (l->exit_labels.count)
        table_free(&l->exit_labels);
    if (piece->function->copy->checks_fork_on_entry && piece->placements[0].block == 0 &&
        !(l->graph->blocks[0].traits & BLOCK_SIGNS))
        add_extra(l, OP_CHECK_FORK, l->graph->blocks[0].address, rw->counting.check_fork, 0);
    for (uint32_t place = 0; place < piece->placement_count; place++)
        lower_block(l, place);
    lower_shortcut_ends(l);
    for (uint32_t place = 0; l->has_exceptions && place < piece->placement_count; place++)
        lower_landing_pads(l, &l->graph->blocks[piece->placements[place].block]);
    lower_stubs(l);
    add_op(l, OP_COPY, (struct code){0});
    l->ops.count--;
}

void lowering_free(struct lowering *l)
{
    VECTOR_FREE(&l->ops);
    VECTOR_FREE(&l->op_of_label);
    VECTOR_FREE(&l->stubs);
    VECTOR_FREE(&l->shortcut_sites);
    exceptions_free(&l->exceptions);
    table_free(&l->exit_labels);
    table_free(&l->pad_labels);
}
