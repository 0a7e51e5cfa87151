/* host PLUGIN [deep]: calls the plugin, and prints which allocator serves malloc. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    void *plugin = dlopen(argv[1], RTLD_NOW | (argc > 2 ? RTLD_DEEPBIND : 0));
    int (*work)(void) = dlsym(plugin, "work");
    void (*glibc_free)(void *) = dlsym(dlopen("libc.so.6", RTLD_NOW), "free");
    glibc_free(malloc(100));
    /* Each rounds the size up in its own way. */
    puts(malloc_usable_size(malloc(1)) == 24 ? "glibc" : "mimalloc");
    return work();
}
