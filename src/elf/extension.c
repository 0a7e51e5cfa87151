#include "elf/extension.h"

#include "elf/dynamic_symbols.h"
#include "elf/sections.h"

#include <assert.h>
#include <xxhash.h>

enum { BUILD_ID_SIZE = 20, NOTE_HEAD_SIZE = 16 };
enum { PADDING_LIMIT = 256 << 10, DEBUGGED_PADDING_LIMIT = 16 << 20 };

static uint8_t *extension_grow(struct extension *ext, uint64_t alignment, uint64_t size)
{
    uint64_t start = align_up(ext->size, MAXIMUM(alignment, 1));
    if (start + size > ext->capacity) {
        size_t capacity = align_up(start + size + ext->size / 8, HUGE_PAGE_SIZE);
        ext->data = spill_grow(ext->spill, ext->data, ext->capacity, capacity);
        ext->capacity = capacity;
    }
    ext->size = start + size;
    return ext->data + start;
}

/* A tool may remove section headers only from the ELF header. The table then still ends the file,
 * with the header of a string table that lies before it. */
static bool ends_with_abandoned_sections(const struct image *input, uint64_t loaded_end)
{
    Elf64_Shdr last;
    if (image_has_section_headers(input) || input->size - loaded_end < sizeof last)
        return false;
    memcpy(&last, input->data + input->size - sizeof last, sizeof last);
    return last.sh_type == SHT_STRTAB && last.sh_offset >= loaded_end &&
           range_fits(last.sh_offset, last.sh_size, input->size);
}

/* Self-extracting programs find such data by its offset, which would change. */
static bool check_nothing_is_appended(const struct image *input, uint64_t end, struct error *err)
{
    if (ends_with_abandoned_sections(input, end))
        return true;
    if (image_has_section_headers(input))
        end = MAXIMUM(end, input->header->e_shoff + input->section_count * sizeof(Elf64_Shdr));
    for (uint32_t i = 1; i < input->section_count; i++)
        if (image_section_bytes(input, &input->sections[i]).size)
            end = MAXIMUM(end, input->sections[i].sh_offset + input->sections[i].sh_size);
    for (uint64_t at = end; at < input->size; at++)
        if (input->data[at])
            return FAIL(err, input->path,
                        "rewrite the binary first, and append the data afterwards",
                        "it has %zu bytes appended that its ELF headers do not describe",
                        input->size - (size_t)end);
    return true;
}

/* Returns the end of the loaded bytes in the input file. */
static uint64_t copy_segments(struct extension *ext)
{
    const struct image *input = ext->input;
    const struct header_table *table = &ext->header_table;
    uint64_t input_end = input->header->e_phoff + input->segment_count * sizeof(Elf64_Phdr);
    extension_grow(ext, 1, table->offset + table->size);
    for (uint32_t i = 0; i < input->segment_count; i++) {
        Elf64_Phdr segment = input->segments[i];
        uint64_t offset = segment.p_offset;
        segment.p_offset = shifted_offset(table, offset);
        if (segment.p_type == PT_LOAD && segment.p_offset != offset)
            segment.p_align = MINIMUM(segment.p_align, table->shift & -table->shift);
        if (segment.p_type == PT_LOAD && segment.p_filesz) {
            uint64_t end = segment.p_offset + segment.p_filesz;
            extension_grow(ext, 1, end - MINIMUM(end, ext->size));
            spill_copy(ext->spill, ext->data + segment.p_offset, input->data + offset,
                       segment.p_filesz);
            input_end = MAXIMUM(input_end, offset + segment.p_filesz);
        }
        VECTOR_PUSH(&ext->segments, segment);
    }
    memcpy(ext->data, input->header, sizeof(Elf64_Ehdr));
    return input_end;
}

static void insert_segment(struct extension *ext, size_t place, Elf64_Phdr segment)
{
    VECTOR_RESERVE(&ext->segments, ext->segments.count + 1);
    Elf64_Phdr *at = &ext->segments.items[place];
    memmove(at + 1, at, (ext->segments.count++ - place) * sizeof *at);
    *at = segment;
}

/* A section keeps bytes in the file that strip would otherwise drop. */
static void add_filler_section(struct extension *ext, const char *name, uint32_t type,
                               uint64_t address, uint64_t size)
{
    const struct header_table *table = &ext->header_table;
    VECTOR_PUSH(
        &ext->sections,
        (struct output_section){.name = name,
                                .header = {.sh_type = type,
                                           .sh_flags = SHF_ALLOC,
                                           .sh_addr = address,
                                           .sh_offset = address - (table->address - table->offset),
                                           .sh_size = size,
                                           .sh_addralign = 1},
                                .is_dropped = size == 0});
}

static Elf64_Phdr make_load(uint32_t flags, uint64_t offset, uint64_t address, uint64_t size,
                            uint64_t alignment)
{
    return (Elf64_Phdr){PT_LOAD, flags, offset, address, address, size, size, alignment};
}

static void load_header_table(struct extension *ext)
{
    const struct header_table *table = &ext->header_table;
    size_t previous = table->previous_segment;
    add_filler_section(ext, SECTION_PADDING, SHT_PROGBITS, table->address - table->padding,
                       table->padding);
    if (table->padding_alignment) {
        insert_segment(ext, ++previous,
                       make_load(PF_R, table->offset - table->padding,
                                 table->address - table->padding, table->padding,
                                 table->padding_alignment));
    } else {
        ext->segments.items[previous].p_filesz += table->padding;
        ext->segments.items[previous].p_memsz += table->padding;
    }
    if (table->extended_segment) {
        Elf64_Phdr *next = &ext->segments.items[table->extended_segment];
        next->p_filesz += next->p_vaddr - table->address;
        next->p_memsz += next->p_vaddr - table->address;
        next->p_vaddr = next->p_paddr = table->address;
        next->p_offset = table->offset;
    } else {
        /* On a shared page, the later segment's permissions hold for both. */
        uint32_t flags =
            table->address % ext->page_size ? ext->segments.items[previous].p_flags : 0;
        insert_segment(
            ext, previous + 1,
            make_load(flags | PF_R, table->offset, table->address, table->size, ext->page_size));
    }
    ext->next_address = MAXIMUM(ext->input->end, table->address + table->size);
}

/* NULL if there is none. */
static const struct output_section *find_text(const struct extension *ext)
{
    const struct output_section *text = find_section(&ext->sections, ".text");
    return text && section_is_code(&text->header) ? text : NULL;
}

static uint64_t file_bias(const struct output_section *section)
{
    return section->header.sh_addr - section->header.sh_offset;
}

bool extension_begin(struct extension *ext, const struct image *input, uint32_t page_size,
                     uint32_t segment_count, struct spill *spill, struct error *err)
{
    *ext = (struct extension){.input = input, .spill = spill, .page_size = page_size};
    uint32_t header_count = input->segment_count + segment_count +
                            !image_segment(input, PT_GNU_EH_FRAME) + !image_build_id(input).size;
    ext->header_table = place_header_table(input, header_count, page_size);
    uint64_t loaded_size = copy_segments(ext);
    for (uint32_t i = 0; i < input->section_count; i++) {
        struct output_section section = {input->sections[i],
                                         image_section_name(input, &input->sections[i]), i,
                                         .is_dropped = is_for_the_linker(&input->sections[i])};
        section.header.sh_offset = shifted_offset(&ext->header_table, section.header.sh_offset);
        VECTOR_PUSH(&ext->sections, section);
    }
    load_header_table(ext);
    /* So that match_offset_of_text finds its offset free. */
    uint64_t lowest = find_text(ext) ? ext->size + file_bias(find_text(ext)) : 0;
    if (lowest - ext->next_address <= PADDING_LIMIT)
        ext->next_address = lowest;
    return check_nothing_is_appended(input, loaded_size, err);
}

static uint32_t permissions_for(uint64_t flags)
{
    return PF_R | (flags & SHF_WRITE ? PF_W : 0) | (flags & SHF_EXECINSTR ? PF_X : 0);
}

static bool starts_segment(const struct extension *ext, uint64_t flags)
{
    return !ext->last_new_load ||
           ext->segments.items[ext->last_new_load].p_flags != permissions_for(flags);
}

uint64_t extension_next_address(const struct extension *ext, uint64_t flags, uint64_t alignment)
{
    uint64_t address = ext->next_address;
    return align_up(starts_segment(ext, flags) ? align_up(address, ext->page_size) : address,
                    MAXIMUM(alignment, 1));
}

/* perf takes all code to lie as far from its address in the file as .text does. For the new code,
 * that needs as much padding as .bss is long. With more than is accepted, an empty section of that
 * name tells perf the new code's distance instead, and it finds no lines for the original's. */
static void match_offset_of_text(struct extension *ext, uint64_t address, uint64_t alignment)
{
    const struct output_section *text = find_text(ext);
    if (!text)
        return;
    uint64_t offset = address - file_bias(text);
    bool is_debugged = ext->debug.input || image_has_dwarf(ext->input);
    uint64_t accepted = MAXIMUM(is_debugged ? DEBUGGED_PADDING_LIMIT : PADDING_LIMIT,
                                image_loaded_size(ext->input) / 8);
    if (offset % alignment == 0 && offset >= ext->size && offset - ext->size <= accepted) {
        extension_grow(ext, 1, offset - ext->size);
        return;
    }
    ext->old_text = (uint32_t)(text - ext->sections.items);
    ext->empty_text = (uint32_t)ext->sections.count;
    VECTOR_PUSH(&ext->sections,
                (struct output_section){.name = ".text",
                                        .header = {.sh_type = SHT_PROGBITS,
                                                   .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                                   .sh_addr = address,
                                                   .sh_offset = ext->size,
                                                   .sh_addralign = 1}});
}

static void start_segment(struct extension *ext, uint64_t address, uint64_t flags,
                          uint64_t alignment)
{
    alignment = flags & SHF_WRITE ? ext->page_size : MAXIMUM(alignment, ext->page_size);
    extension_grow(ext, alignment, 0);
    if (flags & SHF_EXECINSTR)
        match_offset_of_text(ext, address, alignment);
    size_t place = ext->segments.count;
    while (ext->segments.items[place - 1].p_type != PT_LOAD)
        place--;
    insert_segment(ext, place, make_load(permissions_for(flags), ext->size, address, 0, alignment));
    ext->last_new_load = place;
}

static void assign_address(struct extension *ext, Elf64_Shdr *header)
{
    header->sh_addr = extension_next_address(ext, header->sh_flags, header->sh_addralign);
    if (starts_segment(ext, header->sh_flags))
        start_segment(ext, header->sh_addr, header->sh_flags, header->sh_addralign);
    Elf64_Phdr *segment = &ext->segments.items[ext->last_new_load];
    ext->next_address = header->sh_addr + header->sh_size;
    segment->p_memsz = ext->next_address - segment->p_vaddr;
    header->sh_offset = segment->p_offset + header->sh_addr - segment->p_vaddr;
    if (header->sh_type != SHT_NOBITS) {
        extension_grow(ext, 1, segment->p_memsz - segment->p_filesz);
        segment->p_filesz = segment->p_memsz;
    }
}

static void point_segment_at(struct extension *ext, uint32_t type, const Elf64_Shdr *section)
{
    Elf64_Phdr segment = {type,
                          PF_R,
                          section->sh_offset,
                          section->sh_addr,
                          section->sh_addr,
                          section->sh_size,
                          section->sh_size,
                          4};
    for (size_t i = 0; type != PT_NOTE && i < ext->segments.count; i++) {
        if (ext->segments.items[i].p_type == type) {
            ext->segments.items[i] = segment;
            return;
        }
    }
    VECTOR_PUSH(&ext->segments, segment);
}

uint64_t extension_add(struct extension *ext, const char *name, uint64_t flags, uint64_t alignment,
                       uint64_t size)
{
    bool is_unwind_index = strcmp(name, ".eh_frame_hdr") == 0;
    struct output_section *old = find_section(&ext->sections, name);
    if (old) {
        old->name = is_unwind_index ? ".hone.old_frame_index" : ".hone.old_frames";
        old->header.sh_type = SHT_PROGBITS;
    }
    bool takes_no_room = (flags & SHF_WRITE) && !starts_segment(ext, flags);
    struct output_section section = {
        .name = name,
        .header = {.sh_type = takes_no_room ? SHT_NOBITS : SHT_PROGBITS,
                   .sh_flags = flags | SHF_ALLOC,
                   .sh_size = size,
                   .sh_addralign = alignment}};
    assign_address(ext, &section.header);
    VECTOR_PUSH(&ext->sections, section);
    if (is_unwind_index)
        point_segment_at(ext, PT_GNU_EH_FRAME, &section.header);
    return section.header.sh_addr;
}

uint8_t *extension_bytes(const struct extension *ext, uint64_t address)
{
    for (size_t i = ext->segments.count; i-- > 0;) {
        const Elf64_Phdr *segment = &ext->segments.items[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return ext->data + segment->p_offset + (address - segment->p_vaddr);
    }
    assert(false && "the address is in the file");
    return NULL;
}

bool extension_set_dynamic(struct extension *ext, int64_t tag, uint64_t value)
{
    const struct image *input = ext->input;
    if (!input->dynamic)
        return false;
    Elf64_Dyn *entries = (Elf64_Dyn *)extension_input_bytes(
        ext, (uint64_t)((const uint8_t *)input->dynamic - input->data));
    /* Failing a spare entry, one of those that loaders do without. */
    const int64_t candidates[] = {tag, DT_NULL, DT_RELACOUNT, DT_SYMENT};
    for (size_t k = 0; k < COUNT_OF(candidates); k++) {
        size_t i = 0;
        while (entries[i].d_tag != candidates[k] && entries[i].d_tag != DT_NULL)
            i++;
        if (entries[i].d_tag != candidates[k] || i + 1 == input->dynamic_count)
            continue;
        if (candidates[k] == DT_NULL)
            entries[i + 1] = entries[i];
        entries[i] = (Elf64_Dyn){tag, {value}};
        return true;
    }
    return false;
}

static void add_build_id_note(struct extension *ext)
{
    uint8_t *note = extension_bytes(
        ext, extension_add(ext, ".note.gnu.build-id", 0, 4, NOTE_HEAD_SIZE + BUILD_ID_SIZE));
    const uint32_t head[] = {4, BUILD_ID_SIZE, NT_GNU_BUILD_ID};
    memcpy(note, head, sizeof head);
    memcpy(note + sizeof head, "GNU", 4);
    VECTOR_LAST(&ext->sections).header.sh_type = SHT_NOTE;
    point_segment_at(ext, PT_NOTE, &VECTOR_LAST(&ext->sections).header);
}

/* The empty .text has to come before the real one. It changes places with a table that no symbol
 * lies in, so that .dynsym stays as it is. */
static void put_empty_text_first(const struct extension *ext, uint32_t *new_index)
{
    uint32_t other = ext->old_text;
    for (uint32_t i = 1; i < ext->old_text; i++) {
        const Elf64_Shdr *header = &ext->sections.items[i].header;
        if ((header->sh_flags & SHF_ALLOC) &&
            (header->sh_type == SHT_RELA || header->sh_type == SHT_GNU_HASH ||
             header->sh_type == SHT_HASH))
            other = i;
    }
    uint32_t last = new_index[ext->empty_text];
    new_index[ext->empty_text] = new_index[other];
    new_index[other] = last;
}

/* Returns the new index of each section. The input's keep their order, so that .dynsym stays as it
 * is unless one of them is dropped. */
static uint32_t *number_sections(const struct extension *ext, uint32_t *count)
{
    uint32_t *new_index = ALLOCATE(uint32_t, ext->sections.count);
    *count = 1;
    for (unsigned is_loaded = 2; is_loaded-- > 0;)
        for (uint32_t i = 1; i < ext->sections.count; i++)
            if (!ext->sections.items[i].is_dropped &&
                ((ext->sections.items[i].header.sh_flags & SHF_ALLOC) != 0) == is_loaded)
                new_index[i] = (*count)++;
    if (ext->empty_text)
        put_empty_text_first(ext, new_index);
    return new_index;
}

static void name_sections(struct extension *ext)
{
    struct buffer names = {0};
    buffer_u8(&names, 0);
    for (size_t i = 1; i < ext->sections.count; i++) {
        ext->sections.items[i].header.sh_name = (uint32_t)names.size;
        if (!ext->sections.items[i].is_dropped)
            buffer_string(&names, ext->sections.items[i].name);
    }
    extension_put(ext, ".shstrtab", &names);
}

static void write_unloaded_section(struct extension *ext, struct output_section *section)
{
    struct cursor content = cursor_make(section->content.data, section->content.size);
    if (!content.data)
        content = image_section_bytes(ext->input, &ext->input->sections[section->input_index]);
    uint8_t *place =
        extension_grow(ext, MINIMUM(section->header.sh_addralign, ext->page_size), content.size);
    section->header.sh_offset = (uint64_t)(place - ext->data);
    if (!content.data)
        return;
    spill_copy(ext->spill, place, content.data, content.size);
    section->header.sh_size = content.size;
    buffer_free(&section->content);
}

static void write_headers(struct extension *ext, const uint32_t *new_index, uint32_t count)
{
    Elf64_Shdr *table = (Elf64_Shdr *)extension_grow(ext, 8, count * sizeof *table);
    for (size_t i = 1; i < ext->sections.count; i++) {
        if (ext->sections.items[i].is_dropped)
            continue;
        Elf64_Shdr *header = &table[new_index[i]];
        *header = ext->sections.items[i].header;
        header->sh_link = new_index[header->sh_link];
        if ((header->sh_type == SHT_RELA || (header->sh_flags & SHF_INFO_LINK)) &&
            header->sh_info < ext->sections.count)
            header->sh_info = new_index[header->sh_info];
    }
    assert(ext->segments.count * sizeof(Elf64_Phdr) < ext->header_table.size);
    Elf64_Ehdr *header = (Elf64_Ehdr *)ext->data;
    header->e_shoff = (uint64_t)((uint8_t *)table - ext->data);
    header->e_shnum = (uint16_t)count;
    header->e_shstrndx =
        (uint16_t)new_index[find_section(&ext->sections, ".shstrtab") - ext->sections.items];
    header->e_shentsize = sizeof *table;
    header->e_phoff = ext->header_table.offset;
    header->e_phnum = (uint16_t)ext->segments.count;
    size_t size = ext->segments.count * sizeof(Elf64_Phdr);
    for (Elf64_Phdr *segment = ext->segments.items;
         segment < ext->segments.items + ext->segments.count; segment++) {
        if (segment->p_type == PT_PHDR) {
            segment->p_offset = header->e_phoff;
            segment->p_vaddr = segment->p_paddr = ext->header_table.address;
            segment->p_filesz = segment->p_memsz = size;
        }
    }
    memcpy(ext->data + header->e_phoff, ext->segments.items, size);
}

/* eu-strip zeroes what no section covers, and GNU strip allows no section over the table, except
 * one of the type that it ignores. GNU strip also misplaces a segment that has no section. */
static void cover_header_table(struct extension *ext)
{
    const struct header_table *table = &ext->header_table;
    uint64_t used = ext->segments.count * sizeof(Elf64_Phdr);
    add_filler_section(ext, SECTION_HEADERS, SHT_SHLIB, table->address, used);
    if (!table->extended_segment)
        add_filler_section(ext, SECTION_SPARE_HEADERS, SHT_PROGBITS, table->address + used,
                           table->size - used);
}

static XXH128_hash_t hash_output(const struct extension *ext)
{
    XXH128_hash_t hash = {0};
    for (size_t done = 0; done < ext->size; done += SPILL_STEP) {
        spill_visit(ext->spill, SPILL_STEP);
        XXH128_hash_t pair[] = {
            hash, XXH3_128bits(ext->data + done, MINIMUM(ext->size - done, SPILL_STEP))};
        hash = XXH3_128bits(pair, sizeof pair);
    }
    return hash;
}

static void renew_build_id(struct extension *ext, const struct image *output)
{
    struct cursor id = image_build_id(output);
    XXH128_hash_t hash = hash_output(ext);
    for (size_t i = 0; i < id.size; i++)
        ext->data[(size_t)(id.data - ext->data) + i] =
            (uint8_t)XXH3_64bits_withSeed(&hash, sizeof hash, i);
}

/* The input's link leads to a file that knows neither the copies nor the patches. */
static void replace_debug_link(struct extension *ext)
{
    struct output_section *old = find_section(&ext->sections, SECTION_DEBUG_LINK);
    if (old && !(old->header.sh_flags & SHF_ALLOC))
        old->is_dropped = true;
    if (!ext->debug.input)
        return;
    struct buffer room = {0};
    buffer_zeros(&room,
                 debug_link_size(&ext->debug, image_build_id(ext->input).size ?: BUILD_ID_SIZE));
    extension_put(ext, SECTION_DEBUG_LINK, &room)->header.sh_addralign = 4;
}

void extension_finish(struct extension *ext)
{
    add_dynamic_symbols(ext);
    if (!image_build_id(ext->input).size)
        add_build_id_note(ext);
    cover_header_table(ext);
    replace_debug_link(ext);
    add_symbol_sections(ext);
    name_sections(ext);
    uint32_t count;
    uint32_t *new_index = number_sections(ext, &count);
    rewrite_symbols(ext, new_index);
    for (size_t i = 1; i < ext->sections.count; i++)
        if (!ext->sections.items[i].is_dropped &&
            !(ext->sections.items[i].header.sh_flags & SHF_ALLOC))
            write_unloaded_section(ext, &ext->sections.items[i]);
    write_headers(ext, new_index, count);
    free(new_index);
    struct image output;
    struct error ignored; /* the self-check parses it again, and reports */
    if (!image_parse(&output, "", ext->data, ext->size, &ignored))
        return;
    renew_build_id(ext, &output);
    if (ext->debug.input)
        separate_output_finish(
            &ext->debug, &output,
            ext->data + find_section(&ext->sections, SECTION_DEBUG_LINK)->header.sh_offset);
}

void extension_free(struct extension *ext)
{
    spill_free(ext->spill, ext->data, ext->capacity);
    free_sections(&ext->sections);
    separate_output_free(&ext->debug);
    VECTOR_FREE(&ext->segments);
    VECTOR_FREE(&ext->symbols);
    arena_free(&ext->names);
    *ext = (struct extension){0};
}
