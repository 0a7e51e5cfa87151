#include "dwarf/extend/stored.h"

#include <libdeflate.h>
#include <zstd.h>

enum {
    COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    COMPRESSION_RATIO_LIMIT = 2000,
    COMPRESSION_LEVEL = 3,
};

/* GNU's old way, in a section named .zdebug_*: these letters, then a big-endian size. */
static const char OLD_MAGIC[4] = "ZLIB";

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

void stored_section_pack(const struct stored_section *stored, struct buffer *content)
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

const Elf64_Shdr *find_debug_section(const struct image *image, const char *name,
                                     const Elf64_Shdr *after)
{
    for (uint32_t i = after ? (uint32_t)(after - image->sections) + 1 : 1; i < image->section_count;
         i++) {
        const Elf64_Shdr *header = &image->sections[i];
        const char *found = image_section_name(image, header);
        if (header->sh_type != SHT_NOBITS && !(header->sh_flags & SHF_ALLOC) &&
            (strcmp(found, name) == 0 ||
             (strncmp(found, ".z", 2) == 0 && strcmp(found + 2, name + 1) == 0)))
            return header;
    }
    return NULL;
}

void stored_section_load(struct stored_section *stored, const struct image *image,
                         const Elf64_Shdr *header)
{
    *stored =
        (struct stored_section){.header = header, .bytes = image_section_bytes(image, header)};
    stored->is_old_style = header && image_section_name(image, header)[1] == 'z';
    if (header && (stored->is_old_style || (header->sh_flags & SHF_COMPRESSED)) &&
        !unpack(stored, &stored->bytes))
        stored->bytes = (struct cursor){.failed = true};
}

void stored_section_free(struct stored_section *stored)
{
    free(stored->unpacked);
    *stored = (struct stored_section){0};
}
