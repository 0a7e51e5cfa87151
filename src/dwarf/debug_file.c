#include "dwarf/debug_file.h"

#include "base/bytes.h"
#include "base/inputs.h"
#include "base/path.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum {
    COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    COMPRESSION_RATIO_LIMIT = 2000,
};

static bool open_elf(struct debug_file *file, const char *path, struct error *err)
{
    /* A profile may name anything, and opening a pipe or a device could block. */
    struct stat status;
    *file = (struct debug_file){0};
    if (stat(path, &status) != 0)
        return FAIL_ERRNO(err, path, "open it");
    if (!S_ISREG(status.st_mode))
        return FAIL(err, path, "name a program or a shared library", "it is not a regular file");
    file->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (file->fd < 0)
        return FAIL_ERRNO(err, path, "open it");
    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (file->elf && gelf_getehdr(file->elf, &(GElf_Ehdr){0}))
        return true;
    elf_end(file->elf);
    close(file->fd);
    file->elf = NULL;
    return FAIL(err, path, "name a program or a shared library", "it is not an ELF file");
}

bool debug_file_open(struct debug_file *file, const char *path, struct error *err)
{
    if (!open_elf(file, path, err))
        return false;
    inputs_add_open(file->fd);
    return true;
}

void debug_file_close(struct debug_file *file)
{
    if (!file->elf)
        return;
    elf_end(file->elf);
    close(file->fd);
    file->elf = NULL;
}

struct build_id debug_file_build_id(const struct debug_file *file)
{
    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &bytes);
    return build_id_make(bytes, size > 0 ? (size_t)size : 0);
}

const char *debug_file_section_name(const struct debug_file *file, const GElf_Shdr *header)
{
    size_t names;
    const char *name = elf_getshdrstrndx(file->elf, &names) == 0
                           ? elf_strptr(file->elf, names, header->sh_name)
                           : NULL;
    return name ? name : "";
}

bool debug_file_has_dwarf(const struct debug_file *file)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        const char *name = debug_file_section_name(file, &header);
        if (strcmp(name, ".debug_info") == 0 || strcmp(name, ".zdebug_info") == 0)
            return true;
    }
    return false;
}

bool debug_link_matches(const struct debug_link *link, const struct build_id *id, const void *bytes,
                        size_t size)
{
    if (id->size && link->id.size)
        return build_id_equal(id, &link->id);
    return bytes && link->name && libdeflate_crc32(0, bytes, size) == link->checksum;
}

struct search {
    const struct debug_link *link;
    const char *binary;
    char *found;
};

/* Takes the path over. */
static bool try_path(struct search *search, char *path)
{
    struct error ignored;
    struct debug_file candidate = {0};
    if (!is_same_file(path, search->binary) && open_elf(&candidate, path, &ignored)) {
        struct build_id id = debug_file_build_id(&candidate);
        size_t size = 0;
        const char *bytes = elf_rawfile(candidate.elf, &size);
        search->found = debug_link_matches(search->link, &id, bytes, size) ? path : NULL;
    }
    debug_file_close(&candidate);
    if (!search->found)
        free(path);
    return search->found;
}

static bool try_root(struct search *search, const char *root, const char *folder)
{
    const struct debug_link *link = search->link;
    struct build_id_text id = build_id_text(&link->id);
    if (link->id.size &&
        try_path(search, format_string("%s/.build-id/%.2s/%s.debug", root, id.text, id.text + 2)))
        return true;
    return link->name && (try_path(search, format_string("%s%s/%s", root, folder, link->name)) ||
                          try_path(search, format_string("%s/%s", root, link->name)));
}

char *debug_file_locate(const struct debug_link *link, const char *binary)
{
    struct search search = {link, binary, NULL};
    char *resolved = realpath(binary, NULL), *folder = folder_of(resolved ?: binary);
    if (link->name && !try_path(&search, format_string("%s/%s", folder, link->name)))
        try_path(&search, format_string("%s/.debug/%s", folder, link->name));

    const char *extra = getenv("HONE_DEBUG_PATH");
    char *roots = format_string("%s:" DEBUG_ROOT, extra ? extra : ""), *rest = roots;
    for (const char *root; !search.found && (root = strsep(&rest, ":"));)
        if (*root)
            try_root(&search, root, folder);
    free(roots);
    free(folder);
    free(resolved);
    return search.found;
}

bool debug_file_find_separate(const struct debug_file *binary, const char *path,
                              struct debug_file *found)
{
    struct debug_link link = {.id = debug_file_build_id(binary)};
    link.name = dwelf_elf_gnu_debuglink(binary->elf, &link.checksum);
    char *located = debug_file_locate(&link, path);
    bool ok = located && debug_file_open(found, located, &(struct error){0});
    free(located);
    return ok;
}

static bool inflate(const void *packed, size_t packed_size, void *bytes, size_t size)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        out_of_memory();
    bool ok = libdeflate_zlib_decompress(decompressor, packed, packed_size, bytes, size, NULL) ==
              LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return ok;
}

/* libelf would do this, but more slowly, and before release 0.189 not for zstd. */
static bool unpack_section(Elf *elf, Elf_Scn *section, struct arena *arena)
{
    GElf_Chdr compression;
    Elf_Data *data = elf_getdata(section, NULL);
    size_t skipped = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
    if (!data || !gelf_getchdr(section, &compression) || data->d_size < skipped ||
        compression.ch_size / COMPRESSION_RATIO_LIMIT > data->d_size)
        return false;
    const uint8_t *packed = (const uint8_t *)data->d_buf + skipped;
    size_t packed_size = data->d_size - skipped, size = compression.ch_size;
    void *bytes = arena_allocate(arena, size, 1);
    bool ok = compression.ch_type == COMPRESSED_WITH_ZSTD
                  ? ZSTD_decompress(bytes, size, packed, packed_size) == size
                  : inflate(packed, packed_size, bytes, size);
    if (ok) {
        data->d_buf = bytes;
        data->d_size = size;
        data->d_type = ELF_T_BYTE;
    }
    return ok;
}

static bool is_needed(const char *name)
{
    static const char *const unused[] = {".debug_loc", ".debug_mac", ".debug_frame", ".debug_pub"};
    for (size_t i = 0; i < COUNT_OF(unused); i++)
        if (strncmp(name, unused[i], strlen(unused[i])) == 0)
            return false;
    return true;
}

Dwarf *debug_file_begin_dwarf(const struct debug_file *file, struct arena *arena)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
            continue;
        const char *name = debug_file_section_name(file, &header);
        if (strncmp(name, ".debug_", strlen(".debug_")) != 0)
            continue;
        /* libdw passes over a section that has no bits. The mapping is private. */
        if (!is_needed(name) || !unpack_section(file->elf, section, arena))
            header.sh_type = SHT_NOBITS;
        header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
        gelf_update_shdr(section, &header);
    }
    return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}
