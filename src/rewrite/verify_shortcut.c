/* The self-check of inlined calls and guessed targets. Inlined code stands for a place in the
 * callee together with a return address that has not been pushed yet. */
#include "rewrite/verify.h"

static bool is_plain_return(const struct program *program, uint64_t address)
{
    struct code code = program_code_at(program, address);
    struct insn insn = {0};
    if (code.size)
        program->arch->decode(code, &insn);
    return insn.kind == INSN_RETURN && program->arch->uses_frame &&
           !program->arch->uses_frame(code_before(code, insn.size));
}

/* A branch that cannot reach far is followed by a jump that can, and is checked with it. */
static bool is_branch_extension(const struct map_range *run, uint64_t address)
{
    return run->kind == RANGE_COPIED && address - run->address >= run->original_size;
}

static bool stands_in_callee(const struct checker *c, uint64_t address, uint64_t origin,
                             uint64_t return_to)
{
    const struct program *program = &c->v->rw->program;
    struct map_range run;
    origin = canonical_address(program, origin);
    if (!find_run(c, address, &run) || run.return_to != return_to)
        return is_plain_return(program, origin) && stands_for(c, address, return_to);
    if (!is_branch_extension(&run, address))
        return canonical_address(program, range_origin_of(&run, address)) == origin;
    struct insn jump;
    program->arch->decode(new_code_at(c, address), &jump);
    return jump.kind == INSN_JUMP && jump.target != address &&
           stands_in_callee(c, jump.target, origin, return_to);
}

uint64_t call_entered_at(const struct checker *c, const struct map_range *run, uint64_t address)
{
    const struct function *caller = function_at(&c->v->rw->program, run->return_to - 1);
    uint32_t index =
        caller && caller->graph ? block_holding(caller->graph, run->return_to - 1) : NO_BLOCK;
    const struct block *block = index == NO_BLOCK ? NULL : &caller->graph->blocks[index];
    bool enters = block && block->exit == EXIT_CALL && block_end(block) == run->return_to &&
                  stands_in_callee(c, address, block_target(block), run->return_to);
    return enters ? block_last(block) : NOWHERE;
}

static bool is_same_plain_insn(const struct arch *arch, struct code old_code,
                               const struct insn *old, struct code new_code, const struct insn *new)
{
    return old->kind == INSN_PLAIN && !arch->uses_frame(code_before(old_code, old->size)) &&
           is_same_insn(arch, old_code, old, new_code, new);
}

static bool is_right_in_callee(struct checker *c, const struct map_range *run, struct code new_code,
                               const struct insn *new)
{
    const struct program *program = &c->v->rw->program;
    uint64_t origin = range_origin_of(run, new_code.address), next = new_code.address + new->size,
             return_to = run->return_to;
    if (new->kind == INSN_JUMP)
        return stands_in_callee(c, new->target, origin, return_to);
    if (next >= c->piece->address + c->piece->size)
        return false;
    if (new->kind == INSN_NOP || new->kind == INSN_MARKER)
        return stands_in_callee(c, next, origin, return_to);
    if (new->kind == INSN_CALL)
        return stands_for(c, new->target, origin) && stands_for(c, next, return_to) &&
               check_landing_pad(c, next, return_to);
    struct code old_code = program_code_at(program, origin);
    struct insn old;
    if (old_code.size == 0)
        return false;
    program->arch->decode(old_code, &old);
    if (new->kind != INSN_BRANCH)
        return is_same_plain_insn(program->arch, old_code, &old, new_code, new) &&
               stands_in_callee(c, next, origin + old.size, return_to);
    bool is_inverted = new->condition != old.condition;
    return old.kind == INSN_BRANCH && (new->condition | 1) == (old.condition | 1) &&
           stands_in_callee(c, is_inverted ? next : new->target, old.target, return_to) &&
           stands_in_callee(c, is_inverted ? new->target : next, origin + old.size, return_to);
}

/* The indirect jump that is all that a stub does. Empty if it is no stub. */
static struct code jump_of_stub(const struct program *program, uint64_t address)
{
    if (!stub_slot_at(program, address))
        return (struct code){0};
    struct code code = program_code_at(program, address);
    struct insn insn;
    program->arch->decode(code, &insn);
    return insn.kind == INSN_MARKER ? code_from(code, insn.size) : code;
}

static bool is_right_guess(const struct checker *c, const struct map_range *run)
{
    const struct program *program = &c->v->rw->program;
    struct code transfer = code_before(program_code_at(program, run->origin), run->original_size);
    struct guess_test test;
    struct insn old;
    program->arch->decode(transfer, &old);
    if (old.kind == INSN_CALL)
        transfer = jump_of_stub(program, old.target);
    if (transfer.size == 0 ||
        !program->arch->read_guess(transfer, code_before(new_code_at(c, run->address), run->size),
                                   &test) ||
        (!test.is_relative && image_is_relocatable(&program->image)) ||
        !stands_for(c, test.if_unequal, run->origin))
        return false;
    uint64_t destination = origin_of(c, test.expected);
    return old.kind == INSN_INDIRECT_CALL || old.kind == INSN_CALL
               ? stands_in_callee(c, test.if_equal, destination, run->origin + old.size)
               : old.kind == INSN_INDIRECT_JUMP && stands_for(c, test.if_equal, destination);
}

bool check_shortcut(struct checker *c, const struct map_range *run)
{
    if (run->kind == RANGE_GUARD)
        return is_right_guess(c, run) ||
               report_fault(c, run->address, "a guessed target leads to another place");
    struct insn insn;
    for (uint64_t at = run->address; at < run->address + run->size && !is_branch_extension(run, at);
         at += insn.size) {
        c->v->rw->program.arch->decode(new_code_at(c, at), &insn);
        if (!is_right_in_callee(c, run, new_code_at(c, at), &insn))
            return report_fault(c, at, "inlined code differs from the callee");
    }
    return true;
}
