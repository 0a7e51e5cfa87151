/* Checks a damaged pair of an original and its output. The input's first byte picks a pair, and the
 * rest is a list of edits. */
#include "fuzz.h"

#include "base/parallel.h"
#include "elf/address_map.h"
#include "elf/sections.h"
#include "samples.h"
#include "verify/verify.h"

enum { PAIR_COUNT = 4 };

struct pair {
    struct buffer original, output;
    struct buffer map; /* the records of its only frame */
    struct image original_image, output_image;
};

static struct pair pairs[PAIR_COUNT];

static void make_pair(struct pair *pair, const char *target, bool is_counting)
{
    struct error err = {.cause = "a sample is damaged"};
    rewrite_sample(target, is_counting, &pair->original, &pair->output);
    map_frame_vector frames = {0};
    require(
        image_parse(&pair->original_image, "", pair->original.data, pair->original.size, &err) &&
            image_parse(&pair->output_image, "", pair->output.data, pair->output.size, &err) &&
            address_map_open(&pair->output_image, &frames, &err) && frames.count == 1 &&
            expand_checked_frame(frames.items[0], &pair->map),
        &err);
    VECTOR_FREE(&frames);
}

/* A section's bytes, or for the first two numbers the ELF header and the section headers. */
static struct cursor part_of(const struct image *image, uint8_t number)
{
    uint32_t index = number % (image->section_count + 1);
    if (index == 0)
        return cursor_make(image->data, sizeof(Elf64_Ehdr) + 16 * sizeof(Elf64_Phdr));
    if (index == image->section_count)
        return cursor_make(image->sections, image->section_count * sizeof(Elf64_Shdr));
    return image_section_bytes(image, &image->sections[index]);
}

static void edit_part(struct buffer *copy, const struct image *image, struct cursor part,
                      uint16_t offset, uint8_t mask)
{
    if (part.size && copy->size)
        copy->data[(size_t)(part.data - image->data) + offset % part.size] ^= mask;
}

/* The checksum of the compressed map would hide every edit, so it is compressed again. */
static void replace_map(const struct pair *pair, const struct buffer *map, struct buffer *output)
{
    const struct image *image = &pair->output_image;
    struct buffer frame = {0};
    size_t start = output->size;
    compress_frame(map->data, map->size, &frame);
    address_map_write(&frame, 1, output);
    const uint8_t *old = (const uint8_t *)image_section(image, SECTION_ADDRESS_MAP);
    Elf64_Shdr *header = (Elf64_Shdr *)(output->data + (old - image->data));
    header->sh_flags = 0;
    header->sh_offset = start;
    header->sh_size = output->size - start;
}

/* An exact copy, so that the sanitizer sees a read past its end. */
static struct elf_bytes take_bytes(struct buffer *buffer)
{
    struct elf_bytes bytes = {"", memcpy(allocate(buffer->size, 1), buffer->data, buffer->size),
                              buffer->size, NULL};
    buffer_free(buffer);
    return bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum edit_target {
        EDIT_ORIGINAL,
        EDIT_OUTPUT,
        EDIT_NEW_CODE,
        EDIT_MAP,
        EDIT_BOTH,
        TARGET_COUNT
    };
    enum { EDIT_SIZE = 5, EDIT_LIMIT = 16 };
    struct cursor in = cursor_make(data, MINIMUM(size, 1 + EDIT_LIMIT * EDIT_SIZE));
    unsigned number = cursor_u8(&in) % PAIR_COUNT;
    struct pair *pair = &pairs[number];
    parallel_set_workers(1);
    if (!pair->output.size)
        make_pair(pair, number & 1 ? "aarch64" : "x86_64", number & 2);
    const struct image *old = &pair->original_image, *emitted = &pair->output_image;
    struct buffer original = {0}, output = {0}, map = {0};
    buffer_bytes(&original, pair->original.data, pair->original.size);
    buffer_bytes(&output, pair->output.data, pair->output.size);
    buffer_bytes(&map, pair->map.data, pair->map.size);
    bool is_edited = cursor_left(&in) >= EDIT_SIZE;
    while (cursor_left(&in) >= EDIT_SIZE) {
        enum edit_target target = cursor_u8(&in) % TARGET_COUNT;
        uint8_t part = cursor_u8(&in), mask = cursor_u8(&in);
        uint16_t offset = cursor_u16(&in);
        if (target == EDIT_MAP && map.size)
            map.data[offset % map.size] ^= mask;
        if (target == EDIT_ORIGINAL || target == EDIT_BOTH)
            edit_part(&original, old, part_of(old, part), offset, mask);
        /* The output keeps the numbers of the original's loaded sections. */
        if (target == EDIT_OUTPUT || target == EDIT_BOTH)
            edit_part(&output, emitted,
                      part_of(emitted, target == EDIT_BOTH
                                           ? (uint8_t)(part % (old->section_count + 1))
                                           : part),
                      offset, mask);
        if (target == EDIT_NEW_CODE)
            edit_part(&output, emitted,
                      image_section_bytes(emitted, image_section(emitted, SECTION_CODE)), offset,
                      mask);
    }
    replace_map(pair, &map, &output);
    buffer_free(&map);

    struct elf_bytes a = take_bytes(&original), b = take_bytes(&output);
    struct error err;
    require(self_check(a, b, NULL, &err) || is_edited, &err);
    free((void *)a.data);
    free((void *)b.data);
    return 0;
}
