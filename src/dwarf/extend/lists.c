#include "dwarf/extend/lists.h"

uint64_t list_index_position(const struct unit *unit, const struct attribute *attribute)
{
    uint64_t base = attribute->form == DW_FORM_rnglistx ? unit->rnglists_base : unit->loclists_base;
    return add_saturating(base, multiply_saturating(attribute->value, unit->offset_size));
}

/* A list of either kind, being read. */
struct list {
    const struct unit *unit;
    struct cursor c;
    uint64_t base;
    bool has_locations;
};

static struct list open_list(const struct unit *unit, const struct attribute *attribute,
                             bool has_locations)
{
    enum debug_section section = has_locations ? location_section(unit) : range_section(unit);
    struct list list = {unit, unit->x->in[section], unit->base_address, has_locations};
    uint64_t offset = attribute->value;
    if (attribute->form == DW_FORM_rnglistx || attribute->form == DW_FORM_loclistx) {
        cursor_seek(&list.c, list_index_position(unit, attribute));
        offset = cursor_sized(&list.c, unit->offset_size) +
                 (has_locations ? unit->loclists_base : unit->rnglists_base);
    }
    cursor_seek(&list.c, offset);
    return list;
}

static bool next_old_range(struct list *list, struct address_range *range)
{
    for (;;) {
        uint64_t start = cursor_u64(&list->c), end = cursor_u64(&list->c);
        if (start != UINT64_MAX) {
            *range = (struct address_range){list->base + start, list->base + end};
            return start != 0 || end != 0;
        }
        list->base = end;
    }
}

/* The kinds of the two lists have the same numbers up to DW_LLE_default_location. */
static bool next_range(struct list *list, struct address_range *range)
{
    if (list->unit->version < 5)
        return next_old_range(list, range);
    struct cursor *c = &list->c;
    for (;;) {
        unsigned kind = cursor_u8(c);
        kind += !list->has_locations && kind >= DW_RLE_base_address;
        switch (kind) {
        case DW_LLE_base_addressx:
            list->base = indexed_address(list->unit, cursor_uleb(c));
            continue;
        case DW_LLE_base_address:
            list->base = cursor_u64(c);
            continue;
        case DW_LLE_offset_pair:
            range->start = list->base + cursor_uleb(c);
            range->end = list->base + cursor_uleb(c);
            return true;
        case DW_LLE_startx_endx:
            range->start = indexed_address(list->unit, cursor_uleb(c));
            range->end = indexed_address(list->unit, cursor_uleb(c));
            return true;
        case DW_LLE_startx_length:
            range->start = indexed_address(list->unit, cursor_uleb(c));
            range->end = range->start + cursor_uleb(c);
            return true;
        case DW_LLE_start_end:
            range->start = cursor_u64(c);
            range->end = cursor_u64(c);
            return true;
        case DW_LLE_start_length:
            range->start = cursor_u64(c);
            range->end = range->start + cursor_uleb(c);
            return true;
        case DW_LLE_default_location:
            *range = (struct address_range){0};
            return true;
        default:
            c->failed |= kind != DW_LLE_end_of_list;
            return false;
        }
    }
}

static void add_range(const struct unit *unit, struct address_range range,
                      address_range_vector *ranges)
{
    if (range.start >= unit->x->code_start && range.start < range.end)
        VECTOR_PUSH(ranges, range);
}

void read_ranges(const struct unit *unit, const struct entry *entry, address_range_vector *ranges)
{
    ranges->count = 0;
    const struct attribute *listed = entry_attribute(entry, DW_AT_ranges);
    const struct attribute *low = entry_attribute(entry, DW_AT_low_pc);
    const struct attribute *high = entry_attribute(entry, DW_AT_high_pc);
    if (listed) {
        struct list list = open_list(unit, listed, false);
        for (struct address_range range; next_range(&list, &range);)
            add_range(unit, range, ranges);
        if (list.c.failed)
            note_fault(unit->x, range_section(unit), list.c.pos, "a damaged range list");
    } else if (low && high) {
        uint64_t start = address_of(unit, low);
        uint64_t end = is_address(high) ? address_of(unit, high) : start + high->value;
        add_range(unit, (struct address_range){start, end}, ranges);
    }
}

uint64_t read_locations(const struct unit *unit, const struct attribute *attribute,
                        location_vector *locations)
{
    locations->count = 0;
    struct list list = open_list(unit, attribute, true);
    for (struct location location; next_range(&list, &location.range);) {
        location.expression_size = unit->version < 5 ? cursor_u16(&list.c) : cursor_uleb(&list.c);
        location.expression = list.c.pos;
        if (cursor_bytes(&list.c, location.expression_size))
            VECTOR_PUSH(locations, location);
    }
    if (list.c.failed)
        note_fault(unit->x, location_section(unit), list.c.pos, "a damaged location list");
    return list.c.pos;
}

static uint64_t begin_list(const struct unit *unit, struct buffer *out, uint8_t base_kind,
                           uint64_t base)
{
    uint64_t offset = out->size;
    if (unit->version >= 5)
        buffer_u8(out, base_kind);
    else
        buffer_u64(out, UINT64_MAX);
    buffer_u64(out, base);
    return offset;
}

static void write_range(const struct unit *unit, struct buffer *out, struct address_range range,
                        uint64_t base)
{
    if (unit->version >= 5) {
        buffer_u8(out, DW_RLE_offset_pair);
        buffer_uleb(out, range.start - base);
        buffer_uleb(out, range.end - base);
    } else {
        buffer_u64(out, range.start - base);
        buffer_u64(out, range.end - base);
    }
}

static void end_list(const struct unit *unit, struct buffer *out)
{
    buffer_zeros(out, unit->version >= 5 ? 1 : 16);
}

/* 7.28, 7.29. Returns what end_contribution takes. */
static size_t begin_lists(const struct unit *unit, struct buffer *out, size_t offset_count)
{
    size_t start = begin_contribution(out, unit->offset_size);
    buffer_u16(out, 5);
    buffer_u8(out, 8); /* the size of an address */
    buffer_u8(out, 0); /* of a segment selector */
    buffer_u32(out, (uint32_t)offset_count);
    return start;
}

uint64_t write_ranges(struct list_writer *writer, const address_range_vector *ranges)
{
    const struct unit *unit = writer->unit;
    struct buffer *out = &unit->x->out[range_section(unit)];
    if (unit->version >= 5 && !writer->ranges_start)
        writer->ranges_start = begin_lists(unit, out, 0);
    uint64_t base = ranges->count ? UINT64_MAX : 0;
    for (size_t i = 0; i < ranges->count; i++)
        base = MINIMUM(base, ranges->items[i].start);
    uint64_t offset = begin_list(unit, out, DW_RLE_base_address, base);
    for (size_t i = 0; i < ranges->count; i++)
        write_range(unit, out, ranges->items[i], base);
    end_list(unit, out);
    return offset;
}

uint64_t write_locations(struct list_writer *writer, const location_vector *locations)
{
    const struct unit *unit = writer->unit;
    enum debug_section section = location_section(unit);
    struct buffer *out = &unit->x->out[section];
    /* One less, or an empty range at the base would read as the end of an old list. */
    uint64_t base = UINT64_MAX;
    for (size_t i = 0; i < locations->count; i++)
        base = MINIMUM(base, locations->items[i].range.start - 1);
    uint64_t offset = begin_list(unit, out, DW_LLE_base_address, base);
    VECTOR_PUSH(&writer->location_starts, offset);
    for (size_t i = 0; i < locations->count; i++) {
        const struct location *location = &locations->items[i];
        const uint8_t *expression = unit->x->in[section].data + location->expression;
        write_range(unit, out, location->range, base);
        if (unit->version >= 5)
            buffer_uleb(out, location->expression_size);
        else
            buffer_u16(out, (uint16_t)location->expression_size);
        note_expression(unit, cursor_make(expression, location->expression_size), section,
                        out->size);
        buffer_bytes(out, expression, location->expression_size);
    }
    end_list(unit, out);
    return offset;
}

/* Where lists have a table of offsets, readelf takes a contribution to end with the last of them.
 * So new lists get a header and a table of their own, which are moved in front of them. */
static void add_own_header(struct list_writer *writer)
{
    const struct unit *unit = writer->unit;
    struct buffer *out = &unit->x->out[DEBUG_LOCLISTS];
    const u64_vector *starts = &writer->location_starts;
    struct added_lists *lists = &writer->locations;
    size_t content = begin_lists(unit, out, starts->count);
    for (size_t i = 0; i < starts->count; i++)
        buffer_sized(out, starts->count * unit->offset_size + starts->items[i] - lists->start,
                     unit->offset_size);
    store_sized(out->data + content - unit->offset_size,
                out->size - content + lists->end - lists->start, unit->offset_size);
    VECTOR_PUSH(&unit->x->loclists.additions,
                (struct added_lists){lists->after, lists->end, out->size, true});
    lists->has_own_header = true;
}

void list_writer_finish(struct list_writer *writer)
{
    const struct unit *unit = writer->unit;
    if (writer->ranges_start)
        end_contribution(&unit->x->out[DEBUG_RNGLISTS], writer->ranges_start, unit->offset_size);
    writer->locations.end = unit->x->out[location_section(unit)].size;
    if (writer->location_starts.count > 0) {
        if (unit->version >= 5 && unit->loclists_base)
            add_own_header(writer);
        VECTOR_PUSH(&location_changes_of(unit)->additions, writer->locations);
    }
    VECTOR_FREE(&writer->location_starts);
}

/* The operands of each operation (7.7.1): a digit is that many bytes, L a LEB128, B and b a block
 * after its size as a LEB128 or a byte, and R a reference to an entry of any unit. The block of an
 * entry value is an expression, which is read as if it stood in line. */
static const char *const operands[256] = {
    [DW_OP_addr] = "8",
    [DW_OP_const1u] = "1",
    [DW_OP_const1s] = "1",
    [DW_OP_const2u] = "2",
    [DW_OP_const2s] = "2",
    [DW_OP_const4u] = "4",
    [DW_OP_const4s] = "4",
    [DW_OP_const8u] = "8",
    [DW_OP_const8s] = "8",
    [DW_OP_constu] = "L",
    [DW_OP_consts] = "L",
    [DW_OP_pick] = "1",
    [DW_OP_plus_uconst] = "L",
    [DW_OP_bra] = "2",
    [DW_OP_skip] = "2",
    [DW_OP_regx] = "L",
    [DW_OP_fbreg] = "L",
    [DW_OP_bregx] = "LL",
    [DW_OP_piece] = "L",
    [DW_OP_deref_size] = "1",
    [DW_OP_xderef_size] = "1",
    [DW_OP_call2] = "2",
    [DW_OP_call4] = "4",
    [DW_OP_call_ref] = "R",
    [DW_OP_bit_piece] = "LL",
    [DW_OP_implicit_value] = "B",
    [DW_OP_implicit_pointer] = "RL",
    [DW_OP_addrx] = "L",
    [DW_OP_constx] = "L",
    [DW_OP_entry_value] = "L",
    [DW_OP_const_type] = "Lb",
    [DW_OP_regval_type] = "LL",
    [DW_OP_deref_type] = "1L",
    [DW_OP_xderef_type] = "1L",
    [DW_OP_convert] = "L",
    [DW_OP_reinterpret] = "L",
    [DW_OP_GNU_implicit_pointer] = "RL",
    [DW_OP_GNU_entry_value] = "L",
    [DW_OP_GNU_const_type] = "Lb",
    [DW_OP_GNU_regval_type] = "LL",
    [DW_OP_GNU_deref_type] = "1L",
    [DW_OP_GNU_convert] = "L",
    [DW_OP_GNU_reinterpret] = "L",
    [DW_OP_GNU_parameter_ref] = "4",
    [DW_OP_GNU_addr_index] = "L",
    [DW_OP_GNU_const_index] = "L",
    [DW_OP_GNU_variable_value] = "R",
};

void note_expression(const struct unit *unit, struct cursor expression, enum debug_section section,
                     size_t position)
{
    struct cursor *c = &expression;
    while (cursor_left(c) > 0) {
        uint8_t operation = cursor_u8(c);
        bool is_based = operation >= DW_OP_breg0 && operation <= DW_OP_breg31;
        for (const char *kind = is_based ? "L" : operands[operation]; kind && *kind; kind++) {
            if (*kind == 'R') {
                struct late_offset reference = {section, reference_size(unit), position + c->pos,
                                                0};
                reference.old_value = cursor_sized(c, reference.size);
                if (!c->failed)
                    VECTOR_PUSH(&unit->x->entry_references, reference);
            } else if (*kind == 'L') {
                cursor_uleb(c);
            } else {
                cursor_bytes(c, *kind == 'B'   ? cursor_uleb(c)
                                : *kind == 'b' ? cursor_u8(c)
                                               : (uint64_t)(*kind - '0'));
            }
        }
    }
}
