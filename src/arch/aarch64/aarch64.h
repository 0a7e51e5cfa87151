/* What the files of the AArch64 architecture share. Their functions are described in arch.h.
 * Encodings are those of the Arm Architecture Reference Manual for A-profile, chapter C4. */
#pragma once
#include "arch/arch.h"

enum { WORD_SIZE = 4, PAGE_BITS = 12 };

/* Number 31 is the stack pointer or the zero register, depending on the instruction. */
enum a64_register { IP0 = 16, IP1 = 17, LR = 30, SP = 31, ZR = 31 };

/* A linker may destroy these between a call and its callee (AAPCS64, section 6.1.1). */
enum { LINKER_REGISTERS = 1 << IP0 | 1 << IP1 };

/* No instruction that matters here writes only some of N, Z, C and V. */
enum { FLAG_NZCV = ALL_FLAGS };

enum a64_condition { HIGHER_OR_SAME = 2, LOWER = 3, HIGHER = 8, LOWER_OR_SAME = 9 };

enum a64_form {
    FORM_DIRECT,
    FORM_OVER_JUMP,   /* of a branch: the opposite one, over a jump */
    FORM_BY_REGISTER, /* of a jump: br, through register `value` */
    FORM_BY_RETURN,   /* likewise with ret, which needs no landing pad */
    FORM_THROUGH_GOT, /* of a jump: as a PLT entry does, through the word at `target` */
    FORM_SAVING, /* of a jump and the marker that it goes to: through x16, which is on the stack */
};

/* How an index register is widened; the two lowest bits give its size. */
enum extension_kind { EXTEND_UXTW = 2, EXTEND_UXTX = 3, EXTEND_SIGNED = 4 };

static inline uint32_t word_at(struct code code, size_t offset)
{
    return load_u32(code.bytes + offset);
}

static inline uint32_t bits(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1U << count) - 1);
}

static inline uint8_t field_d(uint32_t word)
{
    return word & 31;
}

static inline uint8_t field_n(uint32_t word)
{
    return word >> 5 & 31;
}

static inline uint8_t field_m(uint32_t word)
{
    return word >> 16 & 31;
}

static inline bool is_adr(uint32_t word)
{
    return (word & 0x9f000000) == 0x10000000;
}

static inline bool is_adrp(uint32_t word)
{
    return (word & 0x9f000000) == 0x90000000;
}

/* What an adr or adrp at `address` gives. */
static inline uint64_t adr_value(uint32_t word, uint64_t address)
{
    uint64_t distance = (uint64_t)sign_extend(bits(word, 5, 19) << 2 | bits(word, 29, 2), 21);
    return is_adr(word) ? address + distance : ((address >> PAGE_BITS) + distance) << PAGE_BITS;
}

/* add Xd, Xn, #immediate */
static inline bool is_add_immediate(uint32_t word)
{
    return (word & 0xff800000) == 0x91000000;
}

static inline uint64_t added_immediate(uint32_t word)
{
    return (uint64_t)bits(word, 10, 12) << (bits(word, 22, 1) * 12);
}

/* mov between general registers, of either size. */
static inline bool is_move(uint32_t word)
{
    return (word & 0x7fe0ffe0) == 0x2a0003e0;
}

/* The instructions from a jump table's load to the sum that gives the target. */
struct table_read {
    struct table_format format;
    uint64_t label;
    uint8_t size;
    uint8_t base, index, extension;
    uint8_t entry, result;
    uint8_t anchor; /* the register that holds the label, or NO_REGISTER */
};

/* Whether `code` starts with one. */
bool a64_parse_table_read(struct code code, struct table_read *read);

void a64_decode(struct code code, struct insn *insn);
void a64_scan(struct code code, bool has_absolute_addresses, uint64_t low, uint64_t high,
              void (*found)(void *context, uint64_t from, uint64_t to), void *context);
void a64_find_addresses(struct code code, const struct address_model *model, address_visitor *found,
                        void *context);
bool a64_touches_return_address(struct code callee);
uint64_t a64_plt_got_entry(struct code code);
unsigned a64_memory_use(struct code code);

struct register_access a64_register_access(struct code code);
void a64_track_registers(struct code code, struct register_values *values);
enum register_use a64_first_use(struct code code, uint8_t reg);
bool a64_uses_frame(struct code code);
bool a64_can_promote(struct code transfer);

bool a64_match_table_jump(struct code block, bool is_relocatable, struct table_jump *jump);
uint32_t a64_table_bound(struct code guard, bool is_taken, struct code block,
                         const struct table_jump *jump);

uint32_t a64_op_size(const struct op *op);
bool a64_op_reaches(const struct op *op, uint64_t address);
bool a64_widen(struct op *op);
void a64_encode(const struct op *op, uint64_t address, uint8_t *out);
void a64_fill_with_nops(uint8_t *out, size_t size);
unsigned a64_stack_steps(const struct op *op, struct stack_step steps[STACK_STEP_LIMIT]);
bool a64_make_distant(const struct image *image, struct code landing, struct free_registers free,
                      struct op *jump);

bool a64_same_but_for_distance(struct code a, struct code b);
void a64_tokenize(struct code code, const struct insn *insn, struct insn_tokens *tokens);
