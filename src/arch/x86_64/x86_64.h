/* What the files of the x86-64 architecture share. Their functions are described in arch.h. */
#pragma once
#include "arch/arch.h"

#include <Zydis/Zydis.h>

enum x86_register { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 };

enum x86_flag { FLAG_C = 1, FLAG_P = 2, FLAG_A = 4, FLAG_Z = 8, FLAG_S = 16, FLAG_O = 32 };

/* The low four bits of a jcc's opcode. loop and jrcxz come after them, and have no opposite. */
enum x86_condition {
    BELOW = 2,
    NOT_BELOW = 3,
    EQUAL = 4,
    NOT_EQUAL = 5,
    NOT_ABOVE = 6,
    ABOVE = 7,
    FIRST_SHORT_ONLY = 16
};

enum x86_form { FORM_SHORT, FORM_NEAR };

/* The ABI lets code use this much below the stack pointer. */
enum { RED_ZONE = 128 };

/* An instruction with its operands. Slow, so only for the few places that need them. */
struct full_insn {
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t address;
};

bool x86_decode_full(struct code code, struct full_insn *insn);
/* The general register that `reg` is part of, or NO_REGISTER. */
uint8_t x86_register_number(ZydisRegister reg);
uint32_t x86_registers_read(const struct full_insn *insn);
uint32_t x86_registers_written(const struct full_insn *insn);
/* Where the distance to a PC-relative memory operand is, in the instruction. */
unsigned x86_displacement_offset(struct code code);
bool x86_has_modrm(struct code code);

void x86_decode(struct code code, struct insn *insn);
/* The same without the cache, which is tested against this. */
void x86_decode_afresh(struct code code, struct insn *insn);
size_t x86_skip_plain(struct code code, bool has_absolute_addresses);
void x86_scan(struct code code, bool has_absolute_addresses, uint64_t low, uint64_t high,
              void (*found)(void *context, uint64_t from, uint64_t to), void *context);
void x86_find_addresses(struct code code, const struct address_model *model, address_visitor *found,
                        void *context);
bool x86_touches_return_address(struct code callee);
bool x86_call_must_stay(struct code after);
uint64_t x86_plt_got_entry(struct code code);
unsigned x86_memory_use(struct code code);

bool x86_match_table_jump(struct code block, bool is_relocatable, struct table_jump *jump);
uint32_t x86_table_bound(struct code guard, bool is_taken, struct code block,
                         const struct table_jump *jump);
void x86_track_registers(struct code code, struct register_values *values);
enum register_use x86_first_use(struct code code, uint8_t reg);

bool x86_uses_frame(struct code code);
bool x86_can_promote(struct code transfer);

bool x86_can_invert(const uint8_t *branch);
uint32_t x86_op_size(const struct op *op);
bool x86_op_reaches(const struct op *op, uint64_t address);
bool x86_widen(struct op *op);
void x86_encode(const struct op *op, uint64_t address, uint8_t *out);
void x86_fill_with_nops(uint8_t *out, size_t size);
unsigned x86_stack_steps(const struct op *op, struct stack_step steps[STACK_STEP_LIMIT]);

bool x86_same_but_for_distance(struct code a, struct code b);
void x86_tokenize(struct code code, const struct insn *insn, struct insn_tokens *tokens);
void x86_name_as_llvm(struct code code, bool is_tail_call, struct llvm_names *names);
