#include "file.h"

#include "memprof.h"
#include "process.h"
#include "store/memory.h"
#include "store/page.h"
#include "store/store.h"
#include "store/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

/* A held descriptor has one of these numbers: clear of those that programs use, and below the usual
 * limit of 1,024. */
enum { FIRST_HELD = 1000, HELD_RANGE = 8 };

/* A forked child inherits all this. */
static struct {
    struct store store;
    bool has_name;
    bool is_for_all_programs; /* `hone heap` has named it */
    struct raw_heap_header *header;
    uint64_t device, inode;
    int held; /* 0 for none. The program may have closed it, and reused its number */
} file;

void file_warn(const char *problem, int error, const char *outcome)
{
    store_warn(&file.store, problem, error, outcome, NULL);
}

void file_choose_name(void)
{
    static char usual[STORE_PATH_LIMIT];
    const char *name = secure_getenv("HONE_HEAP_FILE");
    struct store_pattern pattern = {.text = name ?: secure_getenv("HONE_HEAP_PROFILE"),
                                    .literal = name && *name,
                                    .fallback = usual,
                                    .tmpdir = secure_getenv("TMPDIR")};
    struct text text = text_make(usual, sizeof usual);
    memprof_add_pattern(&text, !pattern.text || !*pattern.text);
    file.is_for_all_programs = pattern.literal;
    file.has_name =
        store_set_pattern(&file.store, &pattern) && strcmp(file.store.path, "/dev/null") != 0;
}

static bool is_our_file(int fd)
{
    struct system_status status;
    return system_status(fd, &status) == 0 && status.inode == file.inode &&
           status.device == file.device;
}

static const char *descriptor_link(char (*link)[32], int fd)
{
    struct text text = text_make(*link, sizeof *link);
    text_string(&text, "/proc/self/fd/");
    text_decimal(&text, (uint64_t)fd);
    return *link;
}

/* The descriptor that an earlier program of this process held for the same path, or 0. */
static int find_inherited(void)
{
    char link[32], *target = file.store.other;
    for (int fd = FIRST_HELD; fd < FIRST_HELD + HELD_RANGE; fd++) {
        long length = SYSTEM_CALL(CALL_READLINKAT, CURRENT_FOLDER, descriptor_link(&link, fd),
                                  target, sizeof file.store.other - 1);
        target[length > 0 ? length : 0] = '\0';
        if (strcmp(target, file.store.path) == 0)
            return fd;
    }
    return 0;
}

static bool is_held(void)
{
    return file.held && is_our_file(file.held);
}

static void close_unless_held(int fd)
{
    if (fd != file.held || fd == 0)
        system_close(fd);
}

static int fill_new_file(const void *context, int fd)
{
    (void)context;
    const struct raw_heap_header header = {.magic = RAW_HEAP_MAGIC,
                                           .version = RAW_HEAP_VERSION,
                                           .has_unrecorded = true,
                                           .claimed = sizeof header,
                                           .reserved = sizeof header};
    return store_reserve(fd, 0, sizeof header) ?: store_write(fd, &header, sizeof header, 0);
}

/* Returns why the file cannot be used, or NULL. */
static const char *check_file(int fd, struct system_status *status)
{
    struct raw_heap_header header;
    if (store_read(fd, &header, SHORT_HEADER_SIZE, 0) != 0 || header.magic != RAW_HEAP_MAGIC ||
        header.version - 1 >= RAW_HEAP_VERSION || header.claimed < header.reserved ||
        header.reserved < (header.has_unrecorded ? sizeof header : SHORT_HEADER_SIZE))
        return "the file is damaged, or is not a heap profile of hone's";
    system_status(fd, status);
    return status->size < header.reserved ? "the file has been cut short" : NULL;
}

static int map_header(int fd, const struct system_status *status)
{
    long mapped = system_map_file(NULL, sizeof *file.header, fd, 0);
    if (mapped < 0)
        return (int)mapped;
    file.header = (struct raw_heap_header *)mapped;
    file.header->version = RAW_HEAP_VERSION;
    file.device = status->device;
    file.inode = status->inode;
    return 0;
}

static int open_by_name(void)
{
    unsigned attempts = 0;
    do {
        struct system_status status;
        int fd = store_open(&file.store, fill_new_file, NULL);
        if (fd < 0)
            return fd;
        const char *problem = check_file(fd, &status);
        int error = problem ? store_set_aside(&file.store, fd, problem) : map_header(fd, &status);
        system_close(fd);
        if (error || !problem)
            return error;
    } while (store_pause(&attempts));
    return -ERROR_BUSY;
}

static bool adopt_held_descriptor(void)
{
    struct system_status status;
    if (file.header)
        return is_held();
    file.held = find_inherited();
    return file.held && !check_file(file.held, &status) && map_header(file.held, &status) == 0;
}

bool file_join(void)
{
    if (!file.has_name)
        return false;
    /* After a chroot, the name would make a second file. */
    if (is_held() && file.store.pid_count == 0)
        return true;
    store_renew_path(&file.store);
    int error = open_by_name();
    if (!error || adopt_held_descriptor())
        return true;
    file_add_unrecorded_process(error);
    return false;
}

static struct unrecorded_totals *unrecorded_totals(void)
{
    return file.header && file.header->has_unrecorded ? &file.header->unrecorded : NULL;
}

void file_add_unrecorded_process(int error)
{
    struct unrecorded_totals *totals = unrecorded_totals();
    file_warn("cannot write the heap profile", error,
              totals ? "only the totals of this process are counted"
                     : "this process is not counted");
    if (totals) {
        totals->error = (uint16_t)-error;
        __atomic_fetch_add(&totals->process_count, 1, __ATOMIC_RELAXED);
    }
}

void file_add_unrecorded_allocation(size_t size)
{
    struct unrecorded_totals *totals = unrecorded_totals();
    if (totals) {
        __atomic_fetch_add(&totals->count, 1, __ATOMIC_RELAXED);
        __atomic_fetch_add(&totals->size, size, __ATOMIC_RELAXED);
    }
}

void file_count_awaited_program(int change)
{
    struct unrecorded_totals *totals = file.is_for_all_programs ? unrecorded_totals() : NULL;
    uint16_t count = totals ? __atomic_load_n(&totals->awaited_programs, __ATOMIC_RELAXED) : 0;
    while (totals && count != (change > 0 ? UINT16_MAX : 0) &&
           !__atomic_compare_exchange_n(&totals->awaited_programs, &count,
                                        (uint16_t)(count + change), true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
        continue;
}

static int reopen(void)
{
    if (is_held())
        return file.held;
    file.held = 0;
    int fd = system_open(file.store.path, OPEN_READ_WRITE);
    if (fd < 0 || is_our_file(fd))
        return fd;
    system_close(fd);
    return -ERROR_NO_FILE;
}

/* Returns the range's offset. A range that the process could not fill is not claimed. */
static long claim_range(uint64_t size)
{
    for (uint64_t end = __atomic_load_n(&file.header->claimed, __ATOMIC_RELAXED);;) {
        uint64_t start = round_up(end, LARGEST_PAGE);
        if (!store_size_is_allowed(start + size))
            return -ERROR_TOO_LARGE;
        uint64_t found = compare_and_swap(&file.header->claimed, end, start + size);
        if (found == end)
            return (long)start;
        end = found;
    }
}

static struct extent make_extent(const struct extent_request *request)
{
    uint32_t data_offset = request->data ? LARGEST_PAGE : CACHE_LINE;
    return (struct extent){.magic = EXTENT_MAGIC,
                           .kind = request->kind,
                           .data_offset = data_offset,
                           .size = round_up(data_offset + request->data_size, CACHE_LINE),
                           .data_size = request->data_size,
                           .process = process->record_offset,
                           .first = request->first};
}

static int add_extents(int fd, struct extent_request *requests, size_t count)
{
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += make_extent(&requests[i]).size;
    long claimed = claim_range(size);
    int error = claimed < 0 ? (int)claimed : store_reserve(fd, (uint64_t)claimed, size);
    if (error)
        return error;
    uint64_t offset = (uint64_t)claimed;
    raise_shared_word(&file.header->reserved, offset + size);
    if (requests->kind == EXTENT_PROCESS)
        process->record_offset = offset;
    if (requests->data) {
        struct extent extent = make_extent(requests);
        return store_write(fd, &extent, sizeof extent, offset)
                   ?: store_map_over(requests->data, extent.data_size, fd,
                                     offset + extent.data_offset);
    }
    long mapped = system_map_file(NULL, size, fd, offset);
    error = mapped < 0 ? (int)mapped : 0;
    if (!error && size >= HUGE_PAGE)
        SYSTEM_CALL(CALL_MADVISE, mapped, size, MADV_HUGEPAGE);
    /* Unlike stores through the mapping, a write is never left half done by a kill. */
    for (uint64_t i = 0, at = 0; i < count && !error; i++) {
        struct extent extent = make_extent(&requests[i]);
        error = store_write(fd, &extent, sizeof extent, offset + at);
        requests[i].data = (uint8_t *)mapped + at + extent.data_offset;
        at += extent.size;
    }
    return error;
}

int file_add_extents(struct extent_request *requests, size_t count)
{
    int fd = reopen();
    if (fd < 0)
        return fd;
    int error = add_extents(fd, requests, count);
    close_unless_held(fd);
    return error;
}

void file_unmap_extent(uint8_t *data, uint64_t data_size)
{
    system_unmap(data - CACHE_LINE, CACHE_LINE + data_size);
}

void file_hold(void)
{
    int fd = file.header && !is_held() ? reopen() : -1;
    if (fd < 0)
        return;
    long held = SYSTEM_CALL(CALL_FCNTL, fd, F_DUPFD, FIRST_HELD);
    if (held < 0) /* under a low `ulimit -n` */
        held = SYSTEM_CALL(CALL_FCNTL, fd, F_DUPFD_CLOEXEC, 3);
    file.held = held < 0 ? 0 : (int)held;
    system_close(fd);
}

void file_release_if_reachable(void)
{
    int fd = is_held() ? system_open(file.store.path, OPEN_READ_WRITE) : -1;
    if (fd < 0)
        return;
    if (is_our_file(fd)) {
        system_close(file.held);
        file.held = 0;
    }
    system_close(fd);
}

void file_restore_name(void)
{
    char link[32];
    if (is_held())
        SYSTEM_CALL(CALL_LINKAT, CURRENT_FOLDER, descriptor_link(&link, file.held), CURRENT_FOLDER,
                    file.store.path, AT_SYMLINK_FOLLOW);
}
