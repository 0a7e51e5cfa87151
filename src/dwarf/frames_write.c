#include "dwarf/frames_write.h"

#include "base/sort.h"
#include "dwarf/pointer.h"

struct writer {
    struct buffer *out;
    uint64_t address;
    bool out_of_reach;
};

struct index_entry {
    uint64_t start, record;
};

static void write_offset(struct writer *w, uint64_t target, uint64_t base)
{
    w->out_of_reach |= !fits_signed((int64_t)(target - base), 32);
    buffer_u32(w->out, (uint32_t)(target - base));
}

static void write_pointer(struct writer *w, uint64_t target)
{
    uint64_t place = w->address + w->out->size;
    w->out_of_reach |= target == place; /* an offset of zero means null */
    write_offset(w, target, target ? place : 0);
}

static size_t begin_record(struct writer *w)
{
    buffer_u32(w->out, 0);
    return w->out->size - 4;
}

static void end_record(struct writer *w, size_t start)
{
    buffer_align(w->out, 4);
    store_u32(w->out->data + start, (uint32_t)(w->out->size - start - 4));
}

static void write_cie(struct writer *w, const struct cie *cie)
{
    bool has_personality = cie->personality_encoding != DW_EH_PE_omit;
    bool has_lsda = cie->lsda_encoding != DW_EH_PE_omit;
    size_t start = begin_record(w);
    buffer_u32(w->out, 0);
    buffer_u8(w->out, 1);
    buffer_printf(w->out, "z%s%sR%s", has_personality ? "P" : "", has_lsda ? "L" : "", cie->marks);
    buffer_u8(w->out, 0);
    buffer_uleb(w->out, cie->code_alignment);
    buffer_sleb(w->out, cie->data_alignment);
    buffer_u8(w->out, cie->return_column);
    buffer_uleb(w->out, 1U + (has_personality ? 5 : 0) + has_lsda);
    if (has_personality) {
        buffer_u8(w->out, PE_RELATIVE_32 | (cie->personality_encoding & DW_EH_PE_indirect));
        write_pointer(w, cie->personality);
    }
    if (has_lsda)
        buffer_u8(w->out, PE_RELATIVE_32 | (cie->lsda_encoding & DW_EH_PE_indirect));
    buffer_u8(w->out, PE_RELATIVE_32);
    buffer_bytes(w->out, cie->program, cie->program_size);
    end_record(w, start);
}

static void write_fde(struct writer *w, const struct fde *fde, const struct cie *cie,
                      size_t cie_offset)
{
    bool has_lsda = cie->lsda_encoding != DW_EH_PE_omit;
    size_t start = begin_record(w);
    buffer_u32(w->out, (uint32_t)(w->out->size - cie_offset));
    write_pointer(w, fde->start);
    buffer_u32(w->out, fde->size);
    buffer_uleb(w->out, has_lsda ? 4 : 0);
    if (has_lsda)
        write_pointer(w, fde->lsda);
    buffer_bytes(w->out, fde->program, fde->program_size);
    end_record(w, start);
}

size_t frames_index_size(size_t fde_count)
{
    return 12 + 8 * fde_count;
}

static void write_index(struct writer *w, struct index_entry *entries, size_t count,
                        uint64_t section_address)
{
    const uint8_t head[] = {1, PE_RELATIVE_32, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4};
    buffer_bytes(w->out, head, sizeof head);
    write_pointer(w, section_address);
    buffer_u32(w->out, (uint32_t)count);
    sort_by_key(entries, count, sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        write_offset(w, entries[i].start, w->address);
        write_offset(w, entries[i].record, w->address);
    }
}

bool frames_write(const struct frames *old, const struct frames *frames, uint64_t address,
                  struct buffer *section, uint64_t index_address, struct buffer *index)
{
    struct writer records = {section, address, false}, table = {index, index_address, false};
    size_t *cie_offsets = ALLOCATE(size_t, frames->cies.count);
    size_t count = old->fdes.count + frames->fdes.count;
    struct index_entry *entries = ALLOCATE(struct index_entry, count);
    for (size_t i = 0; i < frames->cies.count; i++) {
        cie_offsets[i] = section->size;
        write_cie(&records, &frames->cies.items[i]);
    }
    for (size_t i = 0; i < count; i++) {
        const struct fde *fde =
            i < old->fdes.count ? &old->fdes.items[i] : &frames->fdes.items[i - old->fdes.count];
        entries[i] = (struct index_entry){fde->start, address + section->size};
        write_fde(&records, fde, &frames->cies.items[fde->cie], cie_offsets[fde->cie]);
    }
    buffer_u32(section, 0);
    write_index(&table, entries, count, address);
    free(entries);
    free(cie_offsets);
    return !records.out_of_reach && !table.out_of_reach;
}
