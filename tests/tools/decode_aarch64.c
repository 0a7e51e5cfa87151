/* decode_aarch64 FILE: for each word of the file, taken as code at address 0, prints what kind of
 * instruction it is, its target, and the registers that it reads, overwrites and changes. */
#include "arch/arch.h"

#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    static const char *const kinds[INSN_INVALID + 1] = {
        [INSN_PLAIN] = "plain",       [INSN_NOP] = "plain",        [INSN_MARKER] = "plain",
        [INSN_SIGN] = "plain",        [INSN_JUMP] = "jump",        [INSN_BRANCH] = "branch",
        [INSN_CALL] = "call",         [INSN_INDIRECT_JUMP] = "br", [INSN_INDIRECT_CALL] = "blr",
        [INSN_RETURN] = "ret",        [INSN_SYSTEM_CALL] = "svc",  [INSN_TRAP] = "trap",
        [INSN_UNMOVABLE] = "staying", [INSN_INVALID] = "staying",
    };
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file)
        return 2;
    uint8_t word[4];
    for (uint64_t address = 0; fread(word, sizeof word, 1, file) == 1; address += sizeof word) {
        struct code code = {word, address, sizeof word};
        struct insn insn;
        arch_aarch64.decode(code, &insn);
        struct register_access access = arch_aarch64.short_reach->register_access(code);
        printf("%s %" PRIu64 " %" PRIu32 " %" PRIu32 " %" PRIu32 " %u %u\n", kinds[insn.kind],
               insn.target, access.read, access.overwritten, access.changed, insn.flags_read,
               insn.flags_written);
    }
    return fclose(file);
}
