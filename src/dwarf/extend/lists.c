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

/* GNU's split DWARF 4 has location lists much like those of DWARF 5. */
static bool is_in_pairs(const struct list *list)
{
    return list->unit->version < 5 && !(list->unit->is_split && list->has_locations);
}

static uint64_t read_distance(struct list *list)
{
    return list->unit->version < 5 ? cursor_u32(&list->c) : cursor_uleb(&list->c);
}

/* The kinds of the two lists have the same numbers up to DW_LLE_default_location. */
static bool next_range(struct list *list, struct address_range *range)
{
    if (is_in_pairs(list))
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
            range->start = list->base + read_distance(list);
            range->end = list->base + read_distance(list);
            return true;
        case DW_LLE_startx_endx:
            range->start = indexed_address(list->unit, cursor_uleb(c));
            range->end = indexed_address(list->unit, cursor_uleb(c));
            return true;
        case DW_LLE_startx_length:
            range->start = indexed_address(list->unit, cursor_uleb(c));
            range->end = range->start + read_distance(list);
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

size_t begin_lists(const struct unit *unit, struct buffer *out, size_t offset_count)
{
    size_t start = begin_contribution(out, unit->offset_size);
    buffer_u16(out, 5);
    buffer_u8(out, 8); /* the size of an address */
    buffer_u8(out, 0); /* of a segment selector */
    buffer_u32(out, (uint32_t)offset_count);
    return start;
}

/* Units that were linked with LTO share a table, and follow each other. */
void move_range_table(struct list_writer *writer)
{
    enum { FIELDS_SIZE = 8 };
    const struct unit *unit = writer->unit;
    struct debug_sections *x = unit->x;
    struct buffer *out = &x->out[DEBUG_RNGLISTS];
    writer->rnglists_base = table_find(&x->moved_range_tables, unit->rnglists_base);
    if (writer->rnglists_base == NO_INDEX) {
        struct cursor c =
            section_at(x, DEBUG_RNGLISTS,
                       unit->rnglists_base - FIELDS_SIZE - (unit->offset_size == 8 ? 12 : 4));
        /* Tables that overlap would make the output grow faster than the input. */
        x->moved_range_bytes += enter_contribution(&c) == unit->offset_size ? cursor_left(&c) : 0;
        if (c.pos + FIELDS_SIZE != unit->rnglists_base || cursor_left(&c) < FIELDS_SIZE ||
            x->moved_range_bytes > x->in[DEBUG_RNGLISTS].size) {
            note_fault(x, DEBUG_RNGLISTS, unit->rnglists_base, "a damaged header");
            return;
        }
        x->last_range_table = begin_contribution(out, unit->offset_size);
        buffer_bytes(out, c.data + c.pos, cursor_left(&c));
        writer->rnglists_base = x->last_range_table + FIELDS_SIZE;
        table_intern(&x->moved_range_tables, unit->rnglists_base, (uint32_t)writer->rnglists_base);
    }
    if (writer->rnglists_base == x->last_range_table + FIELDS_SIZE)
        writer->ranges_start = x->last_range_table;
}

uint64_t write_ranges(struct list_writer *writer, const address_range_vector *ranges)
{
    const struct unit *unit = writer->unit;
    struct buffer *out = &unit->x->out[range_section(unit)];
    if (unit->version >= 5 && !writer->ranges_start)
        unit->x->last_range_table = writer->ranges_start = begin_lists(unit, out, 0);
    uint64_t base = ranges->count ? UINT64_MAX : 0;
    for (size_t i = 0; i < ranges->count; i++)
        base = MINIMUM(base, ranges->items[i].start);
    uint64_t offset = begin_list(unit, out, DW_RLE_base_address, base);
    for (size_t i = 0; i < ranges->count; i++)
        write_range(unit, out, ranges->items[i], base);
    end_list(unit, out);
    return offset;
}

uint64_t write_locations(struct list_writer *writer, const location_vector *locations,
                         const uint8_t *expressions)
{
    const struct unit *unit = writer->unit;
    enum debug_section section = location_section(unit);
    struct buffer *out = &unit->x->out[section];
    /* One less, or an empty range at the base would read as the end of an old list. */
    uint64_t base = locations->count ? UINT64_MAX : 0;
    for (size_t i = 0; i < locations->count; i++)
        base = MINIMUM(base, locations->items[i].range.start - 1);
    uint64_t offset = begin_list(unit, out, DW_LLE_base_address, base);
    VECTOR_PUSH(&writer->location_starts, offset);
    for (size_t i = 0; i < locations->count; i++) {
        const struct location *location = &locations->items[i];
        const uint8_t *expression = expressions + location->expression;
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
                (struct added_lists){lists->after, lists->end, out->size, true, false});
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

uint64_t add_base_address(const struct unit *unit, uint64_t list)
{
    struct buffer *out = &unit->x->out[location_section(unit)];
    uint64_t start = begin_list(unit, out, DW_LLE_base_address, unit->base_address);
    VECTOR_PUSH(&location_changes_of(unit)->additions,
                (struct added_lists){list, start, out->size, .is_prefix = true});
    return start;
}

void rewrite_locations(const struct expression_rules *rules, location_vector *locations,
                       struct buffer *out)
{
    const uint8_t *expressions = rules->from->x->in[location_section(rules->from)].data;
    size_t kept = 0;
    out->size = 0;
    buffer_reserve(out, 0);
    for (size_t i = 0; i < locations->count; i++) {
        struct location old = locations->items[i];
        size_t start = out->size;
        if (old.range.start >= rules->from->x->code_start && old.range.start <= old.range.end &&
            rewrite_expression(
                rules, cursor_make(expressions + old.expression, old.expression_size), out) &&
            out->size - start <= UINT16_MAX)
            locations->items[kept++] = (struct location){old.range, start, out->size - start};
    }
    locations->count = kept;
}
