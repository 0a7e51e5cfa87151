/* The addresses that code forms. Most take an adrp for the page and a later add or access for the
 * rest, often in another block. One pass in the order of addresses pairs them up. It does not know
 * the flow of control, so it errs on the side of reporting too much. */
#include "arch/aarch64/aarch64.h"

/* A page outlives the overwriting of its register by this much, as that may lie on another path. */
enum { GRACE_BYTES = 32 * WORD_SIZE };

struct pairing {
    uint32_t has_page, has_address; /* a bit for each register */
    uint32_t is_stale;              /* the address was made from a page that had been overwritten */
    uint64_t pages[REGISTER_LIMIT], addresses[REGISTER_LIMIT];
    uint64_t page_expiry[REGISTER_LIMIT];
    uint8_t moved_parts[REGISTER_LIMIT]; /* a bit for each half-word in `addresses` */
};

static bool value_of(struct pairing *p, uint8_t reg, uint64_t at, uint64_t *value)
{
    if (at > p->page_expiry[reg])
        p->has_page &= ~(1U << reg);
    *value = p->has_address >> reg & 1 ? p->addresses[reg] : p->pages[reg];
    return (p->has_address | p->has_page) >> reg & 1;
}

static bool is_overwritten_page(const struct pairing *p, uint8_t reg)
{
    return p->has_address >> reg & 1 ? p->is_stale >> reg & 1 : p->page_expiry[reg] != UINT64_MAX;
}

static bool is_scaled_access(uint32_t word)
{
    return (word & 0x3b000000) == 0x39000000;
}

static uint64_t scaled_offset(uint32_t word)
{
    bool is_quadword = bits(word, 26, 1) && bits(word, 23, 1);
    return (uint64_t)bits(word, 10, 12) << (is_quadword ? 4 : bits(word, 30, 2));
}

static void forget_overwritten(struct pairing *p, struct code code)
{
    uint32_t word = word_at(code, 0), overwritten = a64_register_access(code).overwritten;
    p->has_address &= ~overwritten;
    /* An epilogue often lies in the middle of its function. */
    if ((bits(word, 25, 4) & 5) == 4 && field_n(word) == SP)
        overwritten &= ~arch_aarch64.preserved_registers;
    for (uint32_t rest = overwritten & p->has_page; rest; rest &= rest - 1) {
        uint64_t *expiry = &p->page_expiry[__builtin_ctz(rest)];
        *expiry = MINIMUM(*expiry, code.address + GRACE_BYTES);
    }
}

/* The large code model forms an address with a movz and three movk. Returns whether it is whole. */
static bool add_moved_part(struct pairing *p, uint32_t word)
{
    uint8_t reg = field_d(word);
    unsigned part = bits(word, 21, 2);
    if (!bits(word, 29, 1))
        p->addresses[reg] = p->moved_parts[reg] = 0;
    p->addresses[reg] |= (uint64_t)bits(word, 5, 16) << 16 * part;
    p->moved_parts[reg] |= (uint8_t)(1U << part);
    return p->moved_parts[reg] == 15;
}

/* The label that a table's entries are relative to is nothing that the program holds on to. */
static bool is_table_label(struct code code, size_t offset)
{
    struct table_read read;
    return a64_parse_table_read(code_from(code, offset), &read) ||
           (offset >= WORD_SIZE &&
            a64_parse_table_read(code_from(code, offset - WORD_SIZE), &read) &&
            read.size > WORD_SIZE);
}

static size_t first_word(struct code code)
{
    return (size_t)(-code.address % WORD_SIZE);
}

void a64_find_addresses(struct code code, const struct address_model *model, address_visitor *found,
                        void *context)
{
    (void)model;
    struct pairing p = {0};
    for (size_t offset = first_word(code); offset + WORD_SIZE <= code.size; offset += WORD_SIZE) {
        uint32_t word = word_at(code, offset);
        uint64_t at = code.address + offset, value;
        uint8_t to = field_d(word);
        bool is_sum = is_add_immediate(word) && to != SP && value_of(&p, field_n(word), at, &value);
        bool is_stale = is_sum && is_overwritten_page(&p, field_n(word));
        if (is_scaled_access(word) && value_of(&p, field_n(word), at, &value))
            found(context, at, value + scaled_offset(word), ADDRESS_ACCESSED);
        forget_overwritten(&p, code_from(code, offset));
        if (is_adrp(word) && to != ZR) {
            p.has_page |= 1U << to;
            p.pages[to] = adr_value(word, at);
            p.page_expiry[to] = UINT64_MAX;
        } else if (is_sum || (is_adr(word) && to != ZR && !is_table_label(code, offset))) {
            p.has_address |= 1U << to;
            p.is_stale = (p.is_stale & ~(1U << to)) | (uint32_t)is_stale << to;
            p.addresses[to] = is_sum ? value + added_immediate(word) : adr_value(word, at);
            found(context, at, p.addresses[to], is_stale ? ADDRESS_UNLIKELY : ADDRESS_TAKEN);
        } else if ((word & 0xdf800000) == 0xd2800000 && add_moved_part(&p, word)) {
            found(context, at, p.addresses[to], ADDRESS_TAKEN);
        } else if (word >> 26 == 0x25) { /* bl */
            p.has_address &= arch_aarch64.preserved_registers;
        }
    }
}

struct scan {
    uint64_t low, high;
    void (*found)(void *context, uint64_t from, uint64_t to);
    void *context;
};

static void report(void *context, uint64_t from, uint64_t to, enum address_use use)
{
    const struct scan *scan = context;
    /* A read has a width. */
    for (uint64_t at = to; at <= to + (use == ADDRESS_ACCESSED ? WORD_SIZE : 0); at += WORD_SIZE)
        if (at - scan->low < scan->high - scan->low)
            scan->found(scan->context, from, at);
}

void a64_scan(struct code code, bool has_absolute_addresses, uint64_t low, uint64_t high,
              void (*found)(void *context, uint64_t from, uint64_t to), void *context)
{
    struct scan scan = {low, high, found, context};
    for (size_t offset = first_word(code); offset + WORD_SIZE <= code.size; offset += WORD_SIZE) {
        struct insn insn;
        a64_decode(code_from(code, offset), &insn);
        if (insn.target && !is_adrp(word_at(code, offset)))
            report(&scan, code.address + offset, insn.target,
                   insn.reference == REFERENCE_ACCESS ? ADDRESS_ACCESSED : ADDRESS_TAKEN);
        if (has_absolute_addresses) /* in a literal pool */
            report(&scan, code.address + offset, word_at(code, offset), ADDRESS_LOOKALIKE);
    }
    a64_find_addresses(code, NULL, report, &scan);
}

/* [bti c]; adrp x16, PAGE; ldr x17, [x16, OFFSET]; add x16, x16, OFFSET; br x17 */
uint64_t a64_plt_got_entry(struct code code)
{
    if (code.size >= WORD_SIZE && word_at(code, 0) == 0xd503245f)
        code = code_from(code, WORD_SIZE);
    if (code.size < 4 * WORD_SIZE)
        return 0;
    uint32_t page = word_at(code, 0), load = word_at(code, 4);
    bool is_plt_entry =
        is_adrp(page) && field_d(page) == IP0 && (load & 0xffc003ff) == 0xf9400211 &&
        (word_at(code, 8) & 0xffc003ff) == 0x91000210 && word_at(code, 12) == 0xd61f0220;
    return is_plt_entry ? adr_value(page, code.address) + scaled_offset(load) : 0;
}

/* By the encoding group "Loads and Stores". Those of SVE are elsewhere, and are not counted. */
unsigned a64_memory_use(struct code code)
{
    uint32_t word = code.size >= WORD_SIZE ? word_at(code, 0) : 0;
    if ((word & 0x0a000000) != 0x08000000)
        return 0;
    bool is_atomic = (word & 0x3f200c00) == 0x38200000;
    bool compares_and_swaps =
        (word & 0x3fa00000) == 0x08a00000 || (word & 0xbfa00000) == 0x08200000;
    if (is_atomic || compares_and_swaps)
        return MEMORY_LOADS | MEMORY_STORES;
    bool is_literal = (word & 0x3b000000) == 0x18000000;
    bool extends_sign = (word & 0x1c800000) == 0x18800000;
    return is_literal || extends_sign || bits(word, 22, 1) ? MEMORY_LOADS : MEMORY_STORES;
}
