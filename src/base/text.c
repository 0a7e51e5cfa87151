#include "base/text.h"

#include "base/memory.h"

#include <inttypes.h>
#include <libiberty/demangle.h>
#include <stdio.h>

struct short_text grouped(uint64_t number)
{
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, number);
    struct short_text result = {0};
    for (int i = 0, length = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0)
            result.text[length++] = ',';
        result.text[length++] = digits[i];
    }
    return result;
}

struct short_text byte_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; bytes >= 1024; bytes /= 1024, unit++)
        amount /= 1024;
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit ? 1 : 0, amount, units[unit]);
    return result;
}

double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

char *demangle(const char *name)
{
    char *readable = NULL;
    if (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R'))
        readable = cplus_demangle(name, DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO);
    return readable ? readable : copy_string(name);
}

size_t utf8_length(const char *text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t first = (uint8_t)text[0];
    if (first < 0x80)
        return 1;
    size_t length = first >= 0xf8   ? 0
                    : first >= 0xf0 ? 4
                    : first >= 0xe0 ? 3
                    : first >= 0xc0 ? 2
                                    : 0;
    uint32_t code = first & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code < 0xe000;
    return code < smallest[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

void buffer_printable(struct buffer *out, const char *text)
{
    while (*text) {
        uint8_t byte = (uint8_t)*text;
        size_t length = utf8_length(text);
        bool is_control = byte < 0x20 || byte == 0x7f || (byte == 0xc2 && (uint8_t)text[1] < 0xa0);
        if (length == 0 || is_control) {
            buffer_printf(out, "\\x%02x", byte);
            text++;
        } else {
            buffer_bytes(out, text, length);
            text += length;
        }
    }
}

void buffer_symbol(struct buffer *out, const char *name)
{
    char *readable = demangle(name);
    buffer_printable(out, readable);
    free(readable);
}

void buffer_function(struct buffer *out, const char *name, uint64_t address)
{
    if (*name)
        buffer_symbol(out, name);
    else
        buffer_printf(out, "sub_%" PRIx64, address);
}
