/* The listener's readers of ELF, line tables and .eh_frame, and the writer of unwind tables. */
#include "fuzz.h"

#include "jit/object.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct object object;
    if (object_read(&object, data, size) == 0) {
        const struct frame_rules *frames = FALLIBLE_ITEMS(&object.frames, struct frame_rules);
        for (size_t i = 0; i < FALLIBLE_COUNT(&object.frames, struct frame_rules) && i < 4; i++) {
            uint64_t code_size = frames[i].size % CODE_SIZE_LIMIT;
            struct function_rules rules = unwind_select(&object.frames, frames[i].start, code_size);
            struct fallible_buffer tables = {0}, again = {0};
            unwind_write(&tables, &rules, CODE_SIZE_LIMIT);
            assert(tables.size <= unwind_size_bound(&rules));
            assert(unwind_parse(tables.data, tables.size, align_up(code_size, 8), &again));
            assert(unwind_select(&again, 0, code_size).count == rules.count);
            fallible_free(&tables);
            fallible_free(&again);
        }
    }
    object_free(&object);
    return 0;
}
