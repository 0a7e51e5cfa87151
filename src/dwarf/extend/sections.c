#include "dwarf/extend/sections.h"

#include "base/sort.h"
#include "dwarf/extend/frame_copies.h"

const char *const debug_section_names[DEBUG_SECTION_COUNT] = {
    [DEBUG_INFO] = ".debug_info",         [DEBUG_TYPES] = ".debug_types",
    [DEBUG_ABBREV] = ".debug_abbrev",     [DEBUG_LINE] = ".debug_line",
    [DEBUG_ADDR] = ".debug_addr",         [DEBUG_RANGES] = ".debug_ranges",
    [DEBUG_RNGLISTS] = ".debug_rnglists", [DEBUG_LOC] = ".debug_loc",
    [DEBUG_LOCLISTS] = ".debug_loclists", [DEBUG_ARANGES] = ".debug_aranges",
    [DEBUG_MACRO] = ".debug_macro",       [DEBUG_STR] = ".debug_str",
    [DEBUG_LINE_STR] = ".debug_line_str", [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
    [DEBUG_FRAME] = ".debug_frame",
};

bool note_fault(struct debug_sections *x, enum debug_section section, uint64_t offset,
                const char *fault)
{
    if (!x->fault) {
        x->fault = fault;
        x->faulty_section = section;
        x->fault_offset = offset;
    }
    return false;
}

uint64_t add_string(struct debug_sections *x, enum debug_section section, const char *text)
{
    struct buffer *out = &x->out[section];
    if (out->size == 0)
        buffer_bytes(out, x->in[section].data, x->in[section].size);
    size_t offset = out->size;
    buffer_string(out, text);
    return offset;
}

uint8_t enter_contribution(struct cursor *c)
{
    uint64_t length = cursor_u32(c);
    bool is_wide = length == UINT32_MAX;
    if (is_wide)
        length = cursor_u64(c);
    c->failed |= length > cursor_left(c);
    if (!c->failed)
        c->size = c->pos + length;
    return is_wide ? 8 : 4;
}

size_t begin_contribution(struct buffer *out, uint8_t offset_size)
{
    if (offset_size == 8)
        buffer_u32(out, UINT32_MAX);
    buffer_zeros(out, offset_size);
    return out->size;
}

void end_contribution(struct buffer *out, size_t start, uint8_t offset_size)
{
    store_sized(out->data + start - offset_size, out->size - start, offset_size);
}

uint64_t moved_offset(const moved_offset_vector *moves, uint64_t offset)
{
    size_t before = COUNT_BELOW(moves->items, moves->count, add_saturating(offset, 1));
    return before ? offset - moves->items[before - 1].from + moves->items[before - 1].to : offset;
}

static void settle(struct debug_sections *x, const late_offset_vector *references,
                   const moved_offset_vector *moves)
{
    for (size_t i = 0; i < references->count; i++) {
        const struct late_offset *reference = &references->items[i];
        store_sized(x->out[reference->section].data + reference->position,
                    moved_offset(moves, reference->old_value), reference->size);
    }
}

/* In DWARF 5 the new lists go at the end of the contribution that holds the old ones, or after it.
 */
static void widen_contributions(struct debug_sections *x, added_lists_vector *additions)
{
    size_t next = 0;
    for (size_t start = 0; next < additions->count;) {
        struct cursor c = section_at(x, DEBUG_LOCLISTS, start);
        uint8_t offset_size = enter_contribution(&c);
        if (c.failed) {
            note_fault(x, DEBUG_LOCLISTS, start, "a damaged header");
            return;
        }
        uint64_t length = cursor_left(&c);
        for (; next < additions->count && additions->items[next].after <= c.size; next++) {
            struct added_lists *added = &additions->items[next];
            added->after = added->is_prefix ? added->after : c.size;
            length += added->has_own_header ? 0 : added->end - added->start;
        }
        store_sized(x->out[DEBUG_LOCLISTS].data + c.pos - offset_size, length, offset_size);
        start = c.size;
    }
}

static void move_part(const struct buffer *from, uint64_t start, uint64_t end, struct buffer *to,
                      moved_offset_vector *moves)
{
    if (start < end) {
        VECTOR_PUSH(moves, (struct moved_offset){start, to->size});
        buffer_bytes(to, from->data + start, end - start);
    }
}

static void place_location_lists(struct debug_sections *x, enum debug_section section,
                                 struct location_changes *changes)
{
    if (changes->additions.count == 0)
        return;
    VECTOR_SORT_BY_KEY(&changes->additions);
    if (section == DEBUG_LOCLISTS)
        widen_contributions(x, &changes->additions);
    VECTOR_SORT_BY_KEY(&changes->additions);
    struct buffer *out = &x->out[section], placed = {0};
    moved_offset_vector moves = {0};
    uint64_t done = 0;
    for (size_t i = 0; i < changes->additions.count; i++) {
        const struct added_lists *added = &changes->additions.items[i];
        move_part(out, done, added->after, &placed, &moves);
        move_part(out, added->start, added->end, &placed, &moves);
        done = added->after;
    }
    move_part(out, done, x->in[section].size, &placed, &moves);
    buffer_free(out);
    *out = placed;
    VECTOR_SORT_BY_KEY(&moves);
    settle(x, &changes->references, &moves);
    VECTOR_FREE(&moves);
}

static bool write_line_programs(struct debug_sections *x)
{
    struct buffer *out = &x->out[DEBUG_LINE];
    for (size_t start = 0; start < x->in[DEBUG_LINE].size;) {
        struct cursor c = section_at(x, DEBUG_LINE, start);
        enter_contribution(&c);
        if (c.failed)
            return note_fault(x, DEBUG_LINE, start, "a damaged line program");
        VECTOR_PUSH(&x->line_offsets, (struct moved_offset){start, out->size});
        uint32_t index = table_find(&x->new_line_program_at, start);
        if (index == NO_INDEX) {
            buffer_bytes(out, c.data + start, c.size - start);
        } else {
            struct buffer *program = &x->new_line_programs.items[index];
            buffer_bytes(out, program->data, program->size);
            buffer_free(program);
        }
        start = c.size;
    }
    return true;
}

/* 6.1.2 */
static bool extend_address_index(struct debug_sections *x)
{
    enum { PAIR_SIZE = 16 };
    struct buffer *out = &x->out[DEBUG_ARANGES];
    for (size_t start = 0; start < x->in[DEBUG_ARANGES].size;) {
        struct cursor c = section_at(x, DEBUG_ARANGES, start);
        uint8_t offset_size = enter_contribution(&c);
        uint16_t version = cursor_u16(&c);
        uint64_t unit = cursor_sized(&c, offset_size);
        uint16_t sizes = cursor_u16(&c); /* of an address, then of a segment selector */
        size_t padding = align_up(c.pos - start, PAIR_SIZE) - (c.pos - start);
        cursor_bytes(&c, padding);
        if (c.failed || sizes != 8)
            return note_fault(x, DEBUG_ARANGES, start, "a damaged table");

        uint32_t joined = table_find(&x->joined_skeletons, unit);
        unit = joined == NO_INDEX ? unit : x->joined_units.items[joined];
        size_t contribution = begin_contribution(out, offset_size);
        buffer_u16(out, version);
        buffer_sized(out, moved_offset(&x->unit_offsets, unit), offset_size);
        buffer_u16(out, sizes);
        buffer_zeros(out, padding);
        /* Before the old pairs, as discarded code can look like the pair that ends them. */
        const struct gained_range *gained = x->gained_ranges.items;
        for (size_t i = COUNT_BELOW(gained, x->gained_ranges.count, unit);
             i < x->gained_ranges.count && gained[i].owner == unit; i++) {
            buffer_u64(out, gained[i].range.start);
            buffer_u64(out, gained[i].range.end - gained[i].range.start);
        }
        buffer_bytes(out, c.data + c.pos, cursor_left(&c));
        end_contribution(out, contribution, offset_size);
        start = c.size;
    }
    return true;
}

static bool offsets_fit(struct debug_sections *x)
{
    for (enum debug_section section = 0; section < DEBUG_SECTION_COUNT; section++)
        if (x->out[section].size > UINT32_MAX && x->in[section].size <= UINT32_MAX)
            return note_fault(x, section, UINT32_MAX, "no room below 4 GiB for the copies");
    return true;
}

bool extend_sections(struct debug_sections *x)
{
    /* These are edited or added to. The others are written anew. */
    static const enum debug_section kept[] = {DEBUG_ABBREV,   DEBUG_ADDR, DEBUG_RANGES,
                                              DEBUG_RNGLISTS, DEBUG_LOC,  DEBUG_LOCLISTS,
                                              DEBUG_MACRO};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        buffer_bytes(&x->out[kept[i]], x->in[kept[i]].data, x->in[kept[i]].size);
    if (!extend_units(x) || !write_line_programs(x) || !extend_address_index(x) ||
        !extend_frames(x))
        return false;
    settle(x, &x->entry_references, &x->unit_offsets);
    settle(x, &x->line_references, &x->line_offsets);
    place_location_lists(x, DEBUG_LOC, &x->loc);
    place_location_lists(x, DEBUG_LOCLISTS, &x->loclists);
    return !x->fault && offsets_fit(x);
}

void debug_sections_free(struct debug_sections *x)
{
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        buffer_free(&x->out[i]);
        buffer_free(&x->joined[i]);
    }
    VECTOR_FREE(&x->unit_offsets);
    VECTOR_FREE(&x->line_offsets);
    VECTOR_FREE(&x->entry_references);
    VECTOR_FREE(&x->line_references);
    VECTOR_FREE(&x->gained_ranges);
    for (size_t i = 0; i < x->new_line_programs.count; i++)
        buffer_free(&x->new_line_programs.items[i]);
    VECTOR_FREE(&x->new_line_programs);
    table_free(&x->new_line_program_at);
    table_free(&x->moved_range_tables);
    table_free(&x->joined_skeletons);
    VECTOR_FREE(&x->joined_units);
    VECTOR_FREE(&x->loc.references);
    VECTOR_FREE(&x->loc.additions);
    VECTOR_FREE(&x->loclists.references);
    VECTOR_FREE(&x->loclists.additions);
}
