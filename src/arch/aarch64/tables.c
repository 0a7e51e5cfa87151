/* The ways in which compilers jump through a table, whose address is in B:
 *
 *     ldrb E, [B, I]           adr  L, label          ldrsw E, [B, I, lsl 2]    ldr R, [B, I, lsl
 * 3] adr  L, label            ldrb E, [B, I]         add   R, B, E             br  R add  R, L, E,
 * sxtb 2     add  R, L, E, lsl 2    br    R br   R                   br   R
 *
 * The first is GCC's and the second clang's, each also with half-words and words. Other
 * instructions may come before the br. */
#include "arch/aarch64/aarch64.h"

enum { WINDOW = 16, LONGEST_READ = 3 * WORD_SIZE };

enum load_kind { LOAD_UNSIGNED = 1, LOAD_SIGNED_TO_X = 2 };

static bool parse_load(uint32_t word, struct table_read *read, enum load_kind *kind)
{
    unsigned size_bits = bits(word, 30, 2);
    *kind = bits(word, 22, 2);
    read->format.entry_size = (uint8_t)(1U << size_bits);
    read->extension = (uint8_t)bits(word, 13, 3);
    read->entry = field_d(word);
    read->base = field_n(word);
    read->index = field_m(word);
    return (word & 0x3f204c00) == 0x38204800 && (size_bits == 0 || bits(word, 12, 1)) &&
           (*kind == LOAD_UNSIGNED || (*kind == LOAD_SIGNED_TO_X && size_bits < 3)) &&
           read->entry != ZR && read->base != SP && read->index != ZR && read->base != read->index;
}

static bool parse_sum(uint32_t word, uint8_t anchor, enum load_kind load, struct table_read *read)
{
    bool is_extended = bits(word, 21, 1);
    unsigned extension = is_extended ? bits(word, 13, 3) : EXTEND_UXTX;
    unsigned width = 1U << (extension & 3), shift = bits(word, 10, is_extended ? 3 : 6);
    bool is_swapped =
        !is_extended && shift == 0 && field_n(word) == read->entry && field_m(word) == anchor;
    read->result = field_d(word);
    read->format.shift = (uint8_t)shift;
    read->format.is_signed =
        width == read->format.entry_size ? extension & EXTEND_SIGNED : load == LOAD_SIGNED_TO_X;
    bool keeps_value = width == read->format.entry_size || width == 8 || load == LOAD_UNSIGNED;
    return (word & 0xffc00000) == 0x8b000000 && shift <= 2 && read->result != SP &&
           (is_swapped || (field_n(word) == anchor && field_m(word) == read->entry)) &&
           anchor != read->entry && anchor != SP && width >= read->format.entry_size && keeps_value;
}

bool a64_parse_table_read(struct code code, struct table_read *read)
{
    uint32_t words[3] = {0};
    memcpy(words, code.bytes, MINIMUM(code.size, sizeof words));
    *read = (struct table_read){.anchor = NO_REGISTER};
    unsigned adr = is_adr(words[0]) ? 0 : 1;
    enum load_kind load;
    if (!parse_load(words[1 - adr], read, &load))
        return false;
    if (read->format.entry_size == 8) {
        read->size = WORD_SIZE;
        read->result = read->entry;
        return adr != 0;
    }
    if (!is_adr(words[adr])) {
        read->size = 2 * WORD_SIZE;
        read->format.anchor = ANCHOR_TABLE;
        return parse_sum(words[1], read->base, load, read);
    }
    read->size = 3 * WORD_SIZE;
    read->format.anchor = ANCHOR_LABEL;
    read->anchor = field_d(words[adr]);
    read->label = adr_value(words[adr], code.address + adr * WORD_SIZE);
    return (adr != 0 || (read->anchor != read->base && read->anchor != read->index)) &&
           parse_sum(words[2], read->anchor, load, read);
}

static void describe_jump(const struct table_read *read, uint64_t address, struct table_jump *jump)
{
    /* With no register to spare, the sum is quickest from the table that B already points to. */
    bool keeps_base = read->anchor == NO_REGISTER && read->entry == read->result &&
                      read->result != read->base && read->result != read->index;
    *jump = (struct table_jump){
        .load_address = address,
        .label = read->label,
        .format = read->format,
        .new_format = {4, 0, true, keeps_base ? ANCHOR_TABLE : ANCHOR_COPY},
        .changed_registers = 1U << read->entry | 1U << read->result |
                             (read->anchor == NO_REGISTER ? 0 : 1U << read->anchor),
        .load_size = read->size,
        .base = read->base,
        .index = read->index,
    };
}

bool a64_match_table_jump(struct code block, bool is_relocatable, struct table_jump *jump)
{
    (void)is_relocatable;
    size_t end = block.size - WORD_SIZE;
    uint32_t last = word_at(block, end), read_later = 0;
    if ((last & 0xfffffc1f) != 0xd61f0000)
        return false;
    for (;; end -= WORD_SIZE) {
        if (end == 0 || block.size - end > WINDOW * WORD_SIZE)
            return false;
        struct register_access access = a64_register_access(code_from(block, end - WORD_SIZE));
        if (access.changed >> field_n(last) & 1)
            break;
        read_later = (read_later & ~access.overwritten) | access.read;
    }
    for (size_t size = MINIMUM(end, LONGEST_READ); size > 0; size -= WORD_SIZE) {
        struct code code = code_from(code_before(block, end), end - size);
        struct table_read read;
        if (a64_parse_table_read(code, &read) && read.size == size &&
            read.result == field_n(last)) {
            describe_jump(&read, code.address, jump);
            jump->is_contiguous = end == block.size - WORD_SIZE;
            return !(read_later & jump->changed_registers);
        }
    }
    return false;
}

/* Registers that hold the same value have the same number. */
struct numbering {
    uint32_t of_register[REGISTER_LIMIT];
    uint32_t next;
    uint32_t compared; /* what the flags tell about, or 0 */
    uint32_t limit;    /* what it was compared with */
};

static void number_values(struct code code, struct numbering *n)
{
    for (; code.size >= WORD_SIZE; code = code_from(code, WORD_SIZE)) {
        uint32_t word = word_at(code, 0), copied = n->of_register[field_m(word)];
        struct insn insn;
        a64_decode(code, &insn);
        /* The decoder does not say which system and SVE instructions write the flags. */
        if (insn.flags_written || bits(word, 25, 4) == 2 || word >> 24 == 0xd5)
            n->compared = 0;
        if ((word & 0x7f800000) == 0x71000000) { /* subs, of which cmp is a case */
            n->compared = n->of_register[field_n(word)];
            n->limit = (uint32_t)added_immediate(word);
        }
        for (uint32_t rest = a64_register_access(code).changed; rest; rest &= rest - 1)
            n->of_register[__builtin_ctz(rest)] = is_move(word) ? copied : n->next++;
    }
}

uint32_t a64_table_bound(struct code guard, bool is_taken, struct code block,
                         const struct table_jump *jump)
{
    uint32_t branch = guard.size ? word_at(guard, guard.size - WORD_SIZE) : 0;
    unsigned condition = bits(branch, 0, 4) ^ !is_taken;
    if (branch >> 24 != 0x54 || (condition != LOWER && condition != LOWER_OR_SAME))
        return 0;
    struct numbering n = {.next = 1};
    for (unsigned reg = 0; reg < REGISTER_LIMIT; reg++)
        n.of_register[reg] = n.next++;
    number_values(guard, &n);
    uint32_t compared = n.compared, bound = n.limit + (condition == LOWER_OR_SAME);
    number_values(code_before(block, jump->load_address - block.address), &n);
    return n.of_register[jump->index] == compared ? bound : 0;
}
