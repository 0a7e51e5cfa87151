/* An instruction in parts, for comparing the code of two builds. Stored profiles hold hashes of
 * these numbers, so a change to them needs a new version of that format. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* No part holds a distance from the program counter. */
struct insn_tokens {
    uint32_t operation; /* a branch and its opposite have the same */
    uint32_t registers;
    uint64_t displacement, immediate;
    bool uses_stack; /* its displacement is a place in the stack frame */
    bool only_moves; /* between registers and the stack, as register allocation decides */
};

enum { LLVM_NAME_SIZE = 48 };

/* What LLVM calls an instruction, such as MOV64rr and movq. */
struct llvm_names {
    char opcode[LLVM_NAME_SIZE], mnemonic[LLVM_NAME_SIZE];
    const struct llvm_names
        *prefix;      /* one that LLVM takes for an instruction of its own, or NULL */
    bool is_epilogue; /* BOLT takes an indirect jump behind it for a tail call */
};
