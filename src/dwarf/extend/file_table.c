#include "dwarf/extend/file_table.h"

enum { MD5_SIZE = 16, FILE_NUMBER_BITS = 24 };

static void read_format(struct cursor *c, struct entry_format *format)
{
    format->count = cursor_u8(c);
    c->failed |= format->count > ENTRY_FORMAT_LIMIT;
    for (unsigned i = 0; i < format->count && !c->failed; i++) {
        format->fields[i].content = (uint32_t)cursor_uleb(c);
        format->fields[i].form = (uint32_t)cursor_uleb(c);
    }
}

static struct source_file read_entry(const struct unit *unit, struct cursor *c,
                                     const struct entry_format *format, uint64_t *folder)
{
    struct source_file file = {"", "", NULL};
    size_t start = c->pos;
    for (unsigned i = 0; i < format->count && !c->failed; i++) {
        struct attribute field = {.form = format->fields[i].form, .start = c->pos};
        field.value = read_value(unit, c, field.form);
        if (c->failed)
            break;
        if (format->fields[i].content == DW_LNCT_path)
            file.name = field.form == DW_FORM_string ? (const char *)c->data + field.start
                                                     : string_of(unit, &field);
        else if (format->fields[i].content == DW_LNCT_directory_index)
            *folder = field.value;
        else if (format->fields[i].content == DW_LNCT_MD5 && field.form == DW_FORM_data16)
            file.checksum = c->data + field.start;
    }
    c->failed |= c->pos == start;
    return file;
}

/* Before DWARF 5, both lists have fixed formats, end with a zero, and start at number 1. */
static void read_files(struct file_table *table, const struct unit *unit, struct cursor *c,
                       uint16_t version)
{
    static const struct entry_format OLD_FOLDER = {1, {{DW_LNCT_path, DW_FORM_string}}};
    static const struct entry_format OLD_FILE = {4,
                                                 {{DW_LNCT_path, DW_FORM_string},
                                                  {DW_LNCT_directory_index, DW_FORM_udata},
                                                  {DW_LNCT_timestamp, DW_FORM_udata},
                                                  {DW_LNCT_size, DW_FORM_udata}}};
    const_string_vector folders = {0};
    if (version < 5) {
        const struct attribute *folder = entry_attribute(&unit->root, DW_AT_comp_dir);
        VECTOR_PUSH(&folders, folder ? string_of(unit, folder) : "");
        VECTOR_PUSH(&table->files, (struct source_file){"", "", NULL});
    }
    for (unsigned is_file = 0; is_file < 2; is_file++) {
        table->format = is_file ? OLD_FILE : OLD_FOLDER;
        if (version >= 5)
            read_format(c, &table->format);
        table->count_field = c->pos;
        uint64_t count = version >= 5 ? cursor_uleb(c) : UINT64_MAX;
        table->entries_start = c->pos;
        for (; count > 0 && cursor_left(c) > 0 && (version >= 5 || c->data[c->pos]); count--) {
            uint64_t folder = 0;
            struct source_file file = read_entry(unit, c, &table->format, &folder);
            file.folder = folder > 0 && folder < folders.count ? folders.items[folder] : "";
            if (is_file)
                VECTOR_PUSH(&table->files, file);
            else
                VECTOR_PUSH(&folders, file.name);
        }
        table->entries_end = c->pos;
        c->failed |= version >= 5 ? count > 0 : cursor_u8(c) != 0;
    }
    table->unit_folder = folders.count ? folders.items[0] : "";
    VECTOR_FREE(&folders);
}

bool line_table_read(struct line_table *table, const struct unit *unit, line_row_vector *rows)
{
    const struct attribute *program = entry_attribute(&unit->root, DW_AT_stmt_list);
    *table = (struct line_table){.x = unit->x, .files.program = UINT64_MAX};
    rows->count = 0;
    if (!program)
        return false;
    table->files.program = program->value;
    struct cursor c = section_at(unit->x, DEBUG_LINE, program->value);
    read_line_header(&c, &table->header);
    if (!c.failed) {
        struct cursor lists = cursor_make(c.data, table->header.end);
        struct unit forms = *unit;
        lists.pos = table->header.lists_start;
        forms.offset_size = table->header.offset_size;
        read_files(&table->files, &forms, &lists, table->header.version);
        c.failed = lists.failed;
        read_line_rows(&c, &table->header, rows);
    }
    return !c.failed || note_fault(unit->x, DEBUG_LINE, program->value, "a damaged line program");
}

void line_table_free(struct line_table *table)
{
    VECTOR_FREE(&table->files.files);
    buffer_free(&table->files.added);
    string_vector_free(&table->files.paths);
    table_free(&table->files.by_path);
    table_free(&table->files.imported);
}

static char *join_path(const char *folder, const char *name)
{
    return *folder && *name != '/' ? format_string("%s/%s", folder, name) : copy_string(name);
}

static char *full_path(const struct file_table *table, const struct source_file *file)
{
    char *inner = join_path(file->folder, file->name), *path = join_path(table->unit_folder, inner);
    free(inner);
    return path;
}

bool is_same_file_entry(const struct line_table *a, uint64_t in_a, const struct line_table *b,
                        uint64_t in_b)
{
    if (in_a >= a->files.files.count || in_b >= b->files.files.count)
        return false;
    char *first = full_path(&a->files, &a->files.files.items[in_a]);
    char *second = full_path(&b->files, &b->files.files.items[in_b]);
    bool is_same = strcmp(first, second) == 0;
    free(first);
    free(second);
    return is_same;
}

static bool is_last_path(const void *context, uint32_t index)
{
    const string_vector *paths = context;
    return strcmp(paths->items[index], VECTOR_LAST(paths)) == 0;
}

/* Takes the path over, as the last of `paths`. Returns the first file that has it. */
static uint32_t add_path(struct file_table *table, char *path, bool is_kept)
{
    VECTOR_PUSH(&table->paths, path);
    return table_intern_hashed(&table->by_path, hash_bytes(path, strlen(path)),
                               is_kept ? (uint32_t)table->paths.count - 1 : NO_INDEX, is_last_path,
                               &table->paths);
}

/* A reader puts the unit's folder before a relative name. Reproducible builds make that folder
 * relative too, and then the name climbs out of it. */
static char *name_from(const struct file_table *to, const struct file_table *from,
                       const struct source_file *file)
{
    if (strcmp(to->unit_folder, from->unit_folder) == 0)
        return join_path(file->folder, file->name);
    char *path = full_path(from, file);
    if (*path == '/' || *to->unit_folder == '/')
        return path;
    struct buffer name = {0};
    for (const char *part = to->unit_folder; *part; part += *part == '/') {
        size_t length = strcspn(part, "/");
        if (length > 1 || (length == 1 && *part != '.'))
            buffer_text(&name, "../");
        part += length;
    }
    buffer_string(&name, path + (strncmp(path, "./", 2) == 0 ? 2 : 0));
    free(path);
    return (char *)name.data;
}

/* Every field but the path and the checksum is 0 or empty. False for a form that it cannot fill. */
static bool add_field(struct line_table *table, uint32_t form, const char *text,
                      const uint8_t *checksum)
{
    struct buffer *out = &table->files.added;
    switch (form) {
    case DW_FORM_string:
        buffer_string(out, text);
        return true;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
        buffer_sized(out,
                     add_string(table->x, form == DW_FORM_strp ? DEBUG_STR : DEBUG_LINE_STR, text),
                     table->header.offset_size);
        return true;
    case DW_FORM_data16:
        buffer_bytes(out, checksum ?: (const uint8_t[MD5_SIZE]){0}, MD5_SIZE);
        return true;
    case DW_FORM_udata:
    case DW_FORM_block:
    case DW_FORM_data1:
    case DW_FORM_data2:
    case DW_FORM_data4:
    case DW_FORM_data8:
        buffer_zeros(out, form == DW_FORM_data8   ? 8
                          : form == DW_FORM_data4 ? 4
                          : form == DW_FORM_data2 ? 2
                                                  : 1);
        return true;
    default:
        return false;
    }
}

static bool add_file(struct line_table *to, const struct file_table *from,
                     const struct source_file *file)
{
    struct file_table *table = &to->files;
    char *name = name_from(table, from, file);
    size_t start = table->added.size;
    bool ok = !table->is_closed && table->format.count > 0;
    for (unsigned i = 0; ok && i < table->format.count; i++)
        ok = add_field(to, table->format.fields[i].form,
                       table->format.fields[i].content == DW_LNCT_path ? name : "", file->checksum);
    free(name);
    table->added.size = ok ? table->added.size : start;
    table->added_count += ok;
    return ok;
}

uint32_t import_file(struct line_table *to, const struct line_table *from, uint64_t file)
{
    struct file_table *table = &to->files;
    if (file >= from->files.files.count || file >> FILE_NUMBER_BITS ||
        !*from->files.files.items[file].name)
        return NO_INDEX;
    if (table->program == from->files.program)
        return (uint32_t)file;
    uint64_t key = from->files.program << FILE_NUMBER_BITS | file;
    uint32_t number = table_find(&table->imported, key);
    if (number != NO_INDEX)
        return number;
    for (size_t i = table->paths.count; i < table->files.count; i++)
        add_path(table, full_path(table, &table->files.items[i]), true);

    const struct source_file *wanted = &from->files.files.items[file];
    number = add_path(table, full_path(&from->files, wanted), false);
    char *path = table->paths.items[--table->paths.count];
    if (number == NO_INDEX && add_file(to, &from->files, wanted))
        number = add_path(table, path, true);
    else
        free(path);
    return number == NO_INDEX ? NO_INDEX : table_intern(&table->imported, key, number);
}

void line_table_write(const struct line_table *table, const line_row_vector *rows,
                      struct buffer *out)
{
    const struct line_header *header = &table->header;
    const struct file_table *files = &table->files;
    const uint8_t *in = table->x->in[DEBUG_LINE].data;
    size_t start = begin_contribution(out, header->offset_size);
    buffer_bytes(out, in + header->start, files->count_field - header->start);
    if (header->version >= 5)
        buffer_uleb(out, files->files.count + files->added_count);
    buffer_bytes(out, in + files->entries_start, files->entries_end - files->entries_start);
    buffer_bytes(out, files->added.data, files->added.size);
    buffer_bytes(out, in + files->entries_end, header->end - files->entries_end);
    end_contribution(out, start + header->fields_start - header->start, header->offset_size);
    write_line_rows(header, rows, out);
    end_contribution(out, start, header->offset_size);
}
