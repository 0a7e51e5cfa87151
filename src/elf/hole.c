/* Takes loaded sections out of the file. Their addresses stay unused, and their segment is split.
 */
#include "elf/extension.h"

static bool is_in_file(const struct output_section *section)
{
    return !section->is_dropped && (section->header.sh_flags & SHF_ALLOC) &&
           section->header.sh_type != SHT_NOBITS;
}

/* Widens the hole to the sections on either side. False if another lies in it. */
static bool find_neighbours(const struct extension *ext, const Elf64_Phdr *segment, uint64_t *start,
                            uint64_t *end)
{
    uint64_t before = segment->p_vaddr, after = segment->p_vaddr + segment->p_filesz;
    for (size_t i = 1; i < ext->sections.count; i++) {
        const struct output_section *section = &ext->sections.items[i];
        uint64_t first = section->header.sh_addr, last = first + section->header.sh_size;
        if (!is_in_file(section) || section->is_superseded)
            continue;
        if (last <= *start)
            before = MAXIMUM(before, last);
        else if (first >= *end)
            after = MINIMUM(after, first);
        else
            return false;
    }
    *start = before;
    *end = after;
    return true;
}

static void close_gap(struct extension *ext, uint64_t offset, uint64_t size)
{
    memmove(ext->data + offset - size, ext->data + offset, ext->size - offset);
    ext->size -= size;
    memset(ext->data + ext->size, 0, size);
    for (size_t i = 0; i < ext->segments.count; i++)
        if (ext->segments.items[i].p_offset >= offset)
            ext->segments.items[i].p_offset -= size;
    for (size_t i = 1; i < ext->sections.count; i++) {
        struct output_section *section = &ext->sections.items[i];
        section->is_dropped |= section->is_superseded;
        if (section->header.sh_offset >= offset)
            section->header.sh_offset -= size;
    }
}

static void split_segment(struct extension *ext, size_t index, uint64_t start, uint64_t end)
{
    VECTOR_RESERVE(&ext->segments, ext->segments.count + 1);
    Elf64_Phdr *segment = &ext->segments.items[index], rest = *segment;
    uint64_t skipped = end - segment->p_vaddr;
    segment->p_filesz = segment->p_memsz = start - segment->p_vaddr;
    if (skipped == rest.p_memsz)
        return;
    memmove(segment + 2, segment + 1, (ext->segments.count++ - index - 1) * sizeof *segment);
    segment[1] = (Elf64_Phdr){PT_LOAD,
                              rest.p_flags,
                              rest.p_offset + skipped,
                              end,
                              end,
                              rest.p_filesz - skipped,
                              rest.p_memsz - skipped,
                              rest.p_align};
    ext->last_new_load++;
}

void extension_remove_superseded(struct extension *ext)
{
    uint64_t start = UINT64_MAX, end = 0, alignment = ext->page_size;
    for (size_t i = 1; i < ext->sections.count; i++) {
        const struct output_section *section = &ext->sections.items[i];
        if (section->is_superseded) {
            start = MINIMUM(start, section->header.sh_addr);
            end = MAXIMUM(end, section->header.sh_addr + section->header.sh_size);
        }
    }
    size_t index = ext->segments.count;
    for (size_t i = 0; i < ext->segments.count; i++) {
        const Elf64_Phdr *segment = &ext->segments.items[i];
        if (segment->p_type != PT_LOAD)
            continue;
        alignment = MAXIMUM(alignment, segment->p_align);
        if (start > segment->p_vaddr && start < end &&
            end <= segment->p_vaddr + segment->p_filesz && !(segment->p_flags & PF_W))
            index = i;
    }
    if (index == ext->segments.count)
        return;
    Elf64_Phdr segment = ext->segments.items[index];
    /* One unit is left, so that the two parts never share a page. */
    if (!find_neighbours(ext, &segment, &start, &end) || start == segment.p_vaddr ||
        (end - start) / alignment < 2)
        return;
    split_segment(ext, index, start, end);
    close_gap(ext, segment.p_offset + end - segment.p_vaddr,
              ((end - start) / alignment - 1) * alignment);
}
