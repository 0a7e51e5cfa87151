/* Checks a damaged pair of an original and its output. The input's first byte picks a pair, and the
 * rest is a list of edits. The originals in samples/ are builds of tests/e2e/verify's subject.cc.
 */
#include "fuzz.h"

#include "base/compress.h"
#include "base/file.h"
#include "base/output.h"
#include "base/parallel.h"
#include "base/temporary.h"
#include "elf/address_map.h"
#include "elf/sections.h"
#include "tune/rewrite_file.h"
#include "verify/verify.h"

#include <stdio.h>

enum { PAIR_COUNT = 4 };

struct pair {
    struct buffer original, output;
    struct buffer map; /* the records of its only frame */
    struct image original_image, output_image;
};

static struct pair pairs[PAIR_COUNT];

static void require(bool condition, const struct error *err)
{
    if (condition)
        return;
    fprintf(stderr, "%s: %s\n", err->file, err->cause);
    abort();
}

static void read_whole(const char *path, struct buffer *out)
{
    struct file file;
    struct error err;
    require(file_open(&file, path, &err), &err);
    buffer_bytes(out, file.data, file.size);
    file_close(&file);
}

static void rewrite_sample(const char *target, bool is_counting, const char *input,
                           const char *output)
{
    struct rewrite_settings settings = {0};
    struct instrument_report counted;
    struct optimize_report optimized = {0};
    struct error err;
    char *profile = format_string(FUZZ_SAMPLES "/subject-%s.hprof", target);
    struct profile_request profiles = {.paths = {(const char *[]){profile}, 1, 1}};
    require(is_counting
                ? instrument_file(input, output, "pattern", &settings, &counted, NULL, &err)
                : optimize_file(input, &profiles, output, &settings, &optimized, NULL, &err),
            &err);
    optimize_report_free(&optimized);
    free(profile);
}

static void make_pair(struct pair *pair, const char *target, bool is_counting)
{
    struct error err = {.cause = "a sample is damaged"};
    char *folder = temporary_folder(&err);
    require(folder, &err);
    char *sample = format_string(FUZZ_SAMPLES "/subject-%s.zst", target);
    char *input = format_string("%s/subject", folder), *output = format_string("%s/output", folder);
    struct buffer packed = {0};
    read_whole(sample, &packed);
    require(expand_frame(cursor_make(packed.data, packed.size), &pair->original), &err);
    struct output file;
    require(output_open(&file, input, &err), &err);
    output_write(&file, pair->original.data, pair->original.size);
    require(output_commit(&file, &err), &err);
    rewrite_sample(target, is_counting, input, output);
    read_whole(output, &pair->output);

    map_frame_vector frames = {0};
    require(
        image_parse(&pair->original_image, "", pair->original.data, pair->original.size, &err) &&
            image_parse(&pair->output_image, "", pair->output.data, pair->output.size, &err) &&
            address_map_open(&pair->output_image, &frames, &err) && frames.count == 1 &&
            expand_checked_frame(frames.items[0], &pair->map),
        &err);
    VECTOR_FREE(&frames);
    temporary_remove(folder);
    buffer_free(&packed);
    free(output);
    free(input);
    free(sample);
    free(folder);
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
