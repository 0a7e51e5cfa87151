#include "process/comparison.h"

#include "base/cursor.h"

/* Returns the next line with its newline, or an empty cursor at the end. */
static struct cursor next_line(struct cursor *text)
{
    size_t size = cursor_left(text);
    if (size == 0)
        return (struct cursor){0};
    const uint8_t *start = text->data + text->pos, *end = memchr(start, '\n', size);
    size = end ? (size_t)(end - start) + 1 : size;
    text->pos += size;
    return cursor_make(start, size);
}

static bool are_equal(struct cursor a, struct cursor b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static struct cursor text_of(const struct file *file)
{
    return cursor_make(file->data, file->size);
}

size_t first_differing_line(const struct file *a, const struct file *b)
{
    struct cursor left = text_of(a), right = text_of(b);
    if (are_equal(left, right))
        return 0;
    size_t number = 1;
    while (are_equal(next_line(&left), next_line(&right)))
        number++;
    return number;
}

struct steady_lines compare_steady_lines(const struct file *original, const struct file *again,
                                         const struct file *other)
{
    struct steady_lines steady = {0};
    struct cursor first = text_of(original), second = text_of(again), third = text_of(other);
    for (size_t number = 1; cursor_left(&first) > 0; number++) {
        struct cursor line = next_line(&first), other_line = next_line(&third);
        if (!are_equal(line, next_line(&second)))
            continue;
        steady.count++;
        if (!are_equal(line, other_line) && steady.missed++ == 0)
            steady.first_missed = number;
    }
    return steady;
}
