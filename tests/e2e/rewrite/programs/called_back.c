/* Nearly all the work is in a short function that only the C library calls. */
#include "part.h"

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

void exercise(bool is_test)
{
    static int numbers[20000];
    numbers[0] = is_test;
    for (int i = 0; i < 3; i++) {
        qsort(numbers, 20000, sizeof *numbers, compare);
        HERE();
    }
    printf("%d\n", numbers[19999]);
}
