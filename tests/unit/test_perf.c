/* What this machine's perf cannot be made to record, in files that are put together here. */
#include "unit.h"

#include "base/buffer.h"
#include "jit/format.h"
#include "profile/perf/names.h"

#include <dlfcn.h>

static void the_timeline_finds_the_latest_range(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        uint64_t random = seed;
        struct timeline timeline = {0};
        struct timed_range ranges[40];
        uint32_t count = random_below(&random, COUNT_OF(ranges));
        for (uint32_t i = 0; i < count; i++) {
            uint64_t start = random_below(&random, 50);
            ranges[i] = (struct timed_range){random_below(&random, 10), start,
                                             start + random_below(&random, 20), .item = i};
            VECTOR_PUSH(&timeline.ranges, ranges[i]);
        }
        timeline_finish(&timeline);
        for (uint64_t address = 0; address < 72; address++) {
            uint64_t time = random_below(&random, 11);
            const struct timed_range *expected = NULL;
            for (const struct timed_range *range = ranges; range < ranges + count; range++)
                if (range->start <= address && address < range->end && range->time <= time &&
                    (!expected || range->time >= expected->time))
                    expected = range;
            const struct timed_range *found = timeline_find(&timeline, address, time);
            assert_int_equal(found ? found->item : NO_INDEX, expected ? expected->item : NO_INDEX);
        }
        timeline_free(&timeline);
    }
}

static void add_record(struct buffer *out, uint32_t type, uint16_t misc, const void *body,
                       size_t size)
{
    struct perf_event_header header = {type, misc, (uint16_t)(sizeof header + size)};
    buffer_bytes(out, &header, sizeof header);
    buffer_bytes(out, body, size);
}
#define ADD_RECORD(out, type, misc, ...) \
    add_record(out, type, misc, (uint64_t[]){__VA_ARGS__}, sizeof(uint64_t[]){__VA_ARGS__})

static struct buffer begin_pipe(uint64_t more_fields, uint64_t branch_filter)
{
    struct perf_event_attr event = {
        .size = sizeof event,
        .sample_period = 5,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | more_fields,
        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
        .sample_id_all = true,
        .branch_sample_type = branch_filter,
    };
    struct buffer out = {0};
    buffer_text(&out, "PERFILE2");
    buffer_u64(&out, 16);
    add_record(&out, 64, 0, &event, sizeof event);
    return out;
}

/* The path is one letter. */
static void add_mapping(struct buffer *out, uint64_t time, uint32_t pid, uint64_t start, char path)
{
    ADD_RECORD(out, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, pid, start, 0x1000, 0, (uint64_t)path,
               pid, time);
}

static struct perf_profile read_pipe(struct buffer *bytes, size_t warning_count)
{
    struct error err;
    struct perf_profile profile;
    struct file file = {.path = "pipe", .data = bytes->data, .size = bytes->size};
    struct perf_options options = {.with_stacks = true, .with_branches = true};
    assert_true(perf_profile_read(&profile, &file, &options, &err));
    assert_int_equal(profile.warnings.count, warning_count);
    buffer_free(bytes);
    return profile;
}

static void expect_place(const struct perf_profile *profile, uint32_t place, const char *path,
                         uint64_t offset)
{
    const struct code_place *at = &profile->places.items[place].at;
    assert_string_equal(profile->modules.items[at->module].path, path);
    assert_int_equal(at->offset, offset);
}

static void samples_see_the_mappings_of_their_moment(void **state)
{
    (void)state;
    struct buffer out = begin_pipe(0, 0);
    const uint64_t samples[][3] = {{0x1001, 1, 15}, {0x1002, 1, 35}, {0x1003, 2, 35},
                                   {0x1004, 2, 45}, {0x1005, 2, 55}, {0x1006, 2, 75}};
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        add_record(&out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, samples[i], sizeof samples[i]);
    ADD_RECORD(&out, PERF_RECORD_FORK, 0, 2 | 1ULL << 32, 0, 0, 2, 70); /* the pid is used again */
    add_mapping(&out, 50, 2, 0x1000, 'c');
    ADD_RECORD(&out, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, 2, 'x', 2, 40);
    add_mapping(&out, 30, 1, 0x1000, 'b');
    ADD_RECORD(&out, PERF_RECORD_FORK, 0, 2 | 1ULL << 32, 0, 0, 2, 20);
    add_mapping(&out, 10, 1, 0x1000, 'a');

    struct perf_profile profile = read_pipe(&out, 0);
    const char *const expected[] = {"a", "b", "a", "[unknown]", "c", "b"};
    for (uint32_t i = 0; i < COUNT_OF(expected); i++)
        expect_place(&profile, i, expected[i], i == 3 ? 0 : i + 1);
    assert_int_equal(profile.total.weight, 30);
    perf_profile_free(&profile);
}

static struct perf_profile read_branches(uint64_t filter)
{
    struct buffer out = begin_pipe(PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
                                       PERF_SAMPLE_BRANCH_STACK,
                                   filter | PERF_SAMPLE_BRANCH_HW_INDEX);
    add_mapping(&out, 1, 1, 0x1000, 'a');
    ADD_RECORD(&out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 0x1050, 1,
               2,                                            /* address, pid, time */
               1, 77, 88,                                    /* one counter */
               3, PERF_CONTEXT_USER, 0x1050, 0x1100,         /* the chain */
               4,                                            /* raw data */
               2, 99, 0x1030, 0x1040, 0, 0x1010, 0x1020, 0); /* two branches */
    /* Records of calls alone give no branch counts, and a warning says so. */
    return read_pipe(&out, filter == PERF_SAMPLE_BRANCH_CALL_STACK);
}

static void branch_records_give_branches_and_runs(void **state)
{
    (void)state;
    struct perf_profile profile = read_branches(PERF_SAMPLE_BRANCH_ANY);
    assert_int_equal(profile.branches.count, 2);
    expect_place(&profile, profile.branches.items[1].from, "a", 0x10);
    expect_place(&profile, profile.branches.items[1].to, "a", 0x20);
    assert_int_equal(profile.runs.count, 1);
    expect_place(&profile, profile.runs.items[0].from, "a", 0x20);
    expect_place(&profile, profile.runs.items[0].to, "a", 0x30);
    assert_int_equal(profile.stacks.items[0].depth, 2);
    expect_place(&profile, profile.stacks.items[0].places[1], "a", 0xff);
    perf_profile_free(&profile);
}

static void branch_records_of_calls_give_the_stack(void **state)
{
    (void)state;
    struct perf_profile profile = read_branches(PERF_SAMPLE_BRANCH_CALL_STACK);
    assert_int_equal(profile.branches.count, 0);
    assert_int_equal(profile.stacks.items[0].depth, 3);
    expect_place(&profile, profile.stacks.items[0].places[2], "a", 0x10);
    perf_profile_free(&profile);
}

static void synthesized_branch_records_name_no_kind(void **state)
{
    (void)state;
    struct perf_profile profile = read_branches(0);
    assert_int_equal(profile.branches.count, 2);
    perf_profile_free(&profile);
}

static void deferred_chains_join_their_samples(void **state)
{
    (void)state;
    const uint64_t deferred = (uint64_t)-640, kernel = 0xffffffff81000000;
    struct buffer out = begin_pipe(PERF_SAMPLE_CALLCHAIN, 0);
    add_mapping(&out, 1, 1, 0x1000, 'a');
    ADD_RECORD(&out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 0x1050, 1, 2, 2, deferred, 71);
    /* Two samples of one system call share a chain, and the last sample's chain was lost. */
    for (uint64_t cookie = 0; cookie < 3; cookie++)
        ADD_RECORD(&out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, kernel, 1, 3, 5,
                   PERF_CONTEXT_KERNEL, kernel, kernel + 9, deferred, 72 + cookie / 2);
    ADD_RECORD(&out, 22, PERF_RECORD_MISC_USER, 72, 2, 0x1060, 0x1200, 1, 4);
    ADD_RECORD(&out, 22, PERF_RECORD_MISC_USER, 71, 2, 0x1050, 0x1100, 1, 2);

    struct perf_profile profile = read_pipe(&out, 0);
    const struct perf_stack *stacks = profile.stacks.items;
    assert_int_equal(stacks[0].depth, 2);
    expect_place(&profile, stacks[0].places[1], "a", 0xff);
    assert_int_equal(stacks[1].depth, 4);
    assert_int_equal(stacks[1].tally.samples, 2);
    expect_place(&profile, stacks[1].places[2], "a", 0x60);
    expect_place(&profile, stacks[1].places[3], "a", 0x1ff);
    assert_int_equal(stacks[2].depth, 2);
    assert_int_equal(profile.incomplete_stacks, 1);
    perf_profile_free(&profile);
}

/* Event N, from 1, has N samples. */
static struct perf_profile read_hybrid(const struct perf_options *options)
{
    static const char names[][24] = {"cpu_atom/cycles/u", "page-faults", "cpu_core/cycles/u"};
    struct buffer out = {0}, feature = {0};
    buffer_text(&out, "PERFILE2");
    buffer_u64(&out, 16);
    buffer_u64(&feature, 12);
    buffer_u64(&feature, COUNT_OF(names));
    for (uint64_t id = 1; id <= COUNT_OF(names); id++) {
        struct {
            struct perf_event_attr event;
            uint64_t id;
        } body = {{.size = sizeof body.event, .sample_type = PERF_SAMPLE_IDENTIFIER}, id};
        add_record(&out, 64, 0, &body, sizeof body);
        buffer_u32(&feature, 0);
        buffer_u32(&feature, sizeof *names);
        buffer_bytes(&feature, names[id - 1], sizeof *names);
        for (uint64_t i = 0; i < id; i++)
            ADD_RECORD(&out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, id);
    }
    add_record(&out, 80, 0, feature.data, feature.size);
    struct perf_profile profile;
    struct file file = {.path = "pipe", .data = out.data, .size = out.size};
    assert_true(perf_profile_read(&profile, &file, options, &(struct error){0}));
    buffer_free(&feature);
    buffer_free(&out);
    return profile;
}

static void both_kinds_of_core_count_as_one_event(void **state)
{
    (void)state;
    static const struct {
        const char *event;
        uint64_t samples;
    } cases[] = {{NULL, 4}, {"cycles", 4}, {"cpu_core/cycles/u", 3}, {"page-faults", 2}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct perf_profile profile = read_hybrid(&(struct perf_options){.event = cases[i].event});
        assert_int_equal(profile.total.samples, cases[i].samples);
        perf_profile_free(&profile);
    }
    struct perf_profile profile = read_hybrid(&(struct perf_options){.with_branches = true});
    assert_non_null(strstr(profile.warnings.items[0].cause, "and not those of page-faults"));
    perf_profile_free(&profile);
}

/* The second line of a function of 0x100 bytes, from entries at the two offsets. */
static struct jit_line second_line(uint64_t first, uint64_t second)
{
    static uint8_t record[sizeof(struct jitdump_lines) + 2 * (sizeof(struct jitdump_line) + 2)];
    struct buffer out = {record, 0, sizeof record};
    struct jitdump_lines header = {{JITDUMP_LINES, sizeof record, 0}, 0x1000, 2};
    buffer_bytes(&out, &header, sizeof header);
    buffer_bytes(&out, &(struct jitdump_line){0x1000 + first, 1, 0}, sizeof(struct jitdump_line));
    buffer_string(&out, "f");
    buffer_bytes(&out, &(struct jitdump_line){0x1000 + second, 2, 0}, sizeof(struct jitdump_line));
    buffer_string(&out, "\xff");

    jit_line_vector lines = {0};
    jitdump_lines(&(struct code_list){0}, &(struct listed_function){"f", 1, 0x100, .lines = record},
                  &lines);
    struct jit_line result = lines.count == 2 ? lines.items[1] : (struct jit_line){0};
    VECTOR_FREE(&lines);
    return result;
}

static void lines_of_other_writers_are_understood(void **state)
{
    (void)state;
    assert_int_equal(second_line(0, 0x50).offset, 0x50);
    assert_string_equal(second_line(0, 0x50).file, "f");
    assert_int_equal(second_line(0x40, 0x130).offset, 0xf0);
    assert_int_equal(second_line(0, 0x130).line, 0);
}

static void kernel_symbols_follow_the_anchor(void **state)
{
    (void)state;
    static const char text[] = "ff001000 T _text\nff001200 t later\nff001100 T alias\n"
                               "ff001100 W first\nff001180 D data\nff001190 t stale\t[module]\n";
    uint64_t wanted[] = {0xff000000, 0xff002100, 0xff0021ff, 0xff002200};
    const char *const expected[] = {"", "first", "first", "later"};
    struct code_list list = {0};
    kernel_symbols_read(&list,
                        &(struct file){.data = (const uint8_t *)text, .size = sizeof text - 1},
                        "_text", 0xff002000, &(u64_vector){wanted, 4, 4});
    timeline_finish(&list.places);
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        const struct timed_range *range = timeline_find(&list.places, wanted[i], 0);
        assert_memory_equal(range ? list.functions.items[range->item].name : "", expected[i],
                            strlen(expected[i]) + !range);
        assert_int_equal(range != NULL, i > 0);
    }
    code_list_free(&list);
}

/* This program stands in for the kernel, loaded at another address than it was linked for. */
static void a_vmlinux_names_kernel_frames(void **state)
{
    (void)state;
    const char *path = "/proc/self/exe";
    const uint64_t text = 0xffffffff9a000000;
    Dl_info self;
    assert_true(dladdr((void *)read_pipe, &self));
    struct buffer out = begin_pipe(0, 0);
    struct {
        uint64_t thread, start, size, offset;
        char name[24];
        uint64_t sample_id[2];
    } mapping = {.start = text, .offset = text, .name = "[kernel.kallsyms]_text"};
    add_record(&out, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, &mapping, sizeof mapping);
    ADD_RECORD(&out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
               text + (uintptr_t)read_pipe - (uintptr_t)self.dli_fbase, 1, 1);
    struct perf_profile profile = read_pipe(&out, 0);
    struct symbolizer *binary = symbolizer_open(path, &(struct error){0});
    profile.modules.items[KERNEL_MODULE].build_id = symbolizer_facts(binary)->build_id;
    profile.options.binaries = (const_string_vector){&path, 1, 1};

    struct perf_names names;
    perf_names_find(&names, &profile, 0);
    assert_string_equal(names.functions.items[0].name, "read_pipe");
    perf_names_free(&names);
    symbolizer_close(binary);
    perf_profile_free(&profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_timeline_finds_the_latest_range),
        cmocka_unit_test(samples_see_the_mappings_of_their_moment),
        cmocka_unit_test(branch_records_give_branches_and_runs),
        cmocka_unit_test(branch_records_of_calls_give_the_stack),
        cmocka_unit_test(synthesized_branch_records_name_no_kind),
        cmocka_unit_test(deferred_chains_join_their_samples),
        cmocka_unit_test(both_kinds_of_core_count_as_one_event),
        cmocka_unit_test(kernel_symbols_follow_the_anchor),
        cmocka_unit_test(a_vmlinux_names_kernel_frames),
        cmocka_unit_test(lines_of_other_writers_are_understood),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
