#include "origins/log_line.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

/* Each of these takes and returns a place in the line, which is NULL after a mismatch. */

static const char *skip(const char *at, const char *text)
{
    return at && strncmp(at, text, strlen(text)) == 0 ? at + strlen(text) : NULL;
}

static const char *skip_some(const char *at, const char *set)
{
    return at && strspn(at, set) > 0 ? at + strspn(at, set) : NULL;
}

static const char *find_after(const char *at, const char *text)
{
    return skip(at ? strstr(at, text) : NULL, text);
}

static const char *read_hex(const char *at, struct hex_field *field)
{
    size_t size = at ? strspn(at, HEX_DIGITS) : 0;
    *field = (struct hex_field){0};
    if (size == 0 || size > 16)
        return NULL;
    char digits[17] = {0};
    *field = (struct hex_field){{at, size}, strtoull(memcpy(digits, at, size), NULL, 16)};
    return at + size;
}

/* The text that ends at `end` and holds none of `delimiters`. */
static struct text_span word_before(const char *text, const char *end, const char *delimiters)
{
    const char *start = end;
    while (start > text && !strchr(delimiters, start[-1]))
        start--;
    return (struct text_span){start, (size_t)(end - start)};
}

static bool parse_glibc(const char *text, struct log_line *line)
{
    const char *end = text;
    while ((end = strstr(end, "[0x")) && !skip(read_hex(end + 3, &line->absolute), "]"))
        end++;
    if (!end)
        return false;
    end -= end > text && end[-1] == ' ';
    if (end > text && end[-1] == ')') {
        struct text_span inside = word_before(text, end - 1, "(");
        const char *plus = memrchr(inside.start, '+', inside.size);
        if (inside.start == text || (inside.size && read_hex(skip(plus, "+0x") ?: skip(plus, "+"),
                                                             &line->offset) != end - 1))
            return false;
        line->symbol = (struct text_span){inside.start, plus ? (size_t)(plus - inside.start) : 0};
        end = inside.start - 1;
    }
    line->module = word_before(text, end, "/ \t");
    line->kind = LINE_GLIBC;
    return line->module.size > 0;
}

/* A log may have put a time or a name before the frame's number. */
static bool parse_numbered(const char *text, struct log_line *line)
{
    const char *hex = text;
    for (; (hex = strstr(hex, " 0x")); hex++) {
        const char *number_end = hex;
        while (number_end > text && number_end[-1] == ' ')
            number_end--;
        bool is_rust = number_end > text && number_end[-1] == ':';
        struct text_span number = word_before(text, number_end - is_rust, is_rust ? " \t" : "# \t");
        const char *end = read_hex(hex + 3, &line->absolute);
        if (end && number.size > 0 && strspn(number.start, DIGITS) == number.size &&
            (is_rust ? skip(end, " - ") != NULL : number.start > text && number.start[-1] == '#')) {
            line->is_innermost = !is_rust && number.size == 1 && *number.start == '0';
            line->kind = LINE_NUMBERED;
            return true;
        }
    }
    line->absolute = (struct hex_field){0};
    return false;
}

static bool parse_sanitizer(const char *text, struct log_line *line)
{
    const char *plus = text;
    while ((plus = strstr(plus, "+0x")) && !skip(read_hex(plus + 3, &line->offset), ")"))
        plus++;
    if (!plus || !memchr(text, '(', (size_t)(plus - text)))
        return false;
    line->is_innermost = !parse_numbered(text, line) || line->is_innermost;
    line->module = word_before(text, plus, "/(");
    const char *id = find_after(plus, "(BuildId: ");
    line->build_id = (struct text_span){id, id ? strspn(id, HEX_DIGITS) : 0};
    line->kind = LINE_SANITIZER;
    return true;
}

static bool parse_kernel(const char *text, struct log_line *line)
{
    const char *name = find_after(text, " in "), *at = find_after(name, "[");
    struct hex_field start, size;
    const char *after_offset = skip(read_hex(at, &line->offset), ",");
    if (!skip(read_hex(skip(read_hex(after_offset ?: at, &start), "+"), &size), "]"))
        return false;
    if (!after_offset)
        line->offset = (struct hex_field){0};
    read_hex(find_after(text, " ip ") ?: find_after(text, " ip:"), &line->absolute);
    line->module = (struct text_span){name, (size_t)(at - 1 - name)};
    line->mapping_start = start;
    line->mapping_size = size;
    line->is_innermost = true;
    line->kind = LINE_KERNEL;
    return true;
}

static bool parse_register(const char *text, struct log_line *line)
{
    const char *pc = find_after(text, "pc : ");
    line->is_innermost = pc != NULL;
    line->kind = LINE_REGISTER;
    return read_hex(pc ?: find_after(text, "lr : "), &line->absolute) &&
           line->absolute.text.size == 16;
}

struct log_line parse_log_line(const char *text)
{
    static bool (*const parsers[])(const char *, struct log_line *) = {
        parse_glibc, parse_sanitizer, parse_numbered, parse_kernel, parse_register};
    for (size_t i = 0; i < sizeof parsers / sizeof *parsers; i++) {
        struct log_line line = {0};
        if (parsers[i](text, &line))
            return line;
    }
    return (struct log_line){.kind = LINE_OTHER};
}

size_t parse_code_line(const char *text, uint8_t *bytes, size_t room)
{
    size_t count = 0;
    struct hex_field byte;
    for (const char *at = find_after(find_after(text, "Code: "), "<");
         count < room && (at = read_hex(at, &byte)); at = skip_some(at, "> "))
        bytes[count++] = (uint8_t)byte.value;
    return count;
}
