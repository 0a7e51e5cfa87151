/* symbolize BINARY < ADDRESSES: prints each address's frames, as llvm-symbolizer does:
 * the outermost one is named by its symbol. */
#include "dwarf/symbolizer.h"

#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct error err = {.cause = "usage: symbolize BINARY"};
    struct symbolizer *symbolizer = argc == 2 ? symbolizer_open(argv[1], &err) : NULL;
    if (!symbolizer || !symbolizer_require_dwarf(symbolizer, &err)) {
        fprintf(stderr, "%s\n%s\n", err.cause, err.remedy);
        symbolizer_close(symbolizer);
        return 1;
    }
    source_frame_vector frames = {0};
    for (char line[64]; fgets(line, sizeof line, stdin); frames.count = 0) {
        uint64_t address = strtoull(line, NULL, 16);
        symbolizer_frames(symbolizer, address, &frames);
        const struct code_symbol *symbol = symbolizer_symbol(symbolizer, address);
        for (size_t i = 0; i < frames.count; i++) {
            const struct source_frame *frame = &frames.items[i];
            bool outermost = i + 1 == frames.count;
            printf("0x%" PRIx64 " %s:%u:%u %u %s\n", address, frame->file, frame->line,
                   frame->column, frame->declaration_line,
                   outermost && symbol ? symbol->name : frame->function);
        }
    }
    VECTOR_FREE(&frames);
    symbolizer_close(symbolizer);
    return 0;
}
