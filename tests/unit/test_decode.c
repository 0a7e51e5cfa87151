/* The x86-64 decoder's cache, against Zydis asked each time. */
#include "unit.h"

#include "arch/x86_64/x86_64.h"

static void assert_same(const struct insn *a, const struct insn *b)
{
    assert_int_equal(a->size, b->size);
    assert_int_equal(a->kind, b->kind);
    assert_int_equal(a->reference, b->reference);
    assert_int_equal(a->target, b->target);
    assert_int_equal(a->constant, b->constant);
    assert_int_equal(a->condition, b->condition);
    assert_int_equal(a->flags_read, b->flags_read);
    assert_int_equal(a->flags_written, b->flags_written);
}

static void random_instruction(uint64_t *seed, uint8_t bytes[24])
{
    static const uint8_t prefixes[] = {0x66, 0xf2, 0xf3};
    for (unsigned i = 0; i < 24; i += 8)
        store_u64(bytes + i, random_next(seed));
    if (random_below(seed, 3) == 0)
        *bytes++ = prefixes[random_below(seed, sizeof prefixes)];
    if (random_below(seed, 2) == 0)
        *bytes++ = (uint8_t)(0x40 + random_below(seed, 16));
    if (random_below(seed, 2) == 0)
        *bytes = 0x0f;
}

static void cache_agrees_with_zydis(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (unsigned round = 0; round < 1500000; round++) {
        uint8_t bytes[24];
        random_instruction(&seed, bytes);
        struct insn cached, fresh;
        struct code code = {bytes, 0x1000, round % 4 ? sizeof bytes : random_below(&seed, 16)};
        x86_decode(code, &cached);
        x86_decode_afresh(code, &fresh);
        assert_same(&cached, &fresh);
    }
}

struct sought {
    uint64_t target;
    bool is_found;
};

static void note_target(void *context, uint64_t from, uint64_t to)
{
    (void)from;
    struct sought *sought = context;
    sought->is_found |= to == sought->target;
}

/* Patches rest on this: the scan misses no reference that decoding would find. */
static void scan_finds_every_reference(void **state)
{
    (void)state;
    uint64_t seed = 2;
    unsigned references = 0;
    for (unsigned round = 0; round < 300000; round++) {
        uint8_t bytes[24];
        random_instruction(&seed, bytes);
        struct code code = {bytes, 1ULL << 40, sizeof bytes};
        struct insn insn;
        x86_decode(code, &insn);
        if (insn.kind >= INSN_UNMOVABLE ||
            !(insn_is_direct(&insn) || insn.reference >= REFERENCE_ADDRESS))
            continue;
        struct sought sought = {insn.target, false};
        x86_scan(code_before(code, insn.size), false, 0, UINT64_MAX, note_target, &sought);
        assert_true(sought.is_found);
        references++;
    }
    assert_true(references > 10000);
}

/* The same wherever the instruction lies among the bytes that are searched at once. */
static void scan_finds_references_at_every_offset(void **state)
{
    (void)state;
    uint64_t seed = 3;
    uint8_t bytes[300];
    unsigned references = 0;
    for (unsigned round = 0; round < 100000; round++) {
        size_t at = random_below(&seed, 200);
        memset(bytes, 0x90, sizeof bytes);
        random_instruction(&seed, bytes + at);
        struct code code = {bytes, 1ULL << 40, sizeof bytes};
        struct insn insn;
        x86_decode(code_from(code, at), &insn);
        bool refers = insn_is_direct(&insn) || insn.reference >= REFERENCE_ADDRESS;
        bool is_plain = insn.kind == INSN_PLAIN && !insn.is_suspect && !refers;
        assert_int_equal(x86_skip_plain(code_before(code_from(code, at), 15), false),
                         is_plain ? insn.size : 0);
        if (insn.kind >= INSN_UNMOVABLE || !refers)
            continue;
        struct sought sought = {insn.target, false};
        x86_scan(code_before(code, at + insn.size + random_below(&seed, 80)), false, 0, UINT64_MAX,
                 note_target, &sought);
        assert_true(sought.is_found);
        references++;
    }
    assert_true(references > 3000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cache_agrees_with_zydis),
        cmocka_unit_test(scan_finds_every_reference),
        cmocka_unit_test(scan_finds_references_at_every_offset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
