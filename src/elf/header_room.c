/* Room for more program headers. A program at a fixed address gets a page in front. Elsewhere the
 * sections behind the table give way, which is safe for those that only headers and dynamic entries
 * point to. Notes stay in the first page if they can, as core dumps keep only that. */
#include "base/sort.h"
#include "elf/extension.h"

enum { DT_RELR_TAG = 36 };

struct front_section {
    uint64_t offset;
    struct output_section *section;
};
typedef VECTOR(struct front_section) front_vector;

static bool is_note_or_interpreter(const struct output_section *section)
{
    return section->header.sh_type == SHT_NOTE || strcmp(section->name, ".interp") == 0;
}

static bool has_entry(const struct image *input, int64_t tag, uint64_t value)
{
    const Elf64_Dyn *entry = image_dynamic(input, tag);
    return entry && entry->d_un.d_val == value;
}

/* The dynamic entry that alone points to the section, or DT_NULL. */
static int64_t tag_for(const struct image *input, const Elf64_Shdr *section)
{
    static const int64_t tags[] = {DT_HASH,   DT_GNU_HASH, DT_SYMTAB, DT_STRTAB, DT_VERSYM,
                                   DT_VERDEF, DT_VERNEED,  DT_RELA,   DT_JMPREL, DT_RELR_TAG};
    for (size_t i = 0; i < COUNT_OF(tags) && section->sh_size; i++)
        if (has_entry(input, tags[i], section->sh_addr) &&
            (tags[i] != DT_RELA || has_entry(input, DT_RELASZ, section->sh_size)))
            return tags[i];
    return DT_NULL;
}

/* Tells the headers and dynamic entries. `section` is already in its new place. */
static void follow_move(struct extension *ext, const struct output_section *section)
{
    const struct image *input = ext->input;
    const Elf64_Shdr *old = &input->sections[section->input_index], *new = &section->header;
    int64_t tag = tag_for(input, old);
    if (tag != DT_NULL)
        extension_set_dynamic(ext, tag, new->sh_addr);
    for (size_t i = 0; i < ext->segments.count && is_note_or_interpreter(section); i++) {
        Elf64_Phdr *segment = &ext->segments.items[i];
        /* The physical address tells those that have not moved yet. */
        if (segment->p_type != PT_LOAD && segment->p_type != PT_PHDR && segment->p_filesz &&
            segment->p_vaddr == old->sh_addr && segment->p_paddr != UINT64_MAX) {
            segment->p_vaddr = new->sh_addr;
            segment->p_paddr = UINT64_MAX;
            segment->p_offset = new->sh_offset;
        }
    }
}

static uint64_t end_of_notes(const front_vector *front, size_t count, uint64_t offset)
{
    for (size_t i = 0; i < count; i++) {
        const Elf64_Shdr *header = &front->items[i].section->header;
        if (is_note_or_interpreter(front->items[i].section))
            offset = align_up(offset, MAXIMUM(header->sh_addralign, 1)) + header->sh_size;
    }
    return offset;
}

/* Returns how many sections have to give way, and where the free space then ends. */
static size_t count_displaced(const struct extension *ext, const front_vector *front,
                              uint64_t table_end, uint64_t *free_end)
{
    size_t count = 0;
    for (; count < front->count; count++) {
        const struct output_section *section = front->items[count].section;
        bool is_enough = front->items[count].offset >= end_of_notes(front, count, table_end);
        /* Notes that follow each other may share a program header, so they move together. */
        bool joins_notes = is_note_or_interpreter(section) &&
                           (count == 0 || is_note_or_interpreter(front->items[count - 1].section));
        bool can_move =
            !(section->header.sh_flags & (SHF_WRITE | SHF_EXECINSTR)) &&
            (is_note_or_interpreter(section) || tag_for(ext->input, &section->header) != DT_NULL);
        if (!can_move || (is_enough && !joins_notes) || front->items[count].offset >= *free_end)
            break;
    }
    if (count < front->count)
        *free_end = MINIMUM(*free_end, front->items[count].offset);
    return count;
}

/* The first segment can grow up to the page or the file offset of the next. */
static uint64_t limit_of_first_segment(const struct extension *ext, const Elf64_Phdr *first)
{
    uint64_t limit = ext->size;
    for (size_t i = 0; i < ext->segments.count; i++) {
        const Elf64_Phdr *other = &ext->segments.items[i];
        if (other->p_type == PT_LOAD && other != first) {
            uint64_t page = other->p_vaddr & -(uint64_t)ext->page_size;
            limit = MINIMUM(limit, MINIMUM(other->p_offset, page - MINIMUM(page, first->p_vaddr)));
        }
    }
    return MAXIMUM(limit, first->p_filesz);
}

/* Static programs of glibc 2.36 find their program headers through the original ELF header, and
 * must learn of the new segments to unwind through them. So a second table lies just before it. */
static uint64_t mirror_size(const struct extension *ext)
{
    const struct image *input = ext->input;
    if (!ext->shift || image_segment(input, PT_INTERP) ||
        input->header->e_phoff != sizeof(Elf64_Ehdr))
        return 0;
    return (input->segment_count + ext->new_segment_limit) * sizeof(Elf64_Phdr);
}

void mirror_headers(struct extension *ext)
{
    if (mirror_size(ext) == 0)
        return;
    Elf64_Ehdr *old = (Elf64_Ehdr *)(ext->data + ext->shift);
    old->e_phoff = -mirror_size(ext);
    old->e_phnum = (uint16_t)ext->segments.count;
    Elf64_Phdr *mirror = (Elf64_Phdr *)(ext->data + ext->shift - mirror_size(ext));
    for (size_t i = 0; i < ext->segments.count; i++) {
        mirror[i] = ext->segments.items[i];
        if (mirror[i].p_type == PT_LOAD && mirror[i].p_offset == 0)
            mirror[i] = *image_segment(ext->input, PT_LOAD);
        else if (mirror[i].p_filesz || mirror[i].p_offset)
            mirror[i].p_offset -= ext->shift;
    }
}

/* The original headers stay where the program may look for them, in a section so that strip keeps
 * them. */
static void prepend_page(struct extension *ext, Elf64_Phdr *first)
{
    const Elf64_Ehdr *old = ext->input->header;
    if (old->e_phoff == sizeof *old)
        VECTOR_PUSH(&ext->sections,
                    (struct output_section){.name = ".hone.old_headers",
                                            .header = {.sh_type = SHT_PROGBITS,
                                                       .sh_flags = SHF_ALLOC,
                                                       .sh_addr = first->p_vaddr - mirror_size(ext),
                                                       .sh_offset = ext->shift - mirror_size(ext),
                                                       .sh_size = mirror_size(ext) + sizeof *old +
                                                                  old->e_phnum * sizeof(Elf64_Phdr),
                                                       .sh_addralign = 8}});
    first->p_offset = 0;
    first->p_vaddr -= ext->shift;
    first->p_paddr = first->p_vaddr;
    first->p_filesz += ext->shift;
    first->p_memsz += ext->shift;
}

static uint64_t pack_notes(struct extension *ext, const front_vector *front, size_t count,
                           uint64_t address, uint64_t offset)
{
    for (size_t i = 0; i < count; i++) {
        struct output_section *section = front->items[i].section;
        if (!is_note_or_interpreter(section))
            continue;
        offset = align_up(offset, MAXIMUM(section->header.sh_addralign, 1));
        section->header.sh_offset = offset;
        section->header.sh_addr = address + offset;
        section->is_displaced = false;
        memcpy(ext->data + offset, ext->input->data + front->items[i].offset - ext->shift,
               section->header.sh_size);
        follow_move(ext, section);
        offset += section->header.sh_size;
    }
    return offset;
}

static bool clear_front(struct extension *ext, Elf64_Phdr *first, const front_vector *front)
{
    uint64_t table_end =
        sizeof(Elf64_Ehdr) + (ext->segments.count + ext->new_segment_limit) * sizeof(Elf64_Phdr);
    uint64_t free_end = limit_of_first_segment(ext, first);
    size_t count = count_displaced(ext, front, table_end, &free_end);
    if (ext->shift)
        free_end = ext->shift - mirror_size(ext);
    if (free_end < table_end)
        return false;
    for (size_t i = 0; i < count; i++)
        front->items[i].section->is_displaced = true;
    uint64_t used = table_end;
    if (end_of_notes(front, count, table_end) <= free_end)
        used = pack_notes(ext, front, count, first->p_vaddr, table_end);
    first->p_filesz = MAXIMUM(first->p_filesz, used);
    first->p_memsz = MAXIMUM(first->p_memsz, used);
    return true;
}

bool make_room_for_headers(struct extension *ext, struct error *err)
{
    Elf64_Phdr *first =
        &ext->segments.items[image_segment(ext->input, PT_LOAD) - ext->input->segments];
    bool holds_headers = first->p_offset == ext->shift && first->p_filesz >= sizeof(Elf64_Ehdr);
    if (holds_headers && ext->shift)
        prepend_page(ext, first);
    front_vector front = {0};
    for (size_t i = 1; i < ext->input->section_count; i++) {
        struct output_section *section = &ext->sections.items[i];
        if ((section->header.sh_flags & SHF_ALLOC) &&
            image_section_bytes(ext->input, &ext->input->sections[i]).size)
            VECTOR_PUSH(&front, (struct front_section){section->header.sh_offset, section});
    }
    VECTOR_SORT_BY_KEY(&front);
    bool ok = holds_headers && clear_front(ext, first, &front);
    VECTOR_FREE(&front);
    for (size_t i = 0; i < ext->segments.count; i++) {
        Elf64_Phdr *segment = &ext->segments.items[i];
        if (segment->p_type == PT_PHDR) {
            segment->p_offset = sizeof(Elf64_Ehdr);
            segment->p_vaddr = segment->p_paddr = first->p_vaddr + segment->p_offset;
        }
    }
    return ok || FAIL(err, ext->input->path,
                      "link it with the default linker script, or with -z separate-code",
                      "there is no room for more program headers at its start");
}

void extension_end_segments(struct extension *ext)
{
    for (size_t i = 1; i < ext->input->section_count; i++) {
        struct output_section *section = &ext->sections.items[i];
        if (!section->is_displaced)
            continue;
        extension_claim(ext, &section->header);
        memcpy(ext->data + section->header.sh_offset,
               ext->input->data + ext->input->sections[i].sh_offset, section->header.sh_size);
        follow_move(ext, section);
    }
    for (size_t i = 0; i < ext->segments.count; i++)
        if (ext->segments.items[i].p_paddr == UINT64_MAX)
            ext->segments.items[i].p_paddr = ext->segments.items[i].p_vaddr;
}

uint8_t *extension_input_bytes(const struct extension *ext, uint64_t input_offset)
{
    for (size_t i = 1; i < ext->input->section_count; i++) {
        const Elf64_Shdr *old = &ext->input->sections[i];
        if (ext->sections.items[i].is_displaced && input_offset - old->sh_offset < old->sh_size)
            return ext->data + ext->sections.items[i].header.sh_offset +
                   (input_offset - old->sh_offset);
    }
    return ext->data + ext->shift + input_offset;
}
