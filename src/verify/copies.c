/* Rule 1: each copied instruction equals its original, and has equivalent successors. */
#include "verify/checker.h"

/* An instruction of the original and its copy. */
struct copied_insn {
    const struct map_range *range;
    struct code old, emitted; /* each exactly as long as it is */
    struct insn insn;         /* the original's */
};

static struct place place_in(const struct map_range *range, uint64_t address)
{
    return (struct place){address, range->return_to};
}

static uint64_t end_of(struct code code)
{
    return code.address + code.size;
}

void note_stack_use(struct checker *c, const struct stack_use *stack, uint64_t end)
{
    if (stack->count == 0)
        return;
    VECTOR_APPEND(&c->stack_changes, stack->changes, stack->count);
    VECTOR_PUSH(&c->stack_changes, (struct stack_change){end, 0});
}

static bool differs(struct checker *c, const struct copied_insn *copy, const char *text)
{
    return violate(c, VERIFY_COPIES, copy->emitted.address, "%s", text);
}

static bool continues(struct checker *c, const struct copied_insn *copy, uint64_t original)
{
    return falls_to_place(c, copy->range, end_of(copy->emitted), place_in(copy->range, original)) ||
           differs(c, copy, "the next instruction is not the original's successor");
}

/* The decoder is faster with room to look ahead. */
static bool decode_whole_copy(const struct verifier *v, struct code copy, struct insn *insn)
{
    v->arch->decode(new_code_at(v, copy.address), insn);
    return insn->size == copy.size;
}

/* A jump or call may go through the GOT entry that its target only jumps through. */
static bool bypasses_plt(const struct verifier *v, const struct copied_insn *copy,
                         const struct insn *emitted)
{
    enum { BARE_SIZE = 6 }; /* with no prefix */
    return emitted->reference == REFERENCE_ACCESS && emitted->size == BARE_SIZE &&
           emitted->target != 0 &&
           v->patterns->plt_got_entry(old_code_at(v, skip_jumps(v, copy->insn.target))) ==
               emitted->target;
}

static bool check_jump(struct checker *c, const struct copied_insn *copy)
{
    struct insn emitted;
    if (!decode_whole_copy(c->v, copy->emitted, &emitted))
        return differs(c, copy, "a jump was replaced");
    if (emitted.kind == INSN_NOP)
        return continues(c, copy, copy->insn.target);
    if (emitted.kind != INSN_JUMP)
        return (emitted.kind == INSN_INDIRECT_JUMP && !copy->range->return_to &&
                bypasses_plt(c->v, copy, &emitted)) ||
               differs(c, copy, "a jump was replaced");
    if (!stands_for_place(c, emitted.target, place_in(copy->range, copy->insn.target)))
        return differs(c, copy, "a jump has another target");
    return makes_progress(c, copy->range, copy->emitted.address, emitted.target);
}

/* longjmp comes back to a call's return address with an indirect jump. */
static bool check_return_point(struct checker *c, const struct copied_insn *copy)
{
    c->follows_call = end_of(copy->emitted) == copy->range->address + copy->range->size;
    uint64_t old_next = end_of(copy->old);
    /* What follows a call that ends a function belongs to the next function. */
    if (!keeps_marker(c->v, end_of(copy->emitted), old_next) &&
        span_holds(function_around(c->v, copy->old.address), old_next))
        return differs(c, copy, "a call returns to code without the original's branch marker");
    return continues(c, copy, old_next);
}

static bool check_call(struct checker *c, const struct copied_insn *copy)
{
    struct insn emitted;
    bool is_same = decode_whole_copy(c->v, copy->emitted, &emitted) &&
                   (emitted.kind == INSN_CALL
                        ? stands_for(c, emitted.target, copy->insn.target)
                        : emitted.kind == INSN_INDIRECT_CALL && bypasses_plt(c->v, copy, &emitted));
    return is_same ? check_return_point(c, copy) : differs(c, copy, "a call has another target");
}

/* A branch that cannot reach far is followed by jumps that can. Follows one from `address` if it
 * lies in `rest`, and adds its size to `*used`. */
static uint64_t skip_long_jump(const struct verifier *v, struct code rest, uint64_t address,
                               size_t *used)
{
    if (address - rest.address >= rest.size)
        return address;
    struct insn jump;
    v->arch->decode(code_from(rest, address - rest.address), &jump);
    *used += jump.size;
    return jump.kind == INSN_JUMP ? jump.target : NOWHERE;
}

static bool check_branch(struct checker *c, const struct copied_insn *copy)
{
    const struct verifier *v = c->v;
    struct insn emitted;
    v->arch->decode(new_code_at(v, copy->emitted.address), &emitted);
    if (emitted.kind != INSN_BRANCH || emitted.size > copy->emitted.size ||
        (emitted.condition | 1) != (copy->insn.condition | 1) ||
        !v->patterns->is_same_branch_form(copy->old, copy->emitted))
        return differs(c, copy, "a branch has another condition");
    VECTOR_PUSH(&c->branches,
                (struct copied_branch){copy->old.address, copy->insn.target, end_of(copy->old)});
    struct code rest = code_from(copy->emitted, emitted.size);
    size_t used = 0;
    uint64_t taken = skip_long_jump(v, rest, emitted.target, &used),
             untaken = skip_long_jump(v, rest, rest.address, &used);
    bool is_inverted = emitted.condition != copy->insn.condition;
    uint64_t old_taken = is_inverted ? end_of(copy->old) : copy->insn.target,
             old_untaken = is_inverted ? copy->insn.target : end_of(copy->old);
    if (used != rest.size || !stands_for_place(c, taken, place_in(copy->range, old_taken)) ||
        (rest.size && !stands_for_place(c, untaken, place_in(copy->range, old_untaken))))
        return differs(c, copy, "a branch has another target");
    return rest.size || continues(c, copy, old_untaken);
}

static bool is_same_insn(struct checker *c, const struct copied_insn *copy)
{
    if (copy->insn.reference < REFERENCE_ADDRESS)
        return copy->emitted.size == copy->old.size &&
               memcmp(copy->old.bytes, copy->emitted.bytes, copy->old.size) == 0;
    struct stack_use stack;
    stack.count = 0;
    if (!c->v->patterns->is_relocated(copy->old, &copy->insn, copy->emitted, &stack))
        return false;
    note_stack_use(c, &stack, end_of(copy->emitted));
    return true;
}

static bool can_be_inlined(const struct verifier *v, const struct copied_insn *copy)
{
    const struct insn *insn = &copy->insn;
    return does_nothing(insn) || insn->kind == INSN_JUMP || insn->kind == INSN_BRANCH ||
           (insn->kind == INSN_PLAIN && !v->patterns->observes_call(copy->old));
}

static bool check_insn(struct checker *c, const struct copied_insn *copy)
{
    const struct insn *insn = &copy->insn;
    if (copy->range->return_to && !can_be_inlined(c->v, copy))
        return differs(c, copy, "an inlined instruction depends on the call");
    if (insn->kind == INSN_CALL)
        return check_call(c, copy);
    if (insn_is_direct(insn) && bitmap_test(&c->v->inside_patches, insn->target))
        return violate(c, VERIFY_EDITS, insn->target, "a patch covers the target of a jump");
    if (insn_is_direct(insn))
        return (insn->kind == INSN_JUMP ? check_jump : check_branch)(c, copy);
    if (insn->kind >= INSN_UNMOVABLE)
        return differs(c, copy, "the original instruction cannot be moved");
    if (!is_same_insn(c, copy))
        return differs(c, copy, "an instruction differs from its original");
    if (insn->kind == INSN_INDIRECT_CALL)
        return check_return_point(c, copy);
    return insn->kind == INSN_RETURN || insn->kind == INSN_INDIRECT_JUMP ||
           continues(c, copy, end_of(copy->old));
}

bool check_copied_range(struct checker *c, const struct map_range *range)
{
    const struct verifier *v = c->v;
    struct code old = old_code_at(v, range->origin), emitted = new_code_at(v, range->address);
    struct copied_insn copy = {.range = range};
    c->follows_call = false;
    if (range->original_size == 0 || old.size < range->original_size)
        return violate(c, VERIFY_COPIES, range->address, "the original has no code for a copy");
    /* Most instructions only have to be the same bytes, so they are compared a stretch at a time.
     */
    for (uint32_t offset = 0, stretch = 0; offset < range->original_size;
         offset += copy.insn.size) {
        if (!range->return_to)
            offset += (uint32_t)v->patterns->skip_plain(code_from(old, offset),
                                                        range->original_size - offset, false);
        v->arch->decode(code_from(old, offset), &copy.insn);
        uint32_t next = offset + copy.insn.size;
        bool is_last = next >= range->original_size;
        if (is_plain(&copy.insn) && !is_last && !range->return_to)
            continue;
        if (next > range->original_size || (is_last ? offset : next) >= range->size)
            return violate(c, VERIFY_COPIES, range->address,
                           "the address map splits an instruction");
        if (memcmp(old.bytes + stretch, emitted.bytes + stretch, offset - stretch) != 0) {
            while (old.bytes[stretch] == emitted.bytes[stretch])
                stretch++;
            return violate(c, VERIFY_COPIES, range->address + stretch,
                           "an instruction differs from its original");
        }
        copy.old = code_before(code_from(old, offset), copy.insn.size);
        copy.emitted = code_from(code_before(emitted, is_last ? range->size : next), offset);
        if (!check_insn(c, &copy))
            return false;
        stretch = next;
    }
    return true;
}

static bool take_veneer(const struct verifier *v, struct code *code)
{
    struct code landing = *code;
    struct veneer veneer;
    if (v->patterns->read_distant_landing(&landing))
        *code = landing;
    return v->patterns->read_veneer(code, &veneer) &&
           (veneer.scratch == NO_REGISTER ||
            v->patterns->admits_veneer(&v->input, old_code_at(v, veneer.target), &veneer));
}

/* A veneer's target is checked with each jump that leads to it. */
void check_gap(struct checker *c, struct address_span gap)
{
    const struct verifier *v = c->v;
    const uint8_t padding[4] = {v->arch->padding_byte, v->arch->padding_byte, v->arch->padding_byte,
                                v->arch->padding_byte};
    size_t unit = v->arch->insn_alignment;
    for (struct code code = code_before(new_code_at(v, gap.start), gap.end - gap.start);
         code.size > 0;) {
        uint64_t address = code.address;
        if (code.size >= unit && memcmp(code.bytes, padding, unit) == 0) {
            code = code_from(code, unit);
        } else if (!v->patterns->read_veneer || !take_veneer(v, &code)) {
            violate(
                c, VERIFY_COPIES, address,
                "new code is not in the address map, and is neither padding nor a valid veneer");
            return;
        }
    }
}
