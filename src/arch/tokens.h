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
