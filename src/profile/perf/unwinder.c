#include "profile/perf/unwinder.h"

#include "profile/perf/cfi.h"
#include "profile/perf/module_files.h"

/* perf copies at most 64 KiB, and a frame takes at least 8 bytes. */
enum { DEPTH_LIMIT = 8192, NO_COLUMN = 0xff };

struct register_layout {
    uint8_t columns[CFI_REGISTER_COUNT + 1]; /* the DWARF number of each of perf's registers */
    uint32_t count;
    uint32_t pc_bit; /* in perf's numbering */
    uint32_t stack_pointer, frame_pointer, link_register;
    uint64_t code_address_mask; /* removes a pointer authentication code */
};

static const struct register_layout X86_64 = {
    .columns = {0,  3,         2,         1,         4,         5,         6,         7,
                16, NO_COLUMN, NO_COLUMN, NO_COLUMN, NO_COLUMN, NO_COLUMN, NO_COLUMN, NO_COLUMN,
                8,  9,         10,        11,        12,        13,        14,        15},
    .count = 24,
    .pc_bit = 8,
    .stack_pointer = 7,
    .frame_pointer = 6,
    .link_register = NO_COLUMN,
    .code_address_mask = UINT64_MAX,
};

static const struct register_layout AARCH64 = {
    .columns = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,       16,
                17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, NO_COLUMN},
    .count = 33,
    .pc_bit = 32,
    .stack_pointer = 31,
    .frame_pointer = 29,
    .link_register = 30,
    .code_address_mask = (1ULL << 48) - 1,
};

struct module_cfi {
    struct debug_file binary, separate;
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* for .debug_frame */
    bool opened, dwarf_sought;
};

struct place_rules {
    const struct cfi_rules *rules; /* NULL if there are none */
    bool sought;
};

static bool has_debug_frame(const struct debug_file *file)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
            strstr(debug_file_section_name(file, &header), "debug_frame"))
            return true;
    return false;
}

static Dwarf_CFI *debug_frame_of(struct module_cfi *cfi, const char *path)
{
    if (!cfi->dwarf_sought) {
        if (has_debug_frame(&cfi->binary))
            cfi->dwarf = dwarf_begin_elf(cfi->binary.elf, DWARF_C_READ, NULL);
        else if (debug_file_find_separate(&cfi->binary, path, &cfi->separate) &&
                 has_debug_frame(&cfi->separate))
            cfi->dwarf = dwarf_begin_elf(cfi->separate.elf, DWARF_C_READ, NULL);
    }
    cfi->dwarf_sought = true;
    return cfi->dwarf ? dwarf_getcfi(cfi->dwarf) : NULL;
}

static bool address_of_offset(Elf *elf, uint64_t offset, uint64_t *address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz) {
            *address = offset - segment.p_offset + segment.p_vaddr;
            return true;
        }
    }
    return false;
}

static const struct cfi_rules *
find_jit_rules(struct unwinder *unwinder, const struct listed_function *function, uint64_t offset)
{
    struct loose_eh_frame eh_frame = {cursor_make(function->eh_frame, function->eh_frame_size),
                                      function->address + align_up(function->size, 8),
                                      unwinder->machine};
    return function->eh_frame_size
               ? cfi_find_loose_rules(&eh_frame, function->address + offset, &unwinder->arena)
               : NULL;
}

static const struct cfi_rules *find_rules(struct unwinder *unwinder, struct code_place at)
{
    struct perf_profile *profile = unwinder->places->processes->profile;
    struct perf_module *module = &profile->modules.items[at.module];
    if (module->kind == MODULE_JITDUMP)
        return find_jit_rules(unwinder, &module->code.functions.items[at.jit_function], at.offset);
    const char *path = module->kind == MODULE_FILE ? find_module_binary(profile, module) : NULL;
    if (!path)
        return NULL;
    while (unwinder->modules.count <= at.module)
        VECTOR_PUSH(&unwinder->modules, (struct module_cfi){0});
    struct module_cfi *cfi = &unwinder->modules.items[at.module];
    if (!cfi->opened && debug_file_open(&cfi->binary, path, &(struct error){0}))
        cfi->eh_frame = dwarf_getcfi_elf(cfi->binary.elf);
    cfi->opened = true;

    uint64_t address;
    if (!cfi->binary.elf || !address_of_offset(cfi->binary.elf, at.offset, &address))
        return NULL;
    return cfi_find_rules(cfi->eh_frame, address, &unwinder->arena)
               ?: cfi_find_rules(debug_frame_of(cfi, path), address, &unwinder->arena);
}

static const struct perf_profile *profile_of(const struct unwinder *unwinder)
{
    return unwinder->places->processes->profile;
}

static const struct cfi_rules *rules_of_place(struct unwinder *unwinder, uint32_t place)
{
    while (unwinder->rules.count <= place)
        VECTOR_PUSH(&unwinder->rules, (struct place_rules){0});
    struct place_rules *cached = &unwinder->rules.items[place];
    if (!cached->sought)
        cached->rules = find_rules(unwinder, profile_of(unwinder)->places.items[place].at);
    cached->sought = true;
    return cached->rules;
}

/* One sample's walk from the innermost frame outwards. */
struct walk {
    struct unwinder *unwinder;
    struct moment moment;
    const struct register_layout *layout;
    struct stack_copy stack;
    struct frame_registers registers;
    bool interrupted; /* the pc is the next instruction to run, and not a return address */
};

/* False if the sample lacks the pc or the stack pointer. */
static bool load_registers(struct walk *walk, const struct sample *sample)
{
    const struct recording *recording = walk->unwinder->places->processes->recording;
    uint64_t mask = recording->events.items[sample->event].attributes.sample_regs_user;
    /* An unfinished recording does not name its machine. Of the two, only AArch64 has a register
     * 30. */
    bool is_aarch64 = recording->machine ? recording->machine == EM_AARCH64 : mask >> 30 & 1;
    walk->unwinder->machine = is_aarch64 ? EM_AARCH64 : EM_X86_64;
    const struct register_layout *layout = walk->layout = is_aarch64 ? &AARCH64 : &X86_64;
    struct cursor in = sample->registers;
    for (uint32_t bit = 0; bit < layout->count; bit++) {
        if (!(mask >> bit & 1))
            continue;
        uint64_t value = cursor_u64(&in);
        if (bit == layout->pc_bit)
            walk->registers.pc = value;
        if (layout->columns[bit] != NO_COLUMN) {
            walk->registers.values[layout->columns[bit]] = value;
            walk->registers.known |= 1U << layout->columns[bit];
        }
    }
    walk->stack = (struct stack_copy){walk->registers.values[layout->stack_pointer], sample->stack};
    return walk->registers.pc && walk->stack.address;
}

/* PLT entries of some linkers have no unwind information. They build no frame, so the return
 * address is still where the call left it. */
static bool step_without_frame(struct walk *walk)
{
    const struct register_layout *layout = walk->layout;
    struct frame_registers caller = walk->registers;
    if (layout->link_register != NO_COLUMN) {
        caller.pc = caller.values[layout->link_register];
    } else {
        stack_copy_read(&walk->stack, caller.values[layout->stack_pointer], &caller.pc);
        caller.values[layout->stack_pointer] += sizeof caller.pc;
    }
    struct processes *processes = walk->unwinder->places->processes;
    struct code_place at = processes_locate(
        processes, walk->moment.space, caller.pc & layout->code_address_mask, walk->moment.time);
    if (at.module == UNKNOWN_MODULE || !find_rules(walk->unwinder, at))
        return false;
    walk->registers = caller;
    return true;
}

/* On both machines the frame pointer points at the caller's frame pointer and the return address.
 * On AArch64 the stack pointer that this gives is only a lower bound. */
static enum cfi_result step_by_frame_pointer(struct walk *walk)
{
    uint64_t *values = walk->registers.values;
    uint32_t frame_pointer = walk->layout->frame_pointer;
    uint64_t record = values[frame_pointer], below = values[walk->layout->stack_pointer];
    if (!(walk->registers.known >> frame_pointer & 1) || record < below || record % 8)
        return CFI_FAILED;
    if (!stack_copy_read(&walk->stack, record, &values[frame_pointer]) ||
        !stack_copy_read(&walk->stack, record + 8, &walk->registers.pc))
        return record - below < UINT16_MAX ? CFI_OUTSIDE_COPY : CFI_FAILED;
    values[walk->layout->stack_pointer] = record + 16;
    return CFI_STEPPED;
}

static enum cfi_result step(struct walk *walk, uint32_t place, const struct cfi_rules *rules)
{
    if (rules)
        return cfi_step(rules, &walk->stack, walk->layout->stack_pointer, &walk->registers);
    uint32_t module = profile_of(walk->unwinder)->places.items[place].at.module;
    bool has_cfi =
        module < walk->unwinder->modules.count && walk->unwinder->modules.items[module].eh_frame;
    return has_cfi && walk->interrupted && step_without_frame(walk) ? CFI_STEPPED
                                                                    : step_by_frame_pointer(walk);
}

static enum unwind_end walk_frames(struct walk *walk, u32_vector *stack)
{
    struct frame_registers *registers = &walk->registers;
    const struct register_layout *layout = walk->layout;
    for (size_t depth = 0; depth < DEPTH_LIMIT; depth++) {
        uint32_t place = intern_place(walk->unwinder->places, walk->moment,
                                      registers->pc - !walk->interrupted, false);
        const struct cfi_rules *rules = rules_of_place(walk->unwinder, place);
        /* A signal handler returns to the first byte of a trampoline, which follows no call. */
        bool is_signal_frame = rules && rules->is_signal_frame;
        if (is_signal_frame)
            place = intern_place(walk->unwinder->places, walk->moment, registers->pc, false);
        VECTOR_PUSH(stack, place);
        /* Both ABIs mark the outermost frame with a frame pointer of 0. */
        bool lacks_frame = registers->values[layout->frame_pointer] == 0 && !walk->interrupted;
        if (rules ? rules->is_outermost : lacks_frame)
            return UNWIND_COMPLETE;

        uint64_t stack_pointer = registers->values[layout->stack_pointer];
        enum cfi_result result = step(walk, place, rules);
        if (result != CFI_STEPPED)
            return result == CFI_OUTSIDE_COPY ? UNWIND_TRUNCATED : UNWIND_NO_RULES;
        registers->pc &= layout->code_address_mask;
        if (registers->pc == 0)
            return UNWIND_COMPLETE;
        /* Only an interrupted function may have used no stack. A signal handler may have a stack
         * of its own. */
        if (!is_signal_frame &&
            registers->values[layout->stack_pointer] < stack_pointer + !walk->interrupted)
            return UNWIND_NO_RULES;
        walk->interrupted = is_signal_frame;
    }
    return UNWIND_NO_RULES;
}

enum unwind_end unwind_sample(struct unwinder *unwinder, const struct sample *sample,
                              struct moment moment, u32_vector *stack)
{
    struct walk walk = {.unwinder = unwinder, .moment = moment, .interrupted = true};
    if (!load_registers(&walk, sample))
        return UNWIND_NO_RULES;
    size_t first = stack->count;
    enum unwind_end end = walk_frames(&walk, stack);
    /* A failed walk that ends outside all known code has followed a word that is no address. */
    while (end == UNWIND_NO_RULES && stack->count > first + 1 &&
           profile_of(unwinder)->places.items[VECTOR_LAST(stack)].at.module == UNKNOWN_MODULE)
        stack->count--;
    return end;
}

void unwinder_free(struct unwinder *unwinder)
{
    for (size_t i = 0; i < unwinder->modules.count; i++) {
        struct module_cfi *cfi = &unwinder->modules.items[i];
        if (cfi->eh_frame)
            dwarf_cfi_end(cfi->eh_frame);
        dwarf_end(cfi->dwarf);
        debug_file_close(&cfi->separate);
        debug_file_close(&cfi->binary);
    }
    VECTOR_FREE(&unwinder->modules);
    VECTOR_FREE(&unwinder->rules);
    arena_free(&unwinder->arena);
}
