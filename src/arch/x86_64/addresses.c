/* The addresses that code materializes. */
#include "arch/x86_64/byte_search.h"
#include "arch/x86_64/x86_64.h"

enum { LEA_SIZE = 7, MOVABS_SIZE = 10, REX2 = 0xd5 };

/* The large code model finds the GOT by adding a constant to the address of a label nearby. The sum
 * is all that it keeps. */
static bool is_got_anchor(struct code code, size_t at, uint64_t label, uint64_t got)
{
    enum { NEARBY = 64 };
    uint64_t distance = got - label;
    size_t start = at - MINIMUM(at, NEARBY), end = MINIMUM(at + NEARBY, code.size);
    return label - (code.address + start) < end - start &&
           memmem(code.bytes + start, end - start, &distance, sizeof distance);
}

/* The first offset from `at` on where one of the two instructions below may start. Near the end of
 * the code, that is any. */
static size_t next_candidate(struct code code, size_t at)
{
    for (; at + LANES + MOVABS_SIZE <= code.size; at += LANES) {
        byte_lanes opcode = load_lanes(code.bytes + at + 1);
        uint64_t bits = lane_bits((lanes_matching(opcode, 0xff, 0x8d) &
                                   lanes_matching(load_lanes(code.bytes + at + 2), 0xc7, 5)) |
                                  (lanes_matching(opcode, 0xf8, 0xb8) &
                                   lanes_matching(load_lanes(code.bytes + at + 9), 0xff, 0xff)));
        if (bits)
            return at + (size_t)__builtin_ctzll(bits);
    }
    return at;
}

/* Searches at every byte, so that data in the code cannot hide an instruction. */
static void find_relative_addresses(struct code code, uint64_t got, address_visitor *found,
                                    void *context)
{
    for (size_t at = 0; (at = next_candidate(code, at)) + LEA_SIZE <= code.size; at++) {
        const uint8_t *bytes = code.bytes + at;
        uint32_t head = load_u32(bytes);
        uint64_t from = code.address + at;
        /* lea DISTANCE(%rip), REGISTER, with a REX prefix or the REX2 of APX */
        if ((head & 0xc7ff08) == 0x058d08 &&
            ((head & 0xf0) == 0x40 || (at > 0 && bytes[-1] == REX2))) {
            uint64_t to = from + LEA_SIZE + (uint64_t)(int32_t)load_u32(bytes + 3);
            if (!is_got_anchor(code, at, to, got))
                found(context, from, to, ADDRESS_TAKEN);
        } else if ((head & 0xf8fe) == 0xb848 && got && at + MOVABS_SIZE <= code.size &&
                   (int32_t)load_u32(bytes + 6) == -1) { /* movabs $SYMBOL@GOTOFF, REGISTER */
            found(context, from, got + load_u64(bytes + 2), ADDRESS_TAKEN);
        }
    }
}

/* A mask is no address, and neither is the operand of a 32-bit comparison or store. */
static bool may_take_address(const uint8_t *bytes, uint8_t size)
{
    enum { ADD = 0, SUB = 5, CMP = 7 };
    const uint8_t *last = bytes + size - 2;
    while (bytes < last && (*bytes == 0xf0 || (*bytes & 0xfc) == 0x64 || (*bytes & 0xe7) == 0x26))
        bytes++;
    bool is_wide = (*bytes & 0xf8) == 0x48;
    bytes += (*bytes & 0xf0) == 0x40;
    unsigned operation = (*bytes == 0x81 ? bytes[1] : *bytes) >> 3 & 7;
    bool is_arithmetic = *bytes == 0x81 || (*bytes & 0xc7) == 0x05;
    return (*bytes & 0xf8) == 0xb8 || *bytes == 0x68 || (is_wide && *bytes == 0xc7) ||
           (is_wide && is_arithmetic && (operation == ADD || operation == SUB || operation == CMP));
}

/* Any four bytes may look like an absolute address, so these take a linear sweep. */
static void find_fixed_addresses(struct code code, address_visitor *found, void *context)
{
    for (struct insn insn; code.size > 0; code = code_from(code, insn.size)) {
        x86_decode(code, &insn);
        if (insn.constant && may_take_address(code.bytes, insn.size))
            found(context, code.address, insn.constant, ADDRESS_LOOKALIKE);
        if (insn.reference == REFERENCE_ABSOLUTE || insn.reference == REFERENCE_ADDRESS)
            found(context, code.address, insn.target,
                  insn.reference == REFERENCE_ADDRESS ? ADDRESS_TAKEN : ADDRESS_LOOKALIKE);
    }
}

void x86_find_addresses(struct code code, const struct address_model *model, address_visitor *found,
                        void *context)
{
    if (model->is_fixed)
        find_fixed_addresses(code, found, context);
    else
        find_relative_addresses(code, model->global_offset_table, found, context);
}
