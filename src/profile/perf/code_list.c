/* Reads the two text formats of symbol lists: perf maps and kallsyms. */
#include "profile/perf/code_list.h"

#include "base/lines.h"
#include "base/sort.h"

enum { KERNEL_FUNCTION_LIMIT = 64 << 10 };

/* -1 if the character is not a hexadecimal digit. */
static int hex_digit(uint8_t character)
{
    unsigned decimal = character - (unsigned)'0', letter = (character | 32u) - 'a';
    return decimal < 10 ? (int)decimal : letter < 6 ? (int)letter + 10 : -1;
}

/* Reads a number and the blanks after it. */
static uint64_t read_hex(struct cursor *in)
{
    if (cursor_left(in) > 2 && memcmp(in->data + in->pos, "0x", 2) == 0)
        in->pos += 2;
    uint64_t value = 0;
    size_t end = in->pos;
    for (int digit; end < in->size && (digit = hex_digit(in->data[end])) >= 0; end++)
        value = value * 16 + (uint64_t)digit;
    size_t next = end;
    while (next < in->size && (in->data[next] == ' ' || in->data[next] == '\t'))
        next++;
    in->failed |= end == in->pos || end - in->pos > 16 || next == end;
    cursor_seek(in, next);
    return value;
}

void code_list_add(struct code_list *list, uint64_t address, uint64_t size, struct cursor name)
{
    VECTOR_PUSH(&list->places.ranges,
                (struct timed_range){.start = address,
                                     .end = add_saturating(address, size),
                                     .item = (uint32_t)list->functions.count});
    VECTOR_PUSH(&list->functions, (struct listed_function){.name = (const char *)name.data,
                                                           .name_length = (uint32_t)name.size,
                                                           .size = size});
}

void perf_map_read(struct code_list *list, const struct file *file)
{
    for (struct lines lines = lines_make(file->data, file->size); lines_next(&lines);) {
        struct cursor in = cursor_make(lines.text, lines.length);
        uint64_t address = read_hex(&in), size = read_hex(&in);
        if (cursor_left(&in))
            code_list_add(list, address, size, cursor_slice(&in, cursor_left(&in)));
    }
}

struct kernel_symbol {
    uint64_t address;
    struct cursor name;
    bool in_module;
};

/* A line is "ADDRESS TYPE NAME", and then a tab and the module if there is one. A reader who may
 * not see addresses gets zeros. */
static bool next_kernel_function(struct lines *lines, struct kernel_symbol *symbol)
{
    while (lines_next(lines)) {
        struct cursor in = cursor_make(lines->text, lines->length);
        symbol->address = read_hex(&in);
        int type = cursor_u8(&in) | 32;
        cursor_u8(&in);
        if (!cursor_left(&in) || symbol->address == 0 || (type != 't' && type != 'w'))
            continue;
        const uint8_t *name = in.data + in.pos, *tab = memchr(name, '\t', cursor_left(&in));
        symbol->name = cursor_make(name, tab ? (size_t)(tab - name) : cursor_left(&in));
        symbol->in_module = tab;
        return true;
    }
    return false;
}

static uint64_t kernel_bias(struct lines lines, const char *anchor, uint64_t anchor_address)
{
    for (struct kernel_symbol symbol; anchor_address && next_kernel_function(&lines, &symbol);)
        if (symbol.name.size == strlen(anchor) &&
            memcmp(symbol.name.data, anchor, symbol.name.size) == 0)
            return anchor_address - symbol.address;
    return 0;
}

void kernel_symbols_read(struct code_list *list, const struct file *file, const char *anchor,
                         uint64_t anchor_address, const u64_vector *wanted)
{
    struct lines lines = lines_make(file->data, file->size);
    uint64_t bias = kernel_bias(lines, anchor, anchor_address);
    /* For each wanted address, the last symbol that lies between it and the wanted one before. */
    struct kernel_symbol *nearest = ALLOCATE(struct kernel_symbol, wanted->count + 1);
    for (struct kernel_symbol symbol; next_kernel_function(&lines, &symbol);) {
        symbol.address += bias;
        size_t above = COUNT_BELOW(wanted->items, wanted->count, symbol.address);
        /* A list from another boot does not say where the kernel's modules were loaded. */
        if (symbol.address >= nearest[above].address && !(bias && symbol.in_module))
            nearest[above] = symbol;
    }
    for (size_t i = 0; i < wanted->count; i++)
        if (nearest[i].name.size > 0)
            code_list_add(list, nearest[i].address, KERNEL_FUNCTION_LIMIT, nearest[i].name);
    free(nearest);
}

void code_list_free(struct code_list *list)
{
    VECTOR_FREE(&list->functions);
    timeline_free(&list->places);
}
