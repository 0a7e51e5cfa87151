#include <stdlib.h>
#include <string.h>

typedef struct {
    char *text;
    size_t size, room;
} buffer;

int append(buffer *out, const char *text)
{
    size_t length = strlen(text);
    if (out->room - out->size <= length) {
        char *larger = realloc(out->text, out->room = 2 * (out->size + length) + 1);
        if (!larger)
            return -1;
        out->text = larger;
    }
    memcpy(out->text + out->size, text, length + 1);
    out->size += length;
    return 0;
}
