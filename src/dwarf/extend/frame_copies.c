#include "dwarf/extend/frame_copies.h"

#include "base/sort.h"
#include "dwarf/unwind.h"

struct frame_work {
    struct debug_sections *x;
    struct unwind_table table;
    code_run_vector runs;
};

/* Reads a record's length, and then the offset of its CIE, which is all ones in a CIE itself. */
static uint64_t enter_record(struct cursor *c, uint8_t *offset_size)
{
    *offset_size = enter_contribution(c);
    uint64_t offset = cursor_left(c) > 0 ? cursor_sized(c, *offset_size) : UINT64_MAX;
    return *offset_size == 4 && offset == UINT32_MAX ? UINT64_MAX : offset;
}

/* False for one that hone does not understand. */
static bool read_cie(const struct debug_sections *x, uint64_t offset, struct cie *cie)
{
    struct cursor c = section_at(x, DEBUG_FRAME, offset);
    bool is_cie = enter_record(&c, &(uint8_t){0}) == UINT64_MAX;
    uint8_t version = cursor_u8(&c);
    const char *letters = cursor_string(&c);
    uint16_t sizes = version >= 4 ? cursor_u16(&c) : 8; /* of an address and a segment selector */
    uint64_t code_alignment = cursor_uleb(&c);
    int64_t data_alignment = cursor_sleb(&c);
    uint64_t return_column = version == 1 ? cursor_u8(&c) : cursor_uleb(&c);
    *cie = (struct cie){offset, .program_size = (uint32_t)cursor_left(&c),
                        .code_alignment = (uint32_t)code_alignment,
                        .data_alignment = (int32_t)data_alignment,
                        .return_column = (uint8_t)return_column};
    cie->program = cursor_bytes(&c, cie->program_size);
    return is_cie && !c.failed && !letters[strspn(letters, "SB")] && sizes == 8 &&
           code_alignment - 1 < 16 && data_alignment != 0 && fits_signed(data_alignment, 8);
}

static void write_states(struct unwind_writer *writer, const struct code_run *run, uint64_t start)
{
    const struct unwind_row *row = unwind_row_at(writer->table, run->original);
    unwind_write_state(writer, (uint32_t)(run->copy - start), row);
    while (run->kind == RUN_COPIED && ++row <= &VECTOR_LAST(&writer->table->rows) &&
           row->address < run->original + run->original_size)
        unwind_write_state(writer, (uint32_t)(place_in_copy(run, row->address) - start), row);
}

static int compare_copies(const void *left, const void *right)
{
    const struct code_run *a = left, *b = right;
    return compare_u64(a->copy, b->copy);
}

/* Runs that follow each other share a record. */
static void add_records(struct frame_work *w, const struct cie *cie, const struct fde *fde,
                        uint8_t offset_size)
{
    struct buffer *out = &w->x->out[DEBUG_FRAME];
    struct unwind_row initial;
    unwind_table_clear(&w->table);
    if (!unwind_add_rows(&w->table, cie, fde, &initial))
        return;
    if (out->size == 0)
        buffer_bytes(out, w->x->in[DEBUG_FRAME].data, w->x->in[DEBUG_FRAME].size);
    VECTOR_SORT(&w->runs, compare_copies);
    for (size_t i = 0; i < w->runs.count;) {
        size_t record = begin_contribution(out, offset_size);
        uint64_t start = w->runs.items[i].copy, end = start;
        buffer_sized(out, cie->offset, offset_size);
        buffer_u64(out, start);
        size_t size_field = out->size;
        buffer_u64(out, 0);
        struct unwind_writer writer = {out, &w->table, cie, initial, 0};
        for (; i < w->runs.count && w->runs.items[i].copy == end; i++) {
            write_states(&writer, &w->runs.items[i], start);
            end += w->runs.items[i].copy_size;
        }
        store_u64(out->data + size_field, end - start);
        buffer_align(out, sizeof(uint64_t));
        end_contribution(out, record, offset_size);
    }
}

bool extend_frames(struct debug_sections *x)
{
    struct frame_work w = {.x = x};
    for (size_t start = 0; start < x->in[DEBUG_FRAME].size && !x->fault;) {
        struct cursor c = section_at(x, DEBUG_FRAME, start);
        uint8_t offset_size;
        uint64_t cie_offset = enter_record(&c, &offset_size);
        if (c.failed)
            note_fault(x, DEBUG_FRAME, start, "a damaged record");
        start = c.size;
        struct fde fde = {.start = cursor_u64(&c)};
        fde.size = (uint32_t)cursor_u64(&c);
        fde.program_size = (uint32_t)cursor_left(&c);
        fde.program = cursor_bytes(&c, fde.program_size);
        struct cie cie;
        if (c.failed || fde.start < x->code_start || !read_cie(x, cie_offset, &cie))
            continue;
        struct address_range range = {fde.start, fde.start + fde.size};
        size_t next = code_map_seek(x->map, range.start);
        w.runs.count = 0;
        for (const struct code_run *run; (run = code_map_next(x->map, range, &next));)
            if (run->original >= range.start)
                VECTOR_PUSH(&w.runs, *run);
        if (w.runs.count > 0)
            add_records(&w, &cie, &fde, offset_size);
    }
    unwind_table_free(&w.table);
    VECTOR_FREE(&w.runs);
    return !x->fault;
}
