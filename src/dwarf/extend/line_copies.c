/* Gives the copies their rows in each line program, and keeps breakpoints out of the patches. */
#include "base/sort.h"
#include "dwarf/extend/line_program.h"

/* How far to look back for a row that has a line. */
enum { LOOK_BACK_LIMIT = 16 };

/* The part of a run that lies in one sequence. */
struct copied_range {
    uint64_t copy_start, copy_end;
    struct address_range original;
    const struct code_run *run;
    const struct line_row *rows; /* of the sequence, without the one that ends it */
    size_t row_count;
};

/* A row of a copy that is marked as a statement. */
struct statement {
    uint32_t scope, file, line;
    uint64_t original;
    size_t row;
};

struct line_work {
    const struct debug_sections *x;
    bool stops_at_entries; /* gdb skips no prologue in GCC's units that have location lists */
    line_row_vector old_rows, rows;
    VECTOR(struct copied_range) ranges;
    VECTOR(struct statement) statements;
};

static void find_copied_ranges(struct line_work *w, const struct line_row *rows, size_t count)
{
    struct address_range whole = {rows[0].address, rows[count].address};
    size_t next = code_map_seek(w->x->map, whole.start);
    for (const struct code_run *run; (run = code_map_next(w->x->map, whole, &next));) {
        uint64_t run_end = run->original + run->original_size;
        struct copied_range range = {.run = run, .rows = rows, .row_count = count};
        range.original = (struct address_range){MAXIMUM(whole.start, run->original),
                                                MINIMUM(whole.end, run_end)};
        range.copy_start = place_in_copy(run, range.original.start);
        range.copy_end =
            whole.end >= run_end ? run->copy + run->copy_size : place_in_copy(run, whole.end);
        VECTOR_PUSH(&w->ranges, range);
    }
}

static bool is_in_sequence(const struct line_work *w)
{
    return w->rows.count > 0 && !(VECTOR_LAST(&w->rows).flags & ROW_END_SEQUENCE);
}

static void add_row_at(struct line_work *w, struct line_row row, uint64_t address, uint8_t flags)
{
    row.address = address;
    row.flags = flags;
    VECTOR_PUSH(&w->rows, row);
}

static void add_copied_row(struct line_work *w, const struct line_row *row, uint64_t address,
                           uint8_t flags)
{
    if (flags & ROW_STATEMENT)
        VECTOR_PUSH(&w->statements,
                    (struct statement){spans_find(&w->x->scopes, row->address), row->file,
                                       row->line, row->address, w->rows.count});
    add_row_at(w, *row, address, flags);
}

static void end_sequence(struct line_work *w, uint64_t address)
{
    while (is_in_sequence(w) && VECTOR_LAST(&w->rows).address == address)
        w->rows.count--;
    while (w->statements.count > 0 && VECTOR_LAST(&w->statements).row >= w->rows.count)
        w->statements.count--;
    if (is_in_sequence(w))
        VECTOR_PUSH(&w->rows, (struct line_row){.address = address, .flags = ROW_END_SEQUENCE});
}

/* A breakpoint on a patch would stop the program once more than the one in the copy does, so a
 * breakpoint on the original function must go behind it. Where gdb skips no prologue, it does that
 * only for an entry without a line. It ignores a row that follows a statement of line 0 at the
 * start of a sequence, which other readers still take. */
static void begin_patch(struct line_work *w, struct line_row row)
{
    row.discriminator = 0;
    if (w->stops_at_entries) {
        end_sequence(w, row.address);
        add_row_at(w, (struct line_row){.file = row.file}, row.address, ROW_STATEMENT);
    } else {
        /* Two rows at one address tell `step` that there is no prologue to run through. */
        add_row_at(w, row, row.address, 0);
    }
    add_row_at(w, row, row.address, 0);
}

/* In the middle of a patch a breakpoint would corrupt the jump, so no row may start there. */
static void add_original_sequence(struct line_work *w, const struct line_row *rows, size_t count)
{
    uint64_t end = rows[count].address;
    for (size_t i = 0; i < count; i++) {
        const struct address_range *patch = code_map_patch_at(w->x->map, rows[i].address);
        if (!patch) {
            VECTOR_PUSH(&w->rows, rows[i]);
            continue;
        }
        if (rows[i].address == patch->start &&
            (i + 1 == count || rows[i + 1].address > patch->start))
            begin_patch(w, rows[i]);
        if (rows[i + 1].address >= patch->end && patch->end < end)
            add_row_at(w, rows[i], patch->end, ROW_PROLOGUE_END);
    }
    if (is_in_sequence(w))
        VECTOR_PUSH(&w->rows, rows[count]);
}

static bool is_same_place(const struct line_row *a, const struct line_row *b)
{
    return a->file == b->file && a->line == b->line;
}

/* The row that gdb shows for the address of `last`: the last statement there, if there is one. */
static const struct line_row *preferred_row(const struct line_row *rows,
                                            const struct line_row *last)
{
    const struct line_row *row = last;
    while (!(row->flags & ROW_STATEMENT) && row > rows && row[-1].address == last->address &&
           last - row < LOOK_BACK_LIMIT)
        row--;
    return row->flags & ROW_STATEMENT ? row : last;
}

/* For a range that starts in the middle of the row `covering`. That makes no new place to stop,
 * except where gdb prefers a statement to the last row at an address, and must do so again. */
static void continue_row(struct line_work *w, const struct copied_range *range, size_t covering)
{
    const struct line_row *last = &range->rows[covering];
    const struct line_row *previous =
        w->rows.count > 1 && is_in_sequence(w) ? &VECTOR_LAST(&w->rows) : NULL;
    const struct line_row *preferred = preferred_row(range->rows, last);
    if (!is_same_place(preferred, last))
        add_copied_row(w, preferred, range->copy_start, ROW_STATEMENT);
    else if (previous && is_same_place(previous, last) && previous->column == last->column &&
             previous->discriminator == last->discriminator &&
             previous[-1].address != previous->address)
        return;
    add_row_at(w, *last, range->copy_start, 0);
}

/* gdb passes over line 0 and takes the row before, which in the copy is another. */
static void recall_line(struct line_work *w, const struct copied_range *range, size_t covering)
{
    size_t known = covering;
    while (range->rows[known].line == 0 && known > 0 && covering - known < LOOK_BACK_LIMIT)
        known--;
    if (known != covering)
        add_row_at(w, range->rows[known], range->copy_start, 0);
}

static void add_copied_range(struct line_work *w, const struct copied_range *range)
{
    size_t i = COUNT_BELOW(range->rows, range->row_count, range->original.start);
    bool starts_at_row = i < range->row_count && range->rows[i].address == range->original.start;
    if (range->copy_start < range->copy_end) {
        recall_line(w, range, starts_at_row ? i : i - 1);
        if (!starts_at_row)
            continue_row(w, range, i - 1);
    }
    /* A jump that was dropped may have been a whole statement. Its row shares the address of what
     * follows, so that a breakpoint on it is still hit. */
    for (; i < range->row_count && range->rows[i].address < range->original.end; i++) {
        const struct line_row *row = &range->rows[i];
        add_copied_row(w, row, place_in_copy(range->run, row->address), row->flags);
    }
}

static int compare_copied_ranges(const void *left, const void *right)
{
    const struct copied_range *a = left, *b = right;
    int order = compare_u64(a->copy_start, b->copy_start);
    order = order ? order : compare_u64(a->copy_end, b->copy_end);
    return order ? order : compare_u64(a->original.start, b->original.start);
}

static int compare_lines(const struct statement *a, const struct statement *b)
{
    int order = compare_u64(a->scope, b->scope);
    order = order ? order : compare_u64(a->file, b->file);
    return order ? order : compare_u64(a->line, b->line);
}

static int compare_statements(const void *left, const void *right)
{
    const struct statement *a = left, *b = right;
    int order = compare_lines(a, b);
    order = order ? order : compare_u64(a->original, b->original);
    return order ? order : compare_u64(a->row, b->row);
}

/* Unless that would change the line that is shown there. */
static void unmark_statement(struct line_work *w, struct line_row *row)
{
    const struct line_row *last = row;
    while (last - row < LOOK_BACK_LIMIT && !(last->flags & ROW_END_SEQUENCE) &&
           last[1].address == row->address)
        last++;
    const struct line_row *shown = preferred_row(w->rows.items, last);
    row->flags &= (uint8_t)~ROW_STATEMENT;
    if (!is_same_place(shown, preferred_row(w->rows.items, last)))
        row->flags |= ROW_STATEMENT;
}

/* gdb puts a line's breakpoint on its lowest statement in each scope. That should be the same one
 * as in the original, however the blocks have moved. */
static void keep_first_statements_first(struct line_work *w)
{
    VECTOR_SORT(&w->statements, compare_statements);
    const struct statement *first = w->statements.items;
    for (size_t i = 1; i < w->statements.count; i++) {
        const struct statement *statement = &w->statements.items[i];
        if (compare_lines(first, statement) != 0)
            first = statement;
        else if (w->rows.items[statement->row].address < w->rows.items[first->row].address)
            unmark_statement(w, &w->rows.items[statement->row]);
    }
}

static bool rises(const struct line_row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (rows[i].address > rows[i + 1].address)
            return false;
    return true;
}

static void extend_rows(struct line_work *w)
{
    w->rows.count = w->ranges.count = w->statements.count = 0;
    for (size_t first = 0, last = 0; last < w->old_rows.count; last++) {
        if (!(w->old_rows.items[last].flags & ROW_END_SEQUENCE))
            continue;
        const struct line_row *rows = w->old_rows.items + first;
        size_t count = last - first;
        first = last + 1;
        if (rows->address < w->x->code_start || !rises(rows, count)) {
            VECTOR_APPEND(&w->rows, rows, count + 1);
            continue;
        }
        add_original_sequence(w, rows, count);
        find_copied_ranges(w, rows, count);
    }
    VECTOR_SORT(&w->ranges, compare_copied_ranges);
    for (size_t i = 0; i < w->ranges.count; i++) {
        const struct copied_range *range = &w->ranges.items[i];
        add_copied_range(w, range);
        if (i + 1 == w->ranges.count || range[1].copy_start != range->copy_end)
            end_sequence(w, range->copy_end);
    }
    keep_first_statements_first(w);
}

/* `c` is after the initial length. */
static void extend_program(struct line_work *w, struct cursor *c, uint8_t offset_size,
                           struct buffer *out)
{
    struct line_header header;
    size_t header_start = c->pos;
    read_line_header(c, offset_size, &header);
    size_t header_size = c->pos - header_start;
    w->old_rows.count = 0;
    read_line_rows(c, &header, &w->old_rows);
    if (c->failed)
        return;
    /* Only GCC marks no prologues. */
    for (size_t i = 0; i < w->old_rows.count; i++)
        w->stops_at_entries &= !(w->old_rows.items[i].flags & ROW_PROLOGUE_END);
    extend_rows(w);
    size_t start = begin_contribution(out, offset_size);
    buffer_bytes(out, c->data + header_start, header_size);
    write_line_rows(&header, &w->rows, out);
    end_contribution(out, start, offset_size);
}

bool extend_line_programs(struct debug_sections *x)
{
    struct line_work w = {.x = x};
    spans_finish(&x->scopes);
    struct buffer *out = &x->out[DEBUG_LINE];
    for (size_t start = 0; start < x->in[DEBUG_LINE].size && !x->fault;) {
        VECTOR_PUSH(&x->line_offsets, (struct moved_offset){start, out->size});
        struct cursor c = section_at(x, DEBUG_LINE, start);
        uint8_t offset_size = enter_contribution(&c);
        uint32_t has_location_lists = table_find(&x->changed_line_programs, start);
        w.stops_at_entries = has_location_lists == true;
        if (has_location_lists != NO_INDEX)
            extend_program(&w, &c, offset_size, out);
        else
            buffer_bytes(out, c.data + start, c.size - start);
        if (c.failed)
            note_fault(x, DEBUG_LINE, start, "a damaged line program");
        start = c.size;
    }
    VECTOR_FREE(&w.old_rows);
    VECTOR_FREE(&w.rows);
    VECTOR_FREE(&w.ranges);
    VECTOR_FREE(&w.statements);
    return !x->fault;
}
