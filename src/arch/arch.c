#include "arch/arch.h"

static const struct arch *const architectures[] = {&arch_x86_64, &arch_aarch64};

static const char *machine_name(uint16_t machine)
{
    switch (machine) {
    case EM_RISCV:
        return "RISC-V";
    case EM_PPC64:
        return "PowerPC";
    case EM_MIPS:
        return "MIPS";
    default:
        return "unknown";
    }
}

const struct arch *arch_for(const struct image *image, struct error *err)
{
    uint16_t machine = image->header->e_machine;
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        if (architectures[i]->elf_machine == machine)
            return architectures[i];
    error_set(err, image->path, "build it for x86-64 or AArch64",
              "it is for an architecture that hone does not support (%s, ELF machine %u)",
              machine_name(machine), machine);
    return NULL;
}
