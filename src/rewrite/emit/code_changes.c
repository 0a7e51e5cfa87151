#include "rewrite/emit/code_changes.h"

#include "arch/last_insn.h"
#include "elf/address_map.h"

#include <inttypes.h>
#include <stdio.h>

struct collector {
    struct emitter *e;
    struct code_changes changes;
    struct table inlined_calls; /* by return address and callee */
    /* Of the fragment in hand. */
    struct table guarded; /* the size of each instruction that a guard has stood for */
    struct map_range previous;
    struct code_run last_run;
};

const char *name_for_copy(struct emitter *e, const struct fragment *original)
{
    if (original->name)
        return original->name;
    char made[32];
    int length = snprintf(made, sizeof made, "sub_%" PRIx64, original->address);
    return arena_string(&e->output->names, made, (size_t)length);
}

static struct named_code named_code_of(struct collector *c, const struct function *function)
{
    const struct fragment *part = function_part(c->e->binary, function, 0);
    return (struct named_code){{part->address, part->address + part->size},
                               name_for_copy(c->e, part)};
}

static void add_run(struct collector *c, struct code_run run)
{
    VECTOR_PUSH(&c->changes.map.runs, run);
    c->last_run = run;
}

/* Of the guards for one instruction and its copy behind them, control passes only the first every
 * time. The others do not continue a copied range. */
static bool is_stop(const struct collector *c, uint64_t instruction)
{
    bool continues = c->previous.kind == RANGE_COPIED &&
                     c->previous.origin + c->previous.original_size == instruction;
    return continues || table_find(&c->guarded, instruction) == NO_INDEX;
}

static struct code_run run_of(struct collector *c, const struct map_range *range)
{
    struct code_run run = {range->origin, range->address, 1, range->size, RUN_BEFORE, false};
    if (range->kind == RANGE_ADDED || range->original_size == 0)
        return run;
    run.original_size = range->original_size;
    run.kind = range->kind == RANGE_COPIED ? RUN_COPIED : RUN_BEFORE;
    run.is_stop = is_stop(c, range->origin);
    if (range->kind == RANGE_GUARD)
        table_intern(&c->guarded, range->origin, range->original_size);
    return run;
}

static enum insn_kind last_kind_of(const struct collector *c, const struct map_range *range)
{
    return last_insn_kind(
        c->e->binary->arch,
        (struct code){extension_bytes(c->e->output, range->address), range->address, range->size});
}

static uint64_t call_before(const struct collector *c, uint64_t return_address)
{
    const struct plan *plan = c->e->plan;
    const struct planned_function *caller =
        planned(plan, function_at(plan->binary, return_address - 1));
    uint32_t block = caller ? block_holding(caller->cfg, return_address - 1) : NO_BLOCK;
    return block == NO_BLOCK ? return_address - 1 : block_last(&caller->cfg->blocks[block]);
}

/* The code counts twice: as the call for the caller, and as its origin for the callee. A real call
 * counts only for the caller, as the callee then has a frame. */
static void add_inlined_range(struct collector *c, const struct map_range *range)
{
    const struct binary *binary = c->e->binary;
    enum insn_kind added = range->kind == RANGE_ADDED ? last_kind_of(c, range) : INSN_PLAIN;
    const struct function *callee = function_at(binary, range->origin);
    uint64_t call = call_before(c, range->return_to);
    struct code_run run = run_of(c, range);
    /* A callee that has no instruction to copy is represented by a no-op. */
    bool is_entry = callee && range->origin == function_address(binary, callee) &&
                    c->previous.return_to != range->return_to;
    run.is_stop |= added == INSN_NOP && is_entry;
    bool is_start = added == INSN_CALL ? c->previous.return_to != range->return_to &&
                                             c->previous.kind == RANGE_COPIED &&
                                             c->previous.origin + c->previous.original_size == call
                                       : is_entry && run.is_stop;
    add_run(c, (struct code_run){call, range->address, (uint32_t)(range->return_to - call),
                                 range->size, added == INSN_CALL ? RUN_CALL : RUN_DURING,
                                 is_start && is_stop(c, call)});
    if (added == INSN_CALL || !callee)
        return;
    uint64_t key = (range->return_to - binary->image.start) << 32 | function_index(binary, callee);
    uint32_t next = (uint32_t)c->changes.inlined_calls.count;
    uint32_t index = run.is_stop ? table_intern(&c->inlined_calls, key, next)
                                 : table_find(&c->inlined_calls, key);
    if (index == next)
        VECTOR_PUSH(&c->changes.inlined_calls,
                    (struct inlined_call){call, .callee = named_code_of(c, callee)});
    if (index != NO_INDEX)
        VECTOR_PUSH(&c->changes.inlined_calls.items[index].map.runs, run);
}

/* Added code has the state of the place that it leads to. If that is in another function, it
 * belongs to the instruction before it. In front of a function's entry it belongs to nothing, so
 * that debuggers find the prologue where they expect it. */
static void add_range(struct collector *c, const struct function *function,
                      const struct map_range *range)
{
    struct code_run run = run_of(c, range);
    uint32_t guarded = table_find(&c->guarded, run.original);
    /* What follows a guarded instruction runs every time again. */
    if (run.kind == RUN_COPIED && !run.is_stop &&
        guarded < MINIMUM(run.original_size, run.copy_size)) {
        add_run(c, (struct code_run){run.original, run.copy, guarded, guarded, RUN_COPIED, false});
        run = (struct code_run){
            run.original + guarded,  run.copy + guarded, run.original_size - guarded,
            run.copy_size - guarded, RUN_COPIED,         true};
    }
    uint64_t entry = function_address(c->e->binary, function);
    if (!run.is_stop && function_at(c->e->binary, range->origin) != function) {
        run.original = c->last_run.original;
        if (c->last_run.kind == RUN_COPIED)
            run.original += c->last_run.original_size - 1;
        run.kind = RUN_DURING;
    }
    if (run.is_stop || c->last_run.copy_size || (run.original && run.original != entry))
        add_run(c, run);
}

static void add_fragment_runs(struct collector *c, const struct output_fragment *fragment)
{
    struct bytes ranges = state_of(c->e, fragment)->map_ranges;
    struct cursor in = cursor_make(ranges.data, ranges.size);
    c->previous = (struct map_range){.address = fragment_address(c->e, fragment)};
    c->last_run = (struct code_run){0};
    table_free(&c->guarded);
    for (struct map_range range; unpack_range_after(&in, &c->previous, &range); c->previous = range)
        if (range.size && range.return_to)
            add_inlined_range(c, &range);
        else if (range.size)
            add_range(c, fragment->function->cfg->function, &range);
}

static void add_destinations(struct collector *c, const struct cfg *cfg)
{
    for (const struct block *block = cfg->blocks; block < cfg->blocks + cfg->block_count; block++) {
        if (block->exit != EXIT_CALL && !(block_jumps(block) && block->taken == NO_BLOCK))
            continue;
        uint64_t copy =
            entry_destination(&c->e->placed, block->target_fragment, block_target(block));
        const struct function *callee = function_at(c->e->binary, block_target(block));
        if (copy != block_target(block))
            VECTOR_PUSH(&c->changes.destinations,
                        (struct call_destination){
                            block_end(block), copy,
                            callee ? function_part(c->e->binary, callee, 0)->name : NULL});
    }
}

static void add_functions(struct collector *c)
{
    const struct plan *plan = c->e->plan;
    for (size_t i = 0; i < plan->members.count; i++) {
        const struct planned_function *function = &plan->functions[plan->members.items[i]];
        const struct planned_function *kept = representative(plan, function);
        if (!function->cfg || kept->fragment_count == 0)
            continue;
        struct named_code code = named_code_of(c, function->cfg->function);
        if (kept != function) {
            VECTOR_PUSH(&c->changes.folded,
                        (struct folded_function){planned_address(kept), code.range});
        } else {
            VECTOR_PUSH(&c->changes.functions, code);
            add_destinations(c, function->cfg);
        }
    }
}

struct code_changes collect_code_changes(struct emitter *e)
{
    const struct arch *arch = e->binary->arch;
    struct collector c = {e, .changes.frame_registers =
                                 1ULL << arch->stack_column | 1ULL << arch->pc_column};
    for (size_t i = 0; i < e->plan->fragments.count; i++)
        add_fragment_runs(&c, e->plan->fragments.items[i]);
    for (size_t i = 0; i < e->plan->patches.count; i++) {
        const struct patch *patch = &e->plan->patches.items[i];
        VECTOR_PUSH(&c.changes.map.patches,
                    (struct address_range){patch->address, patch->address + patch->size});
    }
    add_functions(&c);
    table_free(&c.inlined_calls);
    table_free(&c.guarded);
    code_changes_finish(&c.changes);
    return c.changes;
}
