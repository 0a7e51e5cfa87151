#include "dwarf/frame_index.h"

#include <dwarf.h>

enum { NESTING_LIMIT = 1000 };

/* A function, or one inlined call. */
struct scope {
    Dwarf_Die die;
    uint32_t caller; /* NO_INDEX for a function */
    uint32_t declaration_line;
    const char *function; /* NULL until it is first needed */
};

struct indexed_unit {
    Dwarf_Die die;  /* has the ranges and the line table */
    Dwarf_Die tree; /* has the functions: the same entry, or the unit in a .dwo file */
    VECTOR(struct scope) scopes;
    span_index spans;
    struct table path_numbers; /* by the address of libdw's name */
    VECTOR(const char *) paths;
    bool scopes_read;
};

static bool add_ranges(const struct frame_index *index, span_index *spans, Dwarf_Die *die,
                       size_t item)
{
    size_t before = spans->count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start >= index->code_start && start < end)
            spans_add(spans, start, end, item);
    return spans->count > before;
}

static void add_scopes(const struct frame_index *index, struct indexed_unit *unit,
                       Dwarf_Die *parent, uint32_t caller, unsigned depth)
{
    Dwarf_Die die;
    if (depth > NESTING_LIMIT || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        uint32_t inner = tag == DW_TAG_subprogram ? NO_INDEX : caller;
        bool is_scope =
            tag == DW_TAG_subprogram || (tag == DW_TAG_inlined_subroutine && caller != NO_INDEX);
        if (is_scope && add_ranges(index, &unit->spans, &die, unit->scopes.count)) {
            VECTOR_PUSH(&unit->scopes, (struct scope){.die = die, .caller = inner});
            inner = (uint32_t)unit->scopes.count - 1;
        }
        add_scopes(index, unit, &die, inner, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static void read_scopes(const struct frame_index *index, struct indexed_unit *unit)
{
    if (unit->scopes_read)
        return;
    unit->scopes_read = true;
    uint8_t type;
    Dwarf_Die split;
    unit->tree = unit->die;
    if (dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) == 0 &&
        type == DW_UT_skeleton && split.cu)
        unit->tree = split;
    add_scopes(index, unit, &unit->tree, NO_INDEX, 0);
    spans_finish(&unit->spans);
}

void frame_index_build(struct frame_index *index, Dwarf *dwarf, uint64_t code_start)
{
    *index = (struct frame_index){.code_start = code_start};
    uint8_t type;
    Dwarf_Die die;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, &type, &die, NULL) == 0;)
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            VECTOR_PUSH(&index->units, (struct indexed_unit){.die = die});

    /* Several units may claim one inline function. The linker kept the first one's copy. */
    for (size_t i = index->units.count; i-- > 0;) {
        struct indexed_unit *unit = &index->units.items[i];
        if (add_ranges(index, &index->spans, &unit->die, i))
            continue;
        read_scopes(index, unit);
        for (size_t j = 0; j < unit->spans.count; j++)
            spans_add(&index->spans, unit->spans.items[j].start, unit->spans.items[j].end, i);
    }
    spans_finish(&index->spans);
}

void frame_index_free(struct frame_index *index)
{
    for (size_t i = 0; i < index->units.count; i++) {
        struct indexed_unit *unit = &index->units.items[i];
        VECTOR_FREE(&unit->scopes);
        VECTOR_FREE(&unit->spans);
        VECTOR_FREE(&unit->paths);
        table_free(&unit->path_numbers);
    }
    VECTOR_FREE(&index->units);
    VECTOR_FREE(&index->spans);
    arena_free(&index->paths);
}

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    bool found = dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0;
    return found ? (uint32_t)value : 0;
}

/* libdw leaves a name relative if its folder is. */
static const char *full_path(struct frame_index *index, struct indexed_unit *unit, const char *name)
{
    if (!name || name[0] == '/')
        return name ? name : "";
    uint32_t number =
        table_intern(&unit->path_numbers, (uintptr_t)name, (uint32_t)unit->paths.count);
    if (number == unit->paths.count) {
        const char *folder = string_attribute(&unit->die, DW_AT_comp_dir);
        if (folder && folder[0] == '/') {
            char *joined = format_string("%s/%s", folder, name);
            name = arena_string(&index->paths, joined, strlen(joined));
            free(joined);
        }
        VECTOR_PUSH(&unit->paths, name);
    }
    return unit->paths.items[number];
}

static bool find_line(struct frame_index *index, struct indexed_unit *unit, uint64_t address,
                      struct source_frame *place)
{
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line = 0, column = 0;
    dwarf_lineno(row, &line);
    dwarf_linecol(row, &column);
    place->file = full_path(index, unit, dwarf_linesrc(row, NULL, NULL));
    place->line = (uint32_t)line;
    place->column = (uint32_t)column;
    return row != NULL;
}

static void find_call(struct frame_index *index, struct indexed_unit *unit, Dwarf_Die *call,
                      struct source_frame *place)
{
    Dwarf_Files *files;
    const char *name = NULL;
    if (dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
        name = dwarf_filesrc(files, number_attribute(call, DW_AT_call_file), NULL, NULL);
    place->file = full_path(index, unit, name);
    place->line = number_attribute(call, DW_AT_call_line);
    place->column = number_attribute(call, DW_AT_call_column);
}

static void name_scope(struct scope *scope)
{
    static const unsigned names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    for (size_t i = 0; i < COUNT_OF(names) && !scope->function; i++)
        scope->function = string_attribute(&scope->die, names[i]);
    if (!scope->function)
        scope->function = "";
    scope->declaration_line = number_attribute(&scope->die, DW_AT_decl_line);
}

size_t frame_index_frames(struct frame_index *index, uint64_t address, source_frame_vector *frames)
{
    uint32_t unit_number = spans_find(&index->spans, address);
    if (unit_number == NO_INDEX)
        return 0;
    struct indexed_unit *unit = &index->units.items[unit_number];
    read_scopes(index, unit);

    size_t before = frames->count;
    struct source_frame frame;
    find_line(index, unit, address, &frame);
    for (uint32_t at = spans_find(&unit->spans, address); at != NO_INDEX;) {
        struct scope *scope = &unit->scopes.items[at];
        if (!scope->function)
            name_scope(scope);
        frame.function = scope->function;
        frame.declaration_line = scope->declaration_line;
        VECTOR_PUSH(frames, frame);
        at = scope->caller;
        if (at != NO_INDEX)
            find_call(index, unit, &scope->die, &frame);
    }
    return frames->count - before;
}

bool frame_index_line(struct frame_index *index, uint64_t address, struct source_frame *place)
{
    uint32_t unit = spans_find(&index->spans, address);
    return unit != NO_INDEX && find_line(index, &index->units.items[unit], address, place);
}
