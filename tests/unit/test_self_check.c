/* The self-check's fast path over plain instructions, against the decoder. tests/e2e/verify has the
 * tests of its rules. */
#include "unit.h"

#include "verify/patterns.h"

enum { CODE_SIZE = 48, LIMIT = 32 };

static void assert_skips_only_plain(const struct arch *arch, const struct patterns *patterns)
{
    uint64_t seed = 1, skipped = 0;
    for (unsigned round = 0; round < 300000; round++) {
        uint8_t bytes[CODE_SIZE];
        for (unsigned i = 0; i < sizeof bytes; i += 8)
            store_u64(bytes + i, random_next(&seed));
        /* Prefixes, escapes and zero operands are the hard cases. */
        static const uint8_t COMMON[] = {0x0f, 0x48, 0x41, 0x66, 0};
        for (unsigned i = 0; i < 4; i++)
            if (random_below(&seed, 3) == 0)
                bytes[i] = COMMON[random_below(&seed, sizeof COMMON)];
        struct code code = {bytes, 0x1000, sizeof bytes};
        bool stops_at_flags = round % 2;
        size_t end = patterns->skip_plain(code, LIMIT, stops_at_flags), offset = 0;
        for (struct insn insn; offset < end; offset += insn.size) {
            arch->decode(code_from(code, offset), &insn);
            assert_true(is_plain(&insn));
            assert_false(stops_at_flags && (insn.flags_read || insn.flags_written));
        }
        assert_int_equal(offset, end);
        assert_true(end < LIMIT);
        skipped += end;
    }
    assert_true(skipped > 300000);
}

static void skips_only_plain_instructions(void **state)
{
    (void)state;
    assert_skips_only_plain(&arch_x86_64, &patterns_x86_64);
    assert_skips_only_plain(&arch_aarch64, &patterns_aarch64);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(skips_only_plain_instructions)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
