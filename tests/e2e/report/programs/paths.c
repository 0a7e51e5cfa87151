/* Allocates on 10^DEPTH call paths: paths DEPTH [TAIL]. Each path is a number, with a pair of
 * frames for each digit and TAIL more at its end. Every fourth block is never freed. */
#include <stdlib.h>

#define FRAME __attribute__((noipa))
static void *volatile kept;
static unsigned made;

FRAME static void allocate(void)
{
    kept = malloc(16 + made % 7 * 16);
    if (made++ % 4)
        free(kept);
}

static int tail;
FRAME static void descend(int depth) { depth ? descend(depth - 1) : allocate(); kept = NULL; }

static void branch(int depth);
#define DIGIT(n) FRAME static void digit##n(int depth) { depth ? branch(depth) : tail ? descend(tail - 1) : allocate(); kept = NULL; }
DIGIT(0) DIGIT(1) DIGIT(2) DIGIT(3) DIGIT(4) DIGIT(5) DIGIT(6) DIGIT(7) DIGIT(8) DIGIT(9)

FRAME static void branch(int depth)
{
    static void (*const digits[])(int) = {digit0, digit1, digit2, digit3, digit4,
                                          digit5, digit6, digit7, digit8, digit9};
    for (volatile int i = 0; i < 10; i++)
        digits[i](depth - 1);
}

int main(int argc, char **argv)
{
    tail = argc > 2 ? atoi(argv[2]) : 0;
    branch(atoi(argv[1]));
    return 0;
}
