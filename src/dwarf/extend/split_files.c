#include "dwarf/extend/split_files.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "dwarf/extend/split_units.h"
#include "dwarf/extend/stored.h"

#include <stdio.h>

/* A package's index has a column for each of these sections, under a number that differs between
 * GNU's version 2 and DWARF 5 (7.3.5.3). The strings are shared, and have none. */
static const struct {
    enum debug_section section;
    uint8_t old_column, column;
} SPLIT_SECTIONS[] = {
    {DEBUG_INFO, 1, 1},     {DEBUG_TYPES, 2, 0},       {DEBUG_ABBREV, 3, 3},   {DEBUG_LOC, 5, 0},
    {DEBUG_LOCLISTS, 0, 5}, {DEBUG_STR_OFFSETS, 6, 6}, {DEBUG_RNGLISTS, 0, 8}, {DEBUG_STR, 0, 0},
};

struct split_file {
    const struct image *image;
    struct stored_section stored[DEBUG_SECTION_COUNT];
    struct debug_sections part; /* only `in` and the fault are used */
};

/* Loads the first section of that kind, or else the next one. False if there is none. */
static bool load_next(struct split_file *f, enum debug_section section)
{
    char name[32];
    snprintf(name, sizeof name, "%s.dwo", debug_section_names[section]);
    struct stored_section *stored = &f->stored[section];
    const Elf64_Shdr *header = find_debug_section(f->image, name, stored->header);
    stored_section_free(stored);
    stored_section_load(stored, f->image, header);
    f->part.in[section] = stored->bytes;
    if (stored->bytes.failed)
        return note_fault(&f->part, section, 0, "compressed data that cannot be unpacked");
    return header != NULL;
}

static void join_package(struct joiner *joiner, struct split_file *f, const Elf64_Shdr *header)
{
    enum { COLUMN_LIMIT = 16 };
    struct stored_section index;
    stored_section_load(&index, f->image, header);
    struct cursor *c = &index.bytes;
    bool is_old = cursor_u32(c) == 2;
    uint64_t columns = cursor_u32(c), rows = cursor_u32(c), slots = cursor_u32(c);
    cursor_bytes(c, 12 * slots);
    c->failed |= columns > COLUMN_LIMIT || (rows > 0 && columns == 0);
    struct cursor names = cursor_slice(c, 4 * columns),
                  offsets = cursor_slice(c, 4 * columns * rows),
                  sizes = cursor_slice(c, 4 * columns * rows);
    uint64_t unit_bytes = 0;
    for (uint64_t row = 0; row < rows && !c->failed && !f->part.fault; row++) {
        f->part.in[DEBUG_INFO] = f->part.in[DEBUG_TYPES] = cursor_make(NULL, 0);
        for (names.pos = 0; cursor_left(&names) > 0;) {
            uint32_t name = cursor_u32(&names), offset = cursor_u32(&offsets),
                     size = cursor_u32(&sizes);
            for (size_t i = 0; name && i < COUNT_OF(SPLIT_SECTIONS); i++) {
                if (name != (is_old ? SPLIT_SECTIONS[i].old_column : SPLIT_SECTIONS[i].column))
                    continue;
                struct cursor whole = f->stored[SPLIT_SECTIONS[i].section].bytes;
                cursor_seek(&whole, offset);
                f->part.in[SPLIT_SECTIONS[i].section] = cursor_slice(&whole, size);
                c->failed |= whole.failed;
            }
        }
        /* Rows that overlap would make the work grow faster than the file. */
        unit_bytes += f->part.in[DEBUG_INFO].size + f->part.in[DEBUG_TYPES].size;
        c->failed |=
            unit_bytes > f->stored[DEBUG_INFO].bytes.size + f->stored[DEBUG_TYPES].bytes.size;
        for (enum debug_section section = DEBUG_INFO; section <= DEBUG_TYPES && !c->failed;
             section++)
            join_units(joiner, &f->part, section);
    }
    if (c->failed && header->sh_size > 0)
        note_fault(&f->part, DEBUG_INFO, 0, "a damaged index");
    stored_section_free(&index);
}

static void join_sections(struct joiner *joiner, struct split_file *f)
{
    for (size_t i = 0; i < COUNT_OF(SPLIT_SECTIONS); i++)
        load_next(f, SPLIT_SECTIONS[i].section);
    const Elf64_Shdr *units = find_debug_section(f->image, ".debug_cu_index", NULL);
    const Elf64_Shdr *types = find_debug_section(f->image, ".debug_tu_index", NULL);
    if (units) {
        join_package(joiner, f, units);
        if (types)
            join_package(joiner, f, types);
        return;
    }
    /* GCC gives each type unit a section of its own. */
    for (enum debug_section section = DEBUG_INFO; section <= DEBUG_TYPES; section++)
        for (bool has_more = f->stored[section].header; has_more && !f->part.fault;
             has_more = load_next(f, section))
            join_units(joiner, &f->part, section);
}

static bool join_image(struct joiner *joiner, const struct image *image, struct error *err)
{
    struct split_file f = {image, .part.code_start = joiner->x->code_start};
    join_sections(joiner, &f);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        stored_section_free(&f.stored[i]);
    return !f.part.fault ||
           FAIL(err, image->path, "build it again", "%s.dwo has %s at offset %#lx",
                debug_section_names[f.part.faulty_section], f.part.fault, f.part.fault_offset);
}

/* Frees the path. A file that does not exist is no failure. */
static bool join_file(struct joiner *joiner, char *path, struct error *err)
{
    struct file file = {0};
    struct image image;
    bool ok = !is_regular_file(path) ||
              (file_open(&file, path, err) &&
               image_parse_debug_file(&image, path, file.data, file.size, err) &&
               join_image(joiner, &image, err));
    file_close(&file);
    free(path);
    return ok;
}

static const char *root_string(const struct unit *unit, uint32_t name)
{
    const struct attribute *attribute = entry_attribute(&unit->root, name);
    return attribute ? string_of(unit, attribute) : "";
}

static bool is_joined(const struct debug_sections *x, uint64_t skeleton)
{
    return table_find(&x->joined_skeletons, skeleton) != NO_INDEX;
}

/* Looks where the unit was compiled, and beside the binary. */
static bool join_object_files(struct joiner *joiner, const struct debug_input *input,
                              struct error *err)
{
    struct debug_sections *x = joiner->x;
    char *home = folder_of(input->binary->path);
    const char *first_missing = NULL;
    size_t missing = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < joiner->skeletons.count; i++) {
        uint64_t offset = joiner->skeletons.items[i];
        if (is_joined(x, offset) || !unit_read(&joiner->skeleton, x, DEBUG_INFO, offset))
            continue;
        const struct unit *unit = &joiner->skeleton;
        const char *name =
            root_string(unit, unit->version >= 5 ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
        const char *folder = root_string(unit, DW_AT_comp_dir);
        ok = join_file(joiner,
                       *name == '/' || !*folder ? copy_string(name)
                                                : format_string("%s/%s", folder, name),
                       err) &&
             (is_joined(x, offset) || join_file(joiner, format_string("%s/%s", home, name), err)) &&
             (is_joined(x, offset) ||
              join_file(joiner, format_string("%s/%s", home, basename(name)), err));
        if (!is_joined(x, offset) && missing++ == 0)
            first_missing = name;
    }
    if (ok && missing > 0)
        tell_warning(
            input->listener,
            "%s: the split DWARF of %s unit%s is missing or out of date, such as %s; their "
            "copies get lines, but no variables or inline frames",
            input->binary->path, grouped(missing).text, plural(missing), first_missing);
    free(home);
    return ok;
}

static void find_skeletons(struct joiner *joiner)
{
    struct unit *unit = &joiner->skeleton;
    for (size_t start = 0;
         start < joiner->x->in[DEBUG_INFO].size && unit_read(unit, joiner->x, DEBUG_INFO, start);
         start = unit->end) {
        if (is_skeleton(unit)) {
            table_intern(&joiner->skeleton_by_id, unit->id, (uint32_t)joiner->skeletons.count);
            VECTOR_PUSH(&joiner->skeletons, start);
        }
    }
}

bool join_split_files(struct debug_sections *x, const struct debug_input *input, struct error *err)
{
    static const enum debug_section grown[] = {DEBUG_INFO,    DEBUG_TYPES, DEBUG_ABBREV,
                                               DEBUG_RANGES,  DEBUG_LOC,   DEBUG_RNGLISTS,
                                               DEBUG_LOCLISTS};
    struct joiner joiner = {.x = x};
    find_skeletons(&joiner);
    bool ok = true;
    if (joiner.skeletons.count > 0 && !x->fault) {
        for (size_t i = 0; i < COUNT_OF(grown); i++)
            buffer_bytes(&x->out[grown[i]], x->in[grown[i]].data, x->in[grown[i]].size);
        ok = join_image(&joiner, input->holder, err) &&
             join_file(&joiner, format_string("%s.dwp", input->binary->path), err) &&
             (input->holder == input->binary ||
              join_file(&joiner, format_string("%s.dwp", input->holder->path), err)) &&
             join_object_files(&joiner, input, err);
        for (size_t i = 0; i < COUNT_OF(grown); i++) {
            struct buffer *joined = &x->joined[grown[i]];
            *joined = x->out[grown[i]];
            x->in[grown[i]] = cursor_make(joined->data, joined->size);
            x->out[grown[i]] = (struct buffer){0};
        }
    }
    joiner_free(&joiner);
    return ok;
}
