/* Rule 3 for the headers: the loader maps all of the input as before, and adds only hone's
 * segments. */
#include "verify/checker.h"

#include <inttypes.h>

static bool has_section_like(const struct image *image, const Elf64_Shdr *model)
{
    for (uint32_t i = 1; i < image->section_count; i++)
        if (image->sections[i].sh_addr == model->sh_addr &&
            image->sections[i].sh_size == model->sh_size)
            return true;
    return false;
}

/* The loader ignores sections, but they give the moved bytes a name. */
static bool check_sections_stay(struct checker *c)
{
    const struct image *input = &c->v->input, *output = &c->v->output;
    struct buffer names = {0};
    uint64_t first = 0;
    for (const Elf64_Shdr *old = input->sections + 1; old < input->sections + input->section_count;
         old++) {
        if (!(old->sh_flags & SHF_ALLOC) || !old->sh_size || has_section_like(output, old))
            continue;
        const Elf64_Shdr *emitted = image_section(output, image_section_name(input, old));
        if (!emitted || emitted->sh_addr == old->sh_addr)
            continue;
        first = names.size ? first : old->sh_addr;
        buffer_printf(&names, "%s%s", names.size ? ", " : "", image_section_name(input, old));
    }
    bool ok = names.size == 0 ||
              violate(c, VERIFY_EDITS, first, "sections of the original have moved: %.*s",
                      (int)names.size, (const char *)names.data);
    buffer_free(&names);
    return ok;
}

static bool check_elf_header(struct checker *c)
{
    const struct verifier *v = c->v;
    const Elf64_Ehdr *emitted = v->output.header;
    Elf64_Ehdr expected = *v->input.header;
    if (v->verdict->is_counting) /* checked with the other hooks */
        expected.e_entry = emitted->e_entry;
    expected.e_phoff = emitted->e_phoff;
    expected.e_phnum = emitted->e_phnum;
    expected.e_shoff = emitted->e_shoff;
    expected.e_shentsize = emitted->e_shentsize;
    expected.e_shnum = emitted->e_shnum;
    expected.e_shstrndx = emitted->e_shstrndx;
    return memcmp(&expected, emitted, sizeof expected) == 0 ||
           violate(c, VERIFY_EDITS, v->input.start, "the ELF header was changed");
}

static uint64_t file_end(const Elf64_Phdr *segment)
{
    return segment->p_vaddr + segment->p_filesz;
}

static uint64_t memory_end(const Elf64_Phdr *segment)
{
    return segment->p_vaddr + segment->p_memsz;
}

static uint64_t file_bias(const Elf64_Phdr *segment)
{
    return segment->p_vaddr - segment->p_offset;
}

static bool is_load(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && segment->p_memsz > 0;
}

#define FOR_EACH_SEGMENT(name, image)                  \
    for (const Elf64_Phdr *(name) = (image)->segments; \
         (name) < (image)->segments + (image)->segment_count; (name)++)

/* The first that has memory in the span, or NULL. */
static const Elf64_Phdr *load_overlapping(const struct image *image, uint64_t start, uint64_t end)
{
    FOR_EACH_SEGMENT(segment, image)
    if (is_load(segment) && segment->p_vaddr < end && start < memory_end(segment))
        return segment;
    return NULL;
}

/* A segment may grow, to hold the program headers or the padding before them. */
static bool check_input_is_loaded(struct checker *c)
{
    FOR_EACH_SEGMENT(old, &c->v->input)
    {
        if (!is_load(old))
            continue;
        const Elf64_Phdr *emitted = load_overlapping(&c->v->output, old->p_vaddr, old->p_vaddr + 1);
        if (!emitted || emitted->p_flags != old->p_flags || file_end(emitted) < file_end(old) ||
            (old->p_memsz > old->p_filesz &&
             (file_end(emitted) != file_end(old) || memory_end(emitted) < memory_end(old))))
            return violate(c, VERIFY_EDITS, old->p_vaddr,
                           "a segment of the original is not loaded as it was");
    }
    return true;
}

/* The largest that the input can be loaded with. */
static uint64_t page_size_of(const struct verifier *v)
{
    uint64_t size = v->arch->page_size;
    FOR_EACH_SEGMENT(segment, &v->input)
    while (is_load(segment) && size > SMALL_PAGE_SIZE &&
           (segment->p_align < size || file_bias(segment) % size))
        size /= 2;
    return size;
}

/* On a shared page, the later segment's bytes and permissions replace the earlier one's. */
static bool overlays(const struct verifier *v, const Elf64_Phdr *earlier, const Elf64_Phdr *later,
                     uint64_t page_size)
{
    const Elf64_Phdr *old_earlier =
        load_overlapping(&v->input, earlier->p_vaddr, memory_end(earlier));
    const Elf64_Phdr *old_later = load_overlapping(&v->input, later->p_vaddr, memory_end(later));
    if (align_up(memory_end(earlier), page_size) <= later->p_vaddr ||
        (old_earlier && old_later &&
         align_up(memory_end(old_earlier), page_size) > old_later->p_vaddr))
        return false;
    return file_bias(earlier) != file_bias(later) || earlier->p_memsz != earlier->p_filesz ||
           (earlier->p_flags & ~later->p_flags);
}

static uint32_t permissions_needed(const struct verifier *v, const Elf64_Phdr *added,
                                   const Elf64_Phdr *previous, uint64_t page_size)
{
    struct address_span span = {added->p_vaddr, memory_end(added)};
    if (span_holds(span, v->new_text.address))
        return PF_R | PF_X;
    if (v->verdict->is_counting && span_holds(span, v->runtime.address + RUNTIME_STATE))
        return PF_R | PF_W;
    return previous && align_up(memory_end(previous), page_size) > added->p_vaddr
               ? PF_R | previous->p_flags
               : PF_R;
}

static bool check_loads(struct checker *c)
{
    const struct verifier *v = c->v;
    uint64_t page_size = page_size_of(v);
    const Elf64_Phdr *previous = NULL;
    FOR_EACH_SEGMENT(emitted, &v->output)
    {
        if (!is_load(emitted))
            continue;
        const Elf64_Phdr *old = load_overlapping(&v->input, emitted->p_vaddr, memory_end(emitted));
        if (file_bias(emitted) % page_size ||
            emitted->p_align < MINIMUM(page_size, old ? old->p_align : page_size))
            return violate(c, VERIFY_EDITS, emitted->p_vaddr, "a segment is misaligned");
        if (previous && overlays(v, previous, emitted, page_size))
            return violate(c, VERIFY_EDITS, emitted->p_vaddr,
                           "a segment overlays the one before it");
        if (!old && (emitted->p_flags != permissions_needed(v, emitted, previous, page_size) ||
                     (emitted->p_memsz != emitted->p_filesz && !(emitted->p_flags & PF_W))))
            return violate(c, VERIFY_EDITS, emitted->p_vaddr,
                           "an added segment has wrong permissions");
        if (emitted->p_memsz != emitted->p_filesz && old && memory_end(emitted) != memory_end(old))
            return violate(c, VERIFY_EDITS, emitted->p_vaddr, "a segment has another size");
        previous = emitted;
    }
    return !load_overlapping(&v->input, v->new_text.address, UINT64_MAX) ||
           violate(c, VERIFY_EDITS, v->new_text.address,
                   "new code lies among the original's segments");
}

static bool is_loaded_from_its_offset(const struct image *image, const Elf64_Phdr *segment)
{
    struct cursor loaded = image_bytes_at(image, segment->p_vaddr);
    return segment->p_filesz && loaded.data == image->data + segment->p_offset;
}

/* GNU strip computes the alignments anew. Only these mean anything to a reader. */
static bool is_same_header(const struct verifier *v, const Elf64_Phdr *old,
                           const Elf64_Phdr *emitted)
{
    bool needs_alignment =
        old->p_type == PT_TLS || old->p_type == PT_NOTE || old->p_type == PT_GNU_PROPERTY;
    return emitted->p_type == old->p_type && emitted->p_flags == old->p_flags &&
           emitted->p_vaddr == old->p_vaddr && emitted->p_memsz == old->p_memsz &&
           (emitted->p_filesz == old->p_filesz || old->p_type == PT_GNU_RELRO) &&
           (!needs_alignment || emitted->p_align == old->p_align) &&
           (old->p_type == PT_GNU_RELRO || !is_loaded_from_its_offset(&v->input, old) ||
            is_loaded_from_its_offset(&v->output, emitted));
}

static bool is_added_build_id(const struct verifier *v, const Elf64_Phdr *note)
{
    struct cursor id = image_build_id(&v->output);
    enum { NOTE_HEAD_SIZE = 16 };
    return note->p_type == PT_NOTE && !image_build_id(&v->input).size && id.size &&
           is_loaded_from_its_offset(&v->output, note) &&
           id.data == v->output.data + note->p_offset + NOTE_HEAD_SIZE &&
           note->p_filesz == NOTE_HEAD_SIZE + id.size && note->p_memsz == note->p_filesz;
}

/* Those that hone writes itself are checked elsewhere. */
static bool is_carried_over(const Elf64_Phdr *segment)
{
    return segment->p_type != PT_LOAD && segment->p_type != PT_PHDR &&
           segment->p_type != PT_GNU_EH_FRAME && segment->p_type != PT_NULL;
}

static bool check_other_headers(struct checker *c)
{
    const struct verifier *v = c->v;
    const Elf64_Phdr *old = v->input.segments, *end = old + v->input.segment_count;
    FOR_EACH_SEGMENT(emitted, &v->output)
    {
        while (old < end && !is_carried_over(old))
            old++;
        if (!is_carried_over(emitted) || is_added_build_id(v, emitted))
            continue;
        if (old == end || !is_same_header(v, old++, emitted))
            return violate(c, VERIFY_EDITS, emitted->p_vaddr,
                           "the program header of type 0x%" PRIx32 " is not the original's",
                           emitted->p_type);
    }
    while (old < end && !is_carried_over(old))
        old++;
    return old == end ||
           violate(c, VERIFY_EDITS, old->p_vaddr,
                   "the program header of type 0x%" PRIx32 " is missing", old->p_type);
}

/* Linux before 5.18 takes the table to lie at the first segment's bias plus e_phoff. */
static bool check_header_table(struct checker *c)
{
    const struct verifier *v = c->v;
    const struct image *output = &v->output;
    uint64_t address = file_bias(image_segment(output, PT_LOAD)) + output->header->e_phoff;
    uint64_t size = output->segment_count * sizeof(Elf64_Phdr);
    struct cursor loaded = image_bytes_at(output, address);
    const Elf64_Phdr *self = image_segment(output, PT_PHDR);
    if (cursor_bytes(&loaded, size) != (const uint8_t *)output->segments ||
        (self ? self->p_vaddr != address || self->p_offset != output->header->e_phoff ||
                    self->p_memsz != size || self->p_filesz != size
              : image_segment(&v->input, PT_PHDR) != NULL))
        return violate(c, VERIFY_EDITS, address,
                       "the program headers are not loaded where the loader looks for them");
    return true;
}

bool check_headers(struct checker *c)
{
    return check_sections_stay(c) && check_elf_header(c) && check_input_is_loaded(c) &&
           check_loads(c) && check_other_headers(c) && check_header_table(c);
}
