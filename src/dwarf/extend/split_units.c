#include "dwarf/extend/split_units.h"

struct string_search {
    const struct buffer *strings;
    const char *text;
};

static bool is_the_string(const void *context, uint32_t offset)
{
    const struct string_search *search = context;
    return strcmp((const char *)search->strings->data + offset, search->text) == 0;
}

static void add_shared_string(struct joiner *j, uint32_t name, const char *text)
{
    uint64_t offset = 0;
    if (!j->is_measuring) {
        struct string_search search = {&j->x->out[DEBUG_STR], text};
        uint64_t hash = hash_bytes(text, strlen(text));
        offset = table_intern_hashed(&j->strings, hash, NO_INDEX, is_the_string, &search);
        if (offset == NO_INDEX) {
            offset = add_string(j->x, DEBUG_STR, text);
            table_intern_hashed(&j->strings, hash, (uint32_t)offset, is_the_string, &search);
        }
    }
    entry_add(&j->writer, name, DW_FORM_strp, offset, j->to.offset_size);
}

static void add_ranges(struct joiner *j, const struct unit *unit, const struct entry *entry)
{
    read_ranges(unit, entry, &j->ranges);
    entry_add(&j->writer, DW_AT_ranges, DW_FORM_sec_offset,
              j->is_measuring ? 0 : write_ranges(&j->lists, &j->ranges), j->to.offset_size);
}

static struct expression_rules rules_of(const struct joiner *j)
{
    static const moved_offset_vector UNKNOWN = {0};
    return (struct expression_rules){&j->from, .leaves_unit = true,
                                     .entries = j->is_measuring ? &UNKNOWN : &j->entries,
                                     .new_start = j->to.start};
}

static void add_locations(struct joiner *j, const struct attribute *attribute)
{
    uint64_t list = 0;
    if (!j->is_measuring) {
        struct expression_rules rules = rules_of(j);
        read_locations(&j->from, attribute, &j->locations);
        rewrite_locations(&rules, &j->locations, &j->expressions);
        if (j->to.version >= 5 && j->lists.location_starts.count == 0)
            j->lists.locations.start = begin_lists(&j->to, &j->x->out[DEBUG_LOCLISTS], 0);
        list = write_locations(&j->lists, &j->locations, j->expressions.data);
    }
    entry_add(&j->writer, attribute->name, DW_FORM_sec_offset, list, j->to.offset_size);
}

static void add_reference(struct joiner *j, const struct attribute *attribute)
{
    bool is_local = is_local_reference(attribute);
    uint64_t target = attribute->value + (is_local ? j->from.start : 0);
    if (target >= j->from.x->in[j->from.section].size)
        return;
    target = j->is_measuring ? 0 : moved_offset(&j->entries, target);
    if (is_local)
        entry_add(&j->writer, attribute->name, DW_FORM_ref4, target - j->to.start, 4);
    else
        entry_add(&j->writer, attribute->name, DW_FORM_ref_addr, target, reference_size(&j->to));
}

static bool is_type_unit(const struct unit *unit)
{
    return unit->type == DW_UT_type || unit->type == DW_UT_split_type;
}

/* A type unit numbers its files by a table that stays behind. */
static bool is_left_out(const struct joiner *j, uint32_t name)
{
    return name == DW_AT_dwo_name || name == DW_AT_GNU_dwo_name || name == DW_AT_GNU_dwo_id ||
           (name == DW_AT_decl_file && is_type_unit(&j->from));
}

static void add_attribute(struct joiner *j, const struct attribute *attribute)
{
    const struct unit *from = &j->from;
    uint32_t name = attribute->name;
    if (is_local_reference(attribute) || attribute->form == DW_FORM_ref_addr) {
        add_reference(j, attribute);
    } else if (is_indexed_string(attribute) || attribute->form == DW_FORM_strp) {
        add_shared_string(j, name, j->is_measuring ? "" : string_of(from, attribute));
    } else if (is_address(attribute)) {
        entry_add(&j->writer, name, DW_FORM_addr, address_of(from, attribute), 8);
    } else if (name == DW_AT_ranges) {
        add_ranges(j, from, &j->walk.entry);
    } else if (is_location_list(from, attribute)) {
        add_locations(j, attribute);
    } else if (is_expression(attribute)) {
        struct expression_rules rules = rules_of(j);
        j->expressions.size = 0;
        if (rewrite_expression(&rules, block_of(from, attribute), &j->expressions))
            entry_add_expression(&j->writer, &j->to, name, &j->expressions);
    } else if (attribute->form != DW_FORM_sec_offset) {
        entry_add_as_it_is(&j->writer, from, attribute);
    }
}

static void add_from_skeleton(struct joiner *j)
{
    const struct unit *skeleton = &j->skeleton;
    const struct attribute *lines = entry_attribute(&skeleton->root, DW_AT_stmt_list);
    const struct attribute *folder = entry_attribute(&skeleton->root, DW_AT_comp_dir);
    if (lines)
        entry_add(&j->writer, DW_AT_stmt_list, DW_FORM_sec_offset, lines->value, j->to.offset_size);
    if (folder && !entry_attribute(&j->from.root, DW_AT_comp_dir))
        entry_add_string(&j->writer, DW_AT_comp_dir, string_of(skeleton, folder));
    entry_add(&j->writer, DW_AT_low_pc, DW_FORM_addr, 0, 8);
    add_ranges(j, skeleton, &skeleton->root);
}

static void write_entries(struct joiner *j, struct buffer *out)
{
    size_t depth = 0;
    for (walk_begin(&j->walk, &j->from); walk_next(&j->walk);) {
        const struct entry *entry = &j->walk.entry;
        buffer_zeros(out, depth - j->walk.parents.count);
        depth = j->walk.parents.count + entry->abbreviation->has_children;
        if (j->is_measuring)
            VECTOR_PUSH(&j->entries, (struct moved_offset){entry->offset, out->size});
        bool is_root = j->walk.parents.count == 0;
        entry_begin(&j->writer, entry->abbreviation->tag, entry->abbreviation->has_children);
        for (size_t i = 0; i < entry->attributes.count; i++) {
            const struct attribute *attribute = &entry->attributes.items[i];
            /* The next sibling may be the end of a list, which is no entry. */
            if (attribute->name != DW_AT_sibling && !is_left_out(j, attribute->name))
                add_attribute(j, attribute);
        }
        if (is_root && !is_type_unit(&j->from))
            add_from_skeleton(j);
        entry_end(&j->writer, out);
    }
    buffer_zeros(out, depth);
}

/* 7.5.1 */
static void write_unit(struct joiner *j)
{
    const struct unit *from = &j->from;
    struct debug_sections *x = j->x;
    struct buffer *out = &x->out[from->section], *abbreviations = &x->out[DEBUG_ABBREV];
    j->to = (struct unit){x, from->section, out->size, .version = from->version,
                          .offset_size = from->offset_size};
    j->lists = (struct list_writer){.unit = &j->to};
    size_t start = begin_contribution(out, from->offset_size);
    buffer_u16(out, from->version);
    if (from->version >= 5) {
        buffer_u8(out, is_type_unit(from) ? DW_UT_type : DW_UT_compile);
        buffer_u8(out, 8);
    }
    buffer_sized(out, abbreviations->size, from->offset_size);
    if (from->version < 5)
        buffer_u8(out, 8);
    if (is_type_unit(from)) {
        struct cursor c = unit_at(from, from->first_entry - from->offset_size);
        uint64_t type = from->start + cursor_sized(&c, from->offset_size);
        buffer_u64(out, from->id);
        buffer_sized(out, j->is_measuring ? 0 : moved_offset(&j->entries, type) - j->to.start,
                     from->offset_size);
    }
    entry_writer_reset(&j->writer, 1);
    write_entries(j, out);
    end_contribution(out, start, from->offset_size);
    if (j->is_measuring)
        return;
    buffer_bytes(abbreviations, j->writer.abbreviations.data, j->writer.abbreviations.size);
    buffer_u8(abbreviations, 0);
    if (j->lists.ranges_start)
        end_contribution(&x->out[DEBUG_RNGLISTS], j->lists.ranges_start, from->offset_size);
    if (j->lists.locations.start)
        end_contribution(&x->out[DEBUG_LOCLISTS], j->lists.locations.start, from->offset_size);
    VECTOR_FREE(&j->lists.location_starts);
    x->entry_references.count = 0;
}

/* The split unit's tables start right behind their headers, and the rest are its skeleton's. */
static void set_bases(struct joiner *j, struct debug_sections *split)
{
    struct unit *from = &j->from;
    unsigned length_size = from->offset_size == 8 ? 12 : 4;
    from->str_offsets_base = from->version >= 5 ? length_size + 4 : 0;
    from->rnglists_base = from->loclists_base = length_size + 8;
    from->addr_base = j->skeleton.addr_base;
    from->base_address = j->skeleton.base_address;
    const struct attribute *base = entry_attribute(&j->skeleton.root, DW_AT_GNU_ranges_base);
    struct cursor ranges = section_at(j->x, DEBUG_RANGES, base ? base->value : 0);
    split->in[DEBUG_RANGES] = cursor_slice(&ranges, cursor_left(&ranges));
    split->in[DEBUG_ADDR] = j->x->in[DEBUG_ADDR];
}

/* Whether the output needs the unit. It reads the skeleton, and once the measuring is done, records
 * the unit as joined. */
static bool take_unit(struct joiner *j, struct table *seen)
{
    const struct unit *from = &j->from;
    uint32_t next = (uint32_t)seen->count;
    if (table_intern(seen, from->id, next) != next)
        return false;
    if (is_type_unit(from)) {
        if (table_find(&j->type_units, from->id) != NO_INDEX)
            return false;
        if (!j->is_measuring)
            table_intern(&j->type_units, from->id, 0);
        return true;
    }
    uint32_t index = table_find(&j->skeleton_by_id, from->id);
    if (from->type != DW_UT_split_compile || index == NO_INDEX ||
        table_find(&j->x->joined_skeletons, j->skeletons.items[index]) != NO_INDEX ||
        !unit_read(&j->skeleton, j->x, DEBUG_INFO, j->skeletons.items[index]))
        return false;
    if (!j->is_measuring) {
        table_intern(&j->x->joined_skeletons, j->skeleton.start,
                     (uint32_t)j->x->joined_units.count);
        VECTOR_PUSH(&j->x->joined_units, j->x->out[DEBUG_INFO].size);
    }
    return true;
}

/* References have a fixed size, so a first pass finds where each entry goes. */
void join_units(struct joiner *j, struct debug_sections *split, enum debug_section section)
{
    size_t old_size = j->x->out[section].size;
    j->entries.count = j->from.abbreviations.count = 0;
    j->from.is_split = true;
    for (unsigned pass = 0; pass < 2; pass++) {
        struct table seen = {0};
        j->is_measuring = pass == 0;
        j->x->out[section].size = old_size;
        for (size_t start = 0; start < split->in[section].size && !split->fault &&
                               unit_read(&j->from, split, section, start);
             start = j->from.end) {
            if (take_unit(j, &seen)) {
                set_bases(j, split);
                write_unit(j);
            }
        }
        table_free(&seen);
    }
}

void joiner_free(struct joiner *j)
{
    VECTOR_FREE(&j->skeletons);
    table_free(&j->skeleton_by_id);
    table_free(&j->type_units);
    table_free(&j->strings);
    unit_free(&j->skeleton);
    unit_free(&j->from);
    VECTOR_FREE(&j->entries);
    entry_writer_free(&j->writer);
    walk_free(&j->walk);
    buffer_free(&j->expressions);
    VECTOR_FREE(&j->ranges);
    VECTOR_FREE(&j->locations);
}
