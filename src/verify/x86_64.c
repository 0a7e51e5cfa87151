/* The patterns of x86-64. Fixed sequences are compared as bytes, and operands through Zydis. */
#include "arch/x86_64/x86_64.h"
#include "verify/patterns.h"

#include <stdatomic.h>

#define ENDBR64 UINT32_C(0xfa1e0ff3)

enum { WORD = 8, JUMP_WINDOW = 16, LONGEST_INSN = 15 };

static bool take_bytes(struct code *code, const char *bytes, size_t size)
{
    if (code->size < size || memcmp(code->bytes, bytes, size) != 0)
        return false;
    *code = code_from(*code, size);
    return true;
}
#define TAKE(code, literal) take_bytes((code), (literal), sizeof(literal) - 1)

static bool take_signed(struct code *code, uint64_t *value)
{
    if (code->size < sizeof(int32_t))
        return false;
    *value = (uint64_t)(int32_t)load_u32(code->bytes);
    *code = code_from(*code, sizeof(int32_t));
    return true;
}

/* A displacement that ends its instruction. */
static bool take_relative(struct code *code, uint64_t *target)
{
    if (!take_signed(code, target))
        return false;
    *target += code->address;
    return true;
}

static bool take_insn(struct code *code, ZydisMnemonic name, struct full_insn *insn)
{
    if (!x86_decode_full(*code, insn) || insn->head.mnemonic != name ||
        insn->head.address_width != 64)
        return false;
    *code = code_from(*code, insn->head.length);
    return true;
}

static bool take_branch(struct code *code, struct insn *branch)
{
    x86_decode(*code, branch);
    if (branch->kind != INSN_BRANCH)
        return false;
    *code = code_from(*code, branch->size);
    return true;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister reg)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == reg;
}

static uint8_t whole_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == 64
               ? x86_register_number(operand->reg.value)
               : NO_REGISTER;
}

/* All other segments start at 0. */
static ZydisRegister segment_of(const ZydisDecodedOperand *operand)
{
    ZydisRegister segment = operand->mem.segment;
    return segment == ZYDIS_REGISTER_FS || segment == ZYDIS_REGISTER_GS ? segment
                                                                        : ZYDIS_REGISTER_NONE;
}

static uint64_t displacement_of(const struct full_insn *insn, const ZydisDecodedOperand *operand)
{
    return (uint64_t)operand->mem.disp.value +
           (operand->mem.base == ZYDIS_REGISTER_RIP ? insn->address + insn->head.length : 0);
}

/* Whether the first operands have one value, with the stack `depth` bytes deeper at the copy. */
static bool is_same_operand(const struct full_insn *original, const struct full_insn *copy,
                            uint32_t depth)
{
    const ZydisDecodedOperand *old = &original->operands[0], *emitted = &copy->operands[0];
    if (old->type != emitted->type || old->size != emitted->size)
        return false;
    if (old->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return old->reg.value == emitted->reg.value;
    return old->type == ZYDIS_OPERAND_TYPE_MEMORY && segment_of(old) == segment_of(emitted) &&
           original->head.address_width == copy->head.address_width &&
           old->mem.base == emitted->mem.base && old->mem.index == emitted->mem.index &&
           old->mem.scale == emitted->mem.scale &&
           displacement_of(original, old) +
                   (x86_register_number(old->mem.base) == RSP ? depth : 0) ==
               displacement_of(copy, emitted);
}

enum { SIZE_MASK = 15, USES_FLAGS = 16, NOT_SKIPPED = 32 };

/* An opcode of the one- or two-byte map and the byte after it settle an instruction's size and
 * kind, unless a SIB byte can bring a displacement. The decoder gets ones for the remaining bytes,
 * since a shift by zero would seem to leave the flags alone. */
static uint8_t summarize(const uint8_t *bytes, bool is_escaped)
{
    size_t opcode_offset = is_escaped;
    /* Prefixes, longer opcodes, and opcodes that REX can make invalid. */
    static const char UNSETTLED[] =
        "\x26\x2e\x36\x3e\x62\x64\x65\x66\x67\x8c\x8e\x8f\xc4\xc5\xf0\xf2\xf3";
    static const char UNSETTLED_ESCAPED[] = "\x0f\x1a\x1b\x20\x21\x22\x23\x38\x3a";
    uint8_t opcode = bytes[opcode_offset], model[LONGEST_INSN];
    struct insn insn;
    memcpy(memset(model, 1, sizeof model), bytes, opcode_offset + 2);
    x86_decode((struct code){model, 0, sizeof model}, &insn);
    if (!is_plain(&insn) || (bytes[opcode_offset + 1] & 0xc7) == 4 ||
        (is_escaped ? memchr(UNSETTLED_ESCAPED, opcode, sizeof UNSETTLED_ESCAPED - 1) != NULL
                    : (opcode & 0xf0) == 0x40 || memchr(UNSETTLED, opcode, sizeof UNSETTLED - 1)))
        return NOT_SKIPPED;
    return insn.size | (insn.flags_read || insn.flags_written ? USES_FLAGS : 0);
}

/* Nearly all copied bytes pass through here, so the decoder's answers are kept in a table that
 * takes one look-up for each instruction. */
static size_t skip_plain(struct code code, size_t limit, bool stops_at_flags)
{
    static _Atomic uint8_t summaries[2 << 16];
    unsigned stops = NOT_SKIPPED | (stops_at_flags ? USES_FLAGS : 0);
    size_t offset = 0;
    if (code.size < LONGEST_INSN || limit > code.size - LONGEST_INSN)
        return 0;
    for (;;) {
        uint64_t word = load_u64(code.bytes + offset);
        bool has_long_immediate = (word & 0xf8f8) == 0xb848; /* all that REX does to a size */
        unsigned has_rex = (word & 0xf0) == 0x40;
        word >>= has_rex * 8;
        unsigned is_escaped = (uint8_t)word == 0x0f;
        word >>= is_escaped * 8;
        _Atomic uint8_t *entry = &summaries[is_escaped << 16 | __builtin_bswap16((uint16_t)word)];
        uint8_t summary = atomic_load_explicit(entry, memory_order_relaxed);
        if (summary == 0) {
            summary = summarize(code.bytes + offset + has_rex, is_escaped);
            atomic_store_explicit(entry, summary, memory_order_relaxed);
        }
        size_t next =
            offset + has_rex + has_long_immediate * sizeof(uint32_t) + (summary & SIZE_MASK);
        if ((summary & stops) || next >= limit)
            return offset;
        offset = next;
    }
}

static bool is_marker(uint32_t word)
{
    return word == ENDBR64;
}

static bool is_relocated(struct code original, const struct insn *insn, struct code copy,
                         struct stack_use *stack)
{
    (void)stack;
    size_t field = x86_displacement_offset(original), rest = field + sizeof(int32_t);
    return copy.size == original.size && memcmp(original.bytes, copy.bytes, field) == 0 &&
           memcmp(original.bytes + rest, copy.bytes + rest, copy.size - rest) == 0 &&
           copy.address + copy.size + (uint64_t)(int32_t)load_u32(copy.bytes + field) ==
               insn->target;
}

/* The decoder's condition tells all that matters. */
static bool is_same_branch_form(struct code original, struct code copy)
{
    (void)original;
    (void)copy;
    return true;
}

static bool observes_call(struct code code)
{
    struct full_insn insn;
    return !x86_decode_full(code, &insn) || insn.head.meta.category == ZYDIS_CATEGORY_CET ||
           ((x86_registers_read(&insn) | x86_registers_written(&insn)) >> RSP & 1);
}

/* With or without a rep or bnd prefix. */
static bool is_plain_return(struct code code)
{
    struct insn insn;
    x86_decode(code, &insn);
    return insn.kind == INSN_RETURN && code.bytes[insn.size - 1] == 0xc3 &&
           !memchr(code.bytes, 0xc2, insn.size);
}

static uint64_t plt_got_entry(struct code code)
{
    uint64_t entry;
    (void)TAKE(&code, "\xf2"); /* bnd */
    return TAKE(&code, "\xff\x25") && take_relative(&code, &entry) ? entry : 0;
}

static bool take_increment(struct code *code, uint64_t *counter)
{
    return (TAKE(code, "\x48\xff\x05") || TAKE(code, "\xf0\x48\xff\x05")) &&
           take_relative(code, counter);
}

/* mov counter, %rax; lea 1(%rax), %rax; mov %rax, counter */
static bool take_increment_in_rax(struct code *code, uint64_t *counter)
{
    uint64_t stored;
    return TAKE(code, "\x48\x8b\x05") && take_relative(code, counter) &&
           TAKE(code, "\x48\x8d\x40\x01\x48\x89\x05") && take_relative(code, &stored) &&
           stored == *counter;
}

/* After a push of rax or of the flags. */
static bool read_saving_update(struct code *code, bool saves_flags, struct instrumentation *found)
{
    note_depth(&found->stack, *code, RED_ZONE + WORD);
    if (saves_flags ? !take_increment(code, &found->target) || !TAKE(code, "\x9d")
                    : !take_increment_in_rax(code, &found->target) || !TAKE(code, "\x58"))
        return false;
    note_depth(&found->stack, *code, RED_ZONE);
    return TAKE(code, "\x48\x8d\xa4\x24\x80\x00\x00\x00"); /* lea 128(%rsp), %rsp */
}

static bool take_call(struct code *code, uint64_t *target)
{
    return TAKE(code, "\xe8") && take_relative(code, target);
}

/* push destination; push $site; call */
static bool read_target_profiling(struct code *code, struct code original,
                                  struct instrumentation *found)
{
    struct full_insn transfer, push;
    found->kind = TARGET_PROFILING;
    if (!x86_decode_full(original, &transfer) || !x86_decode_full(*code, &push) ||
        push.head.mnemonic != ZYDIS_MNEMONIC_PUSH || !is_same_operand(&transfer, &push, RED_ZONE))
        return false;
    *code = code_from(*code, push.head.length);
    note_depth(&found->stack, *code, RED_ZONE + WORD);
    if (!TAKE(code, "\x68") || !take_signed(code, &found->site))
        return false;
    note_depth(&found->stack, *code, RED_ZONE + 2 * WORD);
    return take_call(code, &found->target);
}

/* The runtime's routines pop what was pushed for them, and step back over the red zone. */
static bool read_instrumentation(struct code *code, struct code original,
                                 struct instrumentation *found)
{
    *found = (struct instrumentation){.kind = COUNTER_UPDATE};
    if (take_increment(code, &found->target)) {
        found->destroyed_flags = ALL_FLAGS & ~FLAG_C;
        return true;
    }
    if (!TAKE(code, "\x48\x8d\x64\x24\x80")) { /* lea -128(%rsp), %rsp */
        found->kind = FORK_CHECK_AFTER_CALL;
        return take_call(code, &found->target);
    }
    note_depth(&found->stack, *code, RED_ZONE);
    bool saves_flags = TAKE(code, "\x9c");
    if (saves_flags || TAKE(code, "\x50"))
        return read_saving_update(code, saves_flags, found);
    found->kind = PRESERVING_CALL;
    return take_call(code, &found->target) || read_target_profiling(code, original, found);
}

static bool take_equality_branch(struct code *copy, uint64_t *if_equal, uint64_t *if_unequal)
{
    struct insn branch;
    if (!take_branch(copy, &branch) || (branch.condition | 1) != NOT_EQUAL)
        return false;
    *if_equal = branch.condition == EQUAL ? branch.target : copy->address;
    *if_unequal = branch.condition == EQUAL ? copy->address : branch.target;
    return true;
}

/* The comparison holds the expected address in r11, and r11 in the word below the stack pointer. */
static bool take_relative_comparison(struct code *copy, struct full_insn *compare,
                                     uint64_t *expected)
{
    if (!TAKE(copy, "\x4c\x89\x5c\x24\xf8\x4c\x8d\x1d") || !take_relative(copy, expected) ||
        !take_insn(copy, ZYDIS_MNEMONIC_CMP, compare))
        return false;
    const ZydisDecodedOperand *operand = &compare->operands[0];
    bool reads_scratch =
        operand->type == ZYDIS_OPERAND_TYPE_MEMORY
            ? operand->mem.base == ZYDIS_REGISTER_R11 || operand->mem.index == ZYDIS_REGISTER_R11 ||
                  (operand->mem.base == ZYDIS_REGISTER_RSP && operand->mem.disp.value < 0)
            : is_register(operand, ZYDIS_REGISTER_R11);
    return !reads_scratch && is_register(&compare->operands[1], ZYDIS_REGISTER_R11) &&
           TAKE(copy, "\x4c\x8b\x5c\x24\xf8");
}

static bool read_guard(struct code transfer, struct code copy, struct promotion_guard *guard)
{
    struct full_insn old, compare;
    *guard = (struct promotion_guard){.destroyed_flags = ALL_FLAGS};
    guard->is_absolute = take_insn(&copy, ZYDIS_MNEMONIC_CMP, &compare);
    if (guard->is_absolute ? compare.operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE
                           : !take_relative_comparison(&copy, &compare, &guard->expected))
        return false;
    if (guard->is_absolute)
        guard->expected = compare.operands[1].imm.value.u;
    return take_equality_branch(&copy, &guard->if_equal, &guard->if_unequal) && copy.size == 0 &&
           x86_decode_full(transfer, &old) && is_same_operand(&old, &compare, 0);
}

static bool take_bounds_check(struct code *copy, ZydisRegister index, struct table_access *access)
{
    struct full_insn compare;
    struct insn branch;
    access->has_bounds_check = take_insn(copy, ZYDIS_MNEMONIC_CMP, &compare);
    if (!access->has_bounds_check)
        return true;
    if (!take_branch(copy, &branch) || branch.condition != NOT_BELOW)
        return false;
    access->limit = compare.operands[1].imm.value.u;
    access->beyond_limit = branch.target;
    return is_register(&compare.operands[0], index) &&
           compare.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
}

/* The register that gets the sum of registers `a` and `b`, or NO_REGISTER. */
static uint8_t sum_register(const struct full_insn *insn, uint8_t a, uint8_t b)
{
    const ZydisDecodedOperand *from = &insn->operands[1];
    uint8_t result = whole_register(&insn->operands[0]), first = result, second;
    if (insn->head.mnemonic == ZYDIS_MNEMONIC_ADD) {
        second = whole_register(from);
    } else if (insn->head.mnemonic == ZYDIS_MNEMONIC_LEA && insn->head.address_width == 64 &&
               from->mem.scale == 1 && from->mem.disp.value == 0) {
        first = x86_register_number(from->mem.base);
        second = x86_register_number(from->mem.index);
    } else {
        return NO_REGISTER;
    }
    return (first == a && second == b) || (first == b && second == a) ? result : NO_REGISTER;
}

/* Whether straight-line code adds `base`, unless that is NO_REGISTER, to `value` and jumps there.
 */
static bool only_jumps_to(struct code code, uint8_t value, uint8_t base)
{
    struct full_insn insn;
    for (unsigned i = 0; i < JUMP_WINDOW && value != NO_REGISTER && x86_decode_full(code, &insn);
         i++, code = code_from(code, insn.head.length)) {
        if (insn.head.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
            return insn.head.mnemonic == ZYDIS_MNEMONIC_JMP && base == NO_REGISTER &&
                   whole_register(&insn.operands[0]) == value;
        uint32_t written = x86_registers_written(&insn);
        if ((x86_registers_read(&insn) | written) >> value & 1) {
            value = base == NO_REGISTER ? NO_REGISTER : sum_register(&insn, value, base);
            base = NO_REGISTER;
        } else if (base != NO_REGISTER && (written >> base & 1)) {
            return false;
        }
    }
    return false;
}

static bool is_table_operand(const ZydisDecodedOperand *operand, uint8_t entry_size)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == entry_size * 8 &&
           operand->mem.scale == entry_size && segment_of(operand) == ZYDIS_REGISTER_NONE;
}

static const struct table_format ABSOLUTE = {8, 0, false, ANCHOR_NONE},
                                 RELATIVE = {4, 0, true, ANCHOR_TABLE};

/* jmp *T(B,I,8), mov T(B,I,8), R or movslq (B,I,4), R */
static bool take_original_load(struct code *original, struct full_insn *load,
                               struct table_access *access)
{
    bool is_jump = take_insn(original, ZYDIS_MNEMONIC_JMP, load);
    bool is_relative = !is_jump && take_insn(original, ZYDIS_MNEMONIC_MOVSXD, load);
    if (!is_jump && !is_relative && !take_insn(original, ZYDIS_MNEMONIC_MOV, load))
        return false;
    const ZydisDecodedOperand *from = &load->operands[!is_jump];
    access->old_format = access->new_format = is_relative ? RELATIVE : ABSOLUTE;
    if (!is_table_operand(from, access->old_format.entry_size))
        return false;
    access->old_offset = (uint64_t)from->mem.disp.value;
    access->base = x86_register_number(from->mem.base);
    access->adds_base = access->base != NO_REGISTER;
    uint8_t entry = whole_register(&load->operands[0]);
    return is_jump || (is_relative ? access->adds_base && access->base != entry &&
                                         only_jumps_to(*original, entry, access->base)
                                   : only_jumps_to(*original, entry, NO_REGISTER));
}

static bool read_table_access(struct code original, uint32_t load_size, struct code copy,
                              struct table_access *access)
{
    struct full_insn old, emitted, sum;
    *access = (struct table_access){0};
    if (!take_original_load(&original, &old, access) || old.head.length != load_size)
        return false;
    bool is_jump = old.head.mnemonic == ZYDIS_MNEMONIC_JMP;
    const ZydisDecodedOperand *from = &old.operands[!is_jump], *to = &emitted.operands[!is_jump];
    uint8_t entry = whole_register(&old.operands[0]);
    if (!take_bounds_check(&copy, from->mem.index, access))
        return false;
    if (!take_insn(&copy, old.head.mnemonic, &emitted)) {
        /* A table of addresses may become one of distances, which needs no relocations. */
        access->new_format = RELATIVE;
        if (old.head.mnemonic != ZYDIS_MNEMONIC_MOV || !access->adds_base ||
            access->base == entry || !take_insn(&copy, ZYDIS_MNEMONIC_MOVSXD, &emitted) ||
            !take_insn(&copy, ZYDIS_MNEMONIC_LEA, &sum) ||
            sum_register(&sum, entry, access->base) != entry)
            return false;
    }
    if (copy.size != 0 || !is_table_operand(to, access->new_format.entry_size))
        return false;
    access->new_offset = (uint64_t)to->mem.disp.value;
    return whole_register(&emitted.operands[0]) == entry && to->mem.base == from->mem.base &&
           to->mem.index == from->mem.index &&
           !((old.head.attributes ^ emitted.head.attributes) & ZYDIS_ATTRIB_HAS_NOTRACK);
}

/* cmp $value, with the original's index or with its load's operand; then je or jne */
static bool read_case_guard(struct code original, uint32_t load_size, struct code copy,
                            struct case_guard *guard)
{
    struct full_insn load, compare, next;
    *guard = (struct case_guard){0};
    if (!take_original_load(&original, &load, &guard->table) || load.head.length != load_size ||
        !take_insn(&copy, ZYDIS_MNEMONIC_CMP, &compare) ||
        compare.operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return false;
    if (load.head.mnemonic == ZYDIS_MNEMONIC_MOVSXD && x86_decode_full(original, &next))
        original = code_from(original, next.head.length); /* the sum, if the jump follows */
    if (load.head.mnemonic != ZYDIS_MNEMONIC_JMP) {
        if (!take_insn(&original, ZYDIS_MNEMONIC_JMP, &next))
            return false;
        load.operands[0] = load.operands[1];
    }
    guard->value = compare.operands[1].imm.value.u;
    guard->is_by_entry = is_same_operand(&load, &compare, 0);
    return (guard->is_by_entry || is_register(&compare.operands[0], load.operands[0].mem.index)) &&
           take_equality_branch(&copy, &guard->if_equal, &guard->if_unequal) && copy.size == 0;
}

static uint32_t registers_written(struct code code)
{
    struct full_insn insn;
    return x86_decode_full(code, &insn) ? x86_registers_written(&insn) : UINT32_MAX;
}

static bool read_definition(struct code code, struct definition *definition)
{
    struct full_insn insn;
    const ZydisDecodedOperand *to = &insn.operands[0], *from = &insn.operands[1];
    *definition = (struct definition){.source = NO_REGISTER};
    if (take_insn(&code, ZYDIS_MNEMONIC_LEA, &insn)) {
        definition->addend = displacement_of(&insn, from);
        return to->size == 64 && from->mem.base == ZYDIS_REGISTER_RIP;
    }
    if (!take_insn(&code, ZYDIS_MNEMONIC_MOV, &insn) || to->size < 32)
        return false;
    if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        definition->addend = to->size == 32 ? (uint32_t)from->imm.value.u : from->imm.value.u;
        return true;
    }
    definition->source = whole_register(from);
    return definition->source != NO_REGISTER;
}

const struct patterns patterns_x86_64 = {
    .call_size = 5,
    .widest_marker = ENDBR64,
    .skip_plain = skip_plain,
    .is_marker = is_marker,
    .is_relocated = is_relocated,
    .is_same_branch_form = is_same_branch_form,
    .observes_call = observes_call,
    .is_plain_return = is_plain_return,
    .plt_got_entry = plt_got_entry,
    .read_instrumentation = read_instrumentation,
    .read_guard = read_guard,
    .read_case_guard = read_case_guard,
    .read_table_access = read_table_access,
    .registers_written = registers_written,
    .read_definition = read_definition,
};
