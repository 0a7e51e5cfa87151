/* Opens the library, runs it and closes it, twice. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    for (int round = 0; round < 2; round++) {
        void *library = dlopen("libpart.so", RTLD_LAZY);
        if (!library)
            return puts(dlerror()), 1;
        ((void (*)(bool))dlsym(library, "exercise"))(argc > 1 && strcmp(argv[1], "test") == 0);
        dlclose(library);
    }
}
