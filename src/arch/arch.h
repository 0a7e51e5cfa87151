/* An architecture is a table, picked by the input and never by the host. Shared code learns all
 * that it knows about an instruction set from this table. */
#pragma once
#include "arch/op.h"
#include "arch/tokens.h"
#include "elf/relocations.h"

/* The injected runtime, as runtime/inject/link.ld lays it out. Empty in a build without it. */
struct runtime_blob {
    const uint8_t *start, *end;
};

/* What decides how an image's code can materialize an address. */
struct address_model {
    bool is_fixed; /* an immediate may be an address */
    uint64_t global_offset_table;
};

enum address_use {
    ADDRESS_ACCESSED, /* code loads from it or stores to it */
    ADDRESS_TAKEN,
    ADDRESS_LOOKALIKE, /* a number that may be an address */
    ADDRESS_UNLIKELY,  /* made of two instructions that most likely do not belong together */
};
typedef void address_visitor(void *context, uint64_t from, uint64_t to, enum address_use use);

/* For an architecture whose branches do not reach across a large program. */
struct short_reach {
    uint64_t jump_range; /* of a jump or call, either way; a conditional branch has less */
    uint32_t temporary_registers;
    uint32_t linker_registers; /* those of them that any call may destroy before its callee runs */
    struct register_access (*register_access)(struct code code);
    /* Turns `jump` into one through a free register, to code that starts like `landing`. */
    bool (*make_distant)(const struct image *image, struct code landing, struct free_registers free,
                         struct op *jump);
    /* In this form a jump reaches anywhere and needs no free register: it saves one, and must go to
     * an OP_MARKER of the same form, which restores it. */
    uint8_t saving_form;
};

enum { SMALL_PAGE_SIZE = 4096, PAGE_END_SIZE = 8 };

struct arch {
    const char *name;
    uint16_t elf_machine;
    uint32_t page_size; /* the largest */
    struct relocation_types relocation_types;
    const struct runtime_blob *runtime;

    /* Reading code. */

    uint8_t insn_alignment;
    /* Always gives at least one byte; what is no instruction is INSN_INVALID. */
    void (*decode)(struct code code, struct insn *insn);
    /* For sweeps: the size of the first instructions, as long as they are INSN_PLAIN, not suspect,
     * and hold no address. It may stop early. NULL where decoding is as quick. */
    size_t (*skip_plain)(struct code code, bool has_absolute_addresses);
    /* Calls `found` for everything in `code` that could be an instruction's reference to
     * [low, high), wherever instructions may start. */
    void (*scan)(struct code code, bool has_absolute_addresses, uint64_t low, uint64_t high,
                 void (*found)(void *context, uint64_t from, uint64_t to), void *context);
    /* Reports at least all addresses that `code` materializes. It starts at an instruction. */
    void (*find_addresses)(struct code code, const struct address_model *model,
                           address_visitor *found, void *context);
    bool splits_addresses; /* it takes several instructions, so `decode` does not show them */
    const char *data_symbol, *code_symbol; /* how mapping symbols start, or NULL */
    /* The code by which unwinders know a signal's frame if it has no unwind record. */
    const uint8_t *signal_return;
    uint8_t signal_return_size;
    bool has_erratum_veneers; /* linkers may replace an instruction with a jump to it and back */
    /* A call cannot move if its callee reads or changes the return address. The callee may show
     * that, or the code behind the call, which is to the end of the function. */
    bool (*touches_return_address)(struct code callee);
    bool (*call_must_stay)(struct code after);
    /* The GOT entry that a PLT entry jumps through, or 0 if the code is anything else. */
    uint64_t (*plt_got_entry)(struct code code);
    /* For statistics: the bits of enum memory_use, for one instruction. */
    unsigned (*memory_use)(struct code code);

    /* Jump tables. Each `block` ends with an indirect jump. */

    const struct table_format *table_formats; /* worth trying on any data; ends with size 0 */
    bool (*match_table_jump)(struct code block, bool is_relocatable, struct table_jump *jump);
    /* How many entries the index can select, or 0 if that is not known. `guard` is the only block
     * that leads here, by its branch if `is_taken`; it may be empty. */
    uint32_t (*table_bound)(struct code guard, bool is_taken, struct code block,
                            const struct table_jump *jump);
    void (*track_registers)(struct code code, struct register_values *values);
    enum register_use (*first_use)(struct code code, uint8_t reg);
    uint32_t argument_registers, result_registers, preserved_registers;

    /* Writing code. */

    uint8_t counter_flags; /* those that OP_COUNT destroys without OPTION_KEEP_FLAGS */
    uint8_t outward_form;  /* of a jump, branch or call that leaves its output fragment */
    const struct short_reach *short_reach; /* NULL if that form reaches anywhere */
    bool calls_through_got;                /* OP_CALL_GOT and OP_JUMP_GOT exist, and beat the PLT */
    uint8_t padding_byte;                  /* traps */
    uint8_t
        branch_boundary; /* some processors are slow at a branch that reaches a multiple; or 0 */
    /* Whether the op must not start in the last PAGE_END_SIZE bytes of a small page. May be NULL.
     */
    bool (*avoids_page_end)(const struct op *op);
    bool (*can_invert)(const uint8_t *branch);
    /* Sizes depend on the form, never on the target. OP_COPY and OP_ALIGN are not asked. */
    uint32_t (*op_size)(const struct op *op);
    bool (*op_reaches)(const struct op *op, uint64_t address);
    /* Moves to the next form; false if there is none. */
    bool (*widen)(struct op *op);
    void (*encode)(const struct op *op, uint64_t address, uint8_t *out);
    void (*fill_with_nops)(uint8_t *out, size_t size);
    unsigned (*stack_steps)(const struct op *op, struct stack_step steps[STACK_STEP_LIMIT]);
    uint16_t stack_column, pc_column; /* DWARF register numbers */

    /* Identical code folding. */

    /* Whether two instructions that decode alike differ in nothing but how far their target is. */
    bool (*same_but_for_distance)(struct code a, struct code b);

    /* Matching a profile to another build. `insn` is what `decode` made of `code`. */

    void (*tokenize)(struct code code, const struct insn *insn, struct insn_tokens *tokens);
    /* For the hashes in BOLT's YAML profiles. May be NULL. */
    void (*name_as_llvm)(struct code code, bool is_tail_call, struct llvm_names *names);

    /* Partial inlining needs the first of these, and indirect-call promotion the second. */

    /* Whether code could tell that its return address has not been stored yet. A plain return
     * cannot. */
    bool (*uses_frame)(struct code code);
    bool (*can_promote)(struct code transfer);

    /* Case promotion. */

    uint32_t case_index_limit;   /* OP_CASE_GUARD takes the indices below it */
    bool compares_table_entries; /* OPTION_BY_ENTRY exists */
};

/* NULL, with an error, if hone does not know the image's architecture. */
const struct arch *arch_for(const struct image *image, struct error *err);

extern const struct arch arch_x86_64, arch_aarch64;
