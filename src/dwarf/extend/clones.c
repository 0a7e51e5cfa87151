/* A clone does not name the original as its origin: debuggers would take missing addresses from
 * there. For the same reason a call that hone inlined names an abstract entry of its own. That lies
 * in the caller's unit, where gdb's index looks for it. */
#include "dwarf/extend/clones.h"

#include "base/sort.h"

void cloner_begin(struct cloner *cloner, const struct unit *unit, size_t unit_position)
{
    cloner->unit = unit;
    cloner->unit_position = unit_position;
    cloner->lists = (struct list_writer){.unit = unit};
    entry_writer_reset(&cloner->writer,
                       unit->abbreviations.count ? VECTOR_LAST(&unit->abbreviations).code + 1 : 1);
    survey_free(&cloner->survey);
    table_free(&cloner->clone_of_function);
    table_free(&cloner->abstract_callees);
}

void cloner_free(struct cloner *cloner)
{
    survey_free(&cloner->survey);
    entry_writer_free(&cloner->writer);
    table_free(&cloner->clone_of_function);
    table_free(&cloner->abstract_callees);
    VECTOR_FREE(&cloner->entry.attributes);
    buffer_free(&cloner->expressions);
    VECTOR_FREE(&cloner->ranges);
    VECTOR_FREE(&cloner->copies);
    VECTOR_FREE(&cloner->stops);
    VECTOR_FREE(&cloner->locations);
    VECTOR_FREE(&cloner->copied_locations);
}

static struct buffer *output_of(const struct cloner *cloner)
{
    return &cloner->unit->x->out[DEBUG_INFO];
}

/* From the start of the unit. */
static uint32_t next_offset(const struct cloner *cloner)
{
    return (uint32_t)(output_of(cloner)->size - cloner->unit_position);
}

/* Reads the entry into `cloner->entry`, and returns where it ends. 0 on a fault, and for the entry
 * that ends a list. */
static size_t read_at(struct cloner *cloner, const struct clone_source *source, size_t offset)
{
    struct cursor c = unit_at(source->unit, offset);
    return entry_read(source->unit, &c, &cloner->entry) && cloner->entry.abbreviation ? c.pos : 0;
}

/* Returns where the entry ends, with its children. */
static size_t skip_tree(struct cloner *cloner, const struct clone_source *source, size_t offset)
{
    struct cursor c = unit_at(source->unit, offset);
    for (size_t depth = 0; entry_read(source->unit, &c, &cloner->entry);) {
        const struct abbreviation *abbreviation = cloner->entry.abbreviation;
        depth = abbreviation ? depth + abbreviation->has_children : depth - (depth > 0);
        if (depth == 0)
            break;
    }
    return c.pos;
}

static bool has_code(const struct entry *entry)
{
    return entry_attribute(entry, DW_AT_high_pc) || entry_attribute(entry, DW_AT_ranges);
}

static bool is_left_out(const struct entry *entry, const struct attribute *attribute)
{
    uint32_t name = attribute->name;
    return name == DW_AT_sibling || name == DW_AT_high_pc || name == DW_AT_ranges ||
           name == DW_AT_start_scope || name == DW_AT_GNU_locviews ||
           name == DW_AT_GNU_entry_view || (name == DW_AT_low_pc && has_code(entry)) ||
           (name == DW_AT_entry_pc && !is_address(attribute));
}

static void add_attributes(struct cloner *cloner, const struct clone_source *source)
{
    const struct entry *entry = &cloner->entry;
    for (size_t i = 0; i < entry->attributes.count; i++)
        if (!is_left_out(entry, &entry->attributes.items[i]))
            add_attribute(cloner, source, &entry->attributes.items[i]);
}

static void add_label(struct cloner *cloner, uint64_t address)
{
    begin_clone(cloner, DW_TAG_label, false);
    entry_add(&cloner->writer, DW_AT_low_pc, DW_FORM_addr, address, 8);
}

static size_t clone_tree(struct cloner *cloner, const struct clone_source *source, size_t offset);

/* Returns where the list ends. */
static size_t clone_children(struct cloner *cloner, const struct clone_source *source,
                             size_t offset)
{
    while (read_at(cloner, source, offset))
        offset = clone_tree(cloner, source, offset);
    return offset + 1;
}

/* gdb finds tail calls and entry values only where a call site leads to the very code that the
 * callee's frame is in. A name would lead it to the original, so the site gets a child that has the
 * copy's address. lldb goes by the name alone. */
static void write_call_site(struct cloner *cloner, const struct clone_source *source,
                            const struct code_run *run, size_t children,
                            const struct call_destination *destination)
{
    const struct entry *entry = &cloner->entry;
    bool has_children = entry->abbreviation->has_children;
    begin_clone(cloner, entry->abbreviation->tag, has_children || destination);
    if (destination)
        entry_add(&cloner->writer, DW_AT_call_origin, DW_FORM_ref4, 0, 4);
    for (size_t i = 0; i < entry->attributes.count; i++) {
        const struct attribute *attribute = &entry->attributes.items[i];
        if (is_address(attribute))
            entry_add(&cloner->writer, attribute->name, DW_FORM_addr,
                      place_in_copy(run, address_of(source->unit, attribute)), 8);
        else if (!is_left_out(entry, attribute) &&
                 !(destination && attribute->name == DW_AT_call_origin))
            add_attribute(cloner, source, attribute);
    }
    size_t position = end_clone(cloner);
    if (destination) {
        store_u32(output_of(cloner)->data + position, next_offset(cloner));
        add_label(cloner, destination->copy);
        if (destination->name)
            entry_add_string(&cloner->writer, DW_AT_linkage_name, destination->name);
        entry_add_number(&cloner->writer, DW_AT_high_pc, 1);
        end_clone(cloner);
    }
    if (has_children)
        clone_children(cloner, source, children);
    if (has_children || destination)
        buffer_u8(output_of(cloner), 0);
}

/* NULL if the call that ends at `end` goes to no copy. */
static const struct call_destination *destination_of(const struct cloner *cloner, uint64_t end)
{
    const struct code_changes *changes = cloner->unit->x->changes;
    const struct call_destination *all = changes->destinations.items;
    size_t index = COUNT_BELOW(all, changes->destinations.count, end);
    return cloner->unit->version >= 4 && index < changes->destinations.count &&
                   all[index].end == end
               ? &all[index]
               : NULL;
}

/* Each copy of the call gets an entry. A return address goes with the byte before it. */
static void clone_call_site(struct cloner *cloner, const struct clone_source *source, size_t offset)
{
    const struct entry *entry = &cloner->entry;
    const struct attribute *end =
        entry_attribute(entry, DW_AT_call_return_pc) ?: entry_attribute(entry, DW_AT_low_pc);
    const struct attribute *start = entry_attribute(entry, DW_AT_call_pc);
    if ((!end && !start) || source->call != NO_INDEX)
        return;
    uint64_t byte = end ? address_of(source->unit, end) - 1 : address_of(source->unit, start);
    const struct call_destination *destination = end ? destination_of(cloner, byte + 1) : NULL;
    size_t next = code_map_seek(source->map, byte);
    for (const struct code_run *run;
         (run = code_map_next(source->map, (struct address_range){byte, byte + 1}, &next));) {
        if ((run->kind != RUN_COPIED && run->kind != RUN_CALL) ||
            !range_holds(source->window, place_in_copy(run, byte)))
            continue;
        /* Nothing in a call site has code, and with no window a nested one is not repeated. */
        struct clone_source inner = *source;
        inner.window = (struct address_range){0};
        write_call_site(cloner, &inner, run, read_at(cloner, source, offset), destination);
    }
}

/* gdb keeps a block only if something is declared in it, and lists no label among the locals. */
static void add_extra_stops(struct cloner *cloner, const struct clone_source *source, uint64_t key)
{
    const struct extra_stop *stops = cloner->lines.stops.items;
    size_t count = cloner->lines.stops.count;
    uint64_t done = 0;
    for (size_t i = COUNT_BELOW(stops, count, key); i < count && stops[i].scope == key; i++) {
        if (stops[i].address == done || !range_holds(source->window, stops[i].address))
            continue;
        done = stops[i].address;
        begin_clone(cloner, DW_TAG_lexical_block, stops[i].is_statement);
        cloner->copies.count = 0;
        VECTOR_PUSH(&cloner->copies, (struct address_range){done, done + 1});
        add_copies(cloner);
        end_clone(cloner);
        if (stops[i].is_statement) {
            add_label(cloner, done);
            entry_add_string(&cloner->writer, DW_AT_name, "copy");
            end_clone(cloner);
            buffer_u8(output_of(cloner), 0);
        }
    }
}

/* A function, an inlined call or a block, of which each copy gets an entry. */
struct scope {
    size_t offset;                  /* or NO_ENTRY */
    uint32_t index;                 /* in the survey, or NO_INDEX */
    const struct named_code *code;  /* with NO_ENTRY; otherwise NULL */
    const struct call_place *place; /* if it is a function that hone inlined */
};

static void clone_scope(struct cloner *cloner, const struct clone_source *source,
                        struct scope scope);

static const struct surveyed_function *callee_entry(const struct cloner *cloner,
                                                    const struct inlined_call *call)
{
    const struct survey *survey = &cloner->sources->survey;
    uint32_t index = spans_find(&survey->function_spans, call->callee.range.start);
    return index == NO_INDEX ? NULL : &survey->functions.items[index];
}

static struct clone_source callee_source(const struct cloner *cloner, uint32_t index,
                                         struct address_range window)
{
    const struct inlined_call *call = &cloner->unit->x->changes->inlined_calls.items[index];
    const struct surveyed_function *function = callee_entry(cloner, call);
    const struct source_unit *home =
        function ? &cloner->sources->units.items[function->unit] : NULL;
    return (struct clone_source){home ? &home->unit : cloner->unit,
                                 home ? &home->lines : &cloner->lines.table,
                                 &cloner->sources->survey,
                                 &call->map,
                                 index,
                                 window};
}

static void add_inlined_calls(struct cloner *cloner, const struct clone_source *source,
                              uint64_t key)
{
    const struct call_place *places = cloner->lines.calls.items;
    size_t count = cloner->lines.calls.count;
    for (size_t i = COUNT_BELOW(places, count, key); i < count && places[i].scope == key; i++) {
        const struct inlined_call *call =
            &cloner->unit->x->changes->inlined_calls.items[places[i].call];
        const struct surveyed_function *function = callee_entry(cloner, call);
        struct clone_source callee = callee_source(cloner, places[i].call, source->window);
        clone_scope(cloner, &callee,
                    function ? (struct scope){function->offset, function->scope, NULL, &places[i]}
                             : (struct scope){NO_ENTRY, NO_INDEX, &call->callee, &places[i]});
    }
}

static void add_names(struct cloner *cloner, const char *symbol)
{
    entry_add_string(&cloner->writer, DW_AT_name, symbol);
    entry_add_string(&cloner->writer, DW_AT_linkage_name, symbol);
}

static void add_call_place(struct cloner *cloner, const struct call_place *place)
{
    const struct inlined_call *call = &cloner->unit->x->changes->inlined_calls.items[place->call];
    entry_add(&cloner->writer, DW_AT_abstract_origin, DW_FORM_ref4,
              table_find(&cloner->abstract_callees, call->callee.range.start), 4);
    entry_add_number(&cloner->writer, DW_AT_call_file, place->file);
    entry_add_number(&cloner->writer, DW_AT_call_line, place->line);
    entry_add_number(&cloner->writer, DW_AT_call_column, place->column);
}

/* Sets `cloner->entry` and `cloner->ranges`, and returns where the children start, or 0. */
static size_t read_scope(struct cloner *cloner, const struct clone_source *source,
                         const struct scope *scope)
{
    cloner->ranges.count = 0;
    if (scope->code) {
        VECTOR_PUSH(&cloner->ranges, scope->code->range);
        return 0;
    }
    size_t end = read_at(cloner, source, scope->offset);
    if (end)
        read_ranges(source->unit, &cloner->entry, &cloner->ranges);
    return end && cloner->entry.abbreviation->has_children ? end : 0;
}

static void write_scope(struct cloner *cloner, const struct clone_source *source,
                        const struct scope *scope, uint64_t entrance)
{
    size_t children = read_scope(cloner, source, scope);
    find_copies(cloner, source, entrance);
    bool has_entry = !scope->code, has_copies = cloner->copies.count > 0;
    if (has_entry && !cloner->entry.abbreviation)
        return;
    uint32_t tag = scope->place ? DW_TAG_inlined_subroutine
                   : has_entry  ? cloner->entry.abbreviation->tag
                                : DW_TAG_subprogram;
    /* Were the block missing, gdb would take it from the origin and spill its variables. */
    if (!has_copies &&
        !(tag == DW_TAG_lexical_block && entry_attribute(&cloner->entry, DW_AT_abstract_origin)))
        return;
    if (has_entry && tag == DW_TAG_subprogram)
        table_intern(&cloner->clone_of_function, scope->offset - cloner->unit->start,
                     next_offset(cloner));
    begin_clone(cloner, tag, has_copies);
    add_copies(cloner);
    if (scope->place)
        add_call_place(cloner, scope->place);
    else if (has_entry)
        add_attributes(cloner, source);
    else
        add_names(cloner, scope->code->name);
    end_clone(cloner);
    if (!has_copies)
        return;
    if (children)
        clone_children(cloner, source, children);
    if (scope->index != NO_INDEX || scope->place) {
        add_inlined_calls(cloner, source, scope_key(source->call, scope->index));
        add_extra_stops(cloner, source, scope_key(source->call, scope->index));
    }
    buffer_u8(output_of(cloner), 0);
}

/* A debugger gives a function one breakpoint for each entry. So each copy of its first instruction
 * gets one, with the code from there up to the next such copy. */
static void clone_scope(struct cloner *cloner, const struct clone_source *source,
                        struct scope scope)
{
    read_scope(cloner, source, &scope);
    u64_vector entrances = {0};
    if (cloner->ranges.count > 0)
        code_map_stops(source->map, cloner->ranges.items[0].start, source->window, &entrances);
    if (entrances.count > 1 && scope.offset != NO_ENTRY &&
        cloner->entry.abbreviation->tag == DW_TAG_lexical_block)
        entrances.count = 1;
    if (entrances.count == 0)
        write_scope(cloner, source, &scope, 0);
    for (size_t i = 0; i < entrances.count; i++) {
        struct clone_source part = *source;
        if (i > 0)
            part.window.start = entrances.items[i];
        if (i + 1 < entrances.count)
            part.window.end = entrances.items[i + 1];
        write_scope(cloner, &part, &scope, entrances.items[i]);
    }
    VECTOR_FREE(&entrances);
}

static bool is_record_type(uint32_t tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* For the entry in `cloner->entry`. Returns where it ends, with its children. */
static size_t clone_tree(struct cloner *cloner, const struct clone_source *source, size_t offset)
{
    const struct abbreviation *abbreviation = cloner->entry.abbreviation;
    /* A function within this one is cloned on its own, and a clone's types are its original's. */
    if (is_record_type(abbreviation->tag) || abbreviation->tag == DW_TAG_subprogram)
        return skip_tree(cloner, source, offset);
    if (is_call_site(abbreviation->tag)) {
        clone_call_site(cloner, source, offset);
    } else if (has_code(&cloner->entry)) {
        clone_scope(cloner, source,
                    (struct scope){offset, survey_scope_at(source->survey, offset), NULL, NULL});
    } else {
        begin_clone(cloner, abbreviation->tag, abbreviation->has_children);
        add_attributes(cloner, source);
        end_clone(cloner);
        size_t end = read_at(cloner, source, offset);
        if (abbreviation->has_children) {
            end = clone_children(cloner, source, end);
            buffer_u8(output_of(cloner), 0);
        }
        return end;
    }
    return skip_tree(cloner, source, offset);
}

/* Opens the namespaces and types around a function again, for the sake of its full name. Returns
 * how many have to be closed. */
static size_t reopen_parents(struct cloner *cloner, const struct clone_source *source,
                             const struct surveyed_function *function)
{
    size_t opened = 0;
    for (size_t k = 0; function && k < function->parent_count; k++) {
        if (!read_at(cloner, source, source->survey->parents.items[function->first_parent + k]))
            continue;
        uint32_t tag = cloner->entry.abbreviation->tag;
        if (tag != DW_TAG_namespace && tag != DW_TAG_module && !is_record_type(tag))
            continue;
        begin_clone(cloner, tag, true);
        for (size_t i = 0; i < cloner->entry.attributes.count; i++) {
            const struct attribute *attribute = &cloner->entry.attributes.items[i];
            if (attribute->name == DW_AT_name || attribute->name == DW_AT_export_symbols)
                add_attribute(cloner, source, attribute);
        }
        if (is_record_type(tag))
            entry_add(&cloner->writer, DW_AT_declaration, DW_FORM_flag, 1, 1);
        end_clone(cloner);
        opened++;
    }
    return opened;
}

static bool describes_interface(uint32_t name)
{
    return name == DW_AT_name || name == DW_AT_linkage_name || name == DW_AT_MIPS_linkage_name ||
           name == DW_AT_type || name == DW_AT_decl_file || name == DW_AT_decl_line ||
           name == DW_AT_external || name == DW_AT_artificial || name == DW_AT_prototyped ||
           name == DW_AT_specification;
}

static void write_abstract_callee(struct cloner *cloner, uint32_t index)
{
    const struct inlined_call *call = &cloner->unit->x->changes->inlined_calls.items[index];
    if (table_find(&cloner->abstract_callees, call->callee.range.start) != NO_INDEX)
        return;
    const struct surveyed_function *function = callee_entry(cloner, call);
    struct clone_source source = callee_source(cloner, index, (struct address_range){0});
    size_t opened = reopen_parents(cloner, &source, function);
    table_intern(&cloner->abstract_callees, call->callee.range.start, next_offset(cloner));
    begin_clone(cloner, DW_TAG_subprogram, false);
    entry_add_number(&cloner->writer, DW_AT_inline, DW_INL_inlined);
    if (function && read_at(cloner, &source, function->offset)) {
        bool has_specification = entry_attribute(&cloner->entry, DW_AT_specification);
        for (size_t i = 0; i < cloner->entry.attributes.count; i++) {
            struct attribute attribute = cloner->entry.attributes.items[i];
            /* GNU addr2line follows only one origin. */
            if (attribute.name == DW_AT_abstract_origin && !has_specification)
                attribute.name = DW_AT_specification;
            if (describes_interface(attribute.name))
                add_attribute(cloner, &source, &attribute);
        }
    } else {
        add_names(cloner, call->callee.name);
    }
    end_clone(cloner);
    buffer_zeros(output_of(cloner), opened);
}

void clone_functions(struct cloner *cloner)
{
    const struct survey *survey = &cloner->survey;
    struct clone_source source = {cloner->unit, &cloner->lines.table, survey, cloner->unit->x->map,
                                  NO_INDEX,     ALL_ADDRESSES};
    for (size_t i = 0; i < cloner->lines.calls.count; i++)
        write_abstract_callee(cloner, cloner->lines.calls.items[i].call);
    for (size_t i = 0; i < survey->functions.count && !cloner->unit->x->fault; i++) {
        const struct surveyed_function *function = &survey->functions.items[i];
        size_t opened = reopen_parents(cloner, &source, function);
        clone_scope(cloner, &source,
                    (struct scope){function->offset, function->scope, function->unlisted, NULL});
        buffer_zeros(output_of(cloner), opened);
    }
}
