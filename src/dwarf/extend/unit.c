#include "dwarf/extend/unit.h"

#include "base/sort.h"

static bool read_abbreviations(struct unit *unit, uint64_t offset)
{
    if (unit->abbreviations.count > 0 && unit->abbreviations_start == offset)
        return true;
    unit->abbreviations.count = unit->attribute_layouts.count = 0;
    unit->abbreviations_start = unit->abbreviations_end = offset;
    struct cursor c = section_at(unit->x, DEBUG_ABBREV, offset);
    for (uint64_t code; (code = cursor_uleb(&c)) != 0; unit->abbreviations_end = c.pos) {
        struct abbreviation made = {.code = code, .start = unit->abbreviations_end};
        made.first_attribute = (uint32_t)unit->attribute_layouts.count;
        made.tag = (uint32_t)cursor_uleb(&c);
        made.has_children = cursor_u8(&c) != 0;
        for (;; made.attribute_count++) {
            struct attribute layout = {.name = (uint32_t)cursor_uleb(&c)};
            layout.form = (uint32_t)cursor_uleb(&c);
            if (layout.name == 0 && layout.form == 0)
                break;
            if (layout.form == DW_FORM_implicit_const)
                layout.value = (uint64_t)cursor_sleb(&c);
            VECTOR_PUSH(&unit->attribute_layouts, layout);
        }
        c.failed |= made.attribute_count > ATTRIBUTE_LIMIT || code > UINT32_MAX;
        made.end = c.pos;
        VECTOR_PUSH(&unit->abbreviations, made);
    }
    VECTOR_SORT_BY_KEY(&unit->abbreviations);
    return !c.failed || note_fault(unit->x, DEBUG_ABBREV, offset, "a damaged table");
}

static const struct abbreviation *find_abbreviation(const struct unit *unit, uint64_t code)
{
    const struct abbreviation *all = unit->abbreviations.items;
    size_t count = unit->abbreviations.count, index = code - 1;
    if (index >= count || all[index].code != code)
        index = COUNT_BELOW(all, count, code);
    return index < count && all[index].code == code ? &all[index] : NULL;
}

uint8_t reference_size(const struct unit *unit)
{
    return unit->version == 2 ? 8 : unit->offset_size;
}

uint32_t offset_form(const struct unit *unit)
{
    if (unit->version >= 4)
        return DW_FORM_sec_offset;
    return unit->offset_size == 8 ? DW_FORM_data8 : DW_FORM_data4;
}

static uint64_t skip_block(struct cursor *c, uint64_t size)
{
    cursor_bytes(c, size);
    return size;
}

/* 7.5.6 */
uint64_t read_value(const struct unit *unit, struct cursor *c, uint32_t form)
{
    switch (form) {
    case DW_FORM_flag_present:
        return 1;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return cursor_u8(c);
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return cursor_u16(c);
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return cursor_sized(c, 3);
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return cursor_u32(c);
    case DW_FORM_addr:
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sig8:
    case DW_FORM_ref_sup8:
        return cursor_u64(c);
    case DW_FORM_sdata:
        return (uint64_t)cursor_sleb(c);
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        return cursor_uleb(c);
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return cursor_sized(c, unit->offset_size);
    case DW_FORM_ref_addr:
        return cursor_sized(c, reference_size(unit));
    case DW_FORM_string:
        return strlen(cursor_string(c));
    case DW_FORM_data16:
        return skip_block(c, 16);
    case DW_FORM_block1:
        return skip_block(c, cursor_u8(c));
    case DW_FORM_block2:
        return skip_block(c, cursor_u16(c));
    case DW_FORM_block4:
        return skip_block(c, cursor_u32(c));
    case DW_FORM_block:
    case DW_FORM_exprloc:
        return skip_block(c, cursor_uleb(c));
    default:
        c->failed = true;
        return 0;
    }
}

bool entry_read(const struct unit *unit, struct cursor *c, struct entry *entry)
{
    entry->offset = c->pos;
    uint64_t code = cursor_uleb(c);
    const struct abbreviation *abbreviation = code ? find_abbreviation(unit, code) : NULL;
    c->failed |= code && !abbreviation;
    entry->abbreviation = abbreviation;
    entry->attributes.count = abbreviation ? abbreviation->attribute_count : 0;
    VECTOR_RESERVE(&entry->attributes, entry->attributes.count);
    for (size_t i = 0; abbreviation && i < abbreviation->attribute_count; i++) {
        struct attribute *attribute = &entry->attributes.items[i];
        *attribute = unit->attribute_layouts.items[abbreviation->first_attribute + i];
        if (attribute->form == DW_FORM_indirect)
            attribute->form = (uint32_t)cursor_uleb(c);
        attribute->start = c->pos;
        if (attribute->form != DW_FORM_implicit_const)
            attribute->value = read_value(unit, c, attribute->form);
        attribute->end = c->pos;
    }
    return !c->failed || note_fault(unit->x, unit->section, entry->offset,
                                    "an entry that is cut short or of an unknown form");
}

const struct attribute *entry_attribute(const struct entry *entry, uint32_t name)
{
    for (size_t i = 0; i < entry->attributes.count; i++)
        if (entry->attributes.items[i].name == name)
            return &entry->attributes.items[i];
    return NULL;
}

static uint64_t root_value(const struct unit *unit, uint32_t name)
{
    const struct attribute *attribute = entry_attribute(&unit->root, name);
    return attribute ? attribute->value : 0;
}

/* 7.5.1 */
bool unit_read(struct unit *unit, struct debug_sections *x, enum debug_section section,
               size_t start)
{
    struct cursor c = section_at(x, section, start);
    unit->x = x;
    unit->section = section;
    unit->start = start;
    unit->offset_size = enter_contribution(&c);
    unit->end = c.size;
    unit->version = cursor_u16(&c);
    uint8_t type = section == DEBUG_TYPES ? DW_UT_type : DW_UT_compile, address_size = 0;
    if (unit->version >= 5) {
        type = cursor_u8(&c);
        address_size = cursor_u8(&c);
    }
    unit->abbreviations_field = c.pos;
    uint64_t abbreviations = cursor_sized(&c, unit->offset_size);
    if (unit->version < 5)
        address_size = cursor_u8(&c);
    unit->id = type == DW_UT_compile || type == DW_UT_partial ? 0 : cursor_u64(&c);
    if (type == DW_UT_type || type == DW_UT_split_type)
        cursor_sized(&c, unit->offset_size);
    unit->first_entry = c.pos;
    if (c.failed || unit->version < 2 || unit->version > 5 || address_size != 8)
        return note_fault(x, section, start, "a unit that is not 64-bit DWARF 2 to 5");
    if (!read_abbreviations(unit, abbreviations) || !entry_read(unit, &c, &unit->root))
        return false;
    unit->type = type;
    if (entry_attribute(&unit->root, DW_AT_GNU_dwo_id)) {
        unit->type = unit->is_split ? DW_UT_split_compile : DW_UT_skeleton;
        unit->id = root_value(unit, DW_AT_GNU_dwo_id);
    }
    if (unit->is_split)
        return true; /* its bases are implied, or its skeleton's */
    unit->str_offsets_base = root_value(unit, DW_AT_str_offsets_base);
    unit->addr_base = root_value(unit, unit->version < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base);
    unit->rnglists_base = root_value(unit, DW_AT_rnglists_base);
    unit->loclists_base = root_value(unit, DW_AT_loclists_base);
    const struct attribute *low = entry_attribute(&unit->root, DW_AT_low_pc);
    unit->base_address = low ? address_of(unit, low) : 0;
    return !x->fault;
}

void unit_free(struct unit *unit)
{
    VECTOR_FREE(&unit->abbreviations);
    VECTOR_FREE(&unit->attribute_layouts);
    VECTOR_FREE(&unit->root.attributes);
}

struct cursor unit_at(const struct unit *unit, size_t offset)
{
    struct cursor c = cursor_make(unit->x->in[unit->section].data, unit->end);
    cursor_seek(&c, offset);
    return c;
}

void walk_begin(struct entry_walk *walk, const struct unit *unit)
{
    walk->unit = unit;
    walk->c = unit_at(unit, unit->first_entry);
    walk->entry.abbreviation = NULL;
    walk->parents.count = 0;
}

bool walk_next(struct entry_walk *walk)
{
    struct entry *entry = &walk->entry;
    if (entry->abbreviation && entry->abbreviation->has_children)
        VECTOR_PUSH(&walk->parents, entry->offset);
    if (walk->parents.count > ENTRY_DEPTH_LIMIT)
        return note_fault(walk->unit->x, walk->unit->section, entry->offset,
                          "entries that nest more than 1,000 deep");
    walk->end = walk->c.pos;
    while ((walk->parents.count > 0 || walk->c.pos == walk->unit->first_entry) &&
           !walk->unit->x->fault && entry_read(walk->unit, &walk->c, entry)) {
        if (entry->abbreviation)
            return true;
        walk->parents.count -= walk->parents.count > 0;
        walk->end = entry->offset;
    }
    return false;
}

void walk_free(struct entry_walk *walk)
{
    VECTOR_FREE(&walk->entry.attributes);
    VECTOR_FREE(&walk->parents);
}

bool is_local_reference(const struct attribute *attribute)
{
    return attribute->form >= DW_FORM_ref1 && attribute->form <= DW_FORM_ref_udata;
}

bool is_indexed_string(const struct attribute *attribute)
{
    uint32_t form = attribute->form;
    return form == DW_FORM_strx || form == DW_FORM_GNU_str_index ||
           (form >= DW_FORM_strx1 && form <= DW_FORM_strx4);
}

uint64_t indexed_string_offset(const struct unit *unit, const struct attribute *attribute)
{
    uint64_t position = add_saturating(unit->str_offsets_base,
                                       multiply_saturating(attribute->value, unit->offset_size));
    struct cursor c = section_at(unit->x, DEBUG_STR_OFFSETS, position);
    uint64_t offset = cursor_sized(&c, unit->offset_size);
    if (c.failed)
        note_fault(unit->x, DEBUG_STR_OFFSETS, position, "a missing string");
    return offset;
}

const char *string_of(const struct unit *unit, const struct attribute *attribute)
{
    const struct cursor *in = unit->x->in;
    if (is_indexed_string(attribute))
        return cursor_string_at(in[DEBUG_STR], indexed_string_offset(unit, attribute));
    switch (attribute->form) {
    case DW_FORM_string:
        return cursor_string_at(in[unit->section], attribute->start);
    case DW_FORM_strp:
        return cursor_string_at(in[DEBUG_STR], attribute->value);
    case DW_FORM_line_strp:
        return cursor_string_at(in[DEBUG_LINE_STR], attribute->value);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return cursor_string_at(unit->x->shared_strings, attribute->value);
    default:
        return "";
    }
}

struct cursor block_of(const struct unit *unit, const struct attribute *attribute)
{
    return cursor_make(unit->x->in[unit->section].data + attribute->end - attribute->value,
                       attribute->value);
}

bool is_address(const struct attribute *attribute)
{
    uint32_t form = attribute->form;
    return form == DW_FORM_addr || form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

uint64_t indexed_address(const struct unit *unit, uint64_t index)
{
    uint64_t offset = add_saturating(unit->addr_base, multiply_saturating(index, 8));
    struct cursor c = section_at(unit->x, DEBUG_ADDR, offset);
    uint64_t address = cursor_u64(&c);
    if (c.failed)
        note_fault(unit->x, DEBUG_ADDR, offset, "a missing address");
    return address;
}

uint64_t address_of(const struct unit *unit, const struct attribute *attribute)
{
    return is_address(attribute) && attribute->form != DW_FORM_addr
               ? indexed_address(unit, attribute->value)
               : attribute->value;
}

static bool describes_location(uint32_t name)
{
    return name == DW_AT_location || name == DW_AT_frame_base || name == DW_AT_string_length ||
           name == DW_AT_return_addr || name == DW_AT_static_link || name == DW_AT_use_location;
}

bool is_expression(const struct attribute *attribute)
{
    uint32_t form = attribute->form;
    return form == DW_FORM_exprloc || ((form == DW_FORM_block1 || form == DW_FORM_block2) &&
                                       describes_location(attribute->name));
}

bool is_location_list(const struct unit *unit, const struct attribute *attribute)
{
    return attribute->form == DW_FORM_loclistx ||
           (attribute->form == DW_FORM_sec_offset &&
            (attribute->name == DW_AT_data_member_location ||
             attribute->name == DW_AT_vtable_elem_location)) ||
           (attribute->form == offset_form(unit) && describes_location(attribute->name));
}
