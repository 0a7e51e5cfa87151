#include <errno.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (fprintf(stdout, "hello, %s\n", argv[i]) < 0)
            return errno;
    return 0;
}
