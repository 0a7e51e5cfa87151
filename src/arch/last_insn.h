#pragma once
#include "arch/arch.h"

/* The kind of the instruction that ends `code`, which is not empty. */
static inline enum insn_kind last_insn_kind(const struct arch *arch, struct code code)
{
    for (struct insn insn;; code = code_from(code, insn.size)) {
        arch->decode(code, &insn);
        if (insn.kind == INSN_INVALID || insn.size >= code.size)
            return (enum insn_kind)insn.kind;
    }
}
