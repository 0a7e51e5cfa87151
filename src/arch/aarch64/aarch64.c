#include "arch/aarch64/aarch64.h"

extern const struct runtime_blob runtime_blob_aarch64;

/* Any data looks like a table of bytes or half-words, so those are read only where a jump is seen
 * to use them. */
static const struct table_format table_formats[] = {
    {8, 0, false, ANCHOR_NONE}, {4, 0, true, ANCHOR_TABLE}, {4, 0, true, ANCHOR_LABEL}, {0}};

static bool can_invert(const uint8_t *branch)
{
    (void)branch;
    return true;
}

/* Erratum 843419 of the Cortex-A53, which the linker has kept out of the original. */
static bool avoids_page_end(const struct op *op)
{
    return op->kind == OP_RELOCATE && is_adrp(load_u32(op->code));
}

static bool call_must_stay(struct code after)
{
    (void)after;
    return false;
}

static const struct short_reach short_reach = {
    .jump_range = 128 << 20,
    .temporary_registers = (1 << 18) - 1,
    .linker_registers = LINKER_REGISTERS,
    .register_access = a64_register_access,
    .make_distant = a64_make_distant,
    .saving_form = FORM_SAVING,
};

const struct arch arch_aarch64 = {
    .name = "AArch64",
    .elf_machine = EM_AARCH64,
    .page_size = 65536,
    .relocation_types = {R_AARCH64_RELATIVE, R_AARCH64_IRELATIVE, R_AARCH64_ABS64,
                         R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT},
    .runtime = &runtime_blob_aarch64,

    .insn_alignment = WORD_SIZE,
    .decode = a64_decode,
    /* mov x8, 139; svc 0 */
    .signal_return = (const uint8_t[]){0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4},
    .signal_return_size = 8,
    .scan = a64_scan,
    .find_addresses = a64_find_addresses,
    .splits_addresses = true,
    .has_erratum_veneers = true,
    .data_symbol = "$d",
    .code_symbol = "$x",
    .touches_return_address = a64_touches_return_address,
    .call_must_stay = call_must_stay,
    .plt_got_entry = a64_plt_got_entry,
    .memory_use = a64_memory_use,

    .table_formats = table_formats,
    .match_table_jump = a64_match_table_jump,
    .table_bound = a64_table_bound,
    .track_registers = a64_track_registers,
    .first_use = a64_first_use,
    .argument_registers = 0x1ff,       /* x0 to x8 */
    .result_registers = 0x3,           /* x0 and x1 */
    .preserved_registers = 0x3ff80000, /* x19 to x29 */

    .outward_form = FORM_DIRECT,
    .short_reach = &short_reach,
    .padding_byte = 0, /* udf */
    .can_invert = can_invert,
    .avoids_page_end = avoids_page_end,
    .op_size = a64_op_size,
    .op_reaches = a64_op_reaches,
    .widen = a64_widen,
    .encode = a64_encode,
    .fill_with_nops = a64_fill_with_nops,
    .stack_steps = a64_stack_steps,
    .stack_column = 31,
    .pc_column = 32,

    .same_but_for_distance = a64_same_but_for_distance,
    .tokenize = a64_tokenize,

    .uses_frame = a64_uses_frame,
    .can_promote = a64_can_promote,

    .case_index_limit = 4096,
};
