/* The DW_EH_PE pointer encodings of unwind and exception tables (LSB Core, "Exception Frames"). */
#pragma once
#include "base/buffer.h"
#include "base/cursor.h"

#include <dwarf.h>

enum { PE_RELATIVE_32 = DW_EH_PE_pcrel | DW_EH_PE_sdata4 };

/* 0 for the forms of varying size. */
static inline unsigned encoded_size(uint8_t encoding)
{
    static const uint8_t sizes[8] = {8, 0, 2, 4, 8};
    return sizes[encoding & 7];
}

/* `base` is the address of the cursor's first byte. A stored 0 is null in every encoding, and an
 * indirect pointer is not followed. An encoding that no Linux toolchain uses fails the cursor. */
static inline uint64_t cursor_encoded(struct cursor *c, uint8_t encoding, uint64_t base)
{
    uint64_t place = base + c->pos, value = 0;
    unsigned size = encoded_size(encoding), application = encoding & 0x70;
    if ((encoding & 7) == DW_EH_PE_uleb128)
        value = encoding & DW_EH_PE_signed ? (uint64_t)cursor_sleb(c) : cursor_uleb(c);
    else if (size == 0)
        c->failed = true;
    else
        value = size == 2 ? cursor_u16(c) : size == 4 ? cursor_u32(c) : cursor_u64(c);
    if (size && (encoding & DW_EH_PE_signed))
        value = (uint64_t)sign_extend(value, size * 8);
    c->failed |= application != DW_EH_PE_absptr && application != DW_EH_PE_pcrel;
    return value && application == DW_EH_PE_pcrel ? place + value : value;
}
