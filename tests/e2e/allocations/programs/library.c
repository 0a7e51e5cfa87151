/* Built twice, with the call at one address but frames of different sizes. */
#include <stdlib.h>

__attribute__((noinline)) void NAME(void)
{
    volatile char bytes[FRAME];
    bytes[0] = 1;
    free(malloc(FRAME));
}

void entry(void) { NAME(); }
