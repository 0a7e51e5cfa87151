#include "arch/x86_64/x86_64.h"

extern const struct runtime_blob runtime_blob_x86_64;

static const struct table_format table_formats[] = {
    {8, 0, false, ANCHOR_NONE}, {4, 0, true, ANCHOR_TABLE}, {4, 0, true, ANCHOR_LABEL},
    {2, 0, true, ANCHOR_LABEL}, {8, 0, true, ANCHOR_LABEL}, {0},
};

const struct arch arch_x86_64 = {
    .name = "x86-64",
    .elf_machine = EM_X86_64,
    .page_size = 4096,
    .relocation_types = {R_X86_64_RELATIVE, R_X86_64_IRELATIVE, R_X86_64_64, R_X86_64_GLOB_DAT,
                         R_X86_64_JUMP_SLOT},
    .runtime = &runtime_blob_x86_64,

    .insn_alignment = 1,
    .decode = x86_decode,
    .skip_plain = x86_skip_plain,
    /* mov $15, %rax; syscall */
    .signal_return = (const uint8_t[]){0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05},
    .signal_return_size = 9,
    .scan = x86_scan,
    .find_addresses = x86_find_addresses,
    .touches_return_address = x86_touches_return_address,
    .call_must_stay = x86_call_must_stay,
    .plt_got_entry = x86_plt_got_entry,
    .memory_use = x86_memory_use,

    .table_formats = table_formats,
    .match_table_jump = x86_match_table_jump,
    .table_bound = x86_table_bound,
    .track_registers = x86_track_registers,
    .first_use = x86_first_use,
    .argument_registers = 1 << RDI | 1 << RSI | 1 << RDX | 1 << RCX | 1 << R8 | 1 << R9,
    .result_registers = 1 << RAX | 1 << RDX,
    .preserved_registers = 1 << RBX | 1 << RBP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15,

    .counter_flags = ALL_FLAGS & ~FLAG_C,
    .outward_form = FORM_NEAR,
    .calls_through_got = true,
    .padding_byte = 0xcc,
    .branch_boundary = 32,
    .can_invert = x86_can_invert,
    .op_size = x86_op_size,
    .op_reaches = x86_op_reaches,
    .widen = x86_widen,
    .encode = x86_encode,
    .fill_with_nops = x86_fill_with_nops,
    .stack_steps = x86_stack_steps,
    .stack_column = 7,
    .pc_column = 16,

    .same_but_for_distance = x86_same_but_for_distance,
    .tokenize = x86_tokenize,
    .name_as_llvm = x86_name_as_llvm,

    .uses_frame = x86_uses_frame,
    .can_promote = x86_can_promote,

    .case_index_limit = INT32_MAX,
    .compares_table_entries = true,
};
