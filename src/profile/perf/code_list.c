/* The two text formats. */
#include "profile/perf/code_list.h"

#include "base/lines.h"
#include "base/sort.h"

#include <ctype.h>

enum { KERNEL_FUNCTION_LIMIT = 1 << 20 };

/* Reads a number and the blanks after it. */
static uint64_t read_hex(struct cursor *in)
{
    if (cursor_left(in) > 2 && memcmp(in->data + in->pos, "0x", 2) == 0)
        in->pos += 2;
    uint64_t value = 0;
    size_t start = in->pos;
    for (; cursor_left(in) && isxdigit(in->data[in->pos]); in->pos++) {
        uint8_t digit = in->data[in->pos];
        value = value * 16 + (digit <= '9' ? digit - (unsigned)'0' : (digit | 32u) - 'a' + 10);
    }
    size_t end = in->pos;
    while (cursor_left(in) && isblank(in->data[in->pos]))
        in->pos++;
    in->failed |= end == start || end - start > 16 || in->pos == end;
    return value;
}

static void add_function(struct code_list *list, uint64_t address, uint64_t size,
                         struct cursor name)
{
    VECTOR_PUSH(&list->places.ranges,
                (struct timed_range){.start = address,
                                     .end = add_saturating(address, size),
                                     .item = (uint32_t)list->functions.count});
    VECTOR_PUSH(&list->functions,
                (struct listed_function){(const char *)name.data, (uint32_t)name.size, size, NULL});
}

void perf_map_read(struct code_list *list, const struct file *file)
{
    for (struct lines lines = lines_make(file->data, file->size); lines_next(&lines);) {
        struct cursor in = cursor_make(lines.text, lines.length);
        uint64_t address = read_hex(&in), size = read_hex(&in);
        if (cursor_left(&in))
            add_function(list, address, size, cursor_slice(&in, cursor_left(&in)));
    }
}

struct kernel_symbol {
    uint64_t address;
    const uint8_t *name;
    uint32_t length;
    bool in_module;
};

/* A line is "ADDRESS TYPE NAME", and then a tab and the module if there is one. */
void kernel_symbols_read(struct code_list *list, const struct file *file, const char *anchor,
                         uint64_t anchor_address)
{
    VECTOR(struct kernel_symbol) symbols = {0};
    uint64_t bias = 0;
    for (struct lines lines = lines_make(file->data, file->size); lines_next(&lines);) {
        struct cursor in = cursor_make(lines.text, lines.length);
        uint64_t address = read_hex(&in);
        int type = tolower(cursor_u8(&in));
        cursor_u8(&in);
        /* A reader who may not see addresses gets zeros. */
        if (!cursor_left(&in) || address == 0 || (type != 't' && type != 'w'))
            continue;
        const uint8_t *name = in.data + in.pos, *tab = memchr(name, '\t', cursor_left(&in));
        size_t length = tab ? (size_t)(tab - name) : cursor_left(&in);
        if (anchor_address && length == strlen(anchor) && memcmp(name, anchor, length) == 0)
            bias = anchor_address - address;
        VECTOR_PUSH(&symbols, (struct kernel_symbol){address, name, (uint32_t)length, tab});
    }
    VECTOR_SORT_BY_KEY(&symbols);
    for (size_t i = 0; i + 1 < symbols.count; i++) {
        const struct kernel_symbol *symbol = &symbols.items[i];
        uint64_t size = MINIMUM(symbol[1].address - symbol->address, KERNEL_FUNCTION_LIMIT);
        /* After another boot, nothing says where the modules were. */
        if (size > 0 && !(bias && symbol->in_module))
            add_function(list, symbol->address + bias, size,
                         cursor_make(symbol->name, symbol->length));
    }
    VECTOR_FREE(&symbols);
}

void code_list_free(struct code_list *list)
{
    VECTOR_FREE(&list->functions);
    timeline_free(&list->places);
}
