#include <stddef.h>

ptrdiff_t search(const int *sorted, size_t count, int wanted)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (sorted[middle] < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && sorted[low] == wanted ? (ptrdiff_t)low : -1;
}
