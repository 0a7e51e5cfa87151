/* The lines of a text file, the same with a byte-order mark, CRLF or no final newline. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct lines {
    const char *rest;
    size_t rest_size;
    const char *text; /* the current line, without its ending and not zero-terminated */
    size_t length;
    size_t number; /* from 1 */
    bool ended;    /* whether it had a newline */
};

static inline struct lines lines_make(const void *data, size_t size)
{
    bool has_mark = size >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0;
    return (struct lines){.rest = has_mark ? (const char *)data + 3 : data,
                          .rest_size = has_mark ? size - 3 : size};
}

/* Moves to the next line that is not blank. */
static inline bool lines_next(struct lines *lines)
{
    while (lines->rest_size > 0) {
        const char *end = memchr(lines->rest, '\n', lines->rest_size);
        lines->text = lines->rest;
        lines->length = end ? (size_t)(end - lines->rest) : lines->rest_size;
        lines->ended = end != NULL;
        lines->number++;
        lines->rest += lines->length + lines->ended;
        lines->rest_size -= lines->length + lines->ended;
        if (lines->length > 0 && lines->text[lines->length - 1] == '\r')
            lines->length--;
        for (size_t i = 0; i < lines->length; i++)
            if (lines->text[i] != ' ' && lines->text[i] != '\t')
                return true;
    }
    return false;
}
