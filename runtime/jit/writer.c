#include "jit/writer.h"

#include "jit/format.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { KEPT_BATCH_MEMORY = 64 << 10 };

struct batched_function {
    uint64_t address;
    uint64_t records_offset; /* in the dump */
    size_t code_position;    /* in writer->records */
    struct iovec code;
};

/* The record began at `start`, and has `extra` bytes beyond those in the batch. */
static struct jitdump_record finish_record(struct writer *writer, enum jitdump_type type,
                                           size_t start, size_t extra)
{
    uint64_t size = writer->records.size - start + extra;
    writer->records.failed |= size > UINT32_MAX;
    return (struct jitdump_record){type, (uint32_t)size, time_stamp()};
}

static uint32_t thread_id(struct writer *writer)
{
    if (!writer->tid)
        writer->tid = (uint32_t)syscall(SYS_gettid);
    return writer->tid;
}

/* The file's name is repeated in full, as perf does not honour the short form. */
static void add_line(struct fallible_buffer *out, uint64_t address, uint32_t line, const char *file)
{
    FALLIBLE_PUSH(out, struct jitdump_line, .address = address, .line = line);
    fallible_add(out, file, strlen(file) + 1);
}

static void add_lines(struct writer *writer, const hone_jit_code *code)
{
    struct fallible_buffer *out = &writer->records;
    size_t start = out->size;
    struct jitdump_lines lines = {.address = (uintptr_t)code->address, .count = code->line_count};
    fallible_extend(out, sizeof lines);
    /* Readers take a late first entry for the offset that some writers add to all of them. */
    if (code->lines[0].offset > 0) {
        add_line(out, lines.address, 0, code->lines[0].file);
        lines.count++;
    }
    for (size_t i = 0; i < code->line_count; i++)
        add_line(out, lines.address + code->lines[i].offset, code->lines[i].line,
                 code->lines[i].file);
    /* perf gives the last entry no bytes. */
    const hone_jit_line *last = &code->lines[code->line_count - 1];
    add_line(out, lines.address + code->code_size, last->line, last->file);
    lines.count++;
    lines.record = finish_record(writer, JITDUMP_LINES, start, 0);
    fallible_set(out, start, &lines, sizeof lines);
}

static void add_unwind(struct writer *writer, const struct function_rules *rules, uint64_t distance)
{
    struct fallible_buffer *out = &writer->records;
    size_t start = out->size;
    struct jitdump_unwind unwind = {0};
    fallible_extend(out, sizeof unwind);
    unwind.header_size = unwind_write(out, rules, distance);
    unwind.data_size = out->size - start - sizeof unwind;
    unwind.record = finish_record(writer, JITDUMP_UNWIND, start, 0);
    fallible_set(out, start, &unwind, sizeof unwind);
}

static void add_move(struct writer *writer, uint64_t from, uint64_t to, uint64_t size,
                     uint64_t index)
{
    FALLIBLE_PUSH(&writer->records, struct jitdump_move,
                  {JITDUMP_MOVE, sizeof(struct jitdump_move), time_stamp()},
                  (uint32_t)writer->dump.pid, thread_id(writer), to, from, to, size, index);
}

static void add_to_perf_map(struct writer *writer, uint64_t address, uint64_t size,
                            const char *name)
{
    if (!writer->dump.perf_map.path[0])
        return;
    char numbers[40];
    snprintf(numbers, sizeof numbers, "%" PRIx64 " %" PRIx64 " ", address, size);
    fallible_add_text(&writer->perf_map, numbers);
    for (; *name; name++)
        FALLIBLE_PUSH(&writer->perf_map, char, *name == '\n' || *name == '\r' ? ' ' : *name);
    FALLIBLE_PUSH(&writer->perf_map, char, '\n');
}

void writer_add(struct writer *writer, const hone_jit_code *code,
                const struct function_rules *rules)
{
    struct fallible_buffer *out = &writer->records;
    uint64_t address = (uintptr_t)code->address, alias = 0, alias_size = 0;
    uint64_t records_offset = writer->dump.size + out->size + writer->code_bytes;
    if (code->line_count > 0)
        add_lines(writer, code);
    if (rules->count > 0) {
        alias_size = align_up(code->code_size, 8) + unwind_size_bound(rules);
        alias = alias_allocate(&writer->aliases, address, alias_size);
        add_unwind(writer, rules, alias ? address - alias : 0);
    }

    size_t start = out->size;
    struct jitdump_load load = {.pid = (uint32_t)writer->dump.pid,
                                .tid = thread_id(writer),
                                .mapped_address = address,
                                .address = address,
                                .code_size = code->code_size,
                                .index = writer->next_index++};
    fallible_extend(out, sizeof load);
    fallible_add(out, code->name, strlen(code->name) + 1);
    load.record = finish_record(writer, JITDUMP_LOAD, start, code->code_size);
    fallible_set(out, start, &load, sizeof load);
    FALLIBLE_PUSH(&writer->functions, struct batched_function, address, records_offset, out->size,
                  {(void *)(code->bytes ? code->bytes : code->address), code->code_size});
    writer->code_bytes += code->code_size;

    /* It moves from where it goes to, so that no reader takes the real code to have left. */
    if (alias)
        add_move(writer, alias, alias, alias_size, load.index);
    add_to_perf_map(writer, address, code->code_size, code->name);
}

static int write_batch(struct writer *writer)
{
    const struct batched_function *functions =
        FALLIBLE_ITEMS(&writer->functions, struct batched_function);
    size_t count = FALLIBLE_COUNT(&writer->functions, struct batched_function), done = 0;
    struct fallible_buffer pieces = {0};
    for (size_t i = 0; i < count; done = functions[i++].code_position) {
        FALLIBLE_PUSH(&pieces, struct iovec, writer->records.data + done,
                      functions[i].code_position - done);
        fallible_add(&pieces, &functions[i].code, sizeof(struct iovec));
    }
    if (done < writer->records.size)
        FALLIBLE_PUSH(&pieces, struct iovec, writer->records.data + done,
                      writer->records.size - done);
    int failure = pieces.failed || !address_map_reserve(&writer->records_by_code, count)
                      ? ENOMEM
                      : dump_append(&writer->dump, FALLIBLE_ITEMS(&pieces, struct iovec),
                                    FALLIBLE_COUNT(&pieces, struct iovec));
    fallible_free(&pieces);
    for (size_t i = 0; i < count && !failure; i++)
        address_map_set(&writer->records_by_code, functions[i].address,
                        functions[i].records_offset);
    return failure;
}

static void empty_batch(struct writer *writer)
{
    struct fallible_buffer *piles[] = {&writer->records, &writer->functions, &writer->perf_map};
    for (size_t i = 0; i < sizeof piles / sizeof *piles; i++) {
        if (piles[i]->capacity > KEPT_BATCH_MEMORY)
            fallible_free(piles[i]);
        fallible_clear(piles[i]);
    }
    writer->code_bytes = 0;
    writer->tid = 0;
}

int writer_commit(struct writer *writer)
{
    bool whole = !writer->records.failed && !writer->functions.failed && !writer->perf_map.failed;
    int failure = whole ? write_batch(writer) : ENOMEM;
    if (!failure && writer->perf_map.size > 0)
        failure =
            dump_append_to_perf_map(&writer->dump, writer->perf_map.data, writer->perf_map.size);
    empty_batch(writer);
    return failure;
}

/* A function as it was announced. The dump is the only place that keeps it. */
struct announced {
    struct fallible_buffer bytes; /* its records */
    struct cursor lines, eh_frame;
    struct jitdump_load load;
    hone_jit_code code;
};

static int read_records(struct dump *dump, uint64_t offset, struct fallible_buffer *bytes)
{
    uint64_t end = offset;
    struct jitdump_record record;
    do {
        int failure = dump_read(dump, end, &record, sizeof record);
        if (failure || record.size < sizeof record)
            return failure ? failure : EIO;
        end += record.size;
    } while (record.type != JITDUMP_LOAD);
    return fallible_extend(bytes, end - offset) ? dump_read(dump, offset, bytes->data, bytes->size)
                                                : ENOMEM;
}

static bool split_records(struct announced *old)
{
    for (struct cursor all = cursor_make(old->bytes.data, old->bytes.size); cursor_left(&all);) {
        struct cursor header = all;
        uint32_t type = cursor_u32(&header);
        struct cursor in = cursor_slice(&all, cursor_u32(&header));
        if (type == JITDUMP_LINES) {
            cursor_bytes(&in, sizeof(struct jitdump_lines));
            old->lines = in;
        } else if (type == JITDUMP_UNWIND) {
            cursor_bytes(&in, sizeof(struct jitdump_unwind));
            old->eh_frame = cursor_slice(&in, cursor_left(&in));
        } else if (cursor_bytes(&in, sizeof old->load)) {
            memcpy(&old->load, in.data, sizeof old->load);
            old->code.name = cursor_string(&in);
            old->code.code_size = old->load.code_size;
            old->code.bytes = cursor_bytes(&in, old->load.code_size);
        }
    }
    return old->code.bytes != NULL;
}

/* Unwind tables hold the distance from the alias to the code, so a move record cannot carry them.
 */
static int announce_again(struct writer *writer, struct announced *old, uint64_t to)
{
    struct fallible_buffer lines = {0}, frames = {0};
    while (cursor_left(&old->lines)) {
        uint64_t offset = cursor_u64(&old->lines) - old->load.address;
        uint32_t line = cursor_u32(&old->lines);
        cursor_u32(&old->lines);
        const char *file = cursor_string(&old->lines);
        if (offset < old->load.code_size)
            FALLIBLE_PUSH(&lines, hone_jit_line, (uint32_t)offset, line, file);
    }
    bool parsed = unwind_parse(old->eh_frame.data, old->eh_frame.size,
                               old->load.address + align_up(old->load.code_size, 8), &frames);
    int failure = !parsed ? EIO : lines.failed || frames.failed ? ENOMEM : 0;
    if (!failure) {
        old->code.address = (const void *)to;
        old->code.lines = FALLIBLE_ITEMS(&lines, hone_jit_line);
        old->code.line_count = FALLIBLE_COUNT(&lines, hone_jit_line);
        struct function_rules rules =
            unwind_select(&frames, old->load.address, old->load.code_size);
        writer_add(writer, &old->code, &rules);
    }
    fallible_free(&lines);
    fallible_free(&frames);
    return failure;
}

int writer_move(struct writer *writer, uint64_t from, uint64_t to)
{
    uint64_t offset = address_map_get(&writer->records_by_code, from);
    if (!offset || from == to)
        return offset ? 0 : ENOENT;
    struct announced old = {0};
    int failure = address_map_reserve(&writer->records_by_code, 2)
                      ? read_records(&writer->dump, offset, &old.bytes)
                      : ENOMEM;
    if (!failure && !split_records(&old))
        failure = EIO;
    if (!failure && old.eh_frame.size > 0) {
        failure = announce_again(writer, &old, to);
    } else if (!failure) {
        add_move(writer, from, to, old.load.code_size, old.load.index);
        add_to_perf_map(writer, to, old.load.code_size, old.code.name);
    }
    if (!failure)
        failure = writer_commit(writer);
    if (!failure) {
        address_map_set(&writer->records_by_code, from, 0);
        if (old.eh_frame.size == 0)
            address_map_set(&writer->records_by_code, to, offset);
    }
    fallible_free(&old.bytes);
    return failure;
}

void writer_close(struct writer *writer)
{
    /* There is no close record: perf stops at one, and a killed process could not write it. */
    dump_close(&writer->dump);
    aliases_free(&writer->aliases);
    address_map_free(&writer->records_by_code);
    fallible_free(&writer->records);
    fallible_free(&writer->functions);
    fallible_free(&writer->perf_map);
}
