/* Rule 5 for the file as a whole: the unwinder finds each record through PT_GNU_EH_FRAME, and the
 * records of the original code and of the runtime are unchanged. */
#include "base/sort.h"
#include "dwarf/pointer.h"
#include "verify/checker.h"

bool read_input_frames(struct verifier *v, struct error *err)
{
    const Elf64_Shdr *section = image_section(&v->input, ".eh_frame");
    if (!section || !(section->sh_flags & SHF_ALLOC))
        return true;
    struct cursor bytes = image_section_bytes(&v->input, section);
    if (!frames_read(&v->old_frames, bytes.data, bytes.size, section->sh_addr, v->input.path, err))
        return false;
    VECTOR_SORT_BY_KEY(&v->old_frames.fdes);
    return true;
}

/* The program may end in more DW_CFA_nop, which is 0, to align the next record. */
static bool is_same_program(const uint8_t *a, size_t a_size, const uint8_t *b, size_t b_size)
{
    size_t common = MINIMUM(a_size, b_size);
    for (size_t i = common; i < MAXIMUM(a_size, b_size); i++)
        if ((a_size > b_size ? a : b)[i] != DW_CFA_nop)
            return false;
    return common == 0 || memcmp(a, b, common) == 0;
}

static bool is_same_indirection(uint8_t a, uint8_t b)
{
    return (a == DW_EH_PE_omit) == (b == DW_EH_PE_omit) && !((a ^ b) & DW_EH_PE_indirect);
}

bool is_same_cie(const struct cie *a, const struct cie *b)
{
    return a == b || (a->code_alignment == b->code_alignment &&
                      a->data_alignment == b->data_alignment && is_same_personality(a, b) &&
                      is_same_program(a->program, a->program_size, b->program, b->program_size));
}

bool is_same_personality(const struct cie *a, const struct cie *b)
{
    return a->personality == b->personality && a->return_column == b->return_column &&
           memcmp(a->marks, b->marks, sizeof a->marks) == 0 &&
           is_same_indirection(a->personality_encoding, b->personality_encoding) &&
           is_same_indirection(a->lsda_encoding, b->lsda_encoding);
}

/* Unwinders search the table by halves only in this encoding. Returns the table, or a failed
 * cursor. */
static struct cursor read_index_head(const struct image *output, const Elf64_Phdr *segment,
                                     uint64_t *records)
{
    static const uint8_t HEAD[] = {1, PE_RELATIVE_32, DW_EH_PE_udata4,
                                   DW_EH_PE_datarel | DW_EH_PE_sdata4};
    struct cursor in = image_bytes_at(output, segment->p_vaddr);
    in.failed |= segment->p_filesz == 0 || segment->p_filesz != segment->p_memsz ||
                 in.data != output->data + segment->p_offset;
    in = cursor_slice(&in, segment->p_memsz);
    const uint8_t *head = cursor_bytes(&in, sizeof HEAD);
    in.failed |= !head || memcmp(head, HEAD, sizeof HEAD) != 0 || segment->p_vaddr % 4 != 0;
    *records = cursor_encoded(&in, PE_RELATIVE_32, segment->p_vaddr);
    return cursor_slice(&in, cursor_u32(&in) * 2ULL * sizeof(int32_t));
}

/* Marks the start of each record, by its offset in the section. A reader that has no index stops at
 * the first empty record, so that must be the last. */
static bool find_records(struct cursor section, const struct bitmap *starts)
{
    for (uint32_t length = 1; length != 0; cursor_bytes(&section, length)) {
        bitmap_set(starts, section.pos);
        length = cursor_u32(&section);
    }
    return !section.failed && cursor_left(&section) == 0;
}

/* The entries must be the sorted records, one for one. A record ends where its program does. */
static bool check_entries(struct checker *c, struct cursor table, uint64_t base,
                          struct cursor section, uint64_t section_address)
{
    const struct frames *frames = &c->v->new_frames;
    struct bitmap starts = bitmap_make(0, section.size);
    bool is_terminated = find_records(section, &starts);
    size_t i = 0;
    for (; i < frames->fdes.count; i++) {
        const struct fde *fde = &frames->fdes.items[i];
        uint64_t start = base + (uint64_t)(int32_t)cursor_u32(&table);
        uint64_t offset = base + (uint64_t)(int32_t)cursor_u32(&table) - section_address;
        if (start != fde->start || !bitmap_test(&starts, offset) || section.size - offset < 4 ||
            offset + 4 + load_u32(section.data + offset) !=
                (size_t)(fde->program - section.data) + fde->program_size)
            break;
    }
    bitmap_free(&starts);
    if (!is_terminated)
        return violate(c, VERIFY_UNWINDING, section_address,
                       "the unwind records do not end with their section");
    return (i == frames->fdes.count && !table.failed && cursor_left(&table) == 0) ||
           violate(c, VERIFY_UNWINDING, i < frames->fdes.count ? frames->fdes.items[i].start : base,
                   "the unwind index does not lead to the code's unwind record");
}

static bool read_output_frames(struct checker *c)
{
    struct verifier *v = c->v;
    const Elf64_Phdr *segment = NULL;
    unsigned count = 0;
    for (uint32_t i = 0; i < v->output.segment_count; i++) {
        if (v->output.segments[i].p_type == PT_GNU_EH_FRAME) {
            segment = &v->output.segments[i];
            count++;
        }
    }
    uint64_t address = 0;
    struct cursor table = count == 1 ? read_index_head(&v->output, segment, &address)
                                     : (struct cursor){.failed = true};
    /* Debuggers find the same records by the section's name. */
    const Elf64_Shdr *section = image_section(&v->output, ".eh_frame");
    if (table.failed || !section || !(section->sh_flags & SHF_ALLOC) || section->sh_addr != address)
        return violate(c, VERIFY_UNWINDING, segment ? segment->p_vaddr : v->input.start,
                       "the unwind index is missing or malformed");
    struct cursor bytes = image_section_bytes(&v->output, section);
    struct error err;
    if (!frames_read(&v->new_frames, bytes.data, bytes.size, address, v->output.path, &err))
        return violate(c, VERIFY_UNWINDING, address, "%s", err.cause);
    VECTOR_SORT_BY_KEY(&v->new_frames.fdes);
    return check_entries(c, table, segment->p_vaddr, bytes, address);
}

/* Compares `expected` with the output's records from `*next` on. */
static bool check_carried_over(struct checker *c, const struct frames *expected, size_t *next)
{
    const struct frames *frames = &c->v->new_frames;
    for (size_t i = 0; i < expected->fdes.count; i++, ++*next) {
        const struct fde *old = &expected->fdes.items[i];
        const struct fde *emitted = *next < frames->fdes.count ? &frames->fdes.items[*next] : NULL;
        if (!emitted || emitted->start != old->start || emitted->size != old->size ||
            emitted->lsda != old->lsda ||
            !is_same_program(old->program, old->program_size, emitted->program,
                             emitted->program_size) ||
            !is_same_cie(&expected->cies.items[old->cie], &frames->cies.items[emitted->cie]))
            return violate(c, VERIFY_UNWINDING, old->start, "an unwind record was changed or lost");
    }
    return true;
}

static bool check_runtime_records(struct checker *c, size_t *next)
{
    const struct runtime *runtime = &c->v->runtime;
    const struct descriptor *d = &runtime->descriptor;
    struct frames frames;
    struct error err;
    if (!frames_read(&frames, c->v->arch->runtime->start + d->frames, d->frames_end - d->frames,
                     runtime->address + d->frames, "", &err))
        return violate(c, VERIFY_UNWINDING, runtime->address, "%s", err.cause);
    VECTOR_SORT_BY_KEY(&frames.fdes);
    bool ok = check_carried_over(c, &frames, next);
    frames_free(&frames);
    return ok;
}

/* In order: the original's, one for each output fragment that has any, and the runtime's. */
bool check_unwind_index(struct checker *c)
{
    const struct verifier *v = c->v;
    size_t next = 0;
    if (!read_output_frames(c) || !check_carried_over(c, &v->old_frames, &next))
        return false;
    const struct fde *fdes = v->new_frames.fdes.items;
    size_t count = v->new_frames.fdes.count;
    for (size_t i = 0; i < v->fragments.count && next < count; i++)
        next += fdes[next].start == v->fragments.items[i].address;
    bool is_stray = next < count && fdes[next].start < v->new_text.address + v->new_text.size;
    if (!is_stray && v->verdict->is_counting && !check_runtime_records(c, &next))
        return false;
    return next == count || violate(c, VERIFY_UNWINDING, fdes[next].start,
                                    "an unwind record belongs to no function");
}
