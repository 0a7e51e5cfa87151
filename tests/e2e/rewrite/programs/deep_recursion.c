/* With -fsplit-stack, the test input needs more stack segments. */
#include "part.h"

OPAQUE static long descend(long depth)
{
    volatile char room[1000];
    room[depth % 1000] = 1;
    HERE();
    return depth ? descend(depth - 1) + room[depth % 1000] : 0;
}

void exercise(bool is_test)
{
    long sum = 0;
    for (int i = 0; i < 50; i++)
        sum += descend(is_test ? 3000 : 3);
    printf("%ld\n", sum);
}
