/* scored                          prints the name of its allocator
 * scored A B C D [CHILD ARG...]   acts on the word for its allocator, in the order of NAMES: a number
 *                                 is its score, "N+M" also takes M MiB, and "crash" and "lie" fail
 *                                 the check. It then becomes CHILD.
 * HAZARD is a statement that the tests of hazards put in. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *const NAMES[] = {"glibc", "glibc-huge", "mimalloc", "mimalloc-huge"};

static int has_huge_pages(const void *block)
{
    FILE *maps = fopen("/proc/self/smaps", "r");
    int is_inside = 0, has_flag = 0;
    unsigned long start, end;
    for (char line[512]; fgets(line, sizeof line, maps);)
        if (sscanf(line, "%lx-%lx ", &start, &end) == 2)
            is_inside = (uintptr_t)block - start < end - start;
        else if (is_inside && strncmp(line, "VmFlags:", 8) == 0)
            has_flag = strstr(line, " hg") != NULL;
    fclose(maps);
    return has_flag;
}

char *volatile kept;

int main(int argc, char **argv)
{
#ifdef HAZARD
    HAZARD;
#endif
    /* Each allocator rounds the size up in its own way. */
    int allocator = 2 * (malloc_usable_size(malloc(1)) == 16);
    for (int i = 0; i < 100; i++)
        kept = malloc(100000);
    allocator += has_huge_pages(kept);
    /* A pool of the program's own is treated like the heap, and a stack never is. */
    int plain = MAP_PRIVATE | MAP_ANONYMOUS, writable = PROT_READ | PROT_WRITE;
    if (has_huge_pages(mmap(NULL, 2 << 20, writable, plain, -1, 0)) != allocator % 2 ||
        has_huge_pages(mmap(NULL, 8 << 20, writable, plain | MAP_STACK, -1, 0)))
        abort();
    /* So is a large block whose addresses an earlier one had. */
    for (int i = 0; i < 2; i++) {
        if (has_huge_pages(kept = malloc(100 << 20)) != allocator % 2)
            abort();
        free(kept);
    }
    if (argc < 5)
        return puts(NAMES[allocator]) < 0;

    const char *word = argv[1 + allocator];
    if (strcmp(word, "crash") == 0)
        abort();
    size_t taken = (size_t)atoi(strchrnul(word, '+')) << 20;
    memset(kept = malloc(taken), 1, taken);
    puts(strcmp(word, "lie") == 0 ? "wrong\nscore 99" : "right");
    printf("score %d\n", atoi(word) ?: 99);
    fflush(stdout);
    return argc > 5 && execv(argv[5], argv + 5);
}
