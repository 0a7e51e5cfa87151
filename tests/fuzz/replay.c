/* Runs a fuzz target once on each file named, for builds without libFuzzer. */
#include "base/file.h"
#include "base/memory.h"
#include "fuzz.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "%s: no input; each fuzz_NAME.c needs files in tests/fuzz/corpus/NAME\n",
                argv[0]);
        return 1;
    }
    for (int i = 1; i < argc; i++) {
        struct file file;
        struct error err;
        if (!file_open(&file, argv[i], &err)) {
            fprintf(stderr, "%s: %s\n", err.file, err.cause);
            return 1;
        }
        /* ASan sees a read past the end of a heap block, but not past the end of a mapping. */
        uint8_t *copy = ALLOCATE(uint8_t, file.size);
        if (file.size)
            memcpy(copy, file.data, file.size);
        puts(argv[i]);
        fflush(stdout);
        LLVMFuzzerTestOneInput(copy, file.size);
        free(copy);
        file_close(&file);
    }
    return 0;
}
