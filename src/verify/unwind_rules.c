/* Rule 5 for a fragment: each byte has the unwind rules and the landing pad of the place that it
 * stands for. */
#include "base/sort.h"
#include "dwarf/pointer.h"
#include "verify/checker.h"

struct walk {
    struct checker *c;
    struct frame_state *old; /* of the last range */
    const struct unwind_row *old_row, *new_row;
    const struct stack_change *next_change, *changes_end;
    uint32_t depth;
    uint64_t last_origin; /* whose rules the last range ended with */
    /* The last that were found equal. */
    const struct unwind_row *equal_old, *equal_new;
    const struct call_site *equal_old_site, *equal_new_site;
};

static bool load_frame(struct frame_state *frame, const struct image *image,
                       const struct frames *frames, const struct fde *fde)
{
    struct unwind_row initial;
    if (frame->fde == fde)
        return true;
    unwind_table_clear(&frame->rules);
    bool ok = unwind_add_rows(&frame->rules, &frames->cies.items[fde->cie], fde, &initial) &&
              (!fde->lsda || exceptions_read(&frame->exceptions, image_bytes_at(image, fde->lsda),
                                             fde->lsda, fde->start));
    frame->fde = ok ? fde : NULL;
    return ok;
}

static bool covers(const struct frame_state *frame, uint64_t address)
{
    return frame->is_copied && address - frame->fde->start < frame->fde->size;
}

static struct frame_state *other_frame(const struct walk *w)
{
    return &w->c->old_frames[w->old == w->c->old_frames];
}

static void switch_frame(struct walk *w)
{
    w->old = other_frame(w);
    w->old_row = w->old->rules.rows.items;
    w->equal_old = NULL;
    w->equal_old_site = NULL;
}

/* Makes the record that holds `address` the current one. */
static bool load_old_frame(struct walk *w, uint64_t address)
{
    const struct verifier *v = w->c->v;
    const struct fde *fde = fde_holding(&v->old_frames, address);
    other_frame(w)->is_copied = false;
    if (!fde || !load_frame(other_frame(w), &v->input, &v->old_frames, fde))
        return false;
    switch_frame(w);
    return true;
}

static bool have_same_handlers(const struct verifier *v, const struct frame_state *old,
                               const struct frame_state *emitted)
{
    if (!is_same_personality(&v->old_frames.cies.items[old->fde->cie],
                             &v->new_frames.cies.items[emitted->fde->cie]))
        return false;
    if (!old->fde->lsda || !emitted->fde->lsda)
        return old->fde->lsda == emitted->fde->lsda;
    uint8_t old_types = old->exceptions.type_encoding,
            new_types = emitted->exceptions.type_encoding;
    return (old_types == DW_EH_PE_omit) == (new_types == DW_EH_PE_omit) &&
           !((old_types ^ new_types) & DW_EH_PE_indirect) &&
           exceptions_have_same_actions(&old->exceptions, &emitted->exceptions);
}

/* Moves `*row` to the one that holds `address`, and returns how many bytes it lasts from there. */
static uint64_t seek_row(const struct unwind_table *table, const struct unwind_row **row,
                         uint64_t address)
{
    const struct unwind_row *last = &VECTOR_LAST(&table->rows);
    if (address < (*row)->address || (*row < last && address >= (*row)[1].address))
        *row = unwind_row_at(table, address);
    return *row < last ? (*row)[1].address - address : UINT32_MAX;
}

static uint64_t seek_depth(struct walk *w, uint64_t address)
{
    for (; w->next_change < w->changes_end && w->next_change->address <= address; w->next_change++)
        w->depth = w->next_change->depth;
    return w->next_change < w->changes_end ? w->next_change->address - address : UINT32_MAX;
}

static bool are_rows_equal(struct walk *w)
{
    if (w->depth == 0 && w->old_row == w->equal_old && w->new_row == w->equal_new)
        return true;
    struct unwind_row expected = *w->old_row;
    if (expected.cfa.kind == RULE_REGISTER && expected.cfa.column == w->c->v->arch->stack_column)
        expected.cfa.value = (int32_t)((uint32_t)expected.cfa.value + w->depth);
    bool are_equal =
        unwind_rows_equal(&w->old->rules, &expected, &w->c->new_frame.rules, w->new_row);
    w->equal_old = are_equal && w->depth == 0 ? w->old_row : NULL;
    w->equal_new = w->new_row;
    return are_equal;
}

/* Inlined code has its call's state throughout, and an unwinder looks a call up by its last byte.
 */
static uint64_t state_origin(const struct map_range *range, uint64_t offset)
{
    return range->return_to ? range->return_to - 1
                            : range_origin_of(range, range->address + offset);
}

/* Whether the byte after `offset` stands for the next byte of the original. */
static bool advances_after(const struct map_range *range, uint64_t offset)
{
    return range->kind == RANGE_COPIED && !range->return_to && offset + 1 < range->original_size;
}

/* Returns the offset at which the rules differ, or the range's size. */
static uint64_t compare_rules(struct walk *w, const struct map_range *range)
{
    uint64_t offset = 0;
    while (offset < range->size) {
        uint64_t address = range->address + offset;
        uint64_t old_rest = seek_row(&w->old->rules, &w->old_row, state_origin(range, offset));
        uint64_t new_rest = seek_row(&w->c->new_frame.rules, &w->new_row, address);
        uint64_t depth_rest = seek_depth(w, address), rest = MINIMUM(new_rest, depth_rest);
        if (!are_rows_equal(w))
            return offset;
        offset += advances_after(range, offset) ? MINIMUM(old_rest, rest) : rest;
    }
    w->last_origin = state_origin(range, range->size - 1);
    return range->size;
}

/* Finds the call site that holds `address`, if any, and returns for how many bytes that is so. */
static uint64_t seek_site(const struct exception_table *table, const struct call_site **site,
                          uint64_t address)
{
    size_t count = COUNT_BELOW(table->sites.items, table->sites.count, address + 1);
    *site = count && address < table->sites.items[count - 1].end ? &table->sites.items[count - 1]
                                                                 : NULL;
    return *site                        ? (*site)->end - address
           : count < table->sites.count ? table->sites.items[count].start - address
                                        : UINT32_MAX;
}

static bool are_sites_equal(struct walk *w, const struct call_site *old,
                            const struct call_site *emitted)
{
    if (!old || !emitted || (old == w->equal_old_site && emitted == w->equal_new_site))
        return !old == !emitted;
    w->equal_old_site = old;
    w->equal_new_site = emitted;
    return old->action == emitted->action &&
           (old->landing_pad && emitted->landing_pad
                ? stands_for(w->c, emitted->landing_pad, old->landing_pad) &&
                      keeps_marker(w->c->v, emitted->landing_pad, old->landing_pad)
                : old->landing_pad == emitted->landing_pad);
}

/* Any instruction of the original may throw, from a signal handler. Inserted code does not, and
 * neither does a table's bounds check. */
static bool check_landing_pads(struct walk *w, const struct map_range *range)
{
    if (!w->old->fde->lsda || (range->kind == RANGE_ADDED && !range->return_to))
        return true;
    for (uint64_t offset = range->kind == RANGE_TABLE_LOAD ? range->size - 1 : 0;
         offset < range->size;) {
        const struct call_site *old, *emitted;
        uint64_t old_rest = seek_site(&w->old->exceptions, &old, state_origin(range, offset));
        uint64_t rest = seek_site(&w->c->new_frame.exceptions, &emitted, range->address + offset);
        if (!are_sites_equal(w, old, emitted))
            return violate(w->c, VERIFY_UNWINDING, range->address + offset,
                           "an exception would land in another place");
        offset +=
            MINIMUM(advances_after(range, offset) ? MINIMUM(old_rest, rest) : rest, range->size);
    }
    return true;
}

static bool has_rules_of(struct walk *w, const struct map_range *range, uint64_t origin)
{
    struct map_range standing_for = *range;
    const struct stack_change *next_change = w->next_change;
    uint32_t depth = w->depth;
    standing_for.origin = origin;
    if (!covers(w->old, origin) && covers(other_frame(w), origin))
        switch_frame(w);
    if ((covers(w->old, origin) || load_old_frame(w, origin)) &&
        compare_rules(w, &standing_for) == range->size)
        return true;
    w->next_change = next_change;
    w->depth = depth;
    return false;
}

/* Inserted code on the way out of the function stands for a place whose rules may not fit it: the
 * PLT, or what follows a call that does not return. It may have the rules of the instruction that
 * leads to it instead. */
static bool has_rules_of_exit(struct walk *w, const struct map_range *range, bool is_fallen_into)
{
    const struct checker *c = w->c;
    if ((is_fallen_into && has_rules_of(w, range, w->last_origin)) ||
        has_rules_of(w, range, range->origin))
        return true;
    for (size_t i = 0; i < c->branches.count; i++) {
        const struct copied_branch *branch = &c->branches.items[i];
        if ((branch->target == range->origin || branch->next == range->origin) &&
            has_rules_of(w, range, branch->address))
            return true;
    }
    return false;
}

/* Edge blocks that lead to one place share a range, and each ends with its jump. */
static bool check_exits(struct walk *w, const struct map_range *range)
{
    struct checker *c = w->c;
    bool is_fallen_into = c->is_fallen_into.items[range - c->unpacked[0].ranges.items];
    struct map_range block = *range;
    struct inserted_step step = {.next = range->address};
    for (uint64_t end = range->address + range->size; step.next < end;) {
        read_inserted_step(c->v, range, step.next, &step);
        if (step.kind != STEP_JUMP && step.next < end)
            continue;
        block.size = (uint32_t)(step.next - block.address);
        if (!has_rules_of_exit(w, &block, is_fallen_into))
            return violate(c, VERIFY_UNWINDING, block.address, "the unwind rules differ");
        block.address = step.next;
        is_fallen_into = false;
    }
    return true;
}

static bool check_range(struct walk *w, const struct map_range *range, bool is_first)
{
    struct checker *c = w->c;
    uint64_t origin = state_origin(range, 0), offset = 0;
    if (!covers(w->old, origin) && covers(other_frame(w), origin))
        switch_frame(w);
    if (!covers(w->old, origin) && range->kind == RANGE_ADDED && !range->return_to && !is_first)
        return check_exits(w, range);
    if (!covers(w->old, origin)) {
        if (!load_old_frame(w, origin) ||
            unwind_reads_register(&w->old->rules, c->v->arch->pc_column))
            return violate(c, VERIFY_UNWINDING, range->address,
                           "the original has no unwind rules that a copy could have");
        w->old->is_copied = true;
        if (!have_same_handlers(c->v, w->old, &c->new_frame))
            return violate(c, VERIFY_UNWINDING, range->address,
                           "the personality routine or the exception table differs");
    }
    if (!covers(w->old, state_origin(range, range->size - 1)) ||
        (offset = compare_rules(w, range)) < range->size)
        return violate(c, VERIFY_UNWINDING, range->address + offset, "the unwind rules differ");
    return check_landing_pads(w, range);
}

/* An inlined callee's own landing pads would be lost. */
static bool check_callee(struct checker *c, const struct map_range *range)
{
    const struct fde *fde = fde_holding(&c->v->old_frames, range->origin);
    return !fde || !fde->lsda ||
           violate(c, VERIFY_UNWINDING, range->address, "an inlined callee has landing pads");
}

void check_unwind_rules(struct checker *c)
{
    const struct verifier *v = c->v;
    const map_range_vector *ranges = &c->unpacked[0].ranges;
    const struct fde *fde = fde_holding(&v->new_frames, c->fragment.start);
    if (fde && (fde->start != c->fragment.start || fde->start + fde->size != c->fragment.end ||
                !load_frame(&c->new_frame, &v->output, &v->new_frames, fde))) {
        violate(c, VERIFY_UNWINDING, c->fragment.start, "an unwind record is malformed");
        return;
    }
    c->old_frames[0].is_copied = c->old_frames[1].is_copied = false;
    struct walk w = {.c = c,
                     .old = c->old_frames,
                     .new_row = c->new_frame.rules.rows.items,
                     .next_change = c->stack_changes.items,
                     .changes_end = c->stack_changes.items + c->stack_changes.count};
    bool ok = true;
    for (size_t i = 0; ok && i < ranges->count; i++) {
        const struct map_range *range = &ranges->items[i];
        if (range->return_to && range->kind == RANGE_COPIED && !check_callee(c, range))
            return;
        ok = fde ? check_range(&w, range, i == 0)
                 : range->kind == RANGE_ADDED ||
                       !fde_holding(&v->old_frames, state_origin(range, 0)) ||
                       violate(c, VERIFY_UNWINDING, range->address, "an unwind record is missing");
    }
}
