/* As a program, loads itself as a library with RTLD_DEEPBIND. Each side frees the other's block. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

void *volatile kept;

#ifdef LIBRARY
__attribute__((constructor)) void in_constructor(void) { kept = calloc(3, 100); }

void *exchange(void *block)
{
    free(block);
    kept = realloc(malloc(1), 499);
    return aligned_alloc(64, 128);
}
#else
int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], (argc > 2 ? RTLD_NOW : RTLD_LAZY) | RTLD_DEEPBIND);
    void *(*exchange)(void *) = dlsym(library, "exchange");
    free(exchange(malloc(2000)));
    return 0;
}
#endif
