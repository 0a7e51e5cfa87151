/* A clone has its original's attributes byte for byte, but for those that hold addresses of code,
 * and those that mean something only in the original's unit or frame. */
#include "base/sort.h"
#include "dwarf/extend/clones.h"

void begin_clone(struct cloner *cloner, uint32_t tag, bool has_children)
{
    entry_begin(&cloner->writer, tag, has_children);
    cloner->first_entry_reference = cloner->unit->x->entry_references.count;
    cloner->first_list_reference = location_changes_of(cloner->unit)->references.count;
}

/* Until an entry is written, its references have positions in its values. */
static void place_references(late_offset_vector *references, size_t first, size_t position)
{
    for (size_t i = first; i < references->count; i++)
        if (references->items[i].section == DEBUG_INFO)
            references->items[i].position += position;
}

size_t end_clone(struct cloner *cloner)
{
    struct debug_sections *x = cloner->unit->x;
    size_t position = entry_end(&cloner->writer, &x->out[DEBUG_INFO]);
    place_references(&x->entry_references, cloner->first_entry_reference, position);
    place_references(&location_changes_of(cloner->unit)->references, cloner->first_list_reference,
                     position);
    return position;
}

void find_copies(struct cloner *cloner, const struct clone_source *source, uint64_t entrance)
{
    address_range_vector *copies = &cloner->copies;
    copies->count = 0;
    for (size_t i = 0; i < cloner->ranges.count; i++)
        code_map_translate(source->map, cloner->ranges.items[i], RANGE_OF_SCOPE, source->window,
                           copies);
    join_ranges(copies, entrance);
    /* gdb takes the start of the first range for the place to stop at. */
    size_t first = COUNT_BELOW(copies->items, copies->count, entrance);
    if (first < copies->count && copies->items[first].start == entrance) {
        struct address_range range = copies->items[first];
        memmove(copies->items + 1, copies->items, first * sizeof range);
        copies->items[0] = range;
    }
}

static void add_offset(struct cloner *cloner, uint32_t name, uint64_t offset)
{
    entry_add(&cloner->writer, name, offset_form(cloner->unit), offset, cloner->unit->offset_size);
}

void add_copies(struct cloner *cloner)
{
    if (cloner->copies.count != 1) {
        add_offset(cloner, DW_AT_ranges, write_ranges(&cloner->lists, &cloner->copies));
        return;
    }
    struct address_range range = cloner->copies.items[0];
    entry_add(&cloner->writer, DW_AT_low_pc, DW_FORM_addr, range.start, 8);
    if (cloner->unit->version >= 4)
        entry_add_number(&cloner->writer, DW_AT_high_pc, range.end - range.start);
    else
        entry_add(&cloner->writer, DW_AT_high_pc, DW_FORM_addr, range.end, 8);
}

static bool is_foreign(const struct cloner *cloner, const struct clone_source *source)
{
    return source->unit->start != cloner->unit->start;
}

static struct expression_rules rules_for_inlining(const struct cloner *cloner,
                                                  const struct clone_source *source)
{
    return (struct expression_rules){source->unit, is_foreign(cloner, source), .lacks_frame = true,
                                     .frame_registers = cloner->unit->x->changes->frame_registers};
}

static void add_copied_location(struct cloner *cloner, const struct clone_source *source,
                                struct location location)
{
    address_range_vector *copies = &cloner->copies;
    copies->count = 0;
    code_map_translate(source->map, location.range, RANGE_OF_LOCATION, source->window, copies);
    join_ranges(copies, 0);
    /* An empty range at a function's entry says where a parameter arrives. */
    if (location.range.start == location.range.end) {
        code_map_stops(source->map, location.range.start, source->window, &cloner->stops);
        for (size_t i = 0; i < cloner->stops.count; i++)
            VECTOR_PUSH(copies,
                        (struct address_range){cloner->stops.items[i], cloner->stops.items[i]});
    }
    for (size_t i = 0; i < copies->count; i++) {
        location.range = copies->items[i];
        VECTOR_PUSH(&cloner->copied_locations, location);
    }
}

/* With nothing left of the list, the variable has no location: it is optimized out. */
static void add_locations(struct cloner *cloner, const struct clone_source *source,
                          const struct attribute *attribute)
{
    const struct debug_sections *x = cloner->unit->x;
    const uint8_t *expressions = x->in[location_section(source->unit)].data;
    read_locations(source->unit, attribute, &cloner->locations);
    if (source->call != NO_INDEX) {
        struct expression_rules rules = rules_for_inlining(cloner, source);
        rewrite_locations(&rules, &cloner->locations, &cloner->expressions);
        expressions = cloner->expressions.data;
    }
    cloner->copied_locations.count = 0;
    for (size_t i = 0; i < cloner->locations.count; i++)
        if (cloner->locations.items[i].range.start >= x->code_start)
            add_copied_location(cloner, source, cloner->locations.items[i]);
    if (cloner->copied_locations.count == 0)
        return;
    uint64_t list = write_locations(&cloner->lists, &cloner->copied_locations, expressions);
    VECTOR_PUSH(&location_changes_of(cloner->unit)->references,
                (struct late_offset){DEBUG_INFO, cloner->unit->offset_size,
                                     cloner->writer.values.size, list});
    add_offset(cloner, attribute->name, list);
}

void note_references(const struct unit *unit, const struct attribute *attribute, size_t position)
{
    if (attribute->form == DW_FORM_ref_addr)
        VECTOR_PUSH(
            &unit->x->entry_references,
            (struct late_offset){DEBUG_INFO, reference_size(unit), position, attribute->value});
    else if (is_expression(attribute))
        note_expression(unit, block_of(unit, attribute), DEBUG_INFO,
                        position + attribute->end - attribute->value - attribute->start);
}

/* The two units may differ in version and in the size of their offsets. */
static void add_foreign_attribute(struct cloner *cloner, const struct clone_source *source,
                                  const struct attribute *attribute)
{
    struct entry_writer *writer = &cloner->writer;
    const struct unit *from = source->unit, *to = cloner->unit;
    uint32_t name = attribute->name, form = attribute->form;
    if (name == DW_AT_decl_file || name == DW_AT_call_file) {
        uint32_t file = import_file(&cloner->lines.table, source->lines, attribute->value);
        if (file != NO_INDEX)
            entry_add_number(writer, name, file);
    } else if (is_local_reference(attribute) || form == DW_FORM_ref_addr) {
        uint64_t target = attribute->value + (form == DW_FORM_ref_addr ? 0 : from->start);
        VECTOR_PUSH(&to->x->entry_references, (struct late_offset){DEBUG_INFO, reference_size(to),
                                                                   writer->values.size, target});
        entry_add(writer, name, DW_FORM_ref_addr, 0, reference_size(to));
    } else if (is_indexed_string(attribute)) {
        entry_add(writer, name, DW_FORM_strp, indexed_string_offset(from, attribute),
                  to->offset_size);
    } else if (form == DW_FORM_line_strp && to->version < 5) {
        entry_add_string(writer, name, string_of(from, attribute));
    } else if (form == DW_FORM_strp || form == DW_FORM_line_strp || form == DW_FORM_strp_sup ||
               form == DW_FORM_GNU_strp_alt || form == DW_FORM_GNU_ref_alt) {
        entry_add(writer, name, form, attribute->value, to->offset_size);
    } else if (form == DW_FORM_implicit_const && to->version < 5) {
        entry_add(writer, name, DW_FORM_sdata, 0, 0);
        buffer_sleb(&writer->values, (int64_t)attribute->value);
    } else if (form != DW_FORM_sec_offset && form != DW_FORM_rnglistx) {
        entry_add_as_it_is(writer, from, attribute);
    }
}

void add_attribute(struct cloner *cloner, const struct clone_source *source,
                   const struct attribute *attribute)
{
    if (is_address(attribute)) {
        code_map_stops(source->map, address_of(source->unit, attribute), source->window,
                       &cloner->stops);
        if (cloner->stops.count > 0)
            entry_add(&cloner->writer, attribute->name, DW_FORM_addr, cloner->stops.items[0], 8);
    } else if (is_location_list(source->unit, attribute)) {
        add_locations(cloner, source, attribute);
    } else if (source->call != NO_INDEX && is_expression(attribute)) {
        struct expression_rules rules = rules_for_inlining(cloner, source);
        cloner->expressions.size = 0;
        if (rewrite_expression(&rules, block_of(source->unit, attribute), &cloner->expressions))
            entry_add_expression(&cloner->writer, cloner->unit, attribute->name,
                                 &cloner->expressions);
    } else if (is_foreign(cloner, source)) {
        add_foreign_attribute(cloner, source, attribute);
    } else {
        note_references(source->unit, attribute, cloner->writer.values.size);
        entry_add_as_it_is(&cloner->writer, source->unit, attribute);
    }
}
