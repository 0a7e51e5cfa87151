#include <signal.h>
#include <stdlib.h>

__attribute__((noinline)) int decide(int a, int b, int c)
{
    if ((a && b) || c)
        return 1;
    return 0;
}

int never(void) { return 7; }

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        int bits = atoi(argv[i]);
        if (bits < 0)
            raise(SIGKILL);
        decide(bits & 1, bits & 2, bits & 4);
    }
    return 0;
}
