#include "dwarf/frames.h"

#include "base/sort.h"
#include "dwarf/pointer.h"

static bool read_augmentation(struct cursor *record, const char *letters, uint64_t address,
                              struct cie *cie)
{
    cie->has_augmentation_data = true;
    uint64_t size = cursor_uleb(record);
    uint64_t data_address = address + record->pos;
    struct cursor data = cursor_slice(record, size);
    for (size_t marks = 0; *letters; letters++) {
        if (*letters == 'R') {
            cie->address_encoding = cursor_u8(&data);
        } else if (*letters == 'L') {
            cie->lsda_encoding = cursor_u8(&data);
        } else if (*letters == 'P') {
            cie->personality_encoding = cursor_u8(&data);
            cie->personality = cursor_encoded(&data, cie->personality_encoding, data_address);
        } else if (strchr("SBG", *letters) && marks + 1 < sizeof cie->marks) {
            cie->marks[marks++] = *letters;
        } else {
            return false;
        }
    }
    return !data.failed;
}

static bool read_cie(struct frames *frames, struct cursor *record, uint64_t offset,
                     uint64_t address)
{
    struct cie cie = {
        .offset = offset, .lsda_encoding = DW_EH_PE_omit, .personality_encoding = DW_EH_PE_omit};
    uint8_t version = cursor_u8(record);
    const char *letters = cursor_string(record);
    uint64_t code_alignment = cursor_uleb(record);
    int64_t data_alignment = cursor_sleb(record);
    uint64_t return_column = version == 1 ? cursor_u8(record) : cursor_uleb(record);
    if ((version != 1 && version != 3) || code_alignment - 1 >= 16 || data_alignment == 0 ||
        !fits_signed(data_alignment, 8) || return_column > UINT8_MAX)
        return false;
    if (*letters && (*letters != 'z' || !read_augmentation(record, letters + 1, address, &cie)))
        return false;
    cie.code_alignment = (uint32_t)code_alignment;
    cie.data_alignment = (int32_t)data_alignment;
    cie.return_column = (uint8_t)return_column;
    cie.program_size = (uint32_t)cursor_left(record);
    cie.program = cursor_bytes(record, cie.program_size);
    VECTOR_PUSH(&frames->cies, cie);
    return !record->failed;
}

static bool read_fde(struct frames *frames, struct cursor *record, uint64_t cie_offset,
                     uint64_t address)
{
    size_t index = COUNT_BELOW(frames->cies.items, frames->cies.count, cie_offset);
    if (index == frames->cies.count || frames->cies.items[index].offset != cie_offset)
        return false;
    const struct cie *cie = &frames->cies.items[index];
    struct fde fde = {.cie = (uint32_t)index};
    fde.start = cursor_encoded(record, cie->address_encoding, address);
    uint64_t size = cursor_encoded(record, cie->address_encoding & 0x0f, 0);
    if (cie->has_augmentation_data) {
        uint64_t data_size = cursor_uleb(record);
        uint64_t data_address = address + record->pos;
        struct cursor data = cursor_slice(record, data_size);
        if (cie->lsda_encoding != DW_EH_PE_omit)
            fde.lsda = cursor_encoded(&data, cie->lsda_encoding, data_address);
        record->failed |= data.failed;
    }
    fde.size = (uint32_t)size;
    fde.program_size = (uint32_t)cursor_left(record);
    fde.program = cursor_bytes(record, fde.program_size);
    /* Linkers leave null or empty records behind for the code that they discard. */
    if (fde.start && fde.size)
        VECTOR_PUSH(&frames->fdes, fde);
    return !record->failed && size <= INT32_MAX;
}

bool frames_read(struct frames *frames, const uint8_t *data, size_t size, uint64_t address,
                 const char *path, struct error *err)
{
    *frames = (struct frames){0};
    struct cursor in = cursor_make(data, size);
    while (cursor_left(&in) >= 4) {
        size_t offset = in.pos;
        uint32_t length = cursor_u32(&in);
        if (length == 0)
            continue; /* a terminator; some linkers leave one in the middle */
        struct cursor record = cursor_slice(&in, length);
        uint64_t record_address = address + offset + 4;
        uint32_t back_to_cie = cursor_u32(&record);
        bool ok = back_to_cie ? read_fde(frames, &record, offset + 4 - back_to_cie, record_address)
                              : read_cie(frames, &record, offset, record_address);
        if (!ok) {
            frames_free(frames);
            return FAIL(err, path, "copy or build it again",
                        "the unwind record at offset 0x%zx of .eh_frame is malformed", offset);
        }
    }
    return true;
}

void frames_free(struct frames *frames)
{
    VECTOR_FREE(&frames->cies);
    VECTOR_FREE(&frames->fdes);
}
