#include "part.h"

extern unsigned (*const by_hand[])(unsigned);

void exercise(bool is_test)
{
    for (int i = 0; by_hand[i]; i++) {
        unsigned sum = 0;
        for (unsigned x = 0; x < 500; x++) {
            sum = sum * 31 + by_hand[i](is_test ? x * 37 : x * 2);
            HERE();
        }
        printf("%d %u\n", i, sum);
    }
}
