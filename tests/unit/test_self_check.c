/* The self-check must notice damage to any part of a real program's copies. */
#include "unit.h"

#include "base/file.h"
#include "rewrite/optimize.h"

enum { TRIALS = 150 };

struct fixture {
    struct file file;
    struct rewrite_settings settings;
    struct rewrite rw;
    struct edge_profile profile;
    struct optimize_report report;
};

static int optimize_a_program(void **state)
{
    struct fixture *f = *state = ALLOCATE(struct fixture, 1);
    struct error err;
    f->settings.shuffle_seed = 1;
    assert_true(file_open(&f->file, "/bin/cat", &err));
    assert_true(rewrite_open(&f->rw, f->file.path, f->file.data, f->file.size, &f->settings, &err));
    for (size_t i = 0; i < f->rw.program.fragments.count; i++)
        edge_profile_add(&f->profile, (struct edge){0, f->rw.program.fragments.items[i].address,
                                                    100, EDGE_ENTRY});
    edge_profile_settle(&f->profile);
    assert_true(optimize_binary(&f->rw, &f->profile, &f->report, &err));
    assert_true(f->report.copied > 20);
    return 0;
}

static int close_program(void **state)
{
    struct fixture *f = *state;
    optimize_report_free(&f->report);
    edge_profile_free(&f->profile);
    rewrite_close(&f->rw);
    file_close(&f->file);
    free(f);
    return 0;
}

static bool notices_flip(struct fixture *f, uint8_t *byte, unsigned bit)
{
    struct error err;
    *byte ^= (uint8_t)(1U << bit);
    bool passes = verify_output(&f->rw, &err);
    *byte ^= (uint8_t)(1U << bit);
    return !passes;
}

/* A few flips change nothing: of a jump, to a place that stands for the same. */
static void notices_damaged_code(void **state)
{
    struct fixture *f = *state;
    uint64_t seed = 1;
    unsigned noticed = 0;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        const struct piece *piece =
            f->rw.pieces.items[random_below(&seed, (uint32_t)f->rw.pieces.count)];
        noticed += notices_flip(
            f, extension_bytes(&f->rw.output, piece->address + random_below(&seed, piece->size)),
            random_below(&seed, 8));
    }
    assert_in_range(noticed, TRIALS - 3, TRIALS);
}

static void notices_damage_to_the_original(void **state)
{
    struct fixture *f = *state;
    for (size_t i = 0; i < 20; i++) {
        const struct patch *patch = &f->rw.patches.items[i];
        assert_true(notices_flip(f, extension_bytes(&f->rw.output, patch->address + 1), 6));
        assert_true(
            notices_flip(f, extension_bytes(&f->rw.output, patch->address + patch->size), 0));
    }
}

static void notices_damaged_unwind_rules(void **state)
{
    struct fixture *f = *state;
    struct image output;
    struct frames frames = {0};
    struct error err;
    assert_true(image_parse(&output, "", f->rw.output.data, f->rw.output.size, &err));
    const Elf64_Shdr *section = image_section(&output, ".eh_frame");
    assert_true(frames_read(&frames, output.data + section->sh_offset, section->sh_size,
                            section->sh_addr, "", &err));
    unsigned tried = 0;
    for (const struct fde *fde = frames.fdes.items; fde < frames.fdes.items + frames.fdes.count;
         fde++) {
        enum { DEFINE_CFA_OFFSET = 0x0e };
        if (fde->start >= f->rw.code_start && fde->program_size > 2 &&
            fde->program[0] == DEFINE_CFA_OFFSET && tried++ < 20)
            assert_true(notices_flip(f, f->rw.output.data + (fde->program + 1 - output.data), 3));
    }
    assert_true(tried > 0);
    frames_free(&frames);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(notices_damaged_code),
        cmocka_unit_test(notices_damage_to_the_original),
        cmocka_unit_test(notices_damaged_unwind_rules),
    };
    return cmocka_run_group_tests(tests, optimize_a_program, close_program);
}
