/* The self-check of unwind records and exception tables. */
#include "base/sort.h"
#include "rewrite/verify.h"

static bool same_personality(const struct cie *a, const struct cie *b)
{
    return a->personality == b->personality && a->return_column == b->return_column &&
           strcmp(a->marks, b->marks) == 0 &&
           (!a->personality || !((a->personality_encoding ^ b->personality_encoding) & 0x80));
}

static bool load_exceptions(struct checker *c, const struct fde *old, const struct fde *new)
{
    c->has_exceptions = old->lsda != 0;
    if (!old->lsda || !new->lsda)
        return old->lsda == new->lsda;
    return exceptions_read(&c->old_exceptions, image_bytes_at(&c->v->rw->program.image, old->lsda),
                           old->lsda, old->start) &&
           exceptions_read(&c->new_exceptions, image_bytes_at(&c->v->output, new->lsda), new->lsda,
                           new->start) &&
           exceptions_have_same_actions(&c->old_exceptions, &c->new_exceptions);
}

bool load_unwind_state(struct checker *c)
{
    const struct program *program = &c->v->rw->program;
    const struct piece *piece = c->piece;
    const struct fde *old =
        fragment_fde(program, function_part(program, piece->function, piece->part));
    c->has_exceptions = false;
    unwind_table_clear(&c->new_rows);
    if (!old)
        return true;
    const struct frames *frames = &c->v->frames;
    size_t index = COUNT_BELOW(frames->fdes.items, frames->fdes.count, piece->address);
    const struct fde *new = index < frames->fdes.count ? &frames->fdes.items[index] : NULL;
    struct unwind_row initial;
    if (!new || new->start != piece->address || new->size != piece->size ||
        !same_personality(&program->frames.cies.items[old->cie], &frames->cies.items[new->cie]) ||
        !unwind_add_rows(&c->new_rows, &frames->cies.items[new->cie], new, &initial))
        return report_fault(c, piece->address, "its unwind record is missing or malformed");
    read_unwind_rows(program, piece->function, piece->part, &c->old_rows, &initial);
    return load_exceptions(c, old, new) ||
           report_fault(c, piece->address, "its exception table differs");
}

bool check_landing_pad(struct checker *c, uint64_t new_return, uint64_t old_return)
{
    if (!c->has_exceptions)
        return true;
    const struct call_site *old = call_site_at(&c->old_exceptions, old_return - 1);
    const struct call_site *new = call_site_at(&c->new_exceptions, new_return - 1);
    if (!old || !new)
        return old == new;
    if (old->action != new->action || !old->landing_pad || !new->landing_pad)
        return old->action == new->action && old->landing_pad == new->landing_pad;
    return stands_for(c, new->landing_pad, old->landing_pad);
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

bool check_unwind_state(struct checker *c, const struct map_range *first,
                        const struct map_range *end)
{
    if (c->new_rows.rows.count == 0)
        return true;
    const struct unwind_row *old = c->old_rows.rows.items, *new = c->new_rows.rows.items;
    const struct unwind_row *checked_old = NULL, *checked_new = NULL;
    for (const struct map_range *run = first; run < end; run++) {
        /* Inlined code has its call's state throughout. */
        uint64_t origin = run->return_to ? run->return_to - 1 : run->origin;
        if (!has_unwind_row(&c->v->rw->program, c->function, origin)) {
            if (run->kind != RANGE_ADDED || run->return_to)
                return report_fault(c, run->address, "it stands for code of another function");
            continue;
        }
        uint64_t limit = run->return_to              ? run->size
                         : run->kind == RANGE_COPIED ? MINIMUM(run->size, run->original_size)
                                                     : 1;
        for (uint64_t offset = 0; offset < limit;) {
            uint64_t old_rest =
                seek_row(&c->old_rows, &old, origin + (run->return_to ? 0 : offset));
            uint64_t new_rest = seek_row(&c->new_rows, &new, run->address + offset);
            if ((old != checked_old || new != checked_new) &&
                !unwind_rows_equal(&c->old_rows, old, &c->new_rows, new))
                return report_fault(c, run->address + offset, "its unwind state differs");
            checked_old = old;
            checked_new = new;
            offset += MINIMUM(old_rest, new_rest);
        }
    }
    return true;
}
