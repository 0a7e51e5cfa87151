/* LLVM's names for instructions, which BOLT's hashes are made of. An opcode is named by its
 * mnemonic, its width and a letter for each operand, as in ADD64mi8. The rules here cover the
 * integer and SSE instructions that compilers emit. Any other gets a name that is not LLVM's. */
#include "arch/x86_64/x86_64.h"
#include "base/memory.h"

#include <ctype.h>
#include <stdio.h>

struct namer {
    const struct full_insn *insn;
    struct llvm_names *names;
    const char *mnemonic;
    char upper[LLVM_NAME_SIZE / 2];
    char form[ZYDIS_MAX_OPERAND_COUNT + 1]; /* r, m or i for each operand */
    unsigned width;
    char suffix; /* AT&T's for that width */
};

#define NAME(n, member, ...) snprintf((n)->names->member, LLVM_NAME_SIZE, __VA_ARGS__)

static char suffix_of(unsigned width)
{
    return width == 8 ? 'b' : width == 16 ? 'w' : width == 32 ? 'l' : 'q';
}

/* `list` has a space before and after each word. */
static bool is_one_of(const struct namer *n, const char *list)
{
    char word[LLVM_NAME_SIZE];
    snprintf(word, sizeof word, " %s ", n->mnemonic);
    return strstr(list, word) != NULL;
}

static bool name_fixed(const struct namer *n)
{
    static const struct {
        ZydisMnemonic zydis;
        const char *opcode, *mnemonic;
    } FIXED[] = {
        {ZYDIS_MNEMONIC_RET, "RET64", "retq"}, {ZYDIS_MNEMONIC_LEAVE, "LEAVE64", "leave"},
        {ZYDIS_MNEMONIC_UD2, "TRAP", "ud2"},   {ZYDIS_MNEMONIC_CBW, "CBW", "cbtw"},
        {ZYDIS_MNEMONIC_CWDE, "CWDE", "cwtl"}, {ZYDIS_MNEMONIC_CDQE, "CDQE", "cltq"},
        {ZYDIS_MNEMONIC_CWD, "CWD", "cwtd"},   {ZYDIS_MNEMONIC_CDQ, "CDQ", "cltd"},
        {ZYDIS_MNEMONIC_CQO, "CQO", "cqto"},
    };
    for (size_t i = 0; i < COUNT_OF(FIXED); i++) {
        if (FIXED[i].zydis == n->insn->head.mnemonic) {
            NAME(n, opcode, "%s", FIXED[i].opcode);
            NAME(n, mnemonic, "%s", FIXED[i].mnemonic);
            return true;
        }
    }
    return false;
}

/* BOLT shortens every branch. It marks a tail call by its form: a long one if it is direct, and
 * else a 32-bit one. */
static bool name_transfer(const struct namer *n, bool is_tail_call)
{
    const ZydisDecodedInstruction *head = &n->insn->head;
    bool is_call = head->meta.category == ZYDIS_CATEGORY_CALL, is_direct = n->form[0] == 'i';
    if (head->meta.category == ZYDIS_CATEGORY_COND_BR) {
        NAME(n, opcode, "JCC_1");
        NAME(n, mnemonic, "JMP");
    } else if (is_call) {
        NAME(n, opcode, "CALL64%s", is_direct ? "pcrel32" : n->form);
        NAME(n, mnemonic, "callq%s", is_direct ? "" : "*");
    } else if (head->meta.category == ZYDIS_CATEGORY_UNCOND_BR) {
        if (is_direct)
            NAME(n, opcode, "JMP_%d", is_tail_call ? 4 : 1);
        else
            NAME(n, opcode, "JMP%d%s", is_tail_call ? 32 : 64, n->form);
        NAME(n, mnemonic, "%s", is_direct ? "jmp" : is_tail_call ? "jmpl*" : "jmpq*");
    } else {
        return false;
    }
    return true;
}

/* Moves between a vector register and a general one, or memory. */
static void name_vector_move(const struct namer *n)
{
    const ZydisDecodedInstruction *head = &n->insn->head;
    bool is_quad = head->mnemonic == ZYDIS_MNEMONIC_MOVQ;
    const char *name = head->opcode == 0xd6   ? "PQI2QI"
                       : head->opcode == 0x6e ? is_quad ? "64toPQI" : "DI2PDI"
                       : !is_quad             ? "PDI2DI"
                       : head->raw.rex.W      ? "PQIto64"
                       : n->form[1] == 'm'    ? "QI2PQI"
                                              : "ZPQILo2PQI";
    NAME(n, opcode, "MOV%s%s", name, n->form);
}

static void name_vector(const struct namer *n)
{
    const ZydisDecodedInstruction *head = &n->insn->head;
    size_t length = strlen(n->mnemonic);
    bool is_scalar =
        length > 2 && n->mnemonic[length - 2] == 's' && strchr("sd", n->mnemonic[length - 1]);
    NAME(n, mnemonic, "%s", n->mnemonic);
    if (is_one_of(n, " movd movq ")) {
        name_vector_move(n);
    } else if (is_one_of(n, " cvtsi2sd cvtsi2ss ")) {
        NAME(n, opcode, "CVTSI%s%s%s_Int", head->raw.rex.W ? "64" : "", n->upper + 5, n->form);
        if (n->form[1] == 'm')
            NAME(n, mnemonic, "%s%c", n->mnemonic, head->raw.rex.W ? 'q' : 'l');
    } else if (is_one_of(n, " cvtsd2si cvtss2si cvttsd2si cvttss2si ")) {
        NAME(n, opcode, "%s%s%s_Int", n->upper, head->raw.rex.W ? "64" : "", n->form);
    } else if (is_one_of(n, " sqrtsd sqrtss ")) {
        NAME(n, opcode, "%s%s_Int", n->upper, n->form + 1);
    } else if (is_one_of(n, " pshufd pshuflw pshufhw roundsd roundss ")) {
        NAME(n, opcode, "%s%s%s", n->upper, n->form + 1, is_scalar ? "_Int" : "");
    } else {
        bool is_intrinsic = is_scalar && *n->mnemonic != 'p' &&
                            !is_one_of(n, " movsd movss comisd comiss ucomisd ucomiss ");
        NAME(n, opcode, "%s%s%s", n->upper, n->form, is_intrinsic ? "_Int" : "");
    }
}

/* Those with an immediate as their last operand. */
static void name_with_immediate(const struct namer *n)
{
    const ZydisDecodedInstruction *head = &n->insn->head;
    unsigned size = head->raw.imm[0].size;
    if (is_one_of(n, " shl shr sar rol ror rcl rcr ") && size == 0) {
        NAME(n, opcode, "%s%u%c1", n->upper, n->width, n->form[0]);
    } else if (is_one_of(n, " shl shr sar rol ror rcl rcr ")) {
        NAME(n, opcode, "%s%u%s", n->upper, n->width, n->form);
    } else if (!(head->attributes & ZYDIS_ATTRIB_HAS_MODRM) && !is_one_of(n, " mov push ")) {
        NAME(n, opcode, "%s%ui%u", n->upper, n->width, size);
    } else {
        char text[4] = "";
        if (size < n->width)
            snprintf(text, sizeof text, "%u", size % 100);
        NAME(n, opcode, "%s%u%s%s", n->upper, n->width, n->form, text);
        if (size == 64)
            NAME(n, mnemonic, "movabsq");
    }
}

static void name_integer(const struct namer *n)
{
    const ZydisDecodedInstruction *head = &n->insn->head;
    size_t count = strlen(n->form);
    NAME(n, mnemonic, "%s%c", n->mnemonic, n->suffix);
    if (head->meta.category == ZYDIS_CATEGORY_CMOV) {
        NAME(n, opcode, "CMOV%u%s", n->width, n->form);
        NAME(n, mnemonic, "cmov");
    } else if (head->meta.category == ZYDIS_CATEGORY_SETCC) {
        NAME(n, opcode, "SETCC%s", n->form);
        NAME(n, mnemonic, "set");
    } else if (head->meta.category == ZYDIS_CATEGORY_STRINGOP) {
        NAME(n, opcode, "%.4s%c", n->upper, toupper(n->suffix));
        NAME(n, mnemonic, "%.4s%c%s", n->mnemonic, n->suffix,
             *n->mnemonic != 's' ? ""
             : n->width == 8     ? "%al,"
             : n->width == 16    ? "%ax,"
             : n->width == 32    ? "%eax,"
                                 : "%rax,");
    } else if (head->mnemonic == ZYDIS_MNEMONIC_NOP) {
        NAME(n, opcode, "NOOP%s", count == 0 ? "" : n->width == 16 ? "W" : "L");
    } else if (count == 0) {
        NAME(n, opcode, "%s", n->upper);
        NAME(n, mnemonic, "%s", n->mnemonic);
    } else if (is_one_of(n, " movzx movsx movsxd ")) {
        unsigned from = n->insn->operands[1].size;
        NAME(n, opcode, "%.5s%u%s%u", n->upper, n->width, n->form, from);
        NAME(n, mnemonic, "%.4s%c%c", n->mnemonic, suffix_of(from), n->suffix);
    } else if (head->mnemonic == ZYDIS_MNEMONIC_LEA) {
        NAME(n, opcode, "LEA64%sr", n->width == 32 ? "_32" : "");
    } else if (n->form[count - 1] == 'i') {
        name_with_immediate(n);
    } else if (is_one_of(n, " shl shr sar rol ror rcl rcr shld shrd ")) {
        NAME(n, opcode, "%s%u%.*sCL", n->upper, n->width, (int)count - 1, n->form);
        NAME(n, mnemonic, "%s%c%%cl,", n->mnemonic, n->suffix);
    } else if (is_one_of(n, " xchg xadd cmpxchg ") && n->form[0] == 'm') {
        NAME(n, opcode, "%s%urm", n->upper, n->width);
    } else {
        NAME(n, opcode, "%s%u%s", n->upper, n->width,
             is_one_of(n, " push pop ") && *n->form == 'm' ? "rmm" : n->form);
    }
}

void x86_name_as_llvm(struct code code, bool is_tail_call, struct llvm_names *names)
{
    struct full_insn insn;
    *names = (struct llvm_names){0};
    if (!x86_decode_full(code, &insn))
        return;
    struct namer n = {&insn, names, ZydisMnemonicGetString(insn.head.mnemonic),
                      .width = insn.head.operand_width};
    for (size_t i = 0; n.mnemonic[i] && i + 1 < sizeof n.upper; i++)
        n.upper[i] = (char)toupper(n.mnemonic[i]);
    static const struct llvm_names LOCK = {"LOCK_PREFIX", "lock", NULL, false};
    names->prefix = code.bytes[0] == 0xf0 ? &LOCK : NULL;
    names->is_epilogue = is_one_of(&n, " pop leave ");
    bool is_vector = strncmp(n.mnemonic, "cvt", 3) == 0;
    for (unsigned i = 0; i < insn.head.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &insn.operands[i];
        bool is_register = operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
        n.form[i] = is_register ? 'r' : operand->type == ZYDIS_OPERAND_TYPE_MEMORY ? 'm' : 'i';
        is_vector |= is_register && ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_XMM;
    }
    n.suffix = suffix_of(n.width);
    if (!name_fixed(&n) && !name_transfer(&n, is_tail_call))
        (is_vector ? name_vector : name_integer)(&n);
}
