/* Counts the words and numbers in files. */
#include <ctype.h>
#include <stdio.h>

enum token { SPACE, WORD, NUMBER, TOKEN_KINDS };

static enum token continued(enum token token, int c)
{
    if (isalpha(c) || c == '_')
        return WORD;
    if (isdigit(c))
        return token == SPACE ? NUMBER : token;
    return SPACE;
}

int main(int argc, char **argv)
{
    unsigned long counts[TOKEN_KINDS] = {0};
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "r");
        if (!file) {
            perror(argv[i]);
            return 1;
        }
        enum token token = SPACE;
        for (int c = getc(file); c != EOF; c = getc(file)) {
            enum token next = continued(token, c);
            counts[next] += next != token;
            token = next;
        }
        fclose(file);
    }
    printf("%lu words, %lu numbers\n", counts[WORD], counts[NUMBER]);
    return 0;
}
