/* Rules 1 and 2 for the guards of promotion. A guard that matches goes to what the indirect jump or
 * call would go to. One that does not still stands for that jump or call. */
#include "verify/checker.h"

static bool read_case_range(const struct verifier *v, const struct map_range *range,
                            struct case_guard *guard)
{
    struct code original = old_code_at(v, range->origin);
    return !range->return_to && range->original_size <= original.size &&
           v->patterns->read_case_guard(original, range->original_size,
                                        code_before(new_code_at(v, range->address), range->size),
                                        guard) &&
           !(guard->is_by_entry && guard->table.old_format.anchor == ANCHOR_NONE &&
             image_is_relocatable(&v->input));
}

/* Where the original goes if the guard matches, or NOWHERE unless the guard goes there too. */
static uint64_t agreed_target(struct checker *c, const struct case_guard *guard,
                              uint64_t base_value)
{
    struct table_use use = {.base_value = base_value, .access = guard->table};
    uint64_t target =
        guard->value + (guard->table.old_format.anchor == ANCHOR_TABLE ? base_value : 0);
    bool agrees = (guard->is_by_entry || read_old_target(c->v, &use, guard->value, &target)) &&
                  old_code_at(c->v, target).size && stands_for(c, guard->if_equal, target);
    c->met_bad_fold = false;
    return agrees ? target : NOWHERE;
}

/* As for a table's load, some materialized address must fit if the base's value is not found. */
static uint64_t find_agreed_target(struct checker *c, const struct map_range *range,
                                   const struct case_guard *guard)
{
    uint64_t base =
        guard->table.base == NO_REGISTER ? 0 : find_base_value(c, range, guard->table.base);
    if (base != NOWHERE)
        return agreed_target(c, guard, base);
    uint64_t target = NOWHERE;
    for (unsigned in_whole_program = 0; in_whole_program < 2 && target == NOWHERE;
         in_whole_program++) {
        const u64_vector *values = materialized_addresses(c, range->origin, in_whole_program);
        for (size_t i = 0; i < values->count && target == NOWHERE; i++)
            target = agreed_target(c, guard, values->items[i]);
    }
    return target;
}

static bool check_case_guard(struct checker *c, const struct map_range *range,
                             const struct case_guard *guard)
{
    uint64_t target = find_agreed_target(c, range, guard);
    if (target == NOWHERE || !stands_for(c, guard->if_unequal, range->origin))
        return violate(c, VERIFY_TABLES_AND_FOLDING, range->address,
                       "the guard of a case has another target");
    if (reads_flags_first(c->v, target, ALL_FLAGS))
        return violate(c, VERIFY_INSERTED_CODE, range->address,
                       "the guard of a case destroys flags that its target reads");
    return makes_progress(c, range, range->address, guard->if_unequal);
}

static bool read_promotion_range(const struct verifier *v, const struct map_range *range,
                                 struct insn *transfer, struct promotion_guard *guard)
{
    struct code tested = old_code_at(v, range->origin);
    v->arch->decode(tested, transfer);
    if (transfer->kind == INSN_CALL) {
        tested = old_code_at(v, skip_jumps(v, transfer->target));
        if (!v->patterns->plt_got_entry(tested))
            return false;
    } else if (transfer->kind != INSN_INDIRECT_CALL && transfer->kind != INSN_INDIRECT_JUMP) {
        return false;
    }
    return !range->return_to && transfer->size == range->original_size &&
           v->patterns->read_guard(tested, code_before(new_code_at(v, range->address), range->size),
                                   guard) &&
           !(guard->is_absolute && image_is_relocatable(&v->input));
}

static bool check_promotion_guard(struct checker *c, const struct map_range *range)
{
    struct insn transfer;
    struct promotion_guard guard;
    if (!read_promotion_range(c->v, range, &transfer, &guard))
        return violate(c, VERIFY_INSERTED_CODE, range->address,
                       "unexpected instruction in a promotion guard");
    struct place promoted = {origin_of(c, guard.expected), transfer.kind == INSN_INDIRECT_JUMP
                                                               ? 0
                                                               : range->origin + transfer.size};
    if (!old_code_at(c->v, promoted.address).size ||
        !stands_for_place(c, guard.if_equal, promoted) ||
        !stands_for(c, guard.if_unequal, range->origin))
        return violate(c, VERIFY_COPIES, range->address, "a promotion guard has another target");
    if (reads_flags_first(c->v, promoted.address, guard.destroyed_flags))
        return violate(c, VERIFY_INSERTED_CODE, range->address,
                       "a promotion guard destroys flags that its target reads");
    return makes_progress(c, range, range->address, guard.if_unequal);
}

bool check_guard_range(struct checker *c, const struct map_range *range)
{
    struct case_guard guard;
    c->follows_call = false;
    return read_case_range(c->v, range, &guard) ? check_case_guard(c, range, &guard)
                                                : check_promotion_guard(c, range);
}

uint64_t after_failed_guard(const struct verifier *v, const struct map_range *range)
{
    struct case_guard case_guard;
    struct promotion_guard guard;
    struct insn transfer;
    if (read_case_range(v, range, &case_guard))
        return case_guard.if_unequal;
    return read_promotion_range(v, range, &transfer, &guard) ? guard.if_unequal : NOWHERE;
}
