/* The readers of jitdumps, perf maps and the kernel's symbols. */
#include "fuzz.h"

#include "base/table.h"
#include "profile/perf/code_list.h"

#include <assert.h>

static void use_and_free(struct code_list *list)
{
    jit_line_vector lines = {0};
    for (size_t i = 0; i < list->functions.count; i++) {
        const struct listed_function *function = &list->functions.items[i];
        hash_bytes(function->name, function->name_length);
        jitdump_lines(list, function, &lines);
        for (size_t j = 0; j < lines.count; j++) {
            assert(lines.items[j].offset <= function->size);
            hash_bytes(lines.items[j].file, lines.items[j].file_length);
        }
    }
    timeline_finish(&list->places);
    for (size_t i = 0; i < list->places.ranges.count; i++) {
        const struct timed_range *range = &list->places.ranges.items[i];
        assert(range->start == range->end ||
               timeline_find(&list->places, range->start, range->time) >= range);
    }
    VECTOR_FREE(&lines);
    code_list_free(list);
    *list = (struct code_list){0};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    struct file file = {.path = "input", .data = data, .size = size};
    struct code_list list = {0};
    if (!jitdump_read(&list, &file, &err)) {
        perf_map_read(&list, &file);
        use_and_free(&list);
        uint64_t wanted[] = {0x1000, 0xffff1150};
        kernel_symbols_read(&list, &file, "_text", size % 2, &(u64_vector){wanted, 2, 2});
    }
    use_and_free(&list);
    return 0;
}
