/* Splits an instruction into operation, registers and immediate, by its group in the encoding. */
#include "arch/aarch64/aarch64.h"

enum { D = 0x1f, N = 0x3e0, M = 0x1f0000, SECOND_OF_PAIR = 0x7c00, FRAME_POINTER = 29 };

static void split(uint32_t word, uint32_t registers, uint32_t number, struct insn_tokens *tokens)
{
    tokens->operation = word & ~(registers | number);
    tokens->registers = word & registers;
    tokens->immediate = word & number;
}

static void tokenize_memory(uint32_t word, struct insn_tokens *tokens)
{
    if ((word & 0x3a000000) == 0x28000000) /* a pair */
        split(word, D | N | SECOND_OF_PAIR, 0x3f8000, tokens);
    else if ((word & 0x3b000000) == 0x39000000) /* a scaled offset */
        split(word, D | N, 0x3ffc00, tokens);
    else if ((word & 0x3b200000) == 0x38000000) /* an unscaled one */
        split(word, D | N, 0x1ff000, tokens);
    else
        split(word, D | N | M, 0, tokens);
    tokens->displacement = tokens->immediate;
    tokens->immediate = 0;
    tokens->only_moves = tokens->uses_stack = field_n(word) == SP || field_n(word) == FRAME_POINTER;
}

void a64_tokenize(struct code code, const struct insn *insn, struct insn_tokens *tokens)
{
    *tokens = (struct insn_tokens){0};
    if (insn->kind == INSN_INVALID)
        return;
    uint32_t word = word_at(code, 0), group = bits(word, 25, 4);
    if (insn->kind == INSN_BRANCH && word >> 24 != 0x54) { /* cbz and tbz */
        tokens->operation = word & (bits(word, 25, 1) ? 0xfef80000 : 0xfe000000);
        tokens->registers = field_d(word);
    } else if (insn_is_direct(insn)) {
        tokens->operation = (uint32_t)insn->kind << 8 | insn->condition >> 1;
    } else if (insn->reference >= REFERENCE_ADDRESS) {
        tokens->operation = word & (is_adr(word) || is_adrp(word) ? 0x9f000000 : 0xff000000);
        tokens->registers = field_d(word);
        tokens->only_moves = is_adrp(word);
    } else if ((group & 5) == 4) {
        tokenize_memory(word, tokens);
    } else if ((word & 0x1f800000) == 0x12800000) { /* movz, movn and movk */
        split(word, D, 0x1fffe0, tokens);
    } else if ((group & 14) == 8) {
        split(word, D | N, 0x3ffc00, tokens);
        tokens->only_moves = (word & 0x1f000000) == 0x11000000 && field_n(word) == SP;
    } else if ((group & 14) == 10) {
        split(word, word >> 25 == 0x6b ? N : 0, 0, tokens);
    } else {
        split(word, D | N | M, 0, tokens);
        tokens->only_moves = (word & 0x7fe0ffe0) == 0x2a0003e0;
    }
}
