#include "origins/crash_log.h"

#include "base/sort.h"
#include "base/text.h"
#include "elf/sections.h"
#include "origins/log_line.h"

#include <inttypes.h>

/* Longer lines pass through, and longer backtraces are mapped in parts. */
enum { LINE_LIMIT = 64 << 10, HELD_LIMIT = 1024 };
enum { PAGE = 4096, VOTER_LIMIT = 32, LEAST_VOTES = 3, CODE_BYTES = 12 };

#define UNKNOWN UINT64_MAX

static bool span_equals(struct text_span span, const char *text)
{
    return strlen(text) == span.size && memcmp(span.start, text, span.size) == 0;
}

/* app.fast is often installed as app, and libz.so.1.2 is loaded as libz.so.1. Taking the original's
 * log for the output's does no harm, as its addresses stand for themselves. */
static bool is_same_module(struct text_span module, const char *name)
{
    size_t size = MINIMUM(module.size, strlen(name));
    const char *rest = size < module.size ? module.start + size : name + size;
    return memcmp(module.start, name, size) == 0 && (*rest == '.' || span_equals(module, name));
}

static bool names_the_file(const struct crash_log *log, const struct log_line *line)
{
    const struct image *image = log->origins->image;
    struct cursor note = image_build_id(image);
    struct build_id id = build_id_make(note.data, note.size);
    if (line->build_id.size && id.size)
        return span_equals(line->build_id, build_id_text(&id).text);
    if (log->settings.name)
        return span_equals(line->module, basename(log->settings.name));
    const Elf64_Dyn *soname = image_dynamic(image, DT_SONAME);
    return is_same_module(line->module, basename(image->path)) ||
           (soname && soname->d_un.d_val < image->dynsym.names_size &&
            is_same_module(line->module, image->dynsym.names + soname->d_un.d_val));
}

/* The table that dladdr reads, in which the copies have symbols too. */
static struct symbol_table exported_symbols(const struct image *image)
{
    struct symbol_table table = image->dynsym;
    struct cursor extended = image_section_bytes(image, image_section(image, SECTION_SYMBOLS));
    if (extended.size && (uintptr_t)extended.data % _Alignof(Elf64_Sym) == 0) {
        table.symbols = (const Elf64_Sym *)extended.data;
        table.count = extended.size / sizeof(Elf64_Sym);
    }
    return table;
}

/* The original and each part of its copy have the same name. The place in the page tells them
 * apart. */
static uint64_t address_from_symbol(const struct crash_log *log, const struct log_line *line)
{
    const struct image *image = log->origins->image;
    struct symbol_table table = exported_symbols(image);
    uint64_t found = UNKNOWN;
    for (size_t i = 1; i < table.count; i++) {
        const Elf64_Sym *symbol = &table.symbols[i];
        uint64_t address = symbol->st_value + line->offset.value;
        if (symbol->st_shndx != SHN_UNDEF && (line->absolute.value - address) % PAGE == 0 &&
            line->offset.value <= symbol->st_size &&
            span_equals(line->symbol, symbol_name(&table, symbol)))
            found = address;
    }
    return found;
}

/* From the symbol of that name in the original, or UNKNOWN. */
static uint64_t offset_from_symbol(const struct image *image, struct text_span name,
                                   uint64_t address)
{
    for (size_t i = 1; i < image->dynsym.count; i++) {
        const Elf64_Sym *symbol = &image->dynsym.symbols[i];
        if (address - symbol->st_value <= symbol->st_size &&
            span_equals(name, symbol_name(&image->dynsym, symbol)))
            return address - symbol->st_value;
    }
    return UNKNOWN;
}

static bool has_bytes(const struct image *image, uint64_t address, const uint8_t *bytes,
                      size_t size)
{
    struct cursor code = image_bytes_at(image, address);
    return !code.failed && memcmp(code.data, bytes, MINIMUM(size, code.size)) == 0;
}

/* The kernel gives the bounds of the mapping, which fit each segment of code that has its size.
 * Sets up to two addresses, the last segment's first. `next` is the following line, or "". */
static void addresses_in_mapping(const struct crash_log *log, const struct log_line *line,
                                 const char *next, uint64_t addresses[2])
{
    const struct image *image = log->origins->image;
    uint8_t code[CODE_BYTES];
    size_t code_size = parse_code_line(next, code, sizeof code), count = 0;
    uint64_t distance = line->absolute.value - log->mapping_start;
    for (uint32_t i = image->segment_count; i-- > 0 && count < 2 && distance < log->mapping_size;) {
        const Elf64_Phdr *segment = &image->segments[i];
        for (uint64_t page = PAGE; segment->p_type == PT_LOAD && page <= 16 * PAGE; page *= 4) {
            uint64_t start = segment->p_vaddr / page * page, address = start + distance;
            bool fits = line->offset.text.size
                            ? line->offset.value - segment->p_offset == address - segment->p_vaddr
                            : align_up(segment->p_vaddr + segment->p_filesz, page) - start ==
                                  log->mapping_size;
            if (fits && is_code_address(log->origins, address) &&
                may_start_instruction(log->origins, address) &&
                has_bytes(image, address, code, code_size)) {
                addresses[count++] = address;
                break;
            }
        }
    }
}

static void add_frame(struct buffer *out, const struct source_frame *frame, bool is_first)
{
    buffer_text(out, is_first ? " " : ", inlined in ");
    buffer_symbol(out, *frame->function ? frame->function : "??");
    if (*frame->file) {
        buffer_text(out, " at ");
        buffer_printable(out, frame->file);
        buffer_printf(out, ":%" PRIu32, frame->line);
    }
}

static void find_frames(struct symbolizer *symbolizer, uint64_t address,
                        source_frame_vector *frames)
{
    if (!symbolizer || symbolizer_frames(symbolizer, address, frames) > 0)
        return;
    const struct code_symbol *symbol = symbolizer_symbol(symbolizer, address);
    struct source_frame frame = {.file = ""};
    if (symbolizer_line(symbolizer, address, &frame) || symbol) {
        frame.function = symbol ? symbol->name : "";
        VECTOR_PUSH(frames, frame);
    }
}

/* Without DWARF for the copy, the map still tells the callee from the caller. */
static void add_place(const struct crash_log *log, const char *lead, uint64_t address,
                      struct origin origin, bool is_return, struct buffer *out)
{
    source_frame_vector frames = {0};
    struct symbolizer *own = log->settings.own_symbols,
                      *original = log->settings.original_symbols ?: own;
    if (own && original == own)
        symbolizer_frames(own, address - is_return, &frames);
    if (frames.count == 0) {
        find_frames(original, origin.address - is_return, &frames);
        if (origin.inlined_at && frames.count > 0)
            find_frames(original, origin.inlined_at, &frames);
    }
    if (frames.count > 0)
        buffer_text(out, lead);
    for (size_t i = 0; i < frames.count; i++)
        add_frame(out, &frames.items[i], i == 0);
    VECTOR_FREE(&frames);
}

/* Copies the text from `*done` up to the field, and then the value, padded as the field was. */
static void replace_field(const char **done, struct hex_field field, uint64_t value,
                          struct buffer *out)
{
    if (field.text.size == 0 || field.text.start < *done || value == UNKNOWN)
        return;
    buffer_bytes(out, *done, (size_t)(field.text.start - *done));
    buffer_printf(out, "%0*" PRIx64, *field.text.start == '0' ? (int)field.text.size : 1, value);
    *done = field.text.start + field.text.size;
}

static bool is_return_address(const struct crash_log *log, const struct log_line *line,
                              uint64_t address)
{
    return !line->is_innermost && line->kind != LINE_SANITIZER &&
           follows_call(log->origins, address);
}

/* The line's offset as the original would have it. */
static uint64_t original_offset(const struct crash_log *log, const struct log_line *line,
                                uint64_t original)
{
    const struct image *image = log->origins->image;
    if (line->symbol.size)
        return offset_from_symbol(image, line->symbol, original);
    const Elf64_Phdr *segment = image_segment_at(image, original);
    return line->kind != LINE_KERNEL ? original
           : segment                 ? original - segment->p_vaddr + segment->p_offset
                                     : UNKNOWN;
}

/* The kernel's line names the mapping too, so that the distance into it stays right. */
static void replace_mapping(const struct crash_log *log, const struct log_line *line,
                            const char **done, uint64_t bias, uint64_t original, struct buffer *out)
{
    const Elf64_Phdr *segment = image_segment_at(log->origins->image, original);
    if (line->kind != LINE_KERNEL || !segment)
        return;
    uint64_t start = segment->p_vaddr / PAGE * PAGE;
    replace_field(done, line->mapping_start, bias + start, out);
    replace_field(done, line->mapping_size,
                  align_up(segment->p_vaddr + segment->p_filesz, PAGE) - start, out);
}

/* `addresses` are in the file: the likeliest, and another that fits as well. */
static void write_line(struct crash_log *log, const char *text, const struct log_line *line,
                       const uint64_t addresses[2], struct buffer *out)
{
    uint64_t address = addresses[0];
    bool is_return = is_return_address(log, line, address);
    struct origin origin = is_return ? origin_of_return_address(log->origins, address)
                                     : origin_of_address(log->origins, address);
    if (!origin.is_known || !is_code_address(log->origins, address - is_return)) {
        buffer_text(out, text);
        return;
    }
    const char *done = text, *end = text + strlen(text);
    while (end > text && (end[-1] == '\n' || end[-1] == '\r'))
        end--;
    uint64_t bias = line->absolute.value - address;
    if (line->kind == LINE_GLIBC)
        replace_field(&done, line->offset, original_offset(log, line, origin.address), out);
    replace_field(&done, line->absolute, bias + origin.address, out);
    replace_field(&done, line->offset, original_offset(log, line, origin.address), out);
    if (origin.address != address)
        replace_mapping(log, line, &done, bias, origin.address, out);
    buffer_bytes(out, done, (size_t)(end - done));
    add_place(log, " ->", address, origin, is_return, out);
    if (addresses[1] != UNKNOWN) {
        buffer_printf(out, "; or else 0x%" PRIx64 " in the file", addresses[1]);
        add_place(log, ",", addresses[1], origin_of_address(log->origins, addresses[1]), false,
                  out);
    }
    buffer_text(out, end);
    log->mapped_lines++;
}

/* The address in the file that the line alone gives, or UNKNOWN. */
static uint64_t stated_address(const struct crash_log *log, const struct log_line *line)
{
    if ((line->kind != LINE_GLIBC && line->kind != LINE_SANITIZER) || !names_the_file(log, line))
        return UNKNOWN;
    return line->symbol.size        ? address_from_symbol(log, line)
           : line->offset.text.size ? line->offset.value
                                    : line->absolute.value;
}

/* Sanitizers print an address inside the call. */
static bool is_at_call(const struct origins *origins, uint64_t address)
{
    return follows_call(origins, address) || follows_call(origins, address + 1) ||
           (origins->arch->insn_alignment > 1 &&
            follows_call(origins, address + origins->arch->insn_alignment));
}

/* How many of the addresses are at calls if the file is loaded with this bias. It is 0 if more than
 * one, which may be the fault itself, would lie elsewhere in the file. */
static size_t count_votes(const struct origins *origins, const u64_vector *voters, uint64_t bias)
{
    size_t votes = 0, misses = 0;
    for (size_t i = 0; i < voters->count && misses < 2; i++) {
        uint64_t address = voters->items[i] - bias;
        if (address < origins->image->end)
            *(is_at_call(origins, address) ? &votes : &misses) += 1;
    }
    return misses < 2 ? votes : 0;
}

/* A backtrace that names no file may still fit only one load address. */
static uint64_t infer_bias(const struct origins *origins, const u64_vector *voters)
{
    const struct image *image = origins->image;
    uint64_t best = UNKNOWN;
    size_t most = 0, second = 0;
    for (size_t i = 0; i < voters->count; i++) {
        for (uint64_t address = image->code_start / PAGE * PAGE + voters->items[i] % PAGE;
             address < image->code_end; address += PAGE) {
            uint64_t bias = voters->items[i] - address;
            size_t votes = bias != best && is_at_call(origins, address)
                               ? count_votes(origins, voters, bias)
                               : 0;
            second = MAXIMUM(second, MINIMUM(votes, most));
            best = votes > most ? bias : best;
            most = MAXIMUM(most, votes);
        }
    }
    return most >= LEAST_VOTES && most > second + 1 ? best : UNKNOWN;
}

static uint64_t bias_of_held_lines(const struct crash_log *log)
{
    if (!image_is_relocatable(log->origins->image))
        return 0;
    if (log->settings.has_base)
        return log->settings.base;
    u64_vector voters = {0};
    uint64_t bias = UNKNOWN;
    for (size_t i = 0; i < log->held.count && bias == UNKNOWN; i++) {
        struct log_line line = parse_log_line(log->held.items[i]);
        uint64_t address = stated_address(log, &line);
        if (address != UNKNOWN && line.absolute.text.size)
            bias = line.absolute.value - address;
        if (line.kind == LINE_NUMBERED && voters.count < VOTER_LIMIT) {
            VECTOR_PUSH(&voters, line.absolute.value);
            sort_unique(&voters);
        }
    }
    bias = bias == UNKNOWN ? infer_bias(log->origins, &voters) : bias;
    VECTOR_FREE(&voters);
    return bias;
}

static void map_line(struct crash_log *log, const char *text, const char *next, uint64_t bias,
                     struct buffer *out)
{
    struct log_line line = parse_log_line(text);
    uint64_t addresses[2] = {stated_address(log, &line), UNKNOWN};
    if (line.kind == LINE_KERNEL) {
        log->mapping_start = line.mapping_start.value;
        log->mapping_size = names_the_file(log, &line) ? line.mapping_size.value : 0;
    }
    bool is_in_mapping = (line.kind == LINE_KERNEL || line.kind == LINE_REGISTER) &&
                         line.absolute.text.size && log->mapping_size;
    if ((is_in_mapping || line.kind == LINE_NUMBERED) && bias != UNKNOWN)
        addresses[0] = line.absolute.value - bias;
    else if (is_in_mapping)
        addresses_in_mapping(log, &line, next, addresses);
    if (addresses[0] == UNKNOWN)
        buffer_text(out, text);
    else
        write_line(log, text, &line, addresses, out);
}

static void release_lines(struct crash_log *log, const char *next, struct buffer *out)
{
    uint64_t bias = log->held.count ? bias_of_held_lines(log) : UNKNOWN;
    for (size_t i = 0; i < log->held.count; i++)
        map_line(log, log->held.items[i], i + 1 < log->held.count ? log->held.items[i + 1] : next,
                 bias, out);
    string_vector_free(&log->held);
}

/* A numbered frame waits for the rest of its backtrace, with the indented lines between the frames.
 * A kernel's line waits for the next. */
static void take_line(struct crash_log *log, struct buffer *out)
{
    struct buffer *partial = &log->partial;
    size_t size = partial->size;
    buffer_u8(partial, 0);
    partial->size = 0;
    const char *text = (const char *)partial->data;
    bool is_text = strlen(text) == size && size <= LINE_LIMIT;
    struct log_line line = is_text ? parse_log_line(text) : (struct log_line){.kind = LINE_OTHER};
    bool is_frame = line.kind == LINE_NUMBERED || line.kind == LINE_SANITIZER;
    bool continues = is_text && log->held.count > 0 && log->held.count < HELD_LIMIT &&
                     (is_frame ? !line.is_innermost : strstr(text, "    ") != NULL);
    if (!continues)
        release_lines(log, text, out);
    if (line.kind == LINE_OTHER && !continues) {
        buffer_bytes(out, text, size);
        return;
    }
    VECTOR_PUSH(&log->held, copy_string(text));
    if (line.kind == LINE_GLIBC)
        release_lines(log, "", out);
}

void crash_log_add(struct crash_log *log, const char *bytes, size_t size, struct buffer *out)
{
    for (const char *end = bytes + size; bytes < end;) {
        const char *newline = memchr(bytes, '\n', (size_t)(end - bytes));
        const char *stop = newline ? newline + 1 : end;
        buffer_bytes(&log->partial, bytes, (size_t)(stop - bytes));
        if (newline || log->partial.size > LINE_LIMIT)
            take_line(log, out);
        bytes = stop;
    }
}

void crash_log_finish(struct crash_log *log, struct buffer *out)
{
    take_line(log, out);
    release_lines(log, "", out);
    buffer_free(&log->partial);
}
