/* The self-check of instructions and jump tables. */
#include "base/sort.h"
#include "rewrite/verify.h"

enum { STEP_LIMIT = 1 << 16 };

#define SPINNING (UINT64_MAX - 1)

static bool does_nothing(const struct insn *insn)
{
    return insn->kind == INSN_NOP || insn->kind == INSN_MARKER;
}

uint64_t canonical_address(const struct program *program, uint64_t address)
{
    for (unsigned step = 0; step < STEP_LIMIT; step++) {
        struct function *function = function_at(program, address);
        if (function && function->folded_into)
            address += function_address(program, representative(program, function)) -
                       function_address(program, function);
        struct code code = program_code_at(program, address);
        if (code.size == 0)
            return address;
        struct insn insn;
        program->arch->decode(code, &insn);
        if (insn.kind != INSN_JUMP && !does_nothing(&insn))
            return address;
        address = insn.kind == INSN_JUMP ? insn.target : address + insn.size;
    }
    return SPINNING;
}

bool find_run(const struct checker *c, uint64_t address, struct map_range *run)
{
    size_t count = COUNT_BELOW(c->runs.items, c->runs.count, address + 1);
    if (count && address - c->runs.items[count - 1].address < c->runs.items[count - 1].size) {
        *run = c->runs.items[count - 1];
        return true;
    }
    const u64_vector *starts = &c->v->piece_addresses;
    count = COUNT_BELOW(starts->items, starts->count, address + 1);
    if (count == 0)
        return false;
    const struct piece *piece = c->v->rw->pieces.items[count - 1];
    struct cursor in = cursor_make(piece->runs.data, piece->runs.size);
    for (*run = (struct map_range){.address = piece->address}; unpack_range(&in, run);)
        if (address - run->address < run->size)
            return true;
    return false;
}

struct code new_code_at(const struct checker *c, uint64_t address)
{
    return code_from(c->v->new_code, address - c->v->new_code.address);
}

static uint64_t origin_in_run(const struct checker *c, const struct map_range *run,
                              uint64_t address);

static bool is_in_island(const struct rewrite *rw, uint64_t address)
{
    size_t count = COUNT_BELOW(rw->islands.items, rw->islands.count, address + 1);
    return count &&
           address - rw->islands.items[count - 1].address < rw->islands.items[count - 1].size;
}

static uint64_t past_islands(const struct checker *c, uint64_t address)
{
    const struct arch *arch = c->v->rw->program.arch;
    for (unsigned step = 0; is_in_island(c->v->rw, address); step++) {
        struct code code = new_code_at(c, address);
        struct insn insn;
        arch->decode(code, &insn);
        address = insn.target;
        if (step == STEP_LIMIT ||
            (insn.kind != INSN_JUMP && !arch->short_reach->read_distant_jump(code, &address)))
            return NOWHERE;
    }
    return address;
}

uint64_t origin_of(const struct checker *c, uint64_t address)
{
    address = past_islands(c, address);
    if (address - c->v->new_code.address >= c->v->new_code.size)
        return bitmap_test(&c->v->inside_patches, address) ? NOWHERE : address;
    struct map_range run;
    return find_run(c, address, &run) ? origin_in_run(c, &run, address) : NOWHERE;
}

static uint64_t origin_in_run(const struct checker *c, const struct map_range *run,
                              uint64_t address)
{
    uint64_t offset = address - run->address;
    if (run->return_to)
        return call_entered_at(c, run, address);
    if (run->kind == RANGE_ADDED || offset == 0)
        return run->origin;
    if (run->kind == RANGE_COPIED && offset < run->original_size)
        return run->origin + offset;
    /* A branch that cannot reach far is followed by jumps that can. */
    struct insn insn;
    c->v->rw->program.arch->decode(new_code_at(c, address), &insn);
    bool is_onward =
        insn.kind == INSN_JUMP && insn.target - run->address - offset > run->size - offset - 1;
    return is_onward ? origin_of(c, insn.target) : NOWHERE;
}

static bool are_equivalent(const struct checker *c, uint64_t a, uint64_t b)
{
    const struct program *program = &c->v->rw->program;
    return a == b ||
           (a != NOWHERE && canonical_address(program, a) == canonical_address(program, b));
}

bool stands_for(const struct checker *c, uint64_t address, uint64_t original)
{
    const struct program *program = &c->v->rw->program;
    uint64_t origin = origin_of(c, address);
    return are_equivalent(c, origin, original) ||
           (is_in_island(c->v->rw, address) &&
            origin == stub_slot_at(program, canonical_address(program, original)));
}

/* `address` is just after an instruction of `run`. */
static bool continues_at(const struct checker *c, const struct map_range *run, uint64_t address,
                         uint64_t original)
{
    if (address >= c->piece->address + c->piece->size)
        return false;
    return are_equivalent(
        c, origin_in_run(c, address < run->address + run->size ? run : run + 1, address), original);
}

static bool is_relative(const struct insn *insn)
{
    return insn->reference >= REFERENCE_ADDRESS;
}

bool is_same_insn(const struct arch *arch, struct code old_code, const struct insn *old,
                  struct code new_code, const struct insn *new)
{
    if (!is_relative(old))
        return new->size == old->size &&memcmp(old_code.bytes, new_code.bytes, old->size) == 0;
    return is_relative(new) && new->target == old->target &&
           arch->same_but_for_distance(code_before(old_code, old->size),
                                       code_before(new_code, new->size));
}

/* A call may go through the word that its original callee only jumps through. */
static bool bypasses_stub(const struct checker *c, const struct insn *new, uint64_t stub)
{
    const struct program *program = &c->v->rw->program;
    return new->reference == REFERENCE_ACCESS &&stub_slot_at(program, stub) == new->target;
}

static const char *compare_transfer(const struct checker *c, const struct map_range *run,
                                    struct code new_code, const struct insn *new,
                                    const struct insn *old, uint64_t old_next)
{
    uint64_t new_next = new_code.address + new->size;
    if (old->kind == INSN_JUMP)
        return new->kind == INSN_INDIRECT_JUMP &&bypasses_stub(c, new, old->target)
                   ? NULL
                   : "a jump was replaced";
    if (old->kind == INSN_CALL) {
        bool is_same = new->kind == INSN_CALL
                           ? stands_for(c, new->target, old->target)
                           : new->kind == INSN_INDIRECT_CALL &&bypasses_stub(c, new, old->target);
        if (!is_same)
            return "a call has another target";
        return continues_at(c, run, new_next, old_next) ? NULL : "a call returns to another place";
    }
    if (new->kind != INSN_BRANCH || (new->condition | 1) != (old->condition | 1))
        return "a branch has another condition";
    bool is_inverted = new->condition != old->condition;
    if (!stands_for(c, new->target, is_inverted ? old_next : old->target) ||
        !continues_at(c, run, new_next, is_inverted ? old->target : old_next))
        return "a branch has another target";
    return NULL;
}

static const char *compare_insn(struct checker *c, const struct map_range *run,
                                struct code new_code, const struct insn *new, struct code old_code)
{
    const struct arch *arch = c->v->rw->program.arch;
    uint64_t new_next = new_code.address + new->size;
    if (new->kind == INSN_JUMP)
        return stands_for(c, new->target, old_code.address) ? NULL : "a jump has another target";
    struct insn old;
    arch->decode(old_code, &old);
    uint64_t old_next = old_code.address + old.size;
    /* Stepping over the original's too keeps a long row of nops from being walked once for each. */
    if (does_nothing(new))
        return continues_at(c, run, new_next, does_nothing(&old) ? old_next : old_code.address)
                   ? NULL
                   : "an instruction is missing";
    if ((old.kind == INSN_CALL || old.kind == INSN_INDIRECT_CALL) &&
        !check_landing_pad(c, new_next, old_next))
        return "an exception would land in another place";
    if (insn_is_direct(&old))
        return compare_transfer(c, run, new_code, new, &old, old_next);
    uint64_t run_end = run->address + run->size;
    if (is_relative(&old) && old_next == run->origin + run->original_size && new_next < run_end) {
        if (!arch->is_expansion ||
            !arch->is_expansion(old_code, code_before(new_code, run_end - new_code.address)))
            return "an instruction differs";
        return continues_at(c, run, run_end, old_next) ? NULL : "the next instruction differs";
    }
    if (!is_same_insn(arch, old_code, &old, new_code, new) || old.kind >= INSN_UNMOVABLE)
        return "an instruction differs";
    bool goes_on = old.kind != INSN_RETURN && old.kind != INSN_INDIRECT_JUMP;
    return !goes_on || continues_at(c, run, new_next, old_next) ? NULL
                                                                : "the next instruction differs";
}

static bool check_copied(struct checker *c, const struct map_range *run, struct code old_code)
{
    const struct arch *arch = c->v->rw->program.arch;
    uint32_t limit = MINIMUM(run->size, run->original_size);
    struct code new_code = new_code_at(c, run->address);
    if (old_code.size < run->original_size)
        return report_fault(c, run->address, "the original is missing");
    struct insn new;
    for (uint32_t offset = 0, plain_from = 0; offset < limit; offset += new.size) {
        arch->decode(code_from(new_code, offset), &new);
        /* Most instructions only have to be the same bytes, so those are compared a stretch at a
         * time. */
        if (new.kind == INSN_PLAIN && !is_relative(&new) && offset + new.size < limit)
            continue;
        const char *fault = memcmp(old_code.bytes + plain_from, new_code.bytes + plain_from,
                                   offset - plain_from) != 0
                                ? "an instruction differs"
                                : compare_insn(c, run, code_from(new_code, offset), &new,
                                               code_from(old_code, offset));
        if (fault)
            return report_fault(c, run->address + offset, fault);
        plain_from = offset + new.size;
    }
    return true;
}

static bool is_for_counting(const struct checker *c, const struct map_range *run,
                            const struct insn *insn)
{
    const struct rewrite *rw = c->v->rw;
    if (!rw->is_counting || insn->kind > INSN_CALL)
        return false;
    if (insn->kind == INSN_BRANCH) /* an atomic increment tries again */
        return insn->target - run->address < run->size;
    uint64_t callee = insn->kind == INSN_CALL ? past_islands(c, insn->target) : 0;
    return insn->kind != INSN_CALL || callee == rw->counting.probe ||
           callee == rw->counting.check_fork || callee == rw->counting.check_fork_after_call ||
           callee == rw->counting.before_system_call;
}

static bool check_added(struct checker *c, const struct map_range *run)
{
    struct insn insn = {0};
    uint64_t at = run->address;
    for (; at < run->address + run->size; at += insn.size) {
        c->v->rw->program.arch->decode(new_code_at(c, at), &insn);
        if (insn.kind == INSN_JUMP ? !stands_for(c, insn.target, run->origin)
                                   : !does_nothing(&insn) && !is_for_counting(c, run, &insn))
            return report_fault(c, at, "added code does more than it should");
    }
    return (at == run->address + run->size &&
            (insn.kind == INSN_JUMP || continues_at(c, run, at, run->origin))) ||
           report_fault(c, run->address, "added code leads to another place");
}

static uint64_t entry_target(const struct image *image, uint64_t copy, uint32_t index,
                             const struct jump_table *table)
{
    struct table_format format = table->new_format;
    struct cursor in = image_bytes_at(image, copy + (uint64_t)index * format.entry_size);
    uint64_t entry = format.entry_size == 8 ? cursor_u64(&in) : cursor_u32(&in);
    if (format.is_signed)
        entry = (uint64_t)sign_extend(entry, format.entry_size * 8U);
    uint64_t anchor = format.anchor == ANCHOR_TABLE   ? table->address
                      : format.anchor == ANCHOR_LABEL ? table->label
                      : format.anchor == ANCHOR_COPY  ? copy
                                                      : 0;
    return in.failed ? NOWHERE : anchor + (entry << format.shift);
}

static bool check_table_load(struct checker *c, const struct map_range *run, struct code old_code)
{
    const struct graph *graph = c->function->graph;
    uint32_t block = block_holding(graph, run->origin);
    struct table_load load;
    if (block == NO_BLOCK || graph->blocks[block].exit != EXIT_TABLE ||
        !c->v->rw->program.arch->read_table_load(
            &graph->dispatches[graph->blocks[block].taken].jump,
            code_before(old_code, run->original_size),
            code_before(new_code_at(c, run->address), run->size), &load))
        return report_fault(c, run->address, "a jump table is read in another way");
    const struct jump_table *table = block_table(graph, &graph->blocks[block]);
    bool needs_guard = graph->dispatches[graph->blocks[block].taken].needs_guard;
    if ((load.limit != 0) != needs_guard || load.limit > table->count ||
        (needs_guard && !stands_for(c, load.beyond_limit, run->origin)))
        return report_fault(c, run->address, "a jump table is not guarded");
    for (uint32_t i = 0; i < table->count; i++) {
        uint64_t target = entry_target(&c->v->output, load.table, i, table);
        if (target != table->entries[i].address &&
            !stands_for(c, target, table->entries[i].address))
            return report_fault(c, run->address, "a jump table has another target");
    }
    bool is_jump = run->origin + run->original_size == block_end(&graph->blocks[block]);
    return is_jump ||
           continues_at(c, run, run->address + run->size, run->origin + run->original_size) ||
           report_fault(c, run->address, "the next instruction differs");
}

bool check_instructions(struct checker *c, const struct map_range *first,
                        const struct map_range *end)
{
    struct code segment = {0};
    for (const struct map_range *run = first; run < end; run++) {
        bool is_shortcut = run->return_to || run->kind == RANGE_GUARD;
        if (is_shortcut || run->kind == RANGE_ADDED) {
            if (!(is_shortcut ? check_shortcut : check_added)(c, run))
                return false;
            continue;
        }
        if (run->origin - segment.address >= segment.size)
            segment = program_code_at(&c->v->rw->program, run->origin);
        struct code old_code = code_from(segment, run->origin - segment.address);
        if (!(run->kind == RANGE_COPIED ? check_copied : check_table_load)(c, run, old_code))
            return false;
    }
    return true;
}
