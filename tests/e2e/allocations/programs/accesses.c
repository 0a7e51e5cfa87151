/* Blocks whose accesses are known, for clang -fmemory-profile. */
#include <assert.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE(name) __attribute__((noinline)) char *name(size_t size) { return malloc(size); }
SITE(busy) SITE(reused) SITE(neighbour) SITE(kept) SITE(spanning) SITE(copied) SITE(in_child) SITE(small)
__attribute__((noinline)) char *moved(char *block) { return realloc(block, 5000); }

static void touch(volatile char *block, size_t step, int times)
{
    for (int i = 0; i < times; i++)
        block[i * step] = 1;
}

int main(int argc, char **argv)
{
    for (int i = 0; i < 100; i++) {
        char *block = busy(32), *next = neighbour(8);
        touch(block, 0, 200);
        free(block);
        free(next);
        free(reused(32));
    }
    char *live = kept(100);
    touch(live, 1, 100);
    touch(spanning(5 << 20), 1 << 16, 80);

    char *text = copied(800);
    memset(text, 0, 800);
    assert(strlen(text) == 0);
    char *grown = small(10);
    touch(grown, 1, 3);
    touch(moved(grown), 1000, 5);

    if (argc > 1 && strcmp(argv[1], "fork") == 0 && fork() == 0) {
        touch(live, 0, 7);
        free(text);
        touch(in_child(10), 1, 10);
        kill(getpid(), SIGKILL);
    }
    wait(NULL);
    if (argc > 1 && strcmp(argv[1], "kill") == 0)
        kill(getpid(), SIGKILL);
    return 0;
}
