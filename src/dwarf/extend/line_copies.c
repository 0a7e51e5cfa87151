#include "dwarf/extend/line_copies.h"

#include "base/sort.h"

/* The part of a run that lies in one sequence. */
struct copied_range {
    uint64_t copy_start, copy_end;
    struct address_range original;
    const struct code_run *run;
    struct sequence sequence;
    uint32_t call;                  /* that it is inlined in, or NO_INDEX */
    const struct line_table *table; /* that the rows are from */
};

/* A row of a copy where a debugger may put a breakpoint. */
struct candidate {
    uint64_t scope; /* a scope_key */
    uint32_t file, line;
    uint64_t original; /* CONTINUED if the row starts elsewhere in the original */
    size_t row;
    bool is_inlined_call; /* its address lies in the callee's scope */
};
typedef VECTOR(struct candidate) candidate_vector;
#define CONTINUED UINT64_MAX

struct line_work {
    const struct debug_sections *x;
    const struct survey *survey;
    const struct sources *sources;
    struct unit_lines *lines;
    bool stops_at_entries; /* gdb skips no prologue in GCC's units that have location lists */
    line_row_vector rows;
    VECTOR(struct copied_range) ranges;
    candidate_vector statements; /* gdb's */
    candidate_vector last_rows;  /* lldb's: the last row at each address, of whatever kind */
};

static void add_range(struct line_work *w, struct copied_range range, struct address_range within)
{
    const struct code_run *run = range.run;
    if (run->kind == RUN_COPIED) {
        range.original =
            (struct address_range){MAXIMUM(within.start, run->original),
                                   MINIMUM(within.end, run->original + run->original_size)};
        range.copy_start = place_in_copy(run, range.original.start);
        range.copy_end = place_in_copy(run, range.original.end);
    } else {
        range.original = (struct address_range){run->original, run->original + 1};
        range.copy_start = run->copy;
        range.copy_end = run->copy + run->copy_size;
    }
    if (range_holds(within, range.original.start))
        VECTOR_PUSH(&w->ranges, range);
}

static struct sequence slice_rows(const struct sources *sources, const struct row_slice *slice)
{
    return (struct sequence){sources->rows.items + slice->first, slice->count};
}

/* The last row at or before an address of the sequence. */
static size_t covering_row(struct sequence sequence, uint64_t address)
{
    return COUNT_BELOW(sequence.rows, sequence.count, address + 1) - 1;
}

/* A callee that has no lines counts as part of the call. */
static void add_inlined_call(struct line_work *w, uint32_t index, struct sequence caller)
{
    const struct inlined_call *call = &w->x->changes->inlined_calls.items[index];
    if (!source_rows_at(w->sources, call->callee.range.start))
        return;
    const struct line_row *row = &caller.rows[covering_row(caller, call->address)];
    VECTOR_PUSH(
        &w->lines->calls,
        (struct call_place){scope_key(NO_INDEX, spans_find(&w->survey->scope_spans, call->address)),
                            index, row->file, row->line, row->column});
    for (size_t i = 0; i < call->map.runs.count; i++) {
        const struct code_run *run = &call->map.runs.items[i];
        const struct row_slice *slice = source_rows_at(w->sources, run->original);
        if (slice)
            add_range(w,
                      (struct copied_range){.run = run,
                                            .sequence = slice_rows(w->sources, slice),
                                            .call = index,
                                            .table = &w->sources->units.items[slice->unit].lines},
                      slice->range);
    }
}

static void find_copied_ranges(struct line_work *w, struct sequence sequence)
{
    struct address_range whole = sequence_range(sequence);
    size_t next = code_map_seek(w->x->map, whole.start);
    for (const struct code_run *run; (run = code_map_next(w->x->map, whole, &next));)
        add_range(
            w,
            (struct copied_range){
                .run = run, .sequence = sequence, .call = NO_INDEX, .table = &w->lines->table},
            whole);
    const struct inlined_call *calls = w->x->changes->inlined_calls.items;
    size_t count = w->x->changes->inlined_calls.count;
    for (size_t i = COUNT_BELOW(calls, count, whole.start);
         i < count && calls[i].address < whole.end; i++)
        add_inlined_call(w, (uint32_t)i, sequence);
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

static void forget_rows_from(candidate_vector *candidates, size_t row)
{
    while (candidates->count > 0 && VECTOR_LAST(candidates).row >= row)
        candidates->count--;
}

static void add_copied_row(struct line_work *w, const struct copied_range *range,
                           struct line_row row, uint64_t address, uint8_t flags, bool is_continued)
{
    const struct survey *survey = w->survey;
    if (range->call != NO_INDEX) {
        uint32_t file = import_file(&w->lines->table, range->table, row.file);
        row = file == NO_INDEX ? (struct line_row){row.address, .file = 1} : row;
        row.file = file == NO_INDEX ? row.file : file;
        flags &= (uint8_t) ~(ROW_PROLOGUE_END | ROW_EPILOGUE_BEGIN);
        survey = &w->sources->survey;
    }
    uint32_t scope = spans_find(&survey->scope_spans, MAXIMUM(row.address, range->original.start));
    struct candidate candidate = {scope_key(range->call, scope),
                                  row.file,
                                  row.line,
                                  is_continued ? CONTINUED : row.address,
                                  w->rows.count,
                                  range->copy_start == range->copy_end};
    if (flags & ROW_STATEMENT)
        VECTOR_PUSH(&w->statements, candidate);
    if (is_in_sequence(w) && VECTOR_LAST(&w->rows).address == address)
        forget_rows_from(&w->last_rows, w->rows.count - 1);
    if (row.line)
        VECTOR_PUSH(&w->last_rows, candidate);
    add_row_at(w, row, address, flags);
}

static void end_sequence(struct line_work *w, uint64_t address)
{
    while (w->rows.count > 0 && VECTOR_LAST(&w->rows).address == address && is_in_sequence(w))
        w->rows.count--;
    forget_rows_from(&w->statements, w->rows.count);
    forget_rows_from(&w->last_rows, w->rows.count);
    if (is_in_sequence(w))
        VECTOR_PUSH(&w->rows, (struct line_row){.address = address, .flags = ROW_END_SEQUENCE});
}

/* A file of the unit with another name, or else the same one. */
static uint32_t other_file(const struct file_table *table, uint32_t file)
{
    const struct source_file *files = table->files.items;
    for (uint32_t i = 1;
         file < table->files.count && i < MINIMUM(table->files.count, LOOK_BACK_LIMIT); i++)
        if (strcmp(basename(files[i].name), basename(files[file].name)) != 0)
            return i;
    return file;
}

/* A breakpoint on a patch would stop the program once more than the one in the copy does, so a
 * breakpoint on the original function must go behind it. Where gdb skips no prologue, it does that
 * only for an entry without a line. It ignores a row that follows a statement of line 0 at the
 * start of a sequence, which other readers still take. lldb sees the end of a prologue where the
 * last two rows at an address have one file. */
static void begin_patch(struct line_work *w, struct line_row row)
{
    struct line_row blank = {.file = other_file(&w->lines->table.files, row.file)};
    row.discriminator = 0;
    if (w->stops_at_entries) {
        end_sequence(w, row.address);
        add_row_at(w, blank, row.address, ROW_STATEMENT);
    } else {
        /* Two rows at one address tell `step` that there is no prologue to run through. */
        add_row_at(w, row, row.address, 0);
        add_row_at(w, blank, row.address, 0);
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
    const struct line_row *last = &range->sequence.rows[covering];
    const struct line_row *previous =
        w->rows.count > 1 && is_in_sequence(w) ? &VECTOR_LAST(&w->rows) : NULL;
    const struct line_row *preferred = preferred_row(range->sequence.rows, last);
    if (!is_same_place(preferred, last) && range->run->kind != RUN_BEFORE)
        add_copied_row(w, range, *preferred, range->copy_start, ROW_STATEMENT, true);
    else if (previous && range->call == NO_INDEX && is_same_place(previous, last) &&
             previous->column == last->column && previous->discriminator == last->discriminator &&
             previous[-1].address != previous->address)
        return;
    add_copied_row(w, range, *last, range->copy_start, 0, true);
}

/* gdb passes over line 0 and takes the row before, which in the copy is another. */
static void recall_line(struct line_work *w, const struct copied_range *range, size_t covering)
{
    const struct line_row *rows = range->sequence.rows;
    size_t known = covering;
    while (rows[known].line == 0 && known > 0 && covering - known < LOOK_BACK_LIMIT)
        known--;
    if (known != covering)
        add_copied_row(w, range, rows[known], range->copy_start, 0, true);
}

/* Gives a statement the lines that it has in the functions which share its copy, so that a
 * breakpoint on those is hit. gdb drops rows of another file that share an address. */
static void add_folded_statements(struct line_work *w, const struct copied_range *range,
                                  const struct line_row *kept, uint64_t address)
{
    const struct folded_function *all = w->x->changes->folded.items;
    size_t end = COUNT_BELOW(all, w->x->changes->folded.count, kept->address + 1);
    for (size_t i = end; i-- > 0 && all[i].kept == all[end - 1].kept;) {
        uint64_t twin = all[i].range.start + (kept->address - all[i].kept);
        if (twin >= all[i].range.end)
            return;
        const struct row_slice *slice = source_rows_at(w->sources, twin);
        if (!slice)
            continue;
        struct sequence rows = slice_rows(w->sources, slice);
        const struct line_table *table = &w->sources->units.items[slice->unit].lines;
        for (size_t k = COUNT_BELOW(rows.rows, rows.count, twin);
             k < rows.count && rows.rows[k].address == twin; k++) {
            struct line_row row = {kept->address, kept->file, rows.rows[k].line, .column = 0};
            if ((rows.rows[k].flags & ROW_STATEMENT) && row.line && row.line != kept->line &&
                is_same_file_entry(range->table, kept->file, table, rows.rows[k].file))
                add_copied_row(w, range, row, address, ROW_STATEMENT, false);
        }
    }
}

static void add_copied_range(struct line_work *w, const struct copied_range *range)
{
    const struct line_row *rows = range->sequence.rows;
    size_t count = range->sequence.count, i = COUNT_BELOW(rows, count, range->original.start);
    bool starts_at_row =
        range->run->is_stop && i < count && rows[i].address == range->original.start;
    bool is_empty = range->copy_start == range->copy_end;
    size_t covering = starts_at_row ? i : covering_row(range->sequence, range->original.start);
    if (!is_empty)
        recall_line(w, range, covering);
    if (!is_empty && !starts_at_row)
        continue_row(w, range, covering);
    uint64_t folded_at = 0;
    for (; range->run->is_stop && i < count && rows[i].address < range->original.end; i++) {
        uint64_t address = place_in_copy(range->run, rows[i].address);
        bool is_statement = rows[i].flags & ROW_STATEMENT;
        if (is_statement && rows[i].address != folded_at) {
            add_folded_statements(w, range, &rows[i], address);
            folded_at = rows[i].address;
        }
        if (is_statement || !is_empty)
            add_copied_row(w, range, rows[i], address, rows[i].flags, false);
    }
}

/* Of a call and the callee's code that stands for it, the call comes first. */
static int compare_copied_ranges(const void *left, const void *right)
{
    const struct copied_range *a = left, *b = right;
    int order = compare_u64(a->copy_start, b->copy_start);
    order = order ? order : compare_u64(b->call, a->call);
    order = order ? order : compare_u64(a->copy_end, b->copy_end);
    return order ? order : compare_u64(a->original.start, b->original.start);
}

static int compare_lines(const struct candidate *a, const struct candidate *b)
{
    int order = compare_u64(a->scope, b->scope);
    order = order ? order : compare_u64(a->file, b->file);
    return order ? order : compare_u64(a->line, b->line);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = compare_lines(a, b);
    order = order ? order : compare_u64(a->original, b->original);
    return order ? order : compare_u64(a->row, b->row);
}

/* Unless that would change the line that is shown there. Returns whether it did. */
static bool unmark_statement(struct line_work *w, struct line_row *row)
{
    const struct line_row *last = row;
    while (last - row < LOOK_BACK_LIMIT && !(last->flags & ROW_END_SEQUENCE) &&
           last[1].address == row->address)
        last++;
    const struct line_row *shown = preferred_row(w->rows.items, last);
    row->flags &= (uint8_t)~ROW_STATEMENT;
    if (!is_same_place(shown, preferred_row(w->rows.items, last)))
        row->flags |= ROW_STATEMENT;
    return !(row->flags & ROW_STATEMENT);
}

/* The candidates are those of one line in one scope. In the original, the breakpoint goes on the
 * first. It has to go on each copy of that one, however the blocks have moved, and on no other. */
static void choose_stops(struct line_work *w, const struct candidate *first,
                         const struct candidate *end, bool is_statement)
{
    struct line_row *rows = w->rows.items;
    uint64_t lowest = UINT64_MAX;
    for (const struct candidate *c = first; c < end; c++) {
        bool is_in_the_way =
            c->original != first->original && (c->is_inlined_call || first->is_inlined_call ||
                                               rows[c->row].address < rows[first->row].address);
        if (!(is_in_the_way && is_statement && unmark_statement(w, &rows[c->row])) &&
            !c->is_inlined_call)
            lowest = MINIMUM(lowest, rows[c->row].address);
    }
    for (const struct candidate *c = first; c < end && c->original == first->original; c++)
        if (c->original != CONTINUED && !c->is_inlined_call && rows[c->row].address != lowest)
            VECTOR_PUSH(&w->lines->stops,
                        (struct extra_stop){c->scope, rows[c->row].address, is_statement});
}

static void choose_all_stops(struct line_work *w, candidate_vector *candidates, bool is_statement)
{
    VECTOR_SORT(candidates, compare_candidates);
    const struct candidate *all = candidates->items;
    for (size_t first = 0, i = 1; i <= candidates->count; i++) {
        if (i == candidates->count || compare_lines(&all[first], &all[i]) != 0) {
            choose_stops(w, &all[first], &all[i], is_statement);
            first = i;
        }
    }
}

/* Of two at one address, the statement comes first. */
static int compare_stops(const void *left, const void *right)
{
    const struct extra_stop *a = left, *b = right;
    int order = compare_u64(a->scope, b->scope);
    order = order ? order : compare_u64(a->address, b->address);
    return order ? order : b->is_statement - a->is_statement;
}

static void extend_rows(struct line_work *w, const line_row_vector *old_rows)
{
    for (struct sequence sequence = {0}; next_sequence(old_rows, &sequence);) {
        if (describes_code(w->x, sequence)) {
            add_original_sequence(w, sequence.rows, sequence.count);
            find_copied_ranges(w, sequence);
        } else {
            VECTOR_APPEND(&w->rows, sequence.rows, sequence.count + 1);
        }
    }
    VECTOR_SORT(&w->ranges, compare_copied_ranges);
    for (size_t i = 0; i < w->ranges.count; i++) {
        struct copied_range *range = &w->ranges.items[i];
        bool is_last = i + 1 == w->ranges.count;
        /* The callee's rows cover the code. The call keeps only its statements, at the start. */
        if (!is_last && range[1].copy_start == range->copy_start && range[1].call != NO_INDEX)
            range->copy_end = range->copy_start;
        add_copied_range(w, range);
        if (is_last || range[1].copy_start != range->copy_end)
            end_sequence(w, range->copy_end);
    }
    choose_all_stops(w, &w->statements, true);
    choose_all_stops(w, &w->last_rows, false);
}

void unit_lines_begin(struct unit_lines *lines, const struct unit *unit,
                      const struct survey *survey, const struct sources *sources,
                      bool has_location_lists)
{
    *lines = (struct unit_lines){0};
    line_row_vector old_rows = {0};
    bool has_program = line_table_read(&lines->table, unit, &old_rows);
    /* Of units that share a program, the first extends it for all. */
    lines->table.files.is_closed =
        !has_program ||
        table_find(&unit->x->new_line_program_at, lines->table.files.program) != NO_INDEX;
    struct line_work w = {unit->x, survey, sources, lines, .stops_at_entries = has_location_lists};
    /* Only GCC marks no prologues. */
    for (size_t i = 0; i < old_rows.count; i++)
        w.stops_at_entries &= !(old_rows.items[i].flags & ROW_PROLOGUE_END);
    if (has_program)
        extend_rows(&w, &old_rows);
    lines->rows = w.rows;
    VECTOR_SORT(&lines->stops, compare_stops);
    VECTOR_SORT_BY_KEY(&lines->calls);
    VECTOR_FREE(&old_rows);
    VECTOR_FREE(&w.ranges);
    VECTOR_FREE(&w.statements);
    VECTOR_FREE(&w.last_rows);
}

void unit_lines_finish(struct unit_lines *lines)
{
    if (!lines->table.files.is_closed) {
        struct debug_sections *x = lines->table.x;
        struct buffer program = {0};
        line_table_write(&lines->table, &lines->rows, &program);
        table_intern(&x->new_line_program_at, lines->table.files.program,
                     (uint32_t)x->new_line_programs.count);
        VECTOR_PUSH(&x->new_line_programs, program);
    }
    line_table_free(&lines->table);
    VECTOR_FREE(&lines->rows);
    VECTOR_FREE(&lines->stops);
    VECTOR_FREE(&lines->calls);
}
