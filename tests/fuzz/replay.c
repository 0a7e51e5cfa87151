/* Runs a fuzz target once on each file named, for builds without libFuzzer. */
#include "base/file.h"
#include "fuzz.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct file file;
        struct error err;
        if (!file_open(&file, argv[i], &err)) {
            fprintf(stderr, "%s: %s\n", err.file, err.cause);
            return 1;
        }
        LLVMFuzzerTestOneInput(file.data, file.size);
        file_close(&file);
    }
    return 0;
}
