/* The process's part of the raw heap profile. No descriptor stays open: each extent opens the file
 * anew. */
#include "process.h"

#include "accesses.h"
#include "store/memory.h"
#include "store/page.h"
#include "store/store.h"
#include "store/text.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { DEFAULT_DEPTH = 64, FIRST_CAPACITY = 1024, HUGE_PAGE = 2 << 20 };

struct process *process;
unsigned depth_limit = DEFAULT_DEPTH;

static struct store store;
static bool has_name;

/* clang defines this for -fmemory-profile=FOLDER. */
extern const char __memprof_profile_filename[] __attribute__((weak, visibility("default")));

void process_warn(const char *problem, int error, const char *outcome)
{
    store_warn(&store, problem, error, outcome, NULL);
}

static uint64_t milliseconds(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* Asking the system stalls the processor; reading its cycle counter does not. */
static bool clock_may_have_moved(void)
{
#if defined(__x86_64__)
    enum { IDLE_CYCLES = 16384 };
    static __thread __attribute__((tls_model("initial-exec"))) uint64_t asked_at;
    uint64_t cycles = __builtin_ia32_rdtsc();
    if (cycles - asked_at < IDLE_CYCLES)
        return false;
    asked_at = cycles;
#endif
    return true;
}

uint32_t process_time(void)
{
    uint32_t known = __atomic_load_n(&process->time, __ATOMIC_RELAXED);
    uint32_t now =
        clock_may_have_moved() ? (uint32_t)(milliseconds() - process->start_time) : known;
    if (now != known) {
        __atomic_store_n(&process->time, now, __ATOMIC_RELAXED);
        __atomic_store_n(&process->record->latest_time, now, __ATOMIC_RELAXED);
    }
    return now;
}

/* The name that LLVM's runtime would use. */
static void add_memprof_pattern(struct text *pattern)
{
    const char *option = strstr(secure_getenv("MEMPROF_OPTIONS") ?: "", "log_path=");
    if (option)
        for (option += strlen("log_path="); *option && !strchr(": ,", *option); option++)
            text_char(pattern, *option);
    else if (__memprof_profile_filename && __memprof_profile_filename[0])
        text_string(pattern, __memprof_profile_filename);
    else
        text_string(pattern, "memprof.profraw");
    text_string(pattern, ".%p");
}

static void read_settings(void)
{
    static char usual[STORE_PATH_LIMIT];
    struct text text = text_make(usual, sizeof usual);
    add_memprof_pattern(&text);
    const char *file = secure_getenv("HONE_HEAP_FILE"), *depth = secure_getenv("HONE_HEAP_DEPTH");
    struct store_pattern pattern = {.text = file ?: secure_getenv("HONE_HEAP_PROFILE"),
                                    .literal = file && *file,
                                    .fallback = usual,
                                    .tmpdir = secure_getenv("TMPDIR")};
    has_name = store_set_pattern(&store, &pattern) && strcmp(store.path, "/dev/null") != 0;
    unsigned long frames = depth ? strtoul(depth, NULL, 10) : 0;
    if (frames)
        depth_limit = frames < RAW_HEAP_DEPTH_LIMIT ? (unsigned)frames : RAW_HEAP_DEPTH_LIMIT;
}

static int fill_new_file(const void *context, int fd)
{
    (void)context;
    const struct raw_heap_header header = {RAW_HEAP_MAGIC, RAW_HEAP_VERSION, 0, sizeof header,
                                           sizeof header};
    return store_reserve(fd, 0, sizeof header) ?: store_write(fd, &header, sizeof header, 0);
}

static const char *examine(int fd)
{
    struct raw_heap_header header;
    struct system_status status;
    if (store_read(fd, &header, sizeof header, 0) != 0 || header.magic != RAW_HEAP_MAGIC ||
        header.version != RAW_HEAP_VERSION || header.claimed < header.reserved)
        return "the file is damaged, or is not a heap profile of hone's";
    system_status(fd, &status);
    process->file_inode = status.inode;
    return status.size < header.reserved ? "the file has been cut short" : NULL;
}

static int map_header(void)
{
    unsigned attempts = 0;
    do {
        int fd = store_open(&store, fill_new_file, NULL);
        if (fd < 0)
            return fd;
        const char *problem = examine(fd);
        long result = problem ? store_set_aside(&store, fd, problem)
                              : system_map_file(NULL, sizeof *process->header, fd, 0);
        system_close(fd);
        if (result > 0)
            process->header = (struct raw_heap_header *)result;
        if (result != 0)
            return result < 0 ? (int)result : 0;
    } while (store_pause(&attempts));
    return -ERROR_BUSY;
}

static uint64_t claim_range(uint64_t size)
{
    for (uint64_t end = 0;;) {
        uint64_t start = round_up(end, LARGEST_PAGE);
        uint64_t found = compare_and_swap(&process->header->claimed, end, start + size);
        if (found == end)
            return start;
        end = found;
    }
}

/* Returns the data's address, or a negated error number. */
static long map_extent(int fd, struct extent *extent, void *address)
{
    struct system_status status;
    if (system_status(fd, &status) != 0 || status.inode != process->file_inode)
        return -ERROR_NO_FILE;
    uint64_t offset = claim_range(extent->size);
    if (extent->kind == EXTENT_PROCESS)
        extent->process = process->record_offset = offset;
    int error = store_reserve(fd, offset, extent->size);
    if (!error)
        error = store_write(fd, extent, sizeof *extent, offset);
    if (error)
        return error;
    raise_shared_word(&process->header->reserved, offset + extent->size);
    if (address)
        return store_map_over(address, extent->data_size, fd, offset + extent->data_offset)
                   ?: (long)address;
    long mapped = system_map_file(NULL, extent->size, fd, offset);
    return mapped < 0 ? mapped : mapped + (long)extent->data_offset;
}

uint8_t *extent_add(enum extent_kind kind, uint64_t first, uint64_t data_size, void *address)
{
    enum { CACHE_LINE = 64 };
    if (process->record && process->record->flags & PROCESS_INCOMPLETE)
        return NULL;
    struct extent extent = {.magic = EXTENT_MAGIC,
                            .kind = kind,
                            .data_offset = address ? LARGEST_PAGE : CACHE_LINE,
                            .data_size = data_size,
                            .process = process->record_offset,
                            .first = first};
    extent.size = round_up(extent.data_offset + data_size, LARGEST_PAGE);
    int fd = system_open(store.path, OPEN_READ_WRITE);
    long result = fd < 0 ? fd : map_extent(fd, &extent, address);
    if (fd >= 0)
        system_close(fd);
    if (result >= 0)
        return (uint8_t *)result;
    if (process->record)
        process->record->flags |= PROCESS_INCOMPLETE;
    process_warn("cannot extend the heap profile", (int)result, "it will be incomplete");
    return NULL;
}

void *table_next_item(enum extent_kind table)
{
    enum { INDEX_LIMIT = 1 << 30 };
    uint32_t index = process->record->counts[table];
    unsigned bits = first_segment_bits(table);
    uint64_t position = index + (UINT64_C(1) << bits);
    if ((position & (position - 1)) == 0 && position < INDEX_LIMIT) {
        uint8_t **start =
            &process->tables[table].starts[(unsigned)__builtin_ctzll(position) - bits];
        uint64_t size = position * recorded_item_size(table);
        if (!*start)
            *start = extent_add(table, index, size, NULL);
        /* Blocks that the file lacks still count for their contexts. */
        if (!*start && table == EXTENT_BLOCKS)
            *start = take_pages(size);
        if (!*start)
            return NULL;
    }
    return position < INDEX_LIMIT ? table_item(table, index) : NULL;
}

uint32_t table_add_item(enum extent_kind table)
{
    uint32_t index = process->record->counts[table];
    __atomic_store_n(&process->record->counts[table], index + 1, __ATOMIC_RELEASE);
    if (table == EXTENT_BLOCKS)
        __atomic_store_n(&process->block_count, index + 1, __ATOMIC_RELEASE);
    return index;
}

static size_t hashed_size(size_t capacity, size_t entry_size)
{
    return sizeof(struct hashed) + capacity * entry_size;
}

bool hashed_reserve(struct hashed **table, size_t entry_size, bool has_readers)
{
    struct hashed *old = *table;
    if (old && old->count < old->mask / 2)
        return true;
    size_t old_capacity = old ? old->mask + 1 : 0,
           capacity = old ? 2 * old_capacity : FIRST_CAPACITY;
    struct hashed *grown = take_pages(hashed_size(capacity, entry_size));
    if (!grown)
        return false;
    if (capacity * entry_size >= 2 * HUGE_PAGE)
        SYSTEM_CALL(CALL_MADVISE, grown, hashed_size(capacity, entry_size), MADV_HUGEPAGE);
    grown->mask = capacity - 1;
    for (size_t i = 0; i < old_capacity; i++) {
        const uint64_t *entry = (const uint64_t *)(old->entries + i * entry_size);
        if (*entry == 0)
            continue;
        bool found;
        uint64_t *place = hashed_find(grown, entry_size, *entry, &found);
        for (size_t word = 0; word < entry_size / 8; word++)
            place[word] = entry[word];
        grown->count += !found;
    }
    __atomic_store_n(table, grown, __ATOMIC_RELEASE);
    if (!has_readers)
        return_pages(old, hashed_size(old_capacity, entry_size));
    return true;
}

static bool add_unknown_items(void)
{
    for (enum extent_kind table = EXTENT_FRAMES; table < TABLE_COUNT; table++) {
        void *item = table_next_item(table);
        if (!item)
            return false;
        if (table == EXTENT_FRAMES)
            ((struct recorded_frame *)item)->module = RECORDED_NO_MODULE;
        table_add_item(table);
    }
    return true;
}

static bool open_raw_profile(void)
{
    store_renew_path(&store);
    int error = map_header();
    if (error) {
        process_warn("cannot write the heap profile", error, "this run is not counted");
        return false;
    }
    process->record = (void *)extent_add(EXTENT_PROCESS, 0, sizeof *process->record, NULL);
    if (!process->record)
        return false;
    process->start_time = milliseconds();
    process->record->id = system_process_id();
    store_slot_start(&process->record->life);
    return table_next_item(EXTENT_MODULES) && add_unknown_items();
}

static void after_fork_in_child(void)
{
    /* For kernels and emulators without MADV_WIPEONFORK. */
    if (process->state != PROCESS_NEW || process->lock.held)
        system_map_zeros(process, sizeof *process);
    SYSTEM_CALL(CALL_MADVISE, process, sizeof *process, MADV_WIPEONFORK);
    accesses_leave_parent();
}

/* Runs at the first allocation, or in the library's constructor: before there are threads. */
static void set_up(void)
{
    read_settings();
    stacks_start();
    process = take_pages(sizeof *process);
    if (process) {
        SYSTEM_CALL(CALL_MADVISE, process, sizeof *process, MADV_WIPEONFORK);
        pthread_atfork(NULL, NULL, after_fork_in_child);
    }
}

bool process_start(void)
{
    static bool is_set_up;
    if (!is_set_up && environ) { /* which libc sets before any constructor runs */
        is_set_up = true;
        set_up();
    }
    if (!process || process->state == PROCESS_OFF)
        return false;
    spin_lock(&process->lock);
    if (process->state == PROCESS_NEW) {
        accesses_leave_parent();
        enum process_state state = has_name && open_raw_profile() ? PROCESS_RECORDING : PROCESS_OFF;
        __atomic_store_n(&process->state, state, __ATOMIC_RELEASE);
    }
    spin_unlock(&process->lock);
    return process->state == PROCESS_RECORDING;
}

void process_finish(void)
{
    if (process && process->state == PROCESS_RECORDING) {
        process_time();
        store_slot_finish(&process->record->life);
    }
}
