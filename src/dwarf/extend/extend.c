/* Finds the debug sections in an image, unpacks them, and packs the results the same way. */
#include "base/parallel.h"
#include "dwarf/extend/sections.h"

#include <libdeflate.h>
#include <stdio.h>
#include <zstd.h>

#define REMEDY "remove the debug information first, with `strip --strip-debug`"

enum {
    COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    COMPRESSION_RATIO_LIMIT = 2000,
    COMPRESSION_LEVEL = 3,
};

/* GNU's old way, in a section named .zdebug_*: these letters, then a big-endian size. */
static const char OLD_MAGIC[4] = "ZLIB";

struct stored_section {
    const Elf64_Shdr *header; /* NULL if the image has none */
    uint32_t compression;     /* 0 for none */
    bool is_old_style;
    uint8_t *unpacked;
};

struct job {
    const struct image *image;
    struct debug_sections x;
    struct stored_section stored[DEBUG_SECTION_COUNT];
    bool is_unchanged[DEBUG_SECTION_COUNT];
};

static bool unpack(struct stored_section *stored, struct cursor *bytes)
{
    uint64_t size;
    if (stored->is_old_style) {
        stored->compression = ELFCOMPRESS_ZLIB;
        cursor_bytes(bytes, sizeof OLD_MAGIC);
        size = __builtin_bswap64(cursor_u64(bytes));
    } else {
        stored->compression = (uint32_t)cursor_u64(bytes);
        size = cursor_u64(bytes);
        cursor_u64(bytes); /* the alignment */
    }
    size_t packed_size = cursor_left(bytes);
    const uint8_t *packed = cursor_bytes(bytes, packed_size);
    if (!packed || size / COMPRESSION_RATIO_LIMIT > packed_size)
        return false;
    stored->unpacked = reallocate(NULL, size, 1);
    *bytes = cursor_make(stored->unpacked, size);
    if (stored->compression == COMPRESSED_WITH_ZSTD)
        return ZSTD_decompress(stored->unpacked, size, packed, packed_size) == size;
    struct libdeflate_decompressor *zlib = libdeflate_alloc_decompressor();
    if (!zlib)
        out_of_memory();
    bool ok = stored->compression == ELFCOMPRESS_ZLIB &&
              libdeflate_zlib_decompress(zlib, packed, packed_size, stored->unpacked, size, NULL) ==
                  LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(zlib);
    return ok;
}

static void pack(const struct stored_section *stored, struct buffer *content)
{
    struct buffer packed = {0};
    if (stored->is_old_style) {
        buffer_bytes(&packed, OLD_MAGIC, sizeof OLD_MAGIC);
        buffer_u64(&packed, __builtin_bswap64(content->size));
    } else {
        Elf64_Chdr header = {
            .ch_type = stored->compression, .ch_size = content->size, .ch_addralign = 1};
        buffer_bytes(&packed, &header, sizeof header);
    }
    struct libdeflate_compressor *zlib = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    if (!zlib)
        out_of_memory();
    size_t room = MAXIMUM(ZSTD_compressBound(content->size),
                          libdeflate_zlib_compress_bound(zlib, content->size));
    buffer_reserve(&packed, room);
    uint8_t *to = packed.data + packed.size;
    size_t size = stored->compression == COMPRESSED_WITH_ZSTD
                      ? ZSTD_compress(to, room, content->data, content->size, COMPRESSION_LEVEL)
                      : libdeflate_zlib_compress(zlib, content->data, content->size, to, room);
    if (size > room)
        out_of_memory(); /* zstd's only way to fail with this much room */
    packed.size += size;
    libdeflate_free_compressor(zlib);
    buffer_free(content);
    *content = packed;
}

static const Elf64_Shdr *find_section(const struct image *image, const char *name,
                                      bool *is_old_style)
{
    char old_name[32];
    snprintf(old_name, sizeof old_name, ".z%s", name + 1);
    const Elf64_Shdr *header = image_section(image, name);
    *is_old_style = !header;
    header = header ? header : image_section(image, old_name);
    return header && header->sh_type != SHT_NOBITS && !(header->sh_flags & SHF_ALLOC) ? header
                                                                                      : NULL;
}

static void load_section(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct job *job = context;
    struct stored_section *stored = &job->stored[index];
    stored->header = find_section(job->image, debug_section_names[index], &stored->is_old_style);
    if (!stored->header)
        return;
    struct cursor *bytes = &job->x.in[index];
    *bytes = image_section_bytes(job->image, stored->header);
    if ((stored->is_old_style || (stored->header->sh_flags & SHF_COMPRESSED)) &&
        !unpack(stored, bytes))
        bytes->failed = true;
}

static void finish_section(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct job *job = context;
    const struct cursor *in = &job->x.in[index];
    struct buffer *out = &job->x.out[index];
    job->is_unchanged[index] =
        in->size == out->size && (in->size == 0 || memcmp(in->data, out->data, in->size) == 0);
    if (!job->is_unchanged[index] && job->stored[index].compression)
        pack(&job->stored[index], out);
}

static void add_replacement(const struct image *image, const char *name, const Elf64_Shdr *header,
                            struct buffer content, debug_replacement_vector *replacements)
{
    struct debug_replacement replacement = {.name = name, .content = content};
    if (header) {
        replacement.name = image_section_name(image, header);
        replacement.section = (uint32_t)(header - image->sections);
        replacement.flags = content.size ? header->sh_flags : 0;
    }
    VECTOR_PUSH(replacements, replacement);
}

static void collect_replacements(struct job *job, debug_replacement_vector *replacements)
{
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        if (job->is_unchanged[i])
            continue;
        add_replacement(job->image, debug_section_names[i], job->stored[i].header, job->x.out[i],
                        replacements);
        job->x.out[i] = (struct buffer){0};
    }
    /* These know nothing of the clones, and debuggers do without them. */
    static const char *const indexes[] = {".gdb_index",      ".debug_names",
                                          ".debug_pubnames", ".debug_gnu_pubnames",
                                          ".debug_pubtypes", ".debug_gnu_pubtypes"};
    for (size_t i = 0; i < COUNT_OF(indexes) && !job->is_unchanged[DEBUG_INFO]; i++) {
        bool is_old_style;
        const Elf64_Shdr *header = find_section(job->image, indexes[i], &is_old_style);
        if (header)
            add_replacement(job->image, NULL, header, (struct buffer){0}, replacements);
    }
}

bool extend_debug_info(const struct image *image, const struct code_map *map,
                       debug_replacement_vector *replacements, struct error *err)
{
    struct job job = {.image = image, .x = {.map = map, .code_start = image->code_start}};
    struct debug_sections *x = &job.x;
    parallel_for(DEBUG_SECTION_COUNT, 1, load_section, &job);
    for (enum debug_section section = 0; section < DEBUG_SECTION_COUNT; section++)
        if (x->in[section].failed)
            note_fault(x, section, 0, "compressed data that cannot be unpacked");
    if (!x->fault && x->in[DEBUG_INFO].size > 0 && extend_sections(x)) {
        parallel_for(DEBUG_SECTION_COUNT, 1, finish_section, &job);
        collect_replacements(&job, replacements);
    }
    bool ok = !x->fault || FAIL(err, image->path, REMEDY, "%s has %s at offset %#lx",
                                debug_section_names[x->faulty_section], x->fault, x->fault_offset);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        free(job.stored[i].unpacked);
    debug_sections_free(x);
    return ok;
}

void debug_replacements_free(debug_replacement_vector *replacements)
{
    for (size_t i = 0; i < replacements->count; i++)
        buffer_free(&replacements->items[i].content);
    VECTOR_FREE(replacements);
}
