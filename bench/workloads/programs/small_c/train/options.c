#include <stdio.h>
#include <string.h>

static enum { QUIET, NORMAL, LOUD } level = NORMAL;

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "-q") == 0)
        level = QUIET;
    switch (level + argc) {
    case 1: return puts("nothing") < 0;
    case 2: return printf("%s: %.2f\n", argv[0], argc / 3.0) < 0;
    default: return 2;
    }
}
