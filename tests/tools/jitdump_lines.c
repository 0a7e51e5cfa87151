/* jitdump_lines DUMP: prints "NAME OFFSET FILE:LINE" for each byte of each function. */
#include "base/sort.h"
#include "profile/perf/code_list.h"

#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct error err;
    struct file file;
    struct code_list code = {0};
    if (argc != 2 || !file_open(&file, argv[1], &err) || !jitdump_read(&code, &file, &err))
        return 1;
    jit_line_vector lines = {0};
    for (size_t i = 0; i < code.functions.count; i++) {
        const struct listed_function *function = &code.functions.items[i];
        jitdump_lines(&code, function, &lines);
        for (uint64_t offset = 0; offset < function->size; offset++) {
            size_t passed = COUNT_BELOW(lines.items, lines.count, offset + 1);
            struct jit_line line = passed ? lines.items[passed - 1] : (struct jit_line){.file = ""};
            printf("%s %" PRIu64 " %.*s:%u\n", function->name, offset, (int)line.file_length,
                   line.file, line.line);
        }
    }
    bool whole = code.damage_offset == 0;
    VECTOR_FREE(&lines);
    code_list_free(&code);
    file_close(&file);
    return !whole;
}
