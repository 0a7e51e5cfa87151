/* A computed goto with a label in the function's cold part, which lies before its entry. */
#include "part.h"

static volatile unsigned sum;

__attribute__((cold)) OPAQUE static void rarely(void) { sum += 7; }

OPAQUE static int order(const void *a, const void *b)
{
    static const void *const labels[] = {&&usual, &&rare};
    const void *volatile label = labels[*(const int *)a];
    goto *label;
rare:
    __attribute__((cold));
    sum *= 3;
    rarely();
usual:
    return *(const int *)a - *(const int *)b;
}

void exercise(bool is_test)
{
    for (int i = 0; i < 1000; i++) {
        int pair[2] = {is_test, 0};
        qsort(pair, 2, sizeof *pair, order);
        HERE();
    }
    printf("%u\n", sum);
}
