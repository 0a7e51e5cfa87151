#include "jit/unwind.h"

#include "base/sort.h"

/* DW_EH_PE_*, from the Linux Standard Base, "DWARF Extensions". */
enum pointer_encoding {
    POINTER_NATIVE = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SLEB = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_FORMAT_MASK = 0x0f,
    POINTER_PC_RELATIVE = 0x10,
    POINTER_DATA_RELATIVE = 0x30,
    POINTER_BASE_MASK = 0xf0,
};

enum { ENTRY_OVERHEAD = 32 }; /* what a CIE or an FDE of ours needs beside the parts it copies */

static uint64_t read_pointer(struct cursor *in, uint8_t encoding)
{
    switch (encoding & POINTER_FORMAT_MASK) {
    case POINTER_NATIVE:
    case POINTER_U64:
    case POINTER_S64:
        return cursor_u64(in);
    case POINTER_ULEB:
        return cursor_uleb(in);
    case POINTER_SLEB:
        return (uint64_t)cursor_sleb(in);
    case POINTER_U16:
        return cursor_u16(in);
    case POINTER_S16:
        return (uint64_t)(int16_t)cursor_u16(in);
    case POINTER_U32:
        return cursor_u32(in);
    case POINTER_S32:
        return (uint64_t)(int32_t)cursor_u32(in);
    default:
        in->failed = true;
        return 0;
    }
}

struct fde_format {
    uint8_t encoding;
    bool has_augmentation;
};

static bool parse_cie(struct cursor section, size_t offset, struct frame_rules *frame,
                      struct fde_format *format)
{
    cursor_seek(&section, offset);
    struct cursor in = cursor_slice(&section, cursor_u32(&section));
    uint32_t id = cursor_u32(&in);
    frame->version = cursor_u8(&in);
    const char *augmentation = cursor_string(&in);
    struct cursor from_factors = in;
    cursor_uleb(&in);
    cursor_sleb(&in);
    if (frame->version == 1)
        cursor_u8(&in);
    else
        cursor_uleb(&in);
    frame->factors = cursor_slice(&from_factors, in.pos - from_factors.pos);

    *format = (struct fde_format){POINTER_NATIVE, *augmentation == 'z'};
    struct cursor data = cursor_slice(&in, format->has_augmentation ? cursor_uleb(&in) : 0);
    for (const char *letter = augmentation + format->has_augmentation; *letter; letter++) {
        if (*letter == 'R')
            format->encoding = cursor_u8(&data);
        else if (*letter == 'P')
            read_pointer(&data, cursor_u8(&data));
        else if (*letter == 'L')
            cursor_u8(&data);
        else if (!format->has_augmentation)
            return false;
        frame->signal_frame |= *letter == 'S';
        frame->b_key |= *letter == 'B';
    }
    frame->initial_rules = cursor_slice(&in, cursor_left(&in));
    return !in.failed && !data.failed && id == 0 && (frame->version == 1 || frame->version == 3);
}

bool unwind_parse(const void *eh_frame, size_t size, uint64_t address,
                  struct fallible_buffer *found)
{
    const struct cursor whole = cursor_make(eh_frame, size);
    struct cursor section = whole;
    for (uint32_t length; cursor_left(&section) && (length = cursor_u32(&section));) {
        size_t offset = section.pos;
        struct cursor in = cursor_slice(&section, length);
        uint32_t cie_distance = cursor_u32(&in);
        if (cie_distance == 0)
            continue;
        struct frame_rules frame = {0};
        struct fde_format format;
        if (!parse_cie(whole, offset - cie_distance, &frame, &format))
            return false;
        uint8_t base = format.encoding & POINTER_BASE_MASK;
        frame.start = base == POINTER_PC_RELATIVE ? address + offset + in.pos : 0;
        frame.start += read_pointer(&in, format.encoding);
        frame.size = read_pointer(&in, format.encoding);
        cursor_bytes(&in, format.has_augmentation ? cursor_uleb(&in) : 0);
        frame.rules = cursor_slice(&in, cursor_left(&in));
        if (in.failed)
            return false;
        /* Any other base is known only to whoever made the code. */
        if (frame.size > 0 && (base == 0 || base == POINTER_PC_RELATIVE))
            fallible_add(found, &frame, sizeof frame);
    }
    fallible_sort_by_key(found, sizeof(struct frame_rules));
    return !section.failed;
}

struct function_rules unwind_select(const struct fallible_buffer *found, uint64_t code,
                                    uint64_t code_size)
{
    const struct frame_rules *all = FALLIBLE_ITEMS(found, struct frame_rules);
    size_t count = FALLIBLE_COUNT(found, struct frame_rules);
    size_t first = COUNT_BELOW(all, count, code), end = first;
    while (end < count && range_fits(all[end].start - code, all[end].size, code_size))
        end++;
    return (struct function_rules){end > first ? all + first : NULL, end - first, code, code_size};
}

uint64_t unwind_size_bound(const struct function_rules *function)
{
    uint64_t size = ENTRY_OVERHEAD;
    for (size_t i = 0; i < function->count; i++) {
        const struct frame_rules *frame = &function->items[i];
        size += frame->factors.size + frame->initial_rules.size + ENTRY_OVERHEAD +
                2 * (frame->rules.size + ENTRY_OVERHEAD);
    }
    return size;
}

static void add_u32(struct fallible_buffer *out, uint64_t value)
{
    FALLIBLE_PUSH(out, uint32_t, (uint32_t)value);
}

/* Pads the entry with DW_CFA_nop and fills in its length. */
static void finish_entry(struct fallible_buffer *out, size_t start)
{
    size_t size = out->size - start;
    fallible_add(out, &(uint64_t){0}, align_up(size, 8) - size);
    fallible_set(out, start, &(uint32_t){(uint32_t)(out->size - start - 4)}, 4);
}

static void write_cie(struct fallible_buffer *out, const struct frame_rules *frame)
{
    size_t start = out->size;
    FALLIBLE_PUSH(out, uint64_t, 0);
    FALLIBLE_PUSH(out, uint8_t, frame->version);
    fallible_add_text(out, frame->signal_frame ? "zRS" : "zR");
    fallible_add_text(out, frame->b_key ? "B" : "");
    FALLIBLE_PUSH(out, uint8_t, 0);
    fallible_add(out, frame->factors.data, frame->factors.size);
    FALLIBLE_PUSH(out, uint8_t, 1);
    FALLIBLE_PUSH(out, uint8_t, POINTER_PC_RELATIVE | POINTER_S32);
    fallible_add(out, frame->initial_rules.data, frame->initial_rules.size);
    finish_entry(out, start);
}

/* `cie` and `code` are positions in `out`, where the code would be if it were there. */
static void write_fde(struct fallible_buffer *out, const struct frame_rules *frame, size_t cie,
                      uint64_t code)
{
    size_t start = out->size;
    add_u32(out, 0);
    add_u32(out, out->size - cie);
    add_u32(out, code - out->size);
    add_u32(out, frame->size);
    FALLIBLE_PUSH(out, uint8_t, 0);
    fallible_add(out, frame->rules.data, frame->rules.size);
    finish_entry(out, start);
}

static size_t after_entry(const struct fallible_buffer *out, size_t start)
{
    return out->failed ? start : start + 4 + load_u32(out->data + start);
}

size_t unwind_write(struct fallible_buffer *out, const struct function_rules *function,
                    uint64_t distance)
{
    size_t eh_frame = out->size, copies = distance ? 2 : 1;
    uint64_t bias = eh_frame - align_up(function->code_size, 8) - function->code;
    for (size_t i = 0; i < function->count; i++) {
        size_t cie = out->size;
        write_cie(out, &function->items[i]);
        for (size_t copy = 0; copy < copies; copy++)
            write_fde(out, &function->items[i], cie,
                      function->items[i].start + bias + copy * distance);
    }
    FALLIBLE_PUSH(out, uint64_t, 0);

    size_t header = out->size;
    const uint8_t formats[] = {1, POINTER_PC_RELATIVE | POINTER_S32, POINTER_U32,
                               POINTER_DATA_RELATIVE | POINTER_S32};
    fallible_add(out, formats, sizeof formats);
    add_u32(out, eh_frame - out->size);
    add_u32(out, copies * function->count);
    for (size_t copy = 0; copy < copies; copy++) {
        for (size_t i = 0, cie = eh_frame; i < function->count; i++) {
            size_t first = after_entry(out, cie), second = after_entry(out, first);
            add_u32(out, function->items[i].start + bias + copy * distance - header);
            add_u32(out, (copy ? second : first) - header);
            cie = distance ? after_entry(out, second) : second;
        }
    }
    return out->size - header;
}
