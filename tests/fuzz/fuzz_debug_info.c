/* Extends the DWARF of an ELF file for made-up copies and patches of its code. */
#include "fuzz.h"

#include "base/random.h"
#include "dwarf/extend/extend.h"

enum { CODE_LIMIT = 4096, PATCH_SIZE = 5 };

static struct named_code made_up_function(uint64_t address)
{
    return (struct named_code){{address, address + PATCH_SIZE}, "name"};
}

static void invent_changes(const struct image *image, struct code_changes *changes)
{
    uint64_t seed = image->size, copy = image->end + CODE_LIMIT;
    uint64_t size = MINIMUM(image->code_end - image->code_start, CODE_LIMIT);
    for (uint64_t at = 0; at < size;) {
        struct code_run run = {image->code_start + at, copy, PATCH_SIZE + random_below(&seed, 30),
                               .is_stop = random_below(&seed, 8) != 0};
        run.copy_size = run.original_size - PATCH_SIZE + 1 + random_below(&seed, 2 * PATCH_SIZE);
        run.kind = random_below(&seed, 2) ? RUN_COPIED : (uint8_t)random_below(&seed, RUN_CALL + 1);
        at += random_below(&seed, 6) ? run.original_size : 0;
        if (random_below(&seed, 4) == 0)
            continue;
        VECTOR_PUSH(&changes->map.runs, run);
        copy += run.copy_size + (random_below(&seed, 4) == 0);
        uint64_t other = image->code_start + random_below(&seed, (uint32_t)size);
        if (run.kind == RUN_DURING) {
            struct inlined_call call = {run.original, .callee = made_up_function(other)};
            VECTOR_PUSH(&call.map.runs, (struct code_run){other, run.copy, run.copy_size,
                                                          run.copy_size, RUN_COPIED, true});
            VECTOR_PUSH(&changes->inlined_calls, call);
        } else if (run.kind == RUN_CALL) {
            VECTOR_PUSH(&changes->destinations,
                        (struct call_destination){run.original + run.original_size, copy, "name"});
        } else if (random_below(&seed, 3) == 0) {
            VECTOR_PUSH(&changes->map.patches, made_up_function(run.original).range);
            VECTOR_PUSH(&changes->functions, made_up_function(run.original));
            VECTOR_PUSH(&changes->folded,
                        (struct folded_function){run.original, made_up_function(other).range});
        }
    }
    code_changes_finish(changes);
}

/* A binary with split DWARF may carry its own split units, and then serves as its package too. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct image image;
    struct error err;
    if (!image_parse(&image, "input", data, size, &err))
        return 0;
    struct code_changes changes = {0};
    debug_replacement_vector replacements = {0};
    invent_changes(&image, &changes);
    extend_debug_info(&(struct debug_input){&image, .holder = &image}, &changes, &replacements,
                      &err);
    debug_replacements_free(&replacements);
    code_changes_free(&changes);
    return 0;
}
