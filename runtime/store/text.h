/* Text built in a fixed array. Overflow sticks, and the text always ends in a zero. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct text {
    char *data;
    size_t length, capacity;
    bool overflowed;
};

static inline struct text text_make(char *data, size_t capacity)
{
    data[0] = '\0';
    return (struct text){.data = data, .capacity = capacity};
}

static inline void text_char(struct text *text, char c)
{
    text->overflowed |= text->length + 1 == text->capacity;
    if (text->overflowed)
        return;
    text->data[text->length++] = c;
    text->data[text->length] = '\0';
}

static inline void text_string(struct text *text, const char *string)
{
    while (*string)
        text_char(text, *string++);
}

static inline void text_decimal(struct text *text, uint64_t number)
{
    uint64_t unit = 1;
    while (number / unit >= 10)
        unit *= 10;
    for (; unit > 0; unit /= 10)
        text_char(text, (char)('0' + number / unit % 10));
}
