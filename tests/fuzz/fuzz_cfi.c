/* Steps of stack unwinding. The input is the copied stack, and also the rules: read as made-up
 * expressions, as a JIT's .eh_frame and as an ELF file. */
#include "fuzz.h"

#include "profile/perf/cfi.h"

enum { STACK_POINTER = 7, OPERATION_LIMIT = 24, CODE_LIMIT = 2048 };
static const uint64_t STACK_ADDRESS = 0x1000;

static void step(const struct cfi_rules *rules, const uint8_t *data, size_t size)
{
    struct frame_registers registers = {.known = UINT16_MAX};
    for (size_t i = 0; i < CFI_REGISTER_COUNT; i++)
        registers.values[i] = STACK_ADDRESS + 8 * i;
    struct stack_copy stack = {STACK_ADDRESS, cursor_make(data, size)};
    if (rules && cfi_step(rules, &stack, STACK_POINTER, &registers) == CFI_STEPPED)
        cfi_step(rules, &stack, STACK_POINTER, &registers);
}

static void step_by_made_up_rules(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_make(data, size);
    Dwarf_Op operations[3][OPERATION_LIMIT];
    struct cfi_expression expressions[3];
    for (size_t i = 0; i < COUNT_OF(expressions); i++) {
        expressions[i].operations = operations[i];
        expressions[i].count = cursor_u8(&in) % OPERATION_LIMIT;
        expressions[i].column = cursor_u8(&in) % CFI_REGISTER_COUNT;
        for (size_t k = 0; k < expressions[i].count; k++) {
            operations[i][k].atom = cursor_u8(&in);
            operations[i][k].number = (uint64_t)cursor_sleb(&in);
            operations[i][k].number2 = (uint64_t)cursor_sleb(&in);
        }
    }
    step(&(struct cfi_rules){expressions[0], expressions + 1, 2,
                             .return_column = expressions[1].column},
         data, size);
}

static void step_by_rules_of_file(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(arena_copy(&arena, data, size, 1), size);
    GElf_Ehdr header;
    Dwarf_CFI *cfi = elf && gelf_getehdr(elf, &header) ? dwarf_getcfi_elf(elf) : NULL;
    for (uint64_t at = 0; cfi && at < CODE_LIMIT; at += 16)
        step(cfi_find_rules(cfi, header.e_entry - CODE_LIMIT / 4 + at, &arena), data, size);
    if (cfi)
        dwarf_cfi_end(cfi);
    elf_end(elf);
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    step_by_made_up_rules(data, size);
    struct arena arena = {0};
    struct loose_eh_frame eh_frame = {cursor_make(data, size), CODE_LIMIT, EM_X86_64};
    step(cfi_find_loose_rules(&eh_frame, CODE_LIMIT - 16, &arena), data, size);
    arena_free(&arena);
    if (size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0)
        step_by_rules_of_file(data, size);
    return 0;
}
