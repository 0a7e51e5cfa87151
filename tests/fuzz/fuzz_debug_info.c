/* Extends the DWARF of an ELF file for made-up copies and patches of its code. */
#include "fuzz.h"

#include "base/random.h"
#include "dwarf/extend/extend.h"

enum { CODE_LIMIT = 4096, PATCH_SIZE = 5 };

static void invent_copies(const struct image *image, struct code_map *map)
{
    uint64_t seed = image->size, copy = image->end + CODE_LIMIT;
    uint64_t size = MINIMUM(image->code_end - image->code_start, CODE_LIMIT);
    for (uint64_t at = 0; at < size;) {
        struct code_run run = {image->code_start + at, copy, PATCH_SIZE + random_below(&seed, 30),
                               0};
        run.copy_size = run.original_size - PATCH_SIZE + random_below(&seed, 2 * PATCH_SIZE);
        at += run.original_size;
        if (random_below(&seed, 4) == 0)
            continue;
        VECTOR_PUSH(&map->runs, run);
        copy += run.copy_size + (random_below(&seed, 4) == 0);
        if (random_below(&seed, 3) == 0)
            VECTOR_PUSH(&map->patches,
                        (struct address_range){run.original, run.original + PATCH_SIZE});
    }
    code_map_finish(map);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct image image;
    struct error err;
    if (!image_parse(&image, "input", data, size, &err))
        return 0;
    struct code_map map = {0};
    debug_replacement_vector replacements = {0};
    invent_copies(&image, &map);
    extend_debug_info(&image, &map, &replacements, &err);
    debug_replacements_free(&replacements);
    code_map_free(&map);
    return 0;
}
