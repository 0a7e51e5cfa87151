/* What control stands for when it comes to an address of the output. Original code stands for
 * itself, new code for what the address map claims, and a veneer for its target. */
#include "verify/checker.h"

/* Islands of veneers are tens of megabytes apart. */
enum { VENEER_CHAIN_LIMIT = 256 };

static bool is_in_gap(struct checker *c, uint64_t address)
{
    struct map_range range;
    return !span_holds(c->fragment, address) && is_new_code(c->v, address) &&
           fragment_origin_at(c->v, address) == NOWHERE && !find_range(c, address, &range);
}

uint64_t skip_veneers(struct checker *c, uint64_t address, struct veneer *last)
{
    const struct verifier *v = c->v;
    *last = (struct veneer){.scratch = NO_REGISTER};
    for (unsigned hops = 0; v->patterns->read_veneer && is_in_gap(c, address); hops++) {
        struct code code = new_code_at(v, address);
        if (hops == VENEER_CHAIN_LIMIT || !v->patterns->read_veneer(&code, last)) {
            last->is_plt_entry = false;
            return NOWHERE;
        }
        if (last->is_plt_entry)
            return NOWHERE;
        address = last->target;
    }
    return address;
}

static bool starts_inserted_step(const struct verifier *v, const struct map_range *range,
                                 uint64_t address)
{
    struct inserted_step step = {.kind = STEP_NOTHING, .next = range->address};
    while (step.next < address && step.kind != STEP_INVALID)
        read_inserted_step(v, range, step.next, &step);
    return step.next == address;
}

static bool starts_copied_insn(const struct verifier *v, const struct map_range *range,
                               uint64_t origin)
{
    struct code code = old_code_at(v, range->origin);
    for (struct insn insn; code.size && code.address < origin; code = code_from(code, insn.size))
        v->arch->decode(code, &insn);
    return code.address == origin;
}

/* If `expected` is known to start an instruction, the range need not be decoded to confirm it. */
static struct place place_at(struct checker *c, uint64_t address, uint64_t expected)
{
    const struct verifier *v = c->v;
    const struct place nowhere = {NOWHERE, 0};
    if (!is_new_code(v, address))
        return bitmap_test(&v->inside_patches, address) ? nowhere : (struct place){address, 0};
    if (!span_holds(c->fragment, address)) {
        uint64_t origin = fragment_origin_at(v, address);
        if (origin != NOWHERE)
            return (struct place){origin, 0};
    }
    struct map_range range;
    if (!find_range(c, address, &range))
        return nowhere;
    uint64_t offset = address - range.address, origin = range.origin + offset;
    if (offset == 0 || (range.kind == RANGE_ADDED && starts_inserted_step(v, &range, address)))
        return (struct place){range.origin, range.return_to};
    bool is_insn = range.kind == RANGE_COPIED && offset < range.original_size &&
                   (origin == expected || origin == skip_jumps(v, expected) ||
                    starts_copied_insn(v, &range, origin));
    return is_insn ? (struct place){origin, range.return_to} : nowhere;
}

/* The start of an inlined callee also stands for the call. */
static uint64_t without_inlining(struct checker *c, struct place place)
{
    if (!place.return_to)
        return place.address;
    uint64_t address = place.return_to - c->v->patterns->call_size;
    struct insn call;
    c->v->arch->decode(old_code_at(c->v, address), &call);
    return call.kind == INSN_CALL && address + call.size == place.return_to &&
                   are_equivalent(c, place.address, call.target)
               ? address
               : NOWHERE;
}

static bool is_at_return(const struct verifier *v, uint64_t address)
{
    return v->patterns->is_plain_return(old_code_at(v, skip_jumps(v, address)));
}

static bool is_same_place(struct checker *c, struct place found, struct place wanted)
{
    if (found.address == wanted.address && found.return_to == wanted.return_to)
        return found.address != NOWHERE;
    if (wanted.return_to && is_at_return(c->v, wanted.address)) {
        if (found.return_to == wanted.return_to && is_at_return(c->v, found.address))
            return true;
        wanted = (struct place){wanted.return_to, 0};
    }
    if (wanted.return_to)
        return found.return_to == wanted.return_to &&
               are_equivalent(c, found.address, wanted.address);
    return are_equivalent(c, without_inlining(c, found), wanted.address);
}

uint64_t origin_of(struct checker *c, uint64_t address)
{
    return without_inlining(c, place_at(c, address, NOWHERE));
}

bool stands_for_place(struct checker *c, uint64_t address, struct place wanted)
{
    const struct verifier *v = c->v;
    struct veneer veneer;
    address = skip_veneers(c, address, &veneer);
    if (veneer.is_plt_entry)
        return !wanted.return_to &&
               v->patterns->plt_got_entry(old_code_at(v, skip_jumps(v, wanted.address))) ==
                   veneer.target &&
               veneer.target != 0;
    return is_same_place(c, place_at(c, address, wanted.address), wanted);
}

bool falls_to_place(struct checker *c, const struct map_range *range, uint64_t address,
                    struct place wanted)
{
    uint64_t offset = address - range->address;
    if (offset < range->size)
        return is_same_place(
            c,
            (struct place){range->origin + (range->kind == RANGE_ADDED ? 0 : offset),
                           range->return_to},
            wanted);
    if (address >= c->fragment.end)
        return false;
    c->is_fallen_into.items[range + 1 - c->unpacked[0].ranges.items] = true;
    return is_same_place(c, (struct place){range[1].origin, range[1].return_to}, wanted);
}

static uint64_t after_jump_or_nop(const struct verifier *v, struct code code)
{
    struct insn insn;
    v->arch->decode(code, &insn);
    return insn.kind == INSN_JUMP ? insn.target
           : does_nothing(&insn)  ? code.address + insn.size
                                  : NOWHERE;
}

static uint64_t after_old_code(const struct verifier *v, uint64_t address)
{
    struct code code = executable_code_at(&v->output, address), patch = code;
    uint64_t target;
    if (!v->patterns->read_distant_patch || !v->patterns->read_distant_patch(&patch, &target))
        return after_jump_or_nop(v, code);
    struct code landing = executable_code_at(&v->output, target);
    return v->patterns->read_distant_landing(&landing) ? landing.address : NOWHERE;
}

/* Where control may go from `address` while the original stands still, or NOWHERE. Entering or
 * leaving an inlined callee is a step of the original. */
static uint64_t silent_successor(struct checker *c, uint64_t address, uint64_t return_to)
{
    const struct verifier *v = c->v;
    struct map_range range;
    if (!find_range(c, address, &range))
        return after_old_code(v, address);
    if (range.return_to != return_to)
        return NOWHERE;
    struct inserted_step step;
    struct table_access access;
    switch (range.kind) {
    case RANGE_ADDED:
        read_inserted_step(v, &range, address, &step);
        return step.kind == STEP_JUMP                                ? step.target
               : step.kind == STEP_CALL || step.kind == STEP_INVALID ? NOWHERE
                                                                     : step.next;
    case RANGE_GUARD:
        return after_failed_guard(v, &range);
    case RANGE_TABLE_LOAD:
        return read_table_range(v, &range, &access) && access.has_bounds_check ? access.beyond_limit
                                                                               : NOWHERE;
    default:
        return after_jump_or_nop(v, new_code_at(v, address));
    }
}

/* A cycle is found from its highest address, so the walk ends when it passes the start. */
bool makes_progress(struct checker *c, const struct map_range *range, uint64_t address,
                    uint64_t target)
{
    struct veneer veneer;
    uint64_t at = skip_veneers(c, target, &veneer), seen = address;
    for (uint64_t steps = 1; at < address && at != seen; steps++) {
        if ((steps & (steps - 1)) == 0)
            seen = at;
        at = skip_veneers(c, silent_successor(c, at, range->return_to), &veneer);
    }
    return at != address || skip_jumps(c->v, range_origin_of(range, address)) == ENDLESS_LOOP ||
           violate(c, VERIFY_COPIES, address, "a jump loops forever where the original does not");
}
