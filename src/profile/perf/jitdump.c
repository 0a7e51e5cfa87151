#include "profile/perf/code_list.h"

#include "base/sort.h"
#include "base/table.h"
#include "jit/format.h"

/* LLVM and V8 add this to the address of each line, to compensate for a bug in old releases of
 * perf. */
enum { LINE_BIAS = 0x40 };
static const uint32_t V8_PADDING = 0xdeadbeef;

struct reader {
    struct code_list *list;
    struct table slots_by_index;
    u32_vector functions_by_slot; /* a later load may reuse a code index */
    const uint8_t *pending_lines;
    struct cursor pending_eh_frame;
};

static void place(struct code_list *list, uint64_t time, uint64_t address, uint32_t function)
{
    uint64_t end = add_saturating(address, list->functions.items[function].size);
    VECTOR_PUSH(&list->places.ranges, (struct timed_range){time, address, end, .item = function});
}

static void read_load(struct reader *reader, struct cursor *in)
{
    struct jitdump_load load;
    cursor_copy(in, &load, sizeof load);
    const char *name = cursor_string(in);
    const uint8_t *lines = reader->pending_lines;
    struct cursor eh_frame = reader->pending_eh_frame;
    reader->pending_lines = NULL;
    reader->pending_eh_frame = (struct cursor){0};
    if (in->failed)
        return;
    if (lines && load_u64(lines + offsetof(struct jitdump_lines, address)) != load.address)
        lines = NULL;
    uint32_t function = (uint32_t)reader->list->functions.count;
    VECTOR_PUSH(&reader->list->functions,
                (struct listed_function){name, (uint32_t)strlen(name), load.code_size, lines,
                                         load.address, eh_frame.data, (uint32_t)eh_frame.size});
    place(reader->list, load.record.time, load.address, function);

    u32_vector *functions = &reader->functions_by_slot;
    uint32_t slot = table_intern(&reader->slots_by_index, load.index, (uint32_t)functions->count);
    if (slot == functions->count)
        VECTOR_PUSH(functions, function);
    functions->items[slot] = function;
}

static void read_move(struct reader *reader, struct cursor *in)
{
    struct jitdump_move move;
    cursor_copy(in, &move, sizeof move);
    uint32_t slot = table_find(&reader->slots_by_index, move.index);
    if (!in->failed && slot < reader->functions_by_slot.count && move.from != move.to)
        place(reader->list, move.record.time, move.to, reader->functions_by_slot.items[slot]);
}

static void read_unwind(struct reader *reader, struct cursor in)
{
    struct jitdump_unwind unwind;
    cursor_copy(&in, &unwind, sizeof unwind);
    reader->pending_eh_frame = cursor_slice(&in, unwind.data_size - unwind.header_size);
}

static bool read_record(struct reader *reader, struct cursor *file)
{
    struct cursor start = *file;
    struct jitdump_record record;
    cursor_copy(&start, &record, sizeof record);
    struct cursor in = cursor_slice(file, record.size);
    if (in.failed || record.size < sizeof record)
        return false;
    if (record.type == JITDUMP_LOAD)
        read_load(reader, &in);
    else if (record.type == JITDUMP_MOVE)
        read_move(reader, &in);
    else if (record.type == JITDUMP_UNWIND)
        read_unwind(reader, in);
    else if (record.type == JITDUMP_LINES)
        reader->pending_lines = cursor_bytes(&in, sizeof(struct jitdump_lines));
    return !in.failed;
}

bool jitdump_read(struct code_list *list, const struct file *file, struct error *err)
{
    struct cursor in = cursor_make(file->data, file->size);
    struct jitdump_header header;
    cursor_copy(&in, &header, sizeof header);
    cursor_seek(&in, header.size);
    if (header.magic == __builtin_bswap32(JITDUMP_MAGIC))
        return FAIL(err, file->path, "use perf inject", "it is from a big-endian machine");
    if (in.failed || header.magic != JITDUMP_MAGIC || header.size < sizeof header)
        return FAIL(err, file->path, "record again", "it does not begin with a jitdump's header");
    if (header.version > JITDUMP_VERSION)
        return FAIL(err, file->path, "use a newer hone", "it is a jitdump of version %u",
                    header.version);
    list->cycle_stamps = header.flags & JITDUMP_CYCLE_COUNTER_STAMPS;
    list->from_v8 = header.padding == V8_PADDING;

    struct reader reader = {.list = list};
    while (cursor_left(&in) && !list->damage_offset) {
        size_t offset = in.pos;
        if (!read_record(&reader, &in))
            list->damage_offset = offset;
    }
    table_free(&reader.slots_by_index);
    VECTOR_FREE(&reader.functions_by_slot);
    return true;
}

/* Some releases of V8 write garbage in place of the script's name in a line record. The garbage may
 * contain zeros, but it has the name's length. This recovers the name from the function's name,
 * which ends in " SCRIPT:LINE:COLUMN". The result is empty if the record is intact, or if no such
 * name fits its size. */
static struct cursor garbled_script(const struct listed_function *function,
                                    const struct jitdump_lines *header)
{
    const char *name = function->name, *column = memrchr(name, ':', function->name_length);
    const char *end = column ? memrchr(name, ':', (size_t)(column - name)) : NULL;
    for (const char *space = end; space && (space = memrchr(name, ' ', (size_t)(space - name)));) {
        size_t length = (size_t)(end - space) - 1;
        size_t entry_size = sizeof(struct jitdump_line) + length + 1;
        if (header->count == 0 || header->count > header->record.size / entry_size ||
            align_up(sizeof *header + header->count * entry_size, 8) != header->record.size)
            continue;
        const uint8_t *first = function->lines + sizeof *header + sizeof(struct jitdump_line);
        return cursor_make(space + 1, memcmp(first, space + 1, length) != 0 ? length : 0);
    }
    return cursor_make(NULL, 0);
}

void jitdump_lines(const struct code_list *list, const struct listed_function *function,
                   jit_line_vector *lines)
{
    lines->count = 0;
    if (!function->lines)
        return;
    struct jitdump_lines header;
    memcpy(&header, function->lines, sizeof header);
    struct cursor in = cursor_make(function->lines, header.record.size);
    cursor_seek(&in, sizeof header);
    struct cursor file = list->from_v8 ? garbled_script(function, &header) : cursor_make(NULL, 0);
    bool garbled = file.size > 0;
    uint64_t bias = 0;
    for (uint64_t i = 0; i < header.count && !in.failed; i++) {
        struct jitdump_line entry;
        cursor_copy(&in, &entry, sizeof entry);
        const char *name = garbled ? "" : cursor_string(&in);
        if (garbled)
            cursor_bytes(&in, file.size + 1);
        else if (i == 0 || strcmp(name, "\xff") != 0)
            file = cursor_make(name, strlen(name));
        uint64_t offset = entry.address - header.address;
        if (i == 0 && (offset == LINE_BIAS || (list->from_v8 && offset > LINE_BIAS)))
            bias = LINE_BIAS;
        in.failed |= offset - bias > function->size;
        VECTOR_PUSH(lines, (struct jit_line){offset - bias, entry.line, (uint32_t)file.size,
                                             (const char *)file.data});
    }
    if (in.failed)
        lines->count = 0;
    VECTOR_SORT_BY_KEY(lines);
}
