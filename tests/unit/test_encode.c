/* Both encoders against their decoders: a branch goes where it was aimed, up to the limits of each
 * of its forms, and says so when it cannot. */
#include "unit.h"

#include "arch/arch.h"
#include "base/memory.h"

enum { ADDRESS = 1 << 30, CODE_LIMIT = 128 };

struct branch {
    const struct arch *arch;
    enum op_kind kind;
    uint8_t original[8];
    uint32_t size;
    int64_t lowest, highest; /* the distances from its address that its shortest form reaches */
    int64_t widest;          /* how far the last form reaches forwards */
};

static const struct branch BRANCHES[] = {
    {&arch_x86_64, OP_JUMP, {0}, 0, 2 - 128, 2 + 127, INT32_MAX},
    {&arch_x86_64, OP_BRANCH, {0x74, 0}, 2, 2 - 128, 2 + 127, INT32_MAX},                /* je */
    {&arch_x86_64, OP_BRANCH, {0x0f, 0x8c, 0, 0, 0, 0}, 6, 2 - 128, 2 + 127, INT32_MAX}, /* jl
                                                                                          */
    {&arch_x86_64, OP_BRANCH, {0xe3, 0}, 2, 2 - 128, 2 + 127, INT32_MAX},                /* jrcxz */
    {&arch_x86_64, OP_CALL, {0xe8}, 5, INT32_MIN + 256, INT32_MAX, INT32_MAX},
    {&arch_aarch64, OP_JUMP, {0}, 0, -(128 << 20), (128 << 20) - 4, (128 << 20) - 4},
    {&arch_aarch64, OP_CALL, {0, 0, 0, 0x94}, 4, -(128 << 20), (128 << 20) - 4, (128 << 20) - 4},
    {&arch_aarch64, OP_BRANCH, {0x0b, 0, 0, 0x54}, 4, -(1 << 20), (1 << 20) - 4, 128 << 20}, /* b.lt
                                                                                              */
    {&arch_aarch64, OP_BRANCH, {0x03, 0, 0, 0xb4}, 4, -(1 << 20), (1 << 20) - 4, 128 << 20}, /* cbz
                                                                                              */
    {&arch_aarch64,
     OP_BRANCH,
     {0x03, 0, 0x28, 0x37},
     4,
     -(32 << 10),
     (32 << 10) - 4,
     128 << 20}, /* tbnz */
};

static struct op make_op(const struct branch *branch, int64_t distance)
{
    return (struct op){.kind = (uint8_t)branch->kind,
                       .code = branch->original,
                       .size = branch->size,
                       .target = (uint64_t)(ADDRESS + distance)};
}

static bool reaches(const struct branch *branch, int64_t distance, bool may_widen)
{
    struct op op = make_op(branch, distance);
    while (!branch->arch->op_reaches(&op, ADDRESS))
        if (!may_widen || !branch->arch->widen(&op))
            return false;
    return true;
}

/* Where the code goes if `condition` is true or false. */
static uint64_t follow(const struct arch *arch, struct code code, uint16_t condition, bool holds)
{
    uint64_t at = code.address;
    for (unsigned steps = 0; at - code.address < code.size; steps++) {
        struct insn insn;
        arch->decode(code_from(code, at - code.address), &insn);
        assert_true(steps < 3 && insn_is_direct(&insn));
        if (insn.kind == INSN_BRANCH)
            assert_int_equal(insn.condition | 1, condition | 1);
        bool is_taken = insn.kind != INSN_BRANCH || (insn.condition == condition) == holds;
        at = is_taken ? insn.target : at + insn.size;
    }
    return at;
}

static void check_round_trip(const struct branch *branch, int64_t distance, bool is_inverted)
{
    const struct arch *arch = branch->arch;
    struct op op = make_op(branch, distance);
    op.options = is_inverted ? OPTION_INVERTED : 0;
    while (!arch->op_reaches(&op, ADDRESS))
        assert_true(arch->widen(&op));
    uint8_t bytes[CODE_LIMIT];
    memset(bytes, 0xa5, sizeof bytes);
    arch->encode(&op, ADDRESS, bytes);
    struct code code = {bytes, ADDRESS, arch->op_size(&op)};
    assert_int_equal(bytes[code.size], 0xa5);
    struct insn original = {0};
    if (branch->kind == OP_BRANCH)
        arch->decode((struct code){branch->original, 0, branch->size}, &original);
    assert_int_equal(follow(arch, code, original.condition, !is_inverted), op.target);
    if (branch->kind == OP_BRANCH)
        assert_int_equal(follow(arch, code, original.condition, is_inverted), ADDRESS + code.size);
}

static void forms_end_at_their_limits(void **state)
{
    (void)state;
    for (const struct branch *branch = BRANCHES; branch < BRANCHES + COUNT_OF(BRANCHES); branch++) {
        int64_t step = branch->arch->insn_alignment;
        assert_true(reaches(branch, branch->lowest, false));
        assert_true(reaches(branch, branch->highest, false));
        /* A 32-bit distance keeps a margin for the length of the op. */
        assert_false(
            reaches(branch, branch->lowest - (branch->highest == INT32_MAX ? 257 : step), false));
        assert_false(reaches(branch, branch->highest + step, false));
        assert_true(reaches(branch, branch->widest, true));
        assert_false(reaches(branch, branch->widest + step, true));
        const int64_t limits[] = {branch->lowest, branch->highest, branch->widest};
        for (size_t i = 0; i < COUNT_OF(limits); i++)
            check_round_trip(branch, limits[i], false);
    }
}

static void branches_decode_to_their_targets(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (unsigned round = 0; round < 20000; round++) {
        const struct branch *branch = &BRANCHES[random_below(&seed, COUNT_OF(BRANCHES))];
        int64_t distance = 16 + 4 * (int64_t)random_below(&seed, 1U << random_below(&seed, 25));
        bool can_invert = branch->kind == OP_BRANCH && branch->arch->can_invert(branch->original);
        check_round_trip(branch, round % 2 ? distance : -distance, can_invert && round % 3 == 0);
    }
}

static void relocated_operands_keep_their_targets(void **state)
{
    (void)state;
    static const struct {
        const struct arch *arch;
        uint8_t bytes[12];
        uint32_t size;
    } CASES[] = {
        {&arch_x86_64, {0x48, 0x8d, 0x05, 0x10, 0, 0, 0}, 7},        /* lea */
        {&arch_x86_64, {0xc7, 0x05, 0x10, 0, 0, 0, 1, 2, 3, 4}, 10}, /* an immediate follows */
        {&arch_x86_64, {0xc5, 0xfd, 0x6f, 0x05, 0xf0, 0xff, 0xff, 0xff}, 8}, /* vmovdqa */
        {&arch_aarch64, {0x05, 0x01, 0x00, 0xb0}, 4},                        /* adrp */
    };
    uint64_t seed = 2;
    for (unsigned round = 0; round < 2000; round++) {
        const struct arch *arch = CASES[round % COUNT_OF(CASES)].arch;
        struct code original = {CASES[round % COUNT_OF(CASES)].bytes, ADDRESS,
                                CASES[round % COUNT_OF(CASES)].size};
        struct insn before, after;
        arch->decode(original, &before);
        struct op op = {.kind = OP_RELOCATE,
                        .origin = ADDRESS,
                        .target = before.target,
                        .code = original.bytes,
                        .size = before.size};
        uint64_t address = ADDRESS + 4ULL * random_below(&seed, 1 << 27);
        uint8_t bytes[CODE_LIMIT];
        assert_true(arch->op_reaches(&op, address));
        assert_false(arch->op_reaches(&op, address + (8ULL << 30)));
        arch->encode(&op, address, bytes);
        struct code copy = {bytes, address, arch->op_size(&op)};
        arch->decode(copy, &after);
        assert_int_equal(after.target, before.target);
        assert_true(arch->same_but_for_distance(original, copy));
    }
}

static void nops_fill_any_length(void **state)
{
    (void)state;
    const struct arch *const ARCHES[] = {&arch_x86_64, &arch_aarch64};
    for (size_t i = 0; i < COUNT_OF(ARCHES); i++) {
        for (size_t size = 0; size < 64; size += ARCHES[i]->insn_alignment) {
            uint8_t bytes[CODE_LIMIT];
            ARCHES[i]->fill_with_nops(bytes, size);
            struct insn insn;
            for (struct code code = {bytes, ADDRESS, size}; code.size;
                 code = code_from(code, insn.size)) {
                ARCHES[i]->decode(code, &insn);
                assert_int_equal(insn.kind, INSN_NOP);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forms_end_at_their_limits),
        cmocka_unit_test(branches_decode_to_their_targets),
        cmocka_unit_test(relocated_operands_keep_their_targets),
        cmocka_unit_test(nops_fill_any_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
