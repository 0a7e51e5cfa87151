#include "profile/perf/cfi.h"

#include "base/buffer.h"

#include <dwarf.h>

enum { OPERAND_LIMIT = 16 };

bool stack_copy_read(const struct stack_copy *stack, uint64_t address, uint64_t *value)
{
    struct cursor in = stack->bytes;
    cursor_seek(&in, address - stack->address);
    *value = cursor_u64(&in);
    return !in.failed;
}

static struct cfi_expression keep(const Dwarf_Op *operations, size_t count, uint32_t column,
                                  struct arena *arena)
{
    return (struct cfi_expression){arena_copy(arena, operations, count, sizeof *operations), count,
                                   column};
}

static const struct cfi_rules *rules_of_frame(Dwarf_Frame *frame, struct arena *arena)
{
    struct cfi_rules rules = {0};
    Dwarf_Op room[3], *operations;
    size_t count;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &rules.is_signal_frame);
    if (return_column < 0 || return_column >= CFI_REGISTER_COUNT ||
        dwarf_frame_cfa(frame, &operations, &count) != 0 || count == 0)
        return NULL;
    rules.return_column = (uint32_t)return_column;
    rules.cfa = keep(operations, count, 0, arena);

    /* libdw reports some callee-saved registers, such as %rbx, as undefined when the frame does not
     * touch them. So "undefined" is believed only of the return address. */
    struct cfi_expression registers[CFI_REGISTER_COUNT];
    for (uint32_t column = 0; column < CFI_REGISTER_COUNT; column++) {
        if (dwarf_frame_register(frame, (int)column, room, &operations, &count) != 0)
            return NULL;
        if (count > 0)
            registers[rules.register_count++] = keep(operations, count, column, arena);
        else if (operations && column == rules.return_column)
            rules.is_outermost = true;
    }
    rules.registers = arena_copy(arena, registers, rules.register_count, sizeof *registers);
    return arena_copy(arena, &rules, 1, sizeof rules);
}

const struct cfi_rules *cfi_find_rules(Dwarf_CFI *cfi, uint64_t address, struct arena *arena)
{
    Dwarf_Frame *frame;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return NULL;
    const struct cfi_rules *rules = rules_of_frame(frame, arena);
    free(frame);
    return rules;
}

/* libdw reads only ELF files, so this wraps the section in one. */
const struct cfi_rules *cfi_find_loose_rules(const struct loose_eh_frame *eh_frame,
                                             uint64_t address, struct arena *arena)
{
    struct wrapper {
        Elf64_Ehdr header;
        Elf64_Shdr sections[3];
        char names[16];
    } wrapper = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_DYN,
                   .e_machine = eh_frame->machine,
                   .e_shoff = offsetof(struct wrapper, sections),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 3,
                   .e_shstrndx = 1},
        .sections[1] = {.sh_type = SHT_STRTAB,
                        .sh_offset = offsetof(struct wrapper, names),
                        .sh_size = sizeof wrapper.names},
        .sections[2] = {.sh_name = 1,
                        .sh_type = SHT_PROGBITS,
                        .sh_addr = eh_frame->address,
                        .sh_offset = sizeof wrapper,
                        .sh_size = eh_frame->bytes.size},
        .names = "\0.eh_frame",
    };
    struct buffer image = {0};
    buffer_bytes(&image, &wrapper, sizeof wrapper);
    buffer_bytes(&image, eh_frame->bytes.data, eh_frame->bytes.size);
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)image.data, image.size);
    Dwarf_CFI *cfi = elf ? dwarf_getcfi_elf(elf) : NULL;
    const struct cfi_rules *rules = cfi_find_rules(cfi, address, arena);
    if (cfi)
        dwarf_cfi_end(cfi);
    elf_end(elf);
    buffer_free(&image);
    return rules;
}

/* The stack machine of DWARF expressions, without branches. The first failure sticks. */
struct machine {
    const struct frame_registers *registers;
    const struct stack_copy *stack;
    uint64_t cfa;
    uint64_t operands[OPERAND_LIMIT];
    size_t depth;
    bool is_value; /* the result is the register's value, and not the address where it was saved */
    enum cfi_result result;
};

static void fail(struct machine *machine, enum cfi_result result)
{
    if (machine->result == CFI_STEPPED)
        machine->result = result;
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth == OPERAND_LIMIT)
        fail(machine, CFI_FAILED);
    else
        machine->operands[machine->depth++] = value;
}

static uint64_t pop(struct machine *machine)
{
    if (machine->depth > 0)
        return machine->operands[--machine->depth];
    fail(machine, CFI_FAILED);
    return 0;
}

static uint64_t read_register(struct machine *machine, uint64_t column)
{
    if (column < CFI_REGISTER_COUNT && (machine->registers->known >> column & 1))
        return machine->registers->values[column];
    fail(machine, CFI_FAILED);
    return 0;
}

static uint64_t read_memory(struct machine *machine, uint64_t address)
{
    uint64_t value;
    if (!stack_copy_read(machine->stack, address, &value))
        fail(machine, CFI_OUTSIDE_COPY);
    return value;
}

static uint64_t apply_binary(struct machine *machine, uint8_t atom)
{
    uint64_t right = pop(machine), left = pop(machine);
    switch (atom) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    default:
        fail(machine, CFI_FAILED);
        return 0;
    }
}

static void execute(struct machine *machine, const Dwarf_Op *operation)
{
    uint8_t atom = operation->atom;
    uint64_t top;
    switch (atom) {
    case DW_OP_call_frame_cfa:
        push(machine, machine->cfa);
        break;
    case DW_OP_plus_uconst:
        push(machine, pop(machine) + operation->number);
        break;
    case DW_OP_lit0 ... DW_OP_lit31:
        push(machine, (uint64_t)(atom - DW_OP_lit0));
        break;
    case DW_OP_const1u ... DW_OP_consts:
        push(machine, operation->number);
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        push(machine, read_register(machine, (uint64_t)(atom - DW_OP_breg0)) + operation->number);
        break;
    case DW_OP_bregx:
        push(machine, read_register(machine, operation->number) + operation->number2);
        break;
    case DW_OP_regx:
        push(machine, read_register(machine, operation->number));
        machine->is_value = true;
        break;
    case DW_OP_stack_value:
        machine->is_value = true;
        break;
    case DW_OP_deref:
        push(machine, read_memory(machine, pop(machine)));
        break;
    case DW_OP_dup:
        top = pop(machine);
        push(machine, top);
        push(machine, top);
        break;
    case DW_OP_drop:
        pop(machine);
        break;
    case DW_OP_nop:
        break;
    default:
        push(machine, apply_binary(machine, atom));
    }
}

static uint64_t evaluate(struct machine *machine, const struct cfi_expression *expression)
{
    machine->depth = 0;
    machine->is_value = false;
    machine->result = CFI_STEPPED;
    for (size_t i = 0; i < expression->count; i++)
        execute(machine, &expression->operations[i]);
    return pop(machine);
}

enum cfi_result cfi_step(const struct cfi_rules *rules, const struct stack_copy *stack,
                         uint32_t stack_pointer_column, struct frame_registers *registers)
{
    struct machine machine = {.registers = registers, .stack = stack};
    machine.cfa = evaluate(&machine, &rules->cfa);
    if (machine.result != CFI_STEPPED)
        return machine.result;

    struct frame_registers caller = *registers;
    caller.values[stack_pointer_column] = machine.cfa;
    for (uint32_t i = 0; i < rules->register_count; i++) {
        uint32_t column = rules->registers[i].column;
        uint64_t value = evaluate(&machine, &rules->registers[i]);
        if (!machine.is_value && machine.result == CFI_STEPPED) {
            /* GCC keeps a register's rule after an epilogue has popped it. The slot is then below
             * the stack pointer, and the register already holds the caller's value. */
            if (value < stack->address && column != rules->return_column)
                continue;
            value = read_memory(&machine, value);
        }
        if (machine.result != CFI_STEPPED && column == rules->return_column)
            return machine.result;
        caller.values[column] = value;
        caller.known &= ~(1U << column);
        caller.known |= (uint32_t)(machine.result == CFI_STEPPED) << column;
    }
    if (!(caller.known >> rules->return_column & 1))
        return CFI_FAILED;
    caller.pc = caller.values[rules->return_column];
    *registers = caller;
    return CFI_STEPPED;
}
