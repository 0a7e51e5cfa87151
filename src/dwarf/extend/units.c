/* Copies each unit of .debug_info, edits it in place, and adds the clones before its end. */
#include "dwarf/extend/clones.h"

/* Fills the room that an edit leaves over. It is in the range for vendors, and readers skip it. */
enum { DW_AT_HONE_padding = 0x3c48 };

struct copied_function {
    size_t offset;
    size_t first_scope, scope_count;
};

struct unit_walk {
    struct debug_sections *x;
    struct unit unit;
    struct cloner cloner;
    bool is_affected; /* some of the unit's code was copied or patched */
    size_t closing_entry;

    u64_vector open_entries, scopes;
    VECTOR(struct copied_function) functions;
    struct table patched_functions; /* a set of offsets from the start of the unit */
    struct entry entry;
    address_range_vector ranges;
};

static size_t position_of(const struct unit_walk *w, size_t offset)
{
    return w->cloner.unit_position + offset - w->unit.start;
}

/* Whatever the form, the value must fit. */
static void overwrite(struct unit_walk *w, const struct attribute *attribute, uint64_t value)
{
    uint8_t *bytes = w->x->out[DEBUG_INFO].data + position_of(w, attribute->start);
    size_t size = attribute->end - attribute->start;
    if (is_address(attribute) && attribute->form != DW_FORM_addr) {
        uint64_t entry_offset = w->unit.addr_base + 8 * attribute->value;
        if (range_fits(entry_offset, 8, w->x->in[DEBUG_ADDR].size))
            store_u64(w->x->out[DEBUG_ADDR].data + entry_offset, value);
    } else if (attribute->form == DW_FORM_rnglistx) {
        uint64_t entry_offset = list_index_position(&w->unit, attribute);
        if (range_fits(entry_offset, w->unit.offset_size, w->x->in[DEBUG_RNGLISTS].size))
            store_sized(w->x->out[DEBUG_RNGLISTS].data + entry_offset,
                        value - w->unit.rnglists_base, w->unit.offset_size);
    } else if (attribute->form == DW_FORM_udata) {
        for (size_t i = 0; i < size; i++, value >>= 7)
            bytes[i] = (uint8_t)((value & 0x7f) | (i + 1 < size ? 0x80 : 0));
    } else {
        store_sized(bytes, value, (unsigned)MINIMUM(size, 8));
    }
}

static void trim_range_list(struct unit_walk *w, const struct attribute *list)
{
    read_ranges(&w->unit, &w->entry, &w->ranges);
    bool changed = false;
    size_t kept = 0;
    for (size_t i = 0; i < w->ranges.count; i++) {
        struct address_range range = w->ranges.items[i];
        uint64_t start = code_map_clear_of_patch(w->x->map, range.start);
        changed |= start != range.start;
        if (start < range.end)
            w->ranges.items[kept++] = (struct address_range){start, range.end};
    }
    w->ranges.count = kept;
    if (changed)
        overwrite(w, list, write_ranges(&w->cloner.lists, &w->ranges));
}

/* A breakpoint on an inlined function or a label goes where its entry says that it starts. In the
 * middle of a patch, that would corrupt the jump. */
static void move_out_of_patches(struct unit_walk *w)
{
    for (size_t i = 0; i < w->entry.attributes.count; i++) {
        const struct attribute *attribute = &w->entry.attributes.items[i];
        if (attribute->name == DW_AT_ranges)
            trim_range_list(w, attribute);
        if ((attribute->name != DW_AT_low_pc && attribute->name != DW_AT_entry_pc) ||
            !is_address(attribute))
            continue;
        uint64_t old = address_of(&w->unit, attribute);
        uint64_t moved = code_map_clear_of_patch(w->x->map, old);
        if (moved == old)
            continue;
        overwrite(w, attribute, moved);
        const struct attribute *high = entry_attribute(&w->entry, DW_AT_high_pc);
        if (high && attribute->name == DW_AT_low_pc)
            overwrite(w, high,
                      is_address(high) ? MAXIMUM(address_of(&w->unit, high), moved)
                                       : high->value - MINIMUM(high->value, moved - old));
    }
}

/* Returns whether any of the entry's code was copied. */
static bool note_scope(struct unit_walk *w)
{
    find_copies(&w->cloner, &w->entry);
    size_t scope = w->x->scopes.count;
    for (size_t i = 0; w->cloner.copies.count > 0 && i < w->cloner.ranges.count; i++)
        spans_add(&w->x->scopes, w->cloner.ranges.items[i].start, w->cloner.ranges.items[i].end,
                  scope);
    return w->cloner.copies.count > 0;
}

static void note_function(struct unit_walk *w)
{
    if (!note_scope(w))
        return;
    uint64_t entrance = w->cloner.ranges.items[0].start;
    /* The jump may follow an instruction that must stay first. */
    if (code_map_patches_overlap(w->x->map, (struct address_range){entrance, entrance + 5}))
        table_intern(&w->patched_functions, w->entry.offset - w->unit.start, 0);
    bool is_named_elsewhere = entry_attribute(&w->entry, DW_AT_specification) ||
                              entry_attribute(&w->entry, DW_AT_abstract_origin);
    size_t scope_count = is_named_elsewhere ? 0 : w->open_entries.count - 1;
    VECTOR_PUSH(&w->functions,
                (struct copied_function){w->entry.offset, w->scopes.count, scope_count});
    VECTOR_APPEND(&w->scopes, w->open_entries.items + 1, scope_count);
}

static void note_location_list(struct unit_walk *w, const struct attribute *attribute)
{
    enum debug_section section = location_section(&w->unit);
    location_vector *locations = &w->cloner.locations;
    uint64_t end = read_locations(&w->unit, attribute, locations);
    w->cloner.lists.locations.after = MAXIMUM(w->cloner.lists.locations.after, end);
    for (size_t i = 0; i < locations->count; i++) {
        size_t start = locations->items[i].expression, size = locations->items[i].expression_size;
        note_expression(&w->unit, cursor_make(w->x->in[section].data + start, size), section,
                        start);
    }
}

static void visit_entry(struct unit_walk *w)
{
    uint32_t tag = w->entry.abbreviation->tag;
    for (size_t i = 0; i < w->entry.attributes.count; i++) {
        const struct attribute *attribute = &w->entry.attributes.items[i];
        bool is_list = is_location_list(&w->unit, attribute);
        if (attribute->form == offset_form(&w->unit) &&
            (is_list || attribute->name == DW_AT_GNU_locviews ||
             attribute->name == DW_AT_loclists_base))
            VECTOR_PUSH(&location_changes_of(&w->unit)->references,
                        (struct late_offset){DEBUG_INFO, w->unit.offset_size,
                                             position_of(w, attribute->start), attribute->value});
        if (is_list)
            note_location_list(w, attribute);
        else
            note_references(&w->cloner, tag, attribute, position_of(w, attribute->start), false);
    }
    if (!w->is_affected || w->open_entries.count == 0)
        return;
    bool is_inner_scope = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
    if (tag == DW_TAG_subprogram)
        note_function(w);
    if (is_inner_scope)
        note_scope(w);
    if (is_inner_scope || tag == DW_TAG_label)
        move_out_of_patches(w);
}

static bool visit_entries(struct unit_walk *w)
{
    struct cursor c = unit_at(&w->unit, w->unit.first_entry);
    w->open_entries.count = w->scopes.count = w->functions.count = 0;
    table_free(&w->patched_functions);
    do {
        if (!entry_read(&w->unit, &c, &w->entry))
            return false;
        if (!w->entry.abbreviation) {
            w->open_entries.count -= w->open_entries.count > 0;
            w->closing_entry = w->entry.offset;
            continue;
        }
        visit_entry(w);
        if (w->entry.abbreviation->has_children)
            VECTOR_PUSH(&w->open_entries, w->entry.offset);
        if (w->open_entries.count > ENTRY_DEPTH_LIMIT)
            return note_fault(w->x, DEBUG_INFO, w->entry.offset,
                              "entries that nest more than 1,000 deep");
    } while (w->open_entries.count > 0 && !w->x->fault);
    return !w->x->fault;
}

/* A debugger finds tail calls and entry values only where a call site names the function that the
 * callee's frame is in. */
static void aim_call_sites(struct unit_walk *w)
{
    for (size_t i = 0; i < w->cloner.callee_references.count; i++) {
        const struct callee_reference *reference = &w->cloner.callee_references.items[i];
        uint32_t clone = table_find(&w->cloner.clone_of_function, reference->callee);
        if (clone != NO_INDEX && (reference->is_in_copy ||
                                  table_find(&w->patched_functions, reference->callee) != NO_INDEX))
            store_u32(w->x->out[DEBUG_INFO].data + reference->position, clone);
    }
}

static void add_clones(struct unit_walk *w)
{
    if (w->functions.count == 0)
        return;
    struct buffer *out = &w->x->out[DEBUG_INFO];
    out->size = position_of(w, w->closing_entry);
    for (size_t i = 0; i < w->functions.count && !w->x->fault; i++) {
        const struct copied_function *function = &w->functions.items[i];
        clone_function(&w->cloner, function->offset,
                       function->scope_count ? w->scopes.items + function->first_scope : NULL,
                       function->scope_count);
    }
    buffer_u8(out, 0);
    end_contribution(out, w->cloner.unit_position + (w->unit.offset_size == 8 ? 12 : 4),
                     w->unit.offset_size);
    aim_call_sites(w);
}

static void declare_attribute(struct buffer *out, uint32_t name, uint32_t form)
{
    buffer_uleb(out, name);
    buffer_uleb(out, form);
}

/* The root cannot grow, so the offset of its new range list takes the bytes of its high address.
 * An assembler may have left too few of those, and has no use for the low address as a base. */
static const struct attribute *room_for_ranges(const struct unit *unit)
{
    static const uint32_t candidates[] = {DW_AT_high_pc, DW_AT_low_pc};
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        const struct attribute *attribute = entry_attribute(&unit->root, candidates[i]);
        size_t size = attribute ? attribute->end - attribute->start : 0;
        if (size == 8 || size == unit->offset_size)
            return attribute;
    }
    return NULL;
}

static void write_root_abbreviation(const struct unit *unit, const struct attribute *room,
                                    struct buffer *out)
{
    const struct abbreviation *root = unit->root.abbreviation;
    buffer_uleb(out, root->code);
    buffer_uleb(out, root->tag);
    buffer_u8(out, root->has_children);
    for (size_t i = 0; i < root->attribute_count; i++) {
        const struct attribute *layout = &unit->attribute_layouts.items[root->first_attribute + i];
        if (room && layout->name == room->name) {
            declare_attribute(out, DW_AT_ranges, offset_form(unit));
            if (room->end - room->start > unit->offset_size)
                declare_attribute(out, DW_AT_HONE_padding, DW_FORM_data4);
            continue;
        }
        bool is_obsolete = room && layout->name == DW_AT_high_pc;
        declare_attribute(out, is_obsolete ? DW_AT_HONE_padding : layout->name, layout->form);
        if (layout->form == DW_FORM_implicit_const)
            buffer_sleb(out, (int64_t)layout->value);
    }
    buffer_u16(out, 0);
}

/* The unit gets a table of its own, as units may share one. */
static void write_abbreviations(struct unit_walk *w, const struct attribute *room)
{
    const struct unit *unit = &w->unit;
    struct buffer *out = &w->x->out[DEBUG_ABBREV];
    const uint8_t *old = w->x->in[DEBUG_ABBREV].data;
    const struct abbreviation *root = unit->root.abbreviation;
    store_sized(w->x->out[DEBUG_INFO].data + position_of(w, unit->abbreviations_field), out->size,
                unit->offset_size);
    buffer_bytes(out, old + unit->abbreviations_start, root->start - unit->abbreviations_start);
    write_root_abbreviation(unit, room, out);
    buffer_bytes(out, old + root->end, unit->abbreviations_end - root->end);
    buffer_bytes(out, w->cloner.abbreviations.data, w->cloner.abbreviations.size);
    buffer_u8(out, 0);
}

static void extend_root(struct unit_walk *w)
{
    const struct unit *unit = &w->unit;
    find_copies(&w->cloner, &unit->root);
    address_range_vector *ranges = &w->cloner.ranges, *copies = &w->cloner.copies;
    if (copies->count == 0 && w->functions.count == 0)
        return;
    join_ranges(copies, 0);
    for (size_t i = 0; i < copies->count; i++)
        VECTOR_PUSH(&w->x->gained_ranges, (struct gained_range){unit->start, copies->items[i]});
    VECTOR_APPEND(ranges, copies->items, copies->count);
    uint64_t list = write_ranges(&w->cloner.lists, ranges);

    const struct attribute *listed = entry_attribute(&unit->root, DW_AT_ranges);
    const struct attribute *room = listed ? NULL : room_for_ranges(unit);
    if (listed)
        overwrite(w, listed, list);
    else if (room)
        store_sized(w->x->out[DEBUG_INFO].data + position_of(w, room->start), list,
                    (unsigned)(room->end - room->start));
    else
        note_fault(w->x, DEBUG_INFO, unit->start, "a unit with no room for more addresses");
    write_abbreviations(w, room);
}

static bool is_affected(struct unit_walk *w)
{
    find_copies(&w->cloner, &w->unit.root);
    bool affected = w->cloner.copies.count > 0;
    for (size_t i = 0; i < w->cloner.ranges.count; i++)
        affected |= code_map_patches_overlap(w->x->map, w->cloner.ranges.items[i]);
    return affected;
}

/* The unit and its macros name its line program, which will move (6.3.1). */
static void note_line_references(struct unit_walk *w)
{
    const struct unit *unit = &w->unit;
    const struct attribute *lines = entry_attribute(&unit->root, DW_AT_stmt_list);
    if (lines && lines->end - lines->start == unit->offset_size) {
        VECTOR_PUSH(&w->x->line_references,
                    (struct late_offset){unit->section, unit->offset_size,
                                         position_of(w, lines->start), lines->value});
        if (w->is_affected)
            table_intern(&w->x->changed_line_programs, lines->value,
                         w->cloner.lists.locations.after != 0);
    }
    const struct attribute *macros =
        entry_attribute(&unit->root, unit->version >= 5 ? DW_AT_macros : DW_AT_GNU_macros);
    if (!macros)
        return;
    enum { HAS_WIDE_OFFSETS = 1, HAS_LINE_OFFSET = 2 };
    struct cursor c = section_at(w->x, DEBUG_MACRO, macros->value);
    cursor_u16(&c);
    uint8_t flags = cursor_u8(&c);
    struct late_offset reference = {DEBUG_MACRO, flags & HAS_WIDE_OFFSETS ? 8 : 4, c.pos, 0};
    reference.old_value = cursor_sized(&c, reference.size);
    if (!c.failed && (flags & HAS_LINE_OFFSET))
        VECTOR_PUSH(&w->x->line_references, reference);
}

static bool extend_unit(struct unit_walk *w, enum debug_section section, size_t start)
{
    struct debug_sections *x = w->x;
    if (!unit_read(&w->unit, x, section, start))
        return false;
    size_t position = x->out[section].size;
    cloner_begin(&w->cloner, &w->unit, position);
    buffer_bytes(&x->out[section], x->in[section].data + start, w->unit.end - start);
    w->is_affected = section == DEBUG_INFO && is_affected(w);
    if (section == DEBUG_INFO) {
        VECTOR_PUSH(&x->unit_offsets, (struct moved_offset){start, position});
        if (!visit_entries(w))
            return false;
    }
    note_line_references(w);
    if (w->is_affected) {
        add_clones(w);
        extend_root(w);
        list_writer_finish(&w->cloner.lists);
    }
    return !x->fault;
}

bool extend_units(struct debug_sections *x)
{
    struct unit_walk w = {.x = x};
    for (enum debug_section section = DEBUG_INFO; section <= DEBUG_TYPES; section++)
        for (size_t start = 0; start < x->in[section].size && !x->fault; start = w.unit.end)
            extend_unit(&w, section, start);
    unit_free(&w.unit);
    cloner_free(&w.cloner);
    VECTOR_FREE(&w.open_entries);
    VECTOR_FREE(&w.scopes);
    VECTOR_FREE(&w.functions);
    table_free(&w.patched_functions);
    VECTOR_FREE(&w.entry.attributes);
    VECTOR_FREE(&w.ranges);
    return !x->fault;
}
