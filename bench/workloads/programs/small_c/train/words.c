#include <ctype.h>
#include <stdio.h>

int count_words(FILE *in)
{
    int count = 0, inside = 0;
    for (int c; (c = getc(in)) != EOF; inside = !isspace(c))
        count += !inside && !isspace(c);
    return count;
}
