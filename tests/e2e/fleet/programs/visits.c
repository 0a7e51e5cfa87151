/* Counts, indirect calls and allocations that differ from one run to the next. */
#include <stdlib.h>

void *volatile kept;

static void small(int n) { kept = malloc(n); }
static void large(int n) { free(kept = malloc(100 * n)); }
static void (*volatile const ways[])(int) = {small, large};

int main(int argc, char **argv)
{
    for (int n = 1; n < 50 * atoi(argv[argc - 1]); n++)
        ways[n % 3 == 0](n);
}
