/* Copies each unit of .debug_info, edits it in place, and adds the clones before its end. */
#include "dwarf/extend/clones.h"

/* Fills the room that an edit leaves over. It is in the range for vendors, and readers skip it. */
enum { DW_AT_HONE_padding = 0x3c48 };

/* A call site's reference to the function that it calls. */
struct callee_reference {
    size_t position; /* in the output */
    uint64_t callee; /* from the start of the unit */
};

struct unit_walk {
    struct debug_sections *x;
    struct unit unit;
    struct entry_walk walk;
    struct cloner cloner;
    bool is_affected; /* some of the unit's code was copied or patched */
    /* The root's attribute that gives way to a range list, or NULL. */
    const struct attribute *room;

    struct table patched_functions; /* a set of offsets from the start of the unit */
    VECTOR(struct callee_reference) callee_references;
    address_range_vector ranges;
    address_range_vector root_ranges, root_copies;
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
        struct buffer *out = &w->x->out[DEBUG_RNGLISTS];
        uint64_t base = w->cloner.lists.rnglists_base;
        uint64_t entry_offset =
            list_index_position(&w->unit, attribute) - w->unit.rnglists_base + base;
        if (range_fits(entry_offset, w->unit.offset_size, out->size))
            store_sized(out->data + entry_offset, value - base, w->unit.offset_size);
    } else if (attribute->form == DW_FORM_udata) {
        for (size_t i = 0; i < size; i++, value >>= 7)
            bytes[i] = (uint8_t)((value & 0x7f) | (i + 1 < size ? 0x80 : 0));
    } else {
        store_sized(bytes, value, (unsigned)MINIMUM(size, 8));
    }
}

/* Whether the root's low address gives way, which the unit's lists may have as their base. */
static bool loses_base(const struct unit_walk *w)
{
    return w->room && w->room->name == DW_AT_low_pc && w->unit.base_address != 0;
}

static void trim_range_list(struct unit_walk *w, const struct attribute *list)
{
    read_ranges(&w->unit, &w->walk.entry, &w->ranges);
    bool changed = loses_base(w);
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
    for (size_t i = 0; i < w->walk.entry.attributes.count; i++) {
        const struct attribute *attribute = &w->walk.entry.attributes.items[i];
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
        const struct attribute *high = entry_attribute(&w->walk.entry, DW_AT_high_pc);
        if (high && attribute->name == DW_AT_low_pc)
            overwrite(w, high,
                      is_address(high) ? MAXIMUM(address_of(&w->unit, high), moved)
                                       : high->value - MINIMUM(high->value, moved - old));
    }
}

static void note_function(struct unit_walk *w)
{
    read_ranges(&w->unit, &w->walk.entry, &w->ranges);
    uint64_t entrance = w->ranges.items[0].start;
    /* The jump may follow an instruction that must stay first. */
    if (code_map_patches_overlap(w->x->map, (struct address_range){entrance, entrance + 5}))
        table_intern(&w->patched_functions, w->walk.entry.offset - w->unit.start, 0);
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

static void visit_attribute(struct unit_walk *w, const struct attribute *attribute)
{
    size_t position = position_of(w, attribute->start);
    bool is_list = is_location_list(&w->unit, attribute);
    if (is_list)
        note_location_list(w, attribute);
    else
        note_references(&w->unit, attribute, position);
    if (attribute->form == offset_form(&w->unit) && !w->x->fault &&
        (is_list || attribute->name == DW_AT_GNU_locviews ||
         attribute->name == DW_AT_loclists_base)) {
        uint64_t offset = is_list && loses_base(w) ? add_base_address(&w->unit, attribute->value)
                                                   : attribute->value;
        VECTOR_PUSH(&location_changes_of(&w->unit)->references,
                    (struct late_offset){DEBUG_INFO, w->unit.offset_size, position, offset});
    }
    if (attribute->form == DW_FORM_ref4 && is_call_site(w->walk.entry.abbreviation->tag) &&
        (attribute->name == DW_AT_call_origin || attribute->name == DW_AT_abstract_origin))
        VECTOR_PUSH(&w->callee_references, (struct callee_reference){position, attribute->value});
}

static void visit_entry(struct unit_walk *w)
{
    const struct entry *entry = &w->walk.entry;
    for (size_t i = 0; i < entry->attributes.count; i++)
        visit_attribute(w, &entry->attributes.items[i]);
    if (!w->is_affected || w->walk.parents.count == 0)
        return;
    uint32_t tag = entry->abbreviation->tag;
    if (survey_entry(&w->cloner.survey, &w->walk, w->x->map, 0) && tag == DW_TAG_subprogram)
        note_function(w);
    const struct attribute *list = entry_attribute(entry, DW_AT_ranges);
    if (is_inner_scope(tag) || tag == DW_TAG_label) {
        move_out_of_patches(w);
    } else if (list && loses_base(w)) {
        read_ranges(&w->unit, entry, &w->ranges);
        overwrite(w, list, write_ranges(&w->cloner.lists, &w->ranges));
    }
}

/* A call in the original goes on in the copy if the callee is patched. A debugger finds tail calls
 * and entry values only where a call site names the function that the callee's frame is in. */
static void aim_call_sites(struct unit_walk *w)
{
    for (size_t i = 0; i < w->callee_references.count; i++) {
        const struct callee_reference *reference = &w->callee_references.items[i];
        uint32_t clone = table_find(&w->cloner.clone_of_function, reference->callee);
        if (clone != NO_INDEX && table_find(&w->patched_functions, reference->callee) != NO_INDEX)
            store_u32(w->x->out[DEBUG_INFO].data + reference->position, clone);
    }
}

static void add_clones(struct unit_walk *w)
{
    struct cloner *cloner = &w->cloner;
    struct buffer *out = &w->x->out[DEBUG_INFO];
    survey_finish(&cloner->survey);
    for (size_t i = 0; i < w->root_ranges.count && !is_skeleton(&w->unit); i++)
        survey_unlisted_functions(&cloner->survey, w->x->changes, w->root_ranges.items[i]);
    survey_finish(&cloner->survey);
    unit_lines_begin(&cloner->lines, &w->unit, &cloner->survey, cloner->sources,
                     cloner->lists.locations.after != 0);
    cloner->lists.locations.start = w->x->out[location_section(&w->unit)].size;
    if (cloner->survey.functions.count > 0) {
        out->size = position_of(w, w->walk.end);
        clone_functions(cloner);
        buffer_u8(out, 0);
        end_contribution(out, cloner->unit_position + (w->unit.offset_size == 8 ? 12 : 4),
                         w->unit.offset_size);
        aim_call_sites(w);
    }
    unit_lines_finish(&cloner->lines);
}

static void declare_attribute(struct buffer *out, uint32_t name, uint32_t form)
{
    buffer_uleb(out, name);
    buffer_uleb(out, form);
}

/* The root cannot grow, so the offset of its new range list takes the bytes of its high address.
 * An assembler or dwz may have left too few of those, and then it takes the low address. */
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

static void write_root_abbreviation(const struct unit_walk *w, struct buffer *out)
{
    const struct unit *unit = &w->unit;
    const struct attribute *room = w->room;
    const struct abbreviation *root = unit->root.abbreviation;
    buffer_uleb(out, root->code);
    buffer_uleb(out, root->tag);
    buffer_u8(out, root->has_children || w->cloner.survey.functions.count > 0);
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
static void write_abbreviations(struct unit_walk *w)
{
    const struct unit *unit = &w->unit;
    struct buffer *out = &w->x->out[DEBUG_ABBREV];
    const uint8_t *old = w->x->in[DEBUG_ABBREV].data;
    const struct abbreviation *root = unit->root.abbreviation;
    store_sized(w->x->out[DEBUG_INFO].data + position_of(w, unit->abbreviations_field), out->size,
                unit->offset_size);
    buffer_bytes(out, old + unit->abbreviations_start, root->start - unit->abbreviations_start);
    write_root_abbreviation(w, out);
    buffer_bytes(out, old + root->end, unit->abbreviations_end - root->end);
    buffer_bytes(out, w->cloner.writer.abbreviations.data, w->cloner.writer.abbreviations.size);
    buffer_u8(out, 0);
}

static void extend_root(struct unit_walk *w)
{
    const struct unit *unit = &w->unit;
    address_range_vector *ranges = &w->root_ranges, *copies = &w->root_copies;
    if (copies->count > 0) {
        for (size_t i = 0; i < copies->count; i++)
            VECTOR_PUSH(&w->x->gained_ranges, (struct gained_range){unit->start, copies->items[i]});
        VECTOR_APPEND(ranges, copies->items, copies->count);
        uint64_t list = write_ranges(&w->cloner.lists, ranges);
        const struct attribute *listed = entry_attribute(&unit->root, DW_AT_ranges);
        if (listed)
            overwrite(w, listed, list);
        else if (w->room)
            store_sized(w->x->out[DEBUG_INFO].data + position_of(w, w->room->start), list,
                        (unsigned)(w->room->end - w->room->start));
        else
            note_fault(w->x, DEBUG_INFO, unit->start, "a unit with no room for more addresses");
    }
    if (copies->count > 0 || w->cloner.survey.functions.count > 0)
        write_abbreviations(w);
}

static void read_root(struct unit_walk *w)
{
    w->root_copies.count = 0;
    w->is_affected = false;
    read_ranges(&w->unit, &w->unit.root, &w->root_ranges);
    for (size_t i = 0; i < w->root_ranges.count && w->unit.section == DEBUG_INFO; i++) {
        code_map_translate(w->x->map, w->root_ranges.items[i], RANGE_OF_SCOPE, ALL_ADDRESSES,
                           &w->root_copies);
        w->is_affected |= code_map_patches_overlap(w->x->map, w->root_ranges.items[i]);
    }
    join_ranges(&w->root_copies, 0);
    w->is_affected |= w->root_copies.count > 0;
    bool needs_room = w->root_copies.count > 0 && !entry_attribute(&w->unit.root, DW_AT_ranges);
    w->room = needs_room ? room_for_ranges(&w->unit) : NULL;
}

/* The unit and its macros name its line program, which will move (6.3.1). */
static void note_line_references(struct unit_walk *w)
{
    const struct unit *unit = &w->unit;
    const struct attribute *lines = entry_attribute(&unit->root, DW_AT_stmt_list);
    if (lines && lines->end - lines->start == unit->offset_size)
        VECTOR_PUSH(&w->x->line_references,
                    (struct late_offset){unit->section, unit->offset_size,
                                         position_of(w, lines->start), lines->value});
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

static void extend_unit(struct unit_walk *w)
{
    struct debug_sections *x = w->x;
    const struct unit *unit = &w->unit;
    struct buffer *out = &x->out[unit->section];
    cloner_begin(&w->cloner, unit, out->size);
    buffer_bytes(out, x->in[unit->section].data + unit->start, unit->end - unit->start);
    read_root(w);
    note_line_references(w);
    if (unit->section != DEBUG_INFO)
        return;
    VECTOR_PUSH(&x->unit_offsets, (struct moved_offset){unit->start, w->cloner.unit_position});
    const struct attribute *base = entry_attribute(&unit->root, DW_AT_rnglists_base);
    if (w->is_affected && base && unit->version >= 5) {
        move_range_table(&w->cloner.lists);
        overwrite(w, base, w->cloner.lists.rnglists_base);
    }
    table_free(&w->patched_functions);
    w->callee_references.count = 0;
    for (walk_begin(&w->walk, unit); walk_next(&w->walk);)
        visit_entry(w);
    if (w->is_affected && !x->fault) {
        add_clones(w);
        extend_root(w);
    }
    list_writer_finish(&w->cloner.lists);
}

bool extend_units(struct debug_sections *x)
{
    struct sources sources = {0};
    struct unit_walk w = {.x = x, .cloner.sources = &sources};
    read_sources(&sources, x);
    for (enum debug_section section = DEBUG_INFO; section <= DEBUG_TYPES; section++)
        for (size_t start = 0;
             start < x->in[section].size && !x->fault && unit_read(&w.unit, x, section, start);
             start = w.unit.end)
            if (section != DEBUG_INFO || table_find(&x->joined_skeletons, start) == NO_INDEX)
                extend_unit(&w);
    sources_free(&sources);
    unit_free(&w.unit);
    walk_free(&w.walk);
    cloner_free(&w.cloner);
    table_free(&w.patched_functions);
    VECTOR_FREE(&w.callee_references);
    VECTOR_FREE(&w.ranges);
    VECTOR_FREE(&w.root_ranges);
    VECTOR_FREE(&w.root_copies);
    return !x->fault;
}
