/* Section numbers are those of the DWARF 5 standard. */
#include "jit/lines.h"

#include "base/sort.h"

#include <dwarf.h>

struct unit {
    const struct line_sections *sections;
    uint16_t version;
    uint8_t offset_size, address_size;
};

struct value {
    uint64_t number;
    const char *text; /* never NULL */
};

static uint64_t read_number(struct cursor *in, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = cursor_bytes(in, size);
    if (bytes)
        memcpy(&value, bytes, MINIMUM(size, sizeof value));
    return value;
}

/* 7.4: the length says whether offsets have 4 bytes or 8. */
static struct cursor begin_unit(struct cursor *section, struct unit *unit)
{
    uint64_t length = cursor_u32(section);
    unit->offset_size = length == UINT32_MAX ? 8 : 4;
    struct cursor in = cursor_slice(section, length == UINT32_MAX ? cursor_u64(section) : length);
    unit->version = cursor_u16(&in);
    return in;
}

/* 7.5.6: the forms that occur in a line table's header, and in a unit's entry before DWARF 5. */
static struct value read_value(const struct unit *unit, struct cursor *in, uint64_t form)
{
    static const uint8_t sizes[] = {
        [DW_FORM_data1] = 1, [DW_FORM_flag] = 1,  [DW_FORM_data2] = 2,
        [DW_FORM_data4] = 4, [DW_FORM_data8] = 8, [DW_FORM_data16] = 16};
    struct value value = {.text = ""};
    if (form < sizeof sizes && sizes[form])
        value.number = read_number(in, sizes[form]);
    else if (form == DW_FORM_addr)
        value.number = read_number(in, unit->address_size);
    else if (form == DW_FORM_sec_offset)
        value.number = read_number(in, unit->offset_size);
    else if (form == DW_FORM_udata || form == DW_FORM_sdata)
        value.number = cursor_uleb(in);
    else if (form == DW_FORM_string)
        value.text = cursor_string(in);
    else if (form == DW_FORM_strp)
        value.text = cursor_string_at(unit->sections->str, read_number(in, unit->offset_size));
    else if (form == DW_FORM_line_strp)
        value.text = cursor_string_at(unit->sections->line_str, read_number(in, unit->offset_size));
    else if (form == DW_FORM_block || form == DW_FORM_exprloc)
        cursor_bytes(in, cursor_uleb(in));
    else if (form != DW_FORM_flag_present)
        in->failed = true;
    return value;
}

/* 7.5.3: a cursor at the abbreviation's pairs of attribute and form. */
static struct cursor find_abbreviation(struct cursor in, uint64_t offset, uint64_t code)
{
    cursor_seek(&in, offset);
    while (!in.failed) {
        uint64_t found = cursor_uleb(&in);
        in.failed |= found == 0;
        cursor_uleb(&in);
        cursor_u8(&in);
        if (found == code)
            break;
        for (uint64_t attribute = 1; attribute; cursor_uleb(&in))
            attribute = cursor_uleb(&in);
    }
    return in;
}

struct unit_folder {
    uint64_t line_table;
    const char *folder;
};

/* Before DWARF 5 only .debug_info knows the folder that relative names start from. */
static void read_unit_folders(const struct line_sections *sections, struct fallible_buffer *folders)
{
    for (struct cursor section = sections->info; cursor_left(&section);) {
        struct unit unit = {.sections = sections};
        struct cursor in = begin_unit(&section, &unit);
        if (unit.version >= 5)
            continue;
        uint64_t abbreviations = read_number(&in, unit.offset_size);
        unit.address_size = cursor_u8(&in);
        struct cursor pairs = find_abbreviation(sections->abbrev, abbreviations, cursor_uleb(&in));
        struct unit_folder found = {UINT64_MAX, ""};
        for (uint64_t attribute; !in.failed && (attribute = cursor_uleb(&pairs));) {
            struct value value = read_value(&unit, &in, cursor_uleb(&pairs));
            if (attribute == DW_AT_stmt_list)
                found.line_table = value.number;
            if (attribute == DW_AT_comp_dir)
                found.folder = value.text;
        }
        fallible_add(folders, &found, sizeof found);
    }
    fallible_sort_by_key(folders, sizeof(struct unit_folder));
}

static const char *folder_of_table(const struct fallible_buffer *folders, uint64_t offset)
{
    const struct unit_folder *items = FALLIBLE_ITEMS(folders, struct unit_folder);
    size_t count = FALLIBLE_COUNT(folders, struct unit_folder),
           at = COUNT_BELOW(items, count, offset);
    return at < count && items[at].line_table == offset ? items[at].folder : "";
}

/* 6.2.4 */
struct program {
    struct unit unit;
    struct line_table *table;
    struct fallible_buffer folders; /* const char * */
    struct fallible_buffer files;   /* offsets in the table's paths */
    const uint8_t *operand_counts;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
};

static void add_file(struct program *program, const char *name, uint64_t folder_number)
{
    struct fallible_buffer *paths = &program->table->paths;
    const char **folders = FALLIBLE_ITEMS(&program->folders, const char *);
    FALLIBLE_PUSH(&program->files, uint32_t, (uint32_t)paths->size);
    if (name[0] != '/' && folder_number < FALLIBLE_COUNT(&program->folders, const char *)) {
        const char *folder = folders[folder_number];
        const char *parts[] = {folder_number > 0 && folder[0] != '/' ? folders[0] : "", folder};
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            fallible_add_text(paths, parts[i]);
            fallible_add_text(paths, parts[i][0] ? "/" : "");
        }
    }
    fallible_add(paths, name, strlen(name) + 1);
}

static void read_old_names(struct program *program, struct cursor *in, const char *unit_folder)
{
    FALLIBLE_PUSH(&program->folders, const char *, unit_folder);
    for (const char *folder; *(folder = cursor_string(in));)
        FALLIBLE_PUSH(&program->folders, const char *, folder);
    FALLIBLE_PUSH(&program->files, uint32_t, 0);
    for (const char *name; *(name = cursor_string(in));) {
        add_file(program, name, cursor_uleb(in));
        cursor_uleb(in);
        cursor_uleb(in);
    }
}

static void read_names(struct program *program, struct cursor *in, bool files)
{
    uint8_t field_count = cursor_u8(in);
    const struct cursor format = *in;
    for (unsigned i = 0; i < 2u * field_count; i++)
        cursor_uleb(in);
    uint64_t count = cursor_uleb(in);
    in->failed |= count > cursor_left(in);
    for (; count > 0 && !in->failed; count--) {
        struct cursor fields = format;
        struct value entry = {.text = ""};
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t content = cursor_uleb(&fields);
            struct value value = read_value(&program->unit, in, cursor_uleb(&fields));
            if (content == DW_LNCT_path)
                entry.text = value.text;
            if (content == DW_LNCT_directory_index)
                entry.number = value.number;
        }
        if (files)
            add_file(program, entry.text, entry.number);
        else
            FALLIBLE_PUSH(&program->folders, const char *, entry.text);
    }
}

static bool read_header(struct program *program, struct cursor *body, const char *unit_folder)
{
    uint16_t version = program->unit.version;
    cursor_bytes(body, version >= 5 ? 2 : 0);
    struct cursor in = cursor_slice(body, read_number(body, program->unit.offset_size));
    program->instruction_size = cursor_u8(&in);
    cursor_bytes(&in, version >= 4 ? 2 : 1);
    program->line_base = (int8_t)cursor_u8(&in);
    program->line_range = cursor_u8(&in);
    program->opcode_base = cursor_u8(&in);
    program->operand_counts = cursor_bytes(&in, (uint64_t)program->opcode_base - 1);
    if (version >= 5) {
        read_names(program, &in, false);
        read_names(program, &in, true);
    } else {
        read_old_names(program, &in, unit_folder);
    }
    return !in.failed && version >= 2 && version <= 5 && program->line_range > 0;
}

/* 6.2.2 */
struct machine {
    uint64_t address, file;
    uint32_t line;
    struct line_row open_row;
    bool has_open_row;
};

static void begin_row(const struct program *program, struct machine *machine)
{
    machine->open_row.end = machine->address;
    if (machine->has_open_row && machine->open_row.address < machine->address)
        fallible_add(&program->table->rows, &machine->open_row, sizeof machine->open_row);
    bool known = machine->file < FALLIBLE_COUNT(&program->files, uint32_t);
    machine->open_row = (struct line_row){
        .address = machine->address,
        .line = machine->line,
        .path = known ? FALLIBLE_ITEMS(&program->files, uint32_t)[machine->file] : 0};
    machine->has_open_row = true;
}

static const struct machine FRESH_MACHINE = {.file = 1, .line = 1};

static void run_extended(struct program *program, struct machine *machine, struct cursor in)
{
    uint8_t opcode = cursor_u8(&in);
    if (opcode == DW_LNE_end_sequence) {
        begin_row(program, machine);
        *machine = FRESH_MACHINE;
    } else if (opcode == DW_LNE_set_address) {
        machine->address = read_number(&in, cursor_left(&in));
    } else if (opcode == DW_LNE_define_file) {
        const char *name = cursor_string(&in);
        add_file(program, name, cursor_uleb(&in));
    }
}

/* 6.2.5 */
static void run_program(struct program *program, struct cursor in)
{
    struct machine machine = FRESH_MACHINE;
    uint64_t step = program->instruction_size;
    while (cursor_left(&in)) {
        uint8_t opcode = cursor_u8(&in);
        if (opcode >= program->opcode_base) {
            unsigned special = opcode - program->opcode_base;
            machine.address += special / program->line_range * step;
            machine.line += (uint32_t)program->line_base + special % program->line_range;
            begin_row(program, &machine);
        } else if (opcode == 0) {
            run_extended(program, &machine, cursor_slice(&in, cursor_uleb(&in)));
        } else if (opcode == DW_LNS_copy) {
            begin_row(program, &machine);
        } else if (opcode == DW_LNS_advance_pc) {
            machine.address += cursor_uleb(&in) * step;
        } else if (opcode == DW_LNS_advance_line) {
            machine.line += (uint32_t)cursor_sleb(&in);
        } else if (opcode == DW_LNS_set_file) {
            machine.file = cursor_uleb(&in);
        } else if (opcode == DW_LNS_const_add_pc) {
            machine.address += (255u - program->opcode_base) / program->line_range * step;
        } else if (opcode == DW_LNS_fixed_advance_pc) {
            machine.address += cursor_u16(&in);
        } else {
            for (uint8_t i = 0; i < program->operand_counts[opcode - 1]; i++)
                cursor_uleb(&in);
        }
    }
}

bool lines_read(const struct line_sections *sections, struct line_table *table)
{
    *table = (struct line_table){0};
    fallible_add(&table->paths, "??", sizeof "??");
    struct fallible_buffer folders = {0};
    read_unit_folders(sections, &folders);
    bool failed = folders.failed;
    for (struct cursor section = sections->line; cursor_left(&section);) {
        const char *unit_folder = folder_of_table(&folders, section.pos);
        struct program program = {.unit.sections = sections, .table = table};
        struct cursor body = begin_unit(&section, &program.unit);
        if (read_header(&program, &body, unit_folder))
            run_program(&program, body);
        failed |= program.folders.failed || program.files.failed;
        fallible_free(&program.folders);
        fallible_free(&program.files);
    }
    fallible_free(&folders);
    fallible_sort_by_key(&table->rows, sizeof(struct line_row));
    return !failed && !table->rows.failed && !table->paths.failed;
}

void lines_free(struct line_table *table)
{
    fallible_free(&table->rows);
    fallible_free(&table->paths);
}
