/* busy malloc|faults|neither: spends nearly all of 200 ms of CPU time there. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { BLOCKS = 20000, PAGES = 256, PAGE = 4096 };
static void *volatile blocks[BLOCKS];

int main(int argc, char **argv)
{
    char *pages = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    int allocates = !strcmp(argv[1], "malloc"), faults = !strcmp(argv[1], "faults");
    while (clock() < CLOCKS_PER_SEC / 5) {
        for (unsigned i = 0; i < 20 * BLOCKS; i++) {
            void *volatile *block = &blocks[i * 7919 % BLOCKS];
            if (allocates)
                free(*block);
            *block = allocates ? malloc(16 + i % 2000) : NULL;
        }
        for (int i = 0; faults && i < 8 * PAGES; i++) {
            if (i % PAGES == 0)
                madvise(pages, PAGES * PAGE, MADV_DONTNEED);
            pages[i % PAGES * PAGE] = 1;
        }
    }
}
