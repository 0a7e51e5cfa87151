/* libhone-jit, checked through the reader of its dumps. */
#include "unit.h"

#include "base/temporary.h"
#include "hone/jit.h"
#include "jit/format.h"
#include "jit/gdb_list.h"
#include "profile/perf/code_list.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, EACH = 2000, SLOT = 16 };

static char *folder;
static hone_jit *jit;
static uint8_t code[THREADS * EACH * SLOT];

static int open_jit(void **state)
{
    (void)state;
    struct error err;
    folder = temporary_folder(&err);
    return hone_jit_open(&(hone_jit_options){sizeof(hone_jit_options), folder, 0}, &jit);
}

static int close_jit(void **state)
{
    (void)state;
    hone_jit_close(jit);
    temporary_remove(folder);
    free(folder);
    return 0;
}

/* Slot N is named "fN", and is on line N + 1. */
static int announce(size_t slot)
{
    char name[32];
    snprintf(name, sizeof name, "f%zu", slot);
    hone_jit_line line = {0, (uint32_t)slot + 1, "source"};
    return hone_jit_announce(jit, &(hone_jit_code){sizeof(hone_jit_code), name, code + slot * SLOT,
                                                   SLOT, .lines = &line, .line_count = 1});
}

/* The dump is whole, and each function has its own lines. Returns how many there are. */
static size_t check_dump(const char *path, size_t slot, const char *name_in_slot)
{
    struct error err;
    struct file file;
    struct code_list list = {0};
    assert_true(file_open(&file, path, &err) && jitdump_read(&list, &file, &err));
    assert_int_equal(list.damage_offset, 0);
    jit_line_vector lines = {0};
    for (size_t i = 0; i < list.functions.count; i++) {
        const struct listed_function *function = &list.functions.items[i];
        jitdump_lines(&list, function, &lines);
        if (function->name[0] == 'f')
            assert_int_equal(lines.count ? lines.items[0].line : 0,
                             strtoul(function->name + 1, NULL, 10) + 1);
    }
    timeline_finish(&list.places);
    const struct timed_range *range =
        timeline_find(&list.places, (uintptr_t)(code + slot * SLOT), UINT64_MAX);
    assert_string_equal(range ? list.functions.items[range->item].name : "", name_in_slot);
    size_t count = list.functions.count;
    VECTOR_FREE(&lines);
    code_list_free(&list);
    file_close(&file);
    return count;
}

static void *announce_many(void *first)
{
    uintptr_t failures = 0;
    for (size_t i = 0; i < EACH; i++)
        failures += announce((uintptr_t)first + i) != 0;
    return (void *)failures;
}

static char *dump_of(pid_t pid)
{
    return format_string("%s/jit-%d.dump", folder, pid);
}

static void expect_success(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void threads_keep_their_records_together_through_forks(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, announce_many, (void *)(i * EACH));
    assert_int_equal(announce(0), 0);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    expect_success(child);
    for (size_t i = 0; i < THREADS; i++) {
        void *failures;
        pthread_join(threads[i], &failures);
        assert_null(failures);
    }
    assert_int_equal(check_dump(hone_jit_path(jit), 77, "f77"), THREADS * EACH + 1);
    char *path = dump_of(child);
    assert_true(check_dump(path, 0, "f0") >= 1);
    free(path);
}

static void a_child_has_its_own_dump_with_the_inherited_code(void **state)
{
    (void)state;
    for (size_t i = 0; i < 5000; i++)
        assert_int_equal(announce(i), 0);
    pid_t child = fork();
    if (child == 0)
        _exit(announce(5000) || hone_jit_move(jit, code + 4999 * SLOT, code + 6000 * SLOT));
    expect_success(child);
    assert_int_equal(check_dump(hone_jit_path(jit), 6000, ""), 5000);
    char *path = dump_of(child);
    assert_int_equal(check_dump(path, 6000, "f4999"), 5001);

    struct error err;
    struct file file;
    assert_true(file_open(&file, path, &err));
    for (size_t at = sizeof(struct jitdump_header); at < file.size;) {
        if (load_u32(file.data + at) <= JITDUMP_MOVE)
            assert_int_equal(load_u32(file.data + at + offsetof(struct jitdump_load, pid)), child);
        at += load_u32(file.data + at + offsetof(struct jitdump_record, size));
    }
    file_close(&file);
    free(path);
}

static void a_lazy_child_waits_for_its_first_call(void **state)
{
    (void)state;
    hone_jit_close(jit);
    hone_jit_options options = {sizeof options, folder, HONE_JIT_LAZY_FORK};
    assert_int_equal(hone_jit_open(&options, &jit), 0);
    assert_non_null(strstr(hone_jit_path(jit) + strlen(folder), "/hone-jit-"));
    assert_int_equal(announce(1), 0);
    for (int calls = 0; calls < 2; calls++) {
        pid_t child = fork();
        if (child == 0)
            _exit(calls ? announce(2) : 0);
        expect_success(child);
        char *path = dump_of(child);
        assert_int_equal(is_regular_file(path) ? check_dump(path, 1, "f1") : 0, 2 * calls);
        free(path);
    }
}

static void a_failure_leaves_no_half_record(void **state)
{
    (void)state;
    assert_int_equal(announce(1), 0);
    size_t page = (size_t)getpagesize();
    uint8_t *pages = mmap(NULL, 3 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 2 * page, page, PROT_NONE);
    hone_jit_code partly_readable = {sizeof partly_readable, "bad", pages, .code_size = 3 * page};
    assert_int_equal(hone_jit_announce(jit, &partly_readable), EFAULT);
    assert_int_equal(hone_jit_move(jit, pages, code), ENOENT);
    assert_int_equal(check_dump(hone_jit_path(jit), 1, "f1"), 1);

    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){250, before.rlim_max});
    int failure = announce(2);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_int_equal(failure, EFBIG);

    assert_int_equal(announce(3), 0);
    assert_int_equal(check_dump(hone_jit_path(jit), 3, "f3"), 2);
}

static void a_descriptor_that_the_program_reuses_is_left_alone(void **state)
{
    (void)state;
    hone_jit_close(jit);
    int ours = open("/dev/null", O_RDONLY);
    close(ours);
    assert_int_equal(hone_jit_open(&(hone_jit_options){sizeof(hone_jit_options), folder, 0}, &jit),
                     0);
    assert_int_equal(close(ours), 0);
    assert_int_equal(memfd_create("theirs", 0), ours);
    assert_int_equal(announce(1), 0);
    assert_int_equal(lseek(ours, 0, SEEK_END), 0);
    assert_int_equal(check_dump(hone_jit_path(jit), 1, "f1"), 1);
    close(ours);
}

static void moves_follow_the_code(void **state)
{
    (void)state;
    assert_int_equal(announce(1), 0);
    assert_int_equal(hone_jit_move(jit, code + SLOT, code + 2 * SLOT), 0);
    assert_int_equal(hone_jit_move(jit, code + SLOT, code + 3 * SLOT), ENOENT);
    assert_int_equal(hone_jit_move(jit, code + 2 * SLOT, code + 4 * SLOT), 0);
    assert_int_equal(check_dump(hone_jit_path(jit), 4, "f1"), 1);
}

static void wrong_arguments_are_refused(void **state)
{
    (void)state;
    const hone_jit_line backwards[] = {{4, 1, "a"}, {2, 1, "a"}}, beyond = {9, 1, "a"};
    const uint32_t cut_frame[] = {100, 0};
    const size_t size = sizeof(hone_jit_code);
    const hone_jit_code wrong[] = {
        {0, "name", code, .code_size = 8},
        {size, NULL, code, .code_size = 8},
        {size, "name", code, .code_size = 0},
        {size, "name", code, 8, .lines = backwards, .line_count = 2},
        {size, "name", code, 8, .lines = &beyond, .line_count = 1},
        {size, "name", code, 8, .eh_frame = cut_frame, .eh_frame_size = sizeof cut_frame},
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_int_equal(hone_jit_announce(jit, &wrong[i]), EINVAL);

    struct {
        hone_jit_code known;
        uint64_t later;
    } newer = {{sizeof newer, "name", code, .code_size = 8}, 1};
    assert_int_equal(hone_jit_announce(jit, &newer.known), EINVAL);
    newer.later = 0;
    assert_int_equal(hone_jit_announce(jit, &newer.known), 0);

    assert_int_equal(hone_jit_announce_object(jit, code, sizeof code), ENOEXEC);
    assert_int_equal(hone_jit_announce_gdb_objects(jit, NULL), ENOENT);
    hone_jit *other = jit;
    hone_jit_options options = {sizeof options, hone_jit_path(jit), 0};
    assert_int_equal(hone_jit_open(&options, &other), ENOTDIR);
    assert_null(other);
    assert_int_equal(check_dump(hone_jit_path(jit), 0, "name"), 1);
}

/* An object with one function, and its entry in GDB's list. */
struct listed_object {
    struct gdb_entry entry;
    struct {
        Elf64_Ehdr header;
        Elf64_Shdr sections[4];
        Elf64_Sym symbols[2];
        char names[16];
    } image;
    bool listed;
};

static void make_object(struct listed_object *object, size_t slot, unsigned serial)
{
    typeof(object->image) *image = memset(&object->image, 0, sizeof object->image);
    Dl_info self;
    dladdr(code, &self);
    image->header = *(const Elf64_Ehdr *)self.dli_fbase;
    image->header.e_type = ET_REL;
    image->header.e_shoff = sizeof image->header;
    image->header.e_shnum = COUNT_OF(image->sections);
    image->header.e_shstrndx = 3;
    image->sections[1] = (Elf64_Shdr){.sh_type = SHT_NOBITS,
                                      .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                      .sh_addr = (uintptr_t)(code + slot * SLOT),
                                      .sh_size = SLOT};
    image->sections[2] = (Elf64_Shdr){.sh_type = SHT_SYMTAB,
                                      .sh_offset = offsetof(typeof(*image), symbols),
                                      .sh_size = sizeof image->symbols,
                                      .sh_link = 3};
    image->sections[3] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                      .sh_offset = offsetof(typeof(*image), names),
                                      .sh_size = sizeof image->names};
    image->symbols[1] = (Elf64_Sym){.st_name = 1, .st_info = STT_FUNC, .st_shndx = 1};
    snprintf(image->names + 1, sizeof image->names - 1, "o%u", serial);
    object->entry = (struct gdb_entry){.image = image, .size = sizeof *image};
}

static void each_object_of_gdbs_list_is_announced_once(void **state)
{
    (void)state;
    static struct listed_object objects[8];
    struct gdb_descriptor list = {.version = 1};
    uint64_t seed = 1;
    size_t expected = 0;
    unsigned serial = 0, serials[COUNT_OF(objects)] = {0};
    for (int round = 0; round < 200; round++) {
        unsigned announced_serial = serial;
        for (uint32_t changes = random_below(&seed, 6); changes > 0; changes--) {
            size_t slot = random_below(&seed, COUNT_OF(objects));
            struct listed_object *object = &objects[slot];
            const struct gdb_entry **link = &list.newest;
            object->listed = !object->listed;
            if (object->listed) {
                make_object(object, slot, serials[slot] = ++serial);
                object->entry.older = list.newest;
                list.newest = &object->entry;
                continue;
            }
            while (*link && *link != &object->entry)
                link = &((struct gdb_entry *)*link)->older;
            *link = object->entry.older;
        }
        assert_int_equal(hone_jit_announce_gdb_objects(jit, &list), 0);
        for (size_t slot = 0; slot < COUNT_OF(objects); slot++)
            expected += objects[slot].listed && serials[slot] > announced_serial;
        for (size_t slot = 0; slot < COUNT_OF(objects); slot++)
            if (objects[slot].listed)
                assert_int_equal(
                    check_dump(hone_jit_path(jit), slot, objects[slot].image.names + 1), expected);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_jit, close_jit)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(threads_keep_their_records_together_through_forks),
        TEST(a_child_has_its_own_dump_with_the_inherited_code),
        TEST(a_lazy_child_waits_for_its_first_call),
        TEST(a_failure_leaves_no_half_record),
        TEST(a_descriptor_that_the_program_reuses_is_left_alone),
        TEST(moves_follow_the_code),
        TEST(wrong_arguments_are_refused),
        TEST(each_object_of_gdbs_list_is_announced_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
