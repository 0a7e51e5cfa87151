/* The table goes into unused address space: a gap between two segments, or behind the last one.
 * Loaders and binary tools set these conditions:
 *
 * - Linux before 5.18, qemu-user and programs that read their own ELF header find the table at the
 *   header's address plus e_phoff. So the table's address minus its offset equals the first
 *   segment's. Behind the last segment, that costs as much padding in the file as .bss is long.
 * - GNU strip keeps the table only at the start of a segment, and writes it right behind the
 *   segment before. So that segment is padded up to the table.
 * - Every strip packs segments as tightly as their alignment allows, which must not move the table.
 * - Linux 4.17 to 5.3 refuses segments that share a page. So the table starts a page, and if the
 *   next segment begins on that page, it is extended downwards to hold the table. The table shares
 *   a page only as the last way to avoid much padding. */
#include "elf/header_table.h"

#include "base/memory.h"

/* Two for the table and its padding, and four for patchelf, which grows the table in place. */
enum { EXTRA_HEADERS = 6 };

enum { ACCEPTED_PADDING = 1 << 20 };

/* Each doubling of a segment's alignment costs a bit of address-space randomization. */
enum { ALIGNMENT_LIMIT = 2 << 20 };

struct search {
    const struct image *input;
    uint64_t base; /* the first segment's address minus its offset */
    uint64_t table_size;
    uint32_t page_size;
};

static uint32_t next_load(const struct image *input, uint32_t index)
{
    while (index < input->segment_count && input->segments[index].p_type != PT_LOAD)
        index++;
    return index;
}

/* Where a segment ends in the file once strip has packed it behind `offset`. */
static uint64_t packed_end(const Elf64_Phdr *segment, uint64_t offset)
{
    return offset + (segment->p_vaddr - offset) % MAXIMUM(segment->p_align, 1) + segment->p_filesz;
}

/* The sections from `address` on can move in the file only by a multiple of this. */
static uint64_t shift_unit(const struct search *s, uint64_t address)
{
    uint64_t unit = s->page_size;
    for (uint32_t i = 1; i < s->input->section_count; i++)
        if ((s->input->sections[i].sh_flags & SHF_ALLOC) &&
            s->input->sections[i].sh_addr >= address)
            unit = MAXIMUM(unit, s->input->sections[i].sh_addralign);
    return unit;
}

/* Shifts the segments behind the table out of its way in the file. False if that is impossible. */
static bool make_way(const struct search *s, struct header_table *table)
{
    const struct image *input = s->input;
    uint32_t index = next_load(input, table->previous_segment + 1);
    const Elf64_Phdr *next = &input->segments[index];
    uint64_t end = table->address + table->size, unit = shift_unit(s, next->p_vaddr);
    if (end > next->p_vaddr || next->p_offset < table->offset - table->padding)
        return false;
    for (uint32_t i = index; i < input->segment_count; i = next_load(input, i + 1))
        if (input->segments[i].p_offset < next->p_offset)
            return false;
    table->first_shifted = next->p_offset;
    if (align_up(end, s->page_size) <= next->p_vaddr) {
        table->shift = align_up(end - s->base - MINIMUM(end - s->base, next->p_offset), unit);
        return true;
    }
    uint64_t offset = next->p_vaddr - s->base;
    table->extended_segment = index;
    table->shift = offset - next->p_offset;
    return table->address % s->page_size == 0 && (next->p_flags & PF_R) &&
           offset >= next->p_offset && table->shift % unit == 0;
}

/* Tries the gap behind each read-only segment, as long as strip would not move that segment. */
static bool place_in_gap(const struct search *s, uint64_t alignment, struct header_table *table)
{
    const struct image *input = s->input;
    uint64_t end = 0;
    for (uint32_t i = next_load(input, 0); next_load(input, i + 1) < input->segment_count;
         i = next_load(input, i + 1)) {
        const Elf64_Phdr *segment = &input->segments[i];
        end = packed_end(segment, end);
        if (segment->p_memsz != segment->p_filesz || end != segment->p_offset + segment->p_filesz ||
            s->base + end != segment->p_vaddr + segment->p_filesz)
            return false;
        uint64_t address = align_up(s->base + end, alignment);
        *table = (struct header_table){address, address - s->base, s->table_size, i,
                                       .padding = address - s->base - end};
        if (!(segment->p_flags & PF_W) && make_way(s, table))
            return true;
    }
    return false;
}

/* A page of padding comes first. It is aligned to more than the file's unused bytes before it, so
 * strip cannot pack it lower. */
static struct header_table place_at_end(const struct search *s)
{
    const struct image *input = s->input;
    struct header_table table = {.size = s->table_size,
                                 .padding = s->page_size,
                                 .padding_alignment = s->page_size,
                                 .first_shifted = UINT64_MAX};
    uint64_t offset = input->end - s->base, lowest = 0;
    for (uint32_t i = next_load(input, 0); i < input->segment_count; i = next_load(input, i + 1)) {
        offset = MAXIMUM(offset, input->segments[i].p_offset + input->segments[i].p_filesz);
        lowest += input->segments[i].p_filesz;
        table.previous_segment = i;
    }
    table.address = align_up(s->base + offset, s->page_size) + table.padding;
    table.offset = table.address - s->base;
    while (lowest + table.padding_alignment <= table.offset - table.padding &&
           table.padding_alignment < ALIGNMENT_LIMIT &&
           s->base % (2 * table.padding_alignment) == 0)
        table.padding_alignment *= 2;
    return table;
}

/* lld puts the code a page lower in the file than in memory, so Linux cannot map it with huge
 * pages. With the table at the end, the file has room to move it up. */
static void shift_large_code(const struct search *s, struct header_table *table)
{
    const struct image *input = s->input;
    const Elf64_Phdr *code = image_segment_at(input, input->code_start);
    if (!code || code->p_filesz < 2 * HUGE_PAGE_SIZE || code->p_offset == 0)
        return;
    uint64_t shift = (code->p_vaddr - code->p_offset) % HUGE_PAGE_SIZE;
    for (uint32_t i = next_load(input, 0); i < input->segment_count; i = next_load(input, i + 1)) {
        const Elf64_Phdr *segment = &input->segments[i];
        uint64_t end = segment->p_offset + segment->p_filesz;
        if (segment < code ? end > code->p_offset
                           : segment->p_offset < code->p_offset ||
                                 end + shift > table->offset - table->padding)
            return;
    }
    if (shift && shift % shift_unit(s, code->p_vaddr) == 0) {
        table->first_shifted = code->p_offset;
        table->shift = shift;
    }
}

struct header_table place_header_table(const struct image *input, uint32_t header_count,
                                       uint32_t page_size)
{
    const Elf64_Phdr *first = image_segment(input, PT_LOAD);
    struct search s = {input, first->p_vaddr - first->p_offset,
                       (header_count + EXTRA_HEADERS) * sizeof(Elf64_Phdr), page_size};
    struct header_table in_gap, at_end = place_at_end(&s);
    if (place_in_gap(&s, page_size, &in_gap) || (at_end.padding_alignment > ACCEPTED_PADDING &&
                                                 place_in_gap(&s, _Alignof(Elf64_Phdr), &in_gap)))
        return in_gap;
    shift_large_code(&s, &at_end);
    return at_end;
}
