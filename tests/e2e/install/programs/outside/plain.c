/* Only hone's runtimes leave a profile after _exit. */
#include <stdlib.h>
#include <unistd.h>

void *volatile kept;

int main(void)
{
    kept = malloc(12345);
    _exit(0);
}
