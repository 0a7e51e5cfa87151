/* A clone has its original's attributes byte for byte, but for those that hold addresses of code.
 * It does not name the original as its origin: debuggers would take missing addresses from there.
 */
#include "dwarf/extend/clones.h"

void cloner_begin(struct cloner *cloner, const struct unit *unit, size_t unit_position)
{
    cloner->unit = unit;
    cloner->lists = (struct list_writer){.unit = unit};
    cloner->lists.locations.start = unit->x->out[location_section(unit)].size;
    cloner->unit_position = unit_position;
    cloner->abbreviations.size = 0;
    cloner->abbreviation_starts.count = 0;
    cloner->callee_references.count = 0;
    table_free(&cloner->abbreviation_index);
    table_free(&cloner->clone_of_function);
}

void cloner_free(struct cloner *cloner)
{
    buffer_free(&cloner->abbreviations);
    table_free(&cloner->abbreviation_index);
    VECTOR_FREE(&cloner->abbreviation_starts);
    table_free(&cloner->clone_of_function);
    VECTOR_FREE(&cloner->callee_references);
    VECTOR_FREE(&cloner->entry.attributes);
    buffer_free(&cloner->layout);
    buffer_free(&cloner->values);
    VECTOR_FREE(&cloner->ranges);
    VECTOR_FREE(&cloner->copies);
    VECTOR_FREE(&cloner->locations);
    VECTOR_FREE(&cloner->copied_locations);
}

void find_copies(struct cloner *cloner, const struct entry *entry)
{
    address_range_vector *copies = &cloner->copies;
    copies->count = 0;
    read_ranges(cloner->unit, entry, &cloner->ranges);
    for (size_t i = 0; i < cloner->ranges.count; i++)
        code_map_translate(cloner->unit->x->map, cloner->ranges.items[i], RANGE_OF_SCOPE, copies);
    if (copies->count < 2)
        return;
    /* gdb takes the start of the first range for the place to stop at. */
    uint64_t entrance = copies->items[0].start;
    join_ranges(copies, entrance);
    for (size_t i = 1; i < copies->count; i++) {
        struct address_range range = copies->items[i];
        if (range.start == entrance) {
            memmove(copies->items + 1, copies->items, i * sizeof range);
            copies->items[0] = range;
        }
    }
}

static bool is_call_site(uint32_t tag)
{
    return tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site;
}

void note_references(struct cloner *cloner, uint32_t tag, const struct attribute *attribute,
                     size_t position, bool is_in_copy)
{
    const struct unit *unit = cloner->unit;
    if (attribute->form == DW_FORM_ref_addr) {
        VECTOR_PUSH(
            &unit->x->entry_references,
            (struct late_offset){DEBUG_INFO, reference_size(unit), position, attribute->value});
    } else if (is_expression(attribute)) {
        size_t start = attribute->end - attribute->value;
        note_expression(unit, cursor_make(unit->x->in[DEBUG_INFO].data + start, attribute->value),
                        DEBUG_INFO, position + start - attribute->start);
    } else if (attribute->form == DW_FORM_ref4 && is_call_site(tag) &&
               (attribute->name == DW_AT_call_origin || attribute->name == DW_AT_abstract_origin)) {
        VECTOR_PUSH(&cloner->callee_references,
                    (struct callee_reference){position, attribute->value, is_in_copy});
    }
}

/* An entry is built as a layout, which becomes its abbreviation, and its values. */

static void begin_entry(struct cloner *cloner, uint32_t tag, bool has_children)
{
    cloner->layout.size = cloner->values.size = 0;
    buffer_uleb(&cloner->layout, tag);
    buffer_u8(&cloner->layout, has_children);
}

static void add_value(struct cloner *cloner, uint32_t name, uint32_t form, uint64_t value,
                      unsigned size)
{
    buffer_uleb(&cloner->layout, name);
    buffer_uleb(&cloner->layout, form);
    buffer_sized(&cloner->values, value, size);
}

static void add_as_it_is(struct cloner *cloner, const struct attribute *attribute)
{
    add_value(cloner, attribute->name, attribute->form, 0, 0);
    if (attribute->form == DW_FORM_implicit_const)
        buffer_sleb(&cloner->layout, (int64_t)attribute->value);
    buffer_bytes(&cloner->values, cloner->unit->x->in[DEBUG_INFO].data + attribute->start,
                 attribute->end - attribute->start);
}

static bool has_the_layout(const void *context, uint32_t index)
{
    const struct cloner *cloner = context;
    size_t start = cloner->abbreviation_starts.items[index], size = cloner->layout.size;
    return range_fits(start, size, cloner->abbreviations.size) &&
           memcmp(cloner->abbreviations.data + start, cloner->layout.data, size) == 0;
}

/* Returns the position of the values in the output. */
static size_t end_entry(struct cloner *cloner)
{
    buffer_u16(&cloner->layout, 0);
    uint32_t next = (uint32_t)cloner->abbreviation_starts.count;
    uint32_t index = table_intern_hashed(&cloner->abbreviation_index,
                                         hash_bytes(cloner->layout.data, cloner->layout.size), next,
                                         has_the_layout, cloner);
    uint64_t code = VECTOR_LAST(&cloner->unit->abbreviations).code + 1 + index;
    if (index == next) {
        buffer_uleb(&cloner->abbreviations, code);
        VECTOR_PUSH(&cloner->abbreviation_starts, cloner->abbreviations.size);
        buffer_bytes(&cloner->abbreviations, cloner->layout.data, cloner->layout.size);
    }
    struct buffer *out = &cloner->unit->x->out[DEBUG_INFO];
    buffer_uleb(out, code);
    buffer_bytes(out, cloner->values.data, cloner->values.size);
    return out->size - cloner->values.size;
}

static void add_offset(struct cloner *cloner, uint32_t name, uint64_t offset)
{
    add_value(cloner, name, offset_form(cloner->unit), offset, cloner->unit->offset_size);
}

static void add_copies(struct cloner *cloner)
{
    if (cloner->copies.count != 1) {
        add_offset(cloner, DW_AT_ranges, write_ranges(&cloner->lists, &cloner->copies));
        return;
    }
    struct address_range range = cloner->copies.items[0];
    add_value(cloner, DW_AT_low_pc, DW_FORM_addr, range.start, 8);
    if (cloner->unit->version >= 4)
        add_value(cloner, DW_AT_high_pc, DW_FORM_data4, range.end - range.start, 4);
    else
        add_value(cloner, DW_AT_high_pc, DW_FORM_addr, range.end, 8);
}

/* With nothing left of the list, the variable has no location: it is optimized out. */
static void add_locations(struct cloner *cloner, const struct attribute *attribute)
{
    const struct debug_sections *x = cloner->unit->x;
    address_range_vector *copies = &cloner->ranges;
    read_locations(cloner->unit, attribute, &cloner->locations);
    cloner->copied_locations.count = 0;
    for (size_t i = 0; i < cloner->locations.count; i++) {
        struct location location = cloner->locations.items[i];
        copies->count = 0;
        if (location.range.start < x->code_start)
            continue;
        code_map_translate(x->map, location.range, RANGE_OF_LOCATION, copies);
        join_ranges(copies, 0);
        /* An empty range at a function's entry says where a parameter arrives. */
        uint64_t point = location.range.start == location.range.end
                             ? code_map_copy_of(x->map, location.range.start)
                             : 0;
        if (point)
            VECTOR_PUSH(copies, (struct address_range){point, point});
        for (size_t j = 0; j < copies->count; j++) {
            location.range = copies->items[j];
            VECTOR_PUSH(&cloner->copied_locations, location);
        }
    }
    if (cloner->copied_locations.count == 0)
        return;
    uint64_t list = write_locations(&cloner->lists, &cloner->copied_locations);
    /* write_clone makes the position absolute. */
    VECTOR_PUSH(
        &location_changes_of(cloner->unit)->references,
        (struct late_offset){DEBUG_INFO, cloner->unit->offset_size, cloner->values.size, list});
    add_offset(cloner, attribute->name, list);
}

/* The copy of a single address; 0 if there is none. A return address goes with its call. */
static uint64_t copy_of_address(const struct cloner *cloner, uint32_t tag,
                                const struct attribute *attribute)
{
    const struct code_map *map = cloner->unit->x->map;
    uint64_t address = address_of(cloner->unit, attribute);
    if (!is_call_site(tag) || attribute->name == DW_AT_call_pc)
        return code_map_copy_of(map, address);
    size_t next = code_map_seek(map, address - 1);
    const struct code_run *run =
        code_map_next(map, (struct address_range){address - 1, address}, &next);
    return run && run->copy_size > 0 ? place_in_copy(run, address) : 0;
}

static bool has_code(const struct entry *entry)
{
    return entry_attribute(entry, DW_AT_high_pc) || entry_attribute(entry, DW_AT_ranges);
}

static bool is_left_out(const struct attribute *attribute, bool entry_has_code)
{
    uint32_t name = attribute->name;
    return name == DW_AT_sibling || name == DW_AT_high_pc || name == DW_AT_ranges ||
           name == DW_AT_start_scope || name == DW_AT_GNU_locviews ||
           name == DW_AT_GNU_entry_view || (name == DW_AT_low_pc && entry_has_code) ||
           (name == DW_AT_entry_pc && !is_address(attribute));
}

/* `cloner->copies` holds the entry's code, if it has any. */
static void write_clone(struct cloner *cloner, bool has_children)
{
    struct entry *entry = &cloner->entry;
    uint32_t tag = entry->abbreviation->tag;
    bool entry_has_code = has_code(entry);
    begin_entry(cloner, tag, has_children);
    /* What is copied as it is goes first, so that its positions are easily found again. */
    bool is_plain[ATTRIBUTE_LIMIT] = {0};
    for (size_t i = 0; i < entry->attributes.count; i++) {
        const struct attribute *attribute = &entry->attributes.items[i];
        is_plain[i] = !is_left_out(attribute, entry_has_code) && !is_address(attribute) &&
                      !is_location_list(cloner->unit, attribute);
        if (is_plain[i])
            add_as_it_is(cloner, attribute);
    }
    if (entry_has_code)
        add_copies(cloner);
    late_offset_vector *lists = &location_changes_of(cloner->unit)->references;
    size_t first_list = lists->count;
    for (size_t i = 0; i < entry->attributes.count; i++) {
        const struct attribute *attribute = &entry->attributes.items[i];
        if (is_plain[i] || is_left_out(attribute, entry_has_code))
            continue;
        uint64_t copy = is_address(attribute) ? copy_of_address(cloner, tag, attribute) : 0;
        if (copy)
            add_value(cloner, attribute->name, DW_FORM_addr, copy, 8);
        else if (!is_address(attribute))
            add_locations(cloner, attribute);
    }
    size_t position = end_entry(cloner);
    for (size_t i = first_list; i < lists->count; i++)
        lists->items[i].position += position;
    for (size_t i = 0; i < entry->attributes.count; i++) {
        const struct attribute *attribute = &entry->attributes.items[i];
        if (is_plain[i]) {
            note_references(cloner, tag, attribute, position, true);
            position += attribute->end - attribute->start;
        }
    }
}

static bool is_record_type(uint32_t tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

enum treatment { CLONE, CLONE_WITHOUT_CHILDREN, OMIT };

static enum treatment choose_treatment(struct cloner *cloner, bool is_root)
{
    const struct entry *entry = &cloner->entry;
    uint32_t tag = entry->abbreviation->tag;
    /* A function within this one is cloned on its own, and a clone's types are its original's. */
    if (is_record_type(tag) || (tag == DW_TAG_subprogram && !is_root))
        return OMIT;
    if (is_call_site(tag)) {
        for (size_t i = 0; i < entry->attributes.count; i++)
            if (is_address(&entry->attributes.items[i]) &&
                !copy_of_address(cloner, tag, &entry->attributes.items[i]))
                return OMIT;
        return CLONE;
    }
    if (!has_code(entry))
        return CLONE;
    find_copies(cloner, entry);
    if (cloner->copies.count > 0)
        return CLONE;
    /* Were the block missing, gdb would take it from the origin and spill its variables. */
    bool has_origin = entry_attribute(entry, DW_AT_abstract_origin) != NULL;
    return tag == DW_TAG_lexical_block && has_origin ? CLONE_WITHOUT_CHILDREN : OMIT;
}

static void clone_tree(struct cloner *cloner, size_t offset)
{
    struct cursor c = unit_at(cloner->unit, offset);
    size_t depth = 0, omitted_depth = 0;
    do {
        if (!entry_read(cloner->unit, &c, &cloner->entry))
            return;
        const struct abbreviation *abbreviation = cloner->entry.abbreviation;
        if (!abbreviation) {
            if (omitted_depth > 0)
                omitted_depth--;
            else
                buffer_u8(&cloner->unit->x->out[DEBUG_INFO], 0);
            depth--;
            continue;
        }
        enum treatment treatment = omitted_depth ? OMIT : choose_treatment(cloner, depth == 0);
        if (treatment != OMIT)
            write_clone(cloner, treatment == CLONE && abbreviation->has_children);
        depth += abbreviation->has_children;
        omitted_depth += treatment != CLONE && abbreviation->has_children;
    } while (depth > 0);
}

/* Opens a namespace or a type again, for the sake of the function's full name. */
static bool reopen_scope(struct cloner *cloner, size_t offset)
{
    struct cursor c = unit_at(cloner->unit, offset);
    if (!entry_read(cloner->unit, &c, &cloner->entry))
        return false;
    uint32_t tag = cloner->entry.abbreviation->tag;
    if (tag != DW_TAG_namespace && tag != DW_TAG_module && !is_record_type(tag))
        return false;
    begin_entry(cloner, tag, true);
    for (size_t i = 0; i < cloner->entry.attributes.count; i++) {
        const struct attribute *attribute = &cloner->entry.attributes.items[i];
        if (attribute->name == DW_AT_name || attribute->name == DW_AT_export_symbols)
            add_as_it_is(cloner, attribute);
    }
    if (is_record_type(tag))
        add_value(cloner, DW_AT_declaration, DW_FORM_flag, 1, 1);
    end_entry(cloner);
    return true;
}

void clone_function(struct cloner *cloner, size_t offset, const uint64_t *scopes,
                    size_t scope_count)
{
    struct buffer *out = &cloner->unit->x->out[DEBUG_INFO];
    size_t opened = 0;
    for (size_t i = 0; i < scope_count; i++)
        opened += reopen_scope(cloner, scopes[i]);
    table_intern(&cloner->clone_of_function, offset - cloner->unit->start,
                 (uint32_t)(out->size - cloner->unit_position));
    clone_tree(cloner, offset);
    buffer_zeros(out, opened);
}
