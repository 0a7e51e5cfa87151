#include "dwarf/separate_debug.h"

#include "dwarf/debug_file.h"
#include "elf/sections.h"

const char *image_debug_link(const struct image *image, uint32_t *checksum)
{
    struct cursor c = image_section_bytes(image, image_section(image, SECTION_DEBUG_LINK));
    const char *name = cursor_string(&c);
    cursor_seek(&c, align_up(c.pos, sizeof *checksum));
    *checksum = cursor_u32(&c);
    return c.failed || !*name ? NULL : name;
}

/* Tools that edit a binary add and move sections, but leave those of code where they are. */
static bool has_same_code_sections(const struct image *binary, const struct image *debug)
{
    size_t count = 0;
    for (uint32_t i = 1; i < debug->section_count; i++) {
        const Elf64_Shdr *described = &debug->sections[i];
        if (!(described->sh_flags & SHF_EXECINSTR) || described->sh_size == 0)
            continue;
        const Elf64_Shdr *actual = image_section_at(binary, described->sh_addr);
        if (!actual || !section_is_code(actual) ||
            (image_has_section_headers(binary) &&
             (actual->sh_addr != described->sh_addr || actual->sh_size != described->sh_size)))
            return false;
        count++;
    }
    return count > 0 && binary->header->e_machine == debug->header->e_machine;
}

static bool check_belongs(const struct image *binary, const struct debug_link *link,
                          const struct image *debug, struct error *err)
{
    static const char REMEDY[] =
        "name the debug file of this very build with --debug-file, or pass --debug-file none";
    struct cursor note = image_build_id(debug);
    struct build_id id = build_id_make(note.data, note.size);
    bool has_proof = link->name || (link->id.size && id.size);
    if (has_proof && !debug_link_matches(link, &id, debug->data, debug->size))
        return FAIL(err, debug->path, REMEDY, "it is not the debug file of %s: its %s differs",
                    binary->path, link->id.size && id.size ? "build id" : "checksum");
    return has_same_code_sections(binary, debug) ||
           FAIL(err, debug->path, REMEDY,
                "it is not the debug file of %s: it describes other sections of code",
                binary->path);
}

/* Symbols of sections that the binary lacks become absolute. */
static void lend_symbols(struct separate_debug *debug, struct image *binary)
{
    const struct image *image = &debug->image;
    uint16_t *index_in_binary = ALLOCATE(uint16_t, image->section_count);
    for (uint32_t i = 1; i < image->section_count; i++) {
        const char *name = image_section_name(image, &image->sections[i]);
        const Elf64_Shdr *section = NULL;
        if (i < binary->section_count &&
            strcmp(image_section_name(binary, &binary->sections[i]), name) == 0)
            section = &binary->sections[i];
        else if (image->sections[i].sh_flags & SHF_ALLOC)
            section =
                image_section(binary, name) ?: image_section_at(binary, image->sections[i].sh_addr);
        index_in_binary[i] = section ? (uint16_t)(section - binary->sections) : SHN_ABS;
    }
    debug->symbols = ALLOCATE(Elf64_Sym, image->symtab.count);
    for (size_t i = 0; i < image->symtab.count; i++) {
        debug->symbols[i] = image->symtab.symbols[i];
        if (debug->symbols[i].st_shndx < image->section_count)
            debug->symbols[i].st_shndx = index_in_binary[debug->symbols[i].st_shndx];
    }
    free(index_in_binary);
    binary->symtab = image->symtab;
    binary->symtab.symbols = debug->symbols;
    binary->symtab.section = 0;
}

bool separate_debug_open(struct separate_debug *debug, struct image *binary, const char *path,
                         struct error *err)
{
    *debug = (struct separate_debug){0};
    if (path ? strcmp(path, NO_DEBUG_FILE) == 0 : image_has_dwarf(binary))
        return true;
    if (image_has_dwarf(binary))
        return FAIL(err, binary->path, "leave out --debug-file",
                    "it holds its own debug information");
    struct cursor id = image_build_id(binary);
    struct debug_link link = {.id = build_id_make(id.data, id.size)};
    link.name = image_debug_link(binary, &link.checksum);
    debug->path = path ? copy_string(path) : debug_file_locate(&link, binary->path);
    if (!debug->path)
        return true;
    if (!file_open(&debug->file, debug->path, err) ||
        !image_parse_debug_file(&debug->image, debug->path, debug->file.data, debug->file.size,
                                err) ||
        !check_belongs(binary, &link, &debug->image, err))
        return false;
    if (binary->symtab.count == 0 && debug->image.symtab.count > 0)
        lend_symbols(debug, binary);
    return true;
}

void separate_debug_close(struct separate_debug *debug)
{
    file_close(&debug->file);
    free(debug->symbols);
    free(debug->path);
    *debug = (struct separate_debug){0};
}
