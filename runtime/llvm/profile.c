#include "profile.h"

#include "counts.h"
#include "inheritance.h"
#include "lock.h"
#include "slots.h"
#include "store/memory.h"
#include "store/text.h"
#include "truncation.h"
#include "values.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

static const char DEFAULT_PATTERN[] = "default.profraw";

/* The compiler's driver asks for this symbol to link the runtime. A program that defines it itself
 * wants no file until it asks for one. */
int hone_profile_runtime;
extern int __llvm_profile_runtime __attribute__((weak, alias("hone_profile_runtime")));

enum phase {
    PHASE_NEW,
    PHASE_WAITING, /* counts in memory until the program asks for a file */
    PHASE_COUNTING,
    PHASE_DUMPED, /* counts are dropped until the next reset */
    PHASE_FINISHED,
    PHASE_OFF,
};

static struct {
    enum phase phase;
    struct slot slot;
    bool committed; /* the slot has counts of this process that are there to stay */
    bool has_name, named_by_program;
    bool writes_at_exit; /* the file cannot be mapped, so a packed profile is appended */
    FILE *stream;        /* from set_file_object */
    struct system_status stream_file;
    struct store store, old_store;
    struct plan buffer_plan; /* fixed once the program has asked for the size of a buffer */
    volatile sig_atomic_t was_truncated;
} profile;

static const struct slot NO_SLOT;

/* The earlier counts are gone, and the later ones alone would not add up. The file is left to the
 * program that has taken it. */
static void give_up_file(void)
{
    profile.was_truncated = true;
    counts_unmap();
    values_unmap();
    if (profile.slot.image)
        system_map_zeros(profile.slot.image, profile.slot.plan.size);
    store_warn(&profile.store, "another program truncated the profile while it was in use", 0,
               "this run is not counted; put %p or %m in the name", NULL);
}

static bool on_bus_error(uintptr_t address)
{
    bool is_ours = counts_hold(address) || values_hold(address) ||
                   address - (uintptr_t)profile.slot.image < profile.slot.plan.size;
    if (is_ours)
        give_up_file();
    return is_ours;
}

/* A file that was truncated and written again raises no signal. */
static void check_file(void)
{
    const struct slot_mark *mark = profile.slot.image ? image_mark(profile.slot.image) : NULL;
    if (mark && (!is_slot_mark(mark) || mark->identity != module.identity) &&
        !profile.was_truncated)
        give_up_file();
    if (profile.was_truncated) {
        profile.slot = NO_SLOT;
        profile.phase = PHASE_OFF;
    }
}

static void set_name(const char *text)
{
    struct store_pattern pattern = {
        .text = text,
        .fallback = DEFAULT_PATTERN,
        .tmpdir = secure_getenv("TMPDIR"),
        .build_id = module.build_id.start,
        .build_id_size = module.build_id.size,
        .signature = module.identity,
    };
    profile.has_name =
        store_set_pattern(&profile.store, &pattern) && strcmp(profile.store.path, "/dev/null") != 0;
    profile.stream = NULL;
}

static const char *configured_pattern(void)
{
    const char *text = secure_getenv("LLVM_PROFILE_FILE");
    return text && *text ? text : module_pattern();
}

/* The program may have closed the stream's descriptor, and opened another file under its number. */
static bool stream_is_open(void)
{
    struct system_status now = {0};
    SYSTEM_CALL(CALL_FSTATAT, CURRENT_FOLDER, profile.store.path, &now);
    return now.inode && now.inode == profile.stream_file.inode &&
           now.device == profile.stream_file.device;
}

/* `is_known_file`: this process or its parent has a slot there already. */
static int claim(bool is_known_file, size_t least_values, struct slot *slot)
{
    if (profile.stream && !stream_is_open())
        return -ERROR_NOT_REGULAR;
    struct claim how = {.may_replace = !is_known_file && !profile.stream,
                        .may_set_aside = !profile.stream,
                        .check_content = !is_known_file,
                        .least_values = least_values};
    truncation_watch(on_bus_error);
    return slot_claim(&profile.store, how, slot);
}

static void warn_unless_mapped(int error)
{
    if (error)
        store_warn(&profile.store, "cannot map the profile", error,
                   "counts are written at exit, and a kill loses them", NULL);
    else if (profile.slot.image && !module.can_map)
        store_warn(&profile.store,
                   "the counters share their pages with other data, so they "
                   "cannot be mapped",
                   0, "they are written at exit, and a kill loses them", NULL);
}

/* A child that shares its parent's slot cannot tell whose the counts are. */
static bool shares_slot(void)
{
    return profile.slot.image &&
           image_mark(profile.slot.image)->processes.owner != system_process_id();
}

/* Counts the process out of its slot: as finished, or as if it had never been there. */
static void leave_slot(void)
{
    if (!profile.slot.image)
        return;
    struct slot_mark *mark = image_mark(profile.slot.image);
    if (profile.committed) {
        store_slot_finish(&mark->processes);
    } else if (mark->processes.owner == system_process_id()) {
        mark->processes.started--;
        mark->processes.owner = mark->last_process = 0;
    }
    system_unmap(profile.slot.image, profile.slot.plan.size);
    profile.slot = NO_SLOT;
    profile.committed = false;
}

/* Takes the counts that are not committed to `to`, or into private memory. */
static void move_to(struct slot to, int fd)
{
    if (shares_slot()) {
        counts_restart(&NO_SLOT, 0);
        values_restart(&NO_SLOT, 0);
        leave_slot();
    }
    inheritance_keep(profile.slot.image);
    int error = counts_move(&profile.slot, &to, fd);
    error = values_move(&profile.slot, &to, fd) ?: error;
    leave_slot();
    profile.slot = to;
    warn_unless_mapped(error);
}

static bool can_be_written_at_exit(int error)
{
    return profile.stream || error == -ERROR_CANNOT_MAP || error == -ERROR_NOT_REGULAR ||
           error == -ENOLCK;
}

/* Moves to the store's file. False if the counts had to stay where they are. */
static bool enter_file(void)
{
    struct slot slot = {0};
    int fd = profile.has_name ? claim(false, values_used(), &slot) : 0;
    bool at_exit = fd < 0 && can_be_written_at_exit(fd);
    if (fd < 0 && !at_exit) {
        store_warn(&profile.store, "cannot write the profile", fd,
                   profile.slot.image ? "it stays in " : "it will be tried again at exit",
                   profile.slot.image ? profile.old_store.path : NULL);
        return false;
    }
    profile.writes_at_exit = at_exit;
    move_to(slot, fd);
    if (slot.image)
        system_close(fd);
    else if (at_exit && !profile.stream)
        warn_unless_mapped(fd);
    return true;
}

/* Moves to a slot of the same file with more room for values. */
static bool enter_larger_slot(void)
{
    size_t capacity = profile.slot.plan.value_capacity + 1;
    if (!profile.slot.image || shares_slot() ||
        image_plan_for(VALUE_GROWTH * capacity, false).size > INT32_MAX)
        return false;
    struct slot slot = {0};
    int fd = claim(true, capacity > values_used() ? capacity : values_used(), &slot);
    if (fd < 0)
        return false;
    move_to(slot, fd);
    system_close(fd);
    return true;
}

static bool on_full_value_log(void)
{
    if (!try_lock())
        return false;
    check_file();
    if (profile.phase == PHASE_COUNTING && values_used() >= profile.slot.plan.value_capacity)
        enter_larger_slot();
    unlock();
    return true;
}

/* In one write, so that profiles of several processes do not interleave. */
static bool append_to_file(const uint8_t *data, size_t size)
{
    int fd = system_open(profile.store.path, O_WRONLY | O_APPEND | O_CREAT);
    if (fd < 0)
        return false;
    struct system_status status;
    system_status(fd, &status);
    SYSTEM_CALL(CALL_FCNTL, fd, F_SETFL, O_APPEND); /* a pipe that has a reader may block */
    long result = store_size_is_allowed(status.size + size) ? 0 : -ERROR_TOO_LARGE;
    for (; size > 0 && result >= 0; data += result, size -= (size_t)result)
        if ((result = SYSTEM_CALL(CALL_WRITE, fd, data, size)) <= 0)
            break;
    system_close(fd);
    if (result == -ERROR_PIPE) {
        uint64_t pipe_signal = 1U << (SIGPIPE - 1);
        SYSTEM_CALL(CALL_SIGTIMEDWAIT, &pipe_signal, NULL, &(struct timespec){0}, 8);
    }
    return size == 0;
}

static void warn_of_dropped_values(void)
{
    store_warn(&profile.store, "there was no room for some value profiles", 0,
               "the counters are complete", NULL);
}

static size_t write_packed(uint8_t *image, const struct plan *plan)
{
    bool dropped = false;
    counts_copy(image + plan->counters, image + plan->bitmap);
    size_t size = values_write_packed(image, plan, &dropped);
    if (dropped)
        warn_of_dropped_values();
    return size;
}

/* Each node may have been committed once with another value. */
static struct plan plan_packed(void)
{
    size_t needed = 2 * values_used();
    return image_plan_for(needed > slot_plan.value_capacity ? needed : slot_plan.value_capacity,
                          true);
}

static bool append_packed(void)
{
    struct plan plan = plan_packed();
    uint8_t *image = take_pages(plan.size);
    size_t size = image ? write_packed(image, &plan) : 0;
    bool ok = size && (profile.stream ? fwrite(image, size, 1, profile.stream) == 1 &&
                                            fflush(profile.stream) == 0
                                      : append_to_file(image, size));
    return_pages(image, plan.size);
    if (ok) {
        counts_reset();
        values_reset();
    }
    return ok;
}

static bool commit(bool remember)
{
    if (!profile.slot.image && !profile.writes_at_exit && !enter_file())
        return false;
    if (!profile.slot.image)
        return !profile.has_name || append_packed();
    if (shares_slot())
        return true;
    enum publishing result = values_commit(profile.slot.image, remember, false);
    while (result == NEEDS_ROOM) {
        bool has_grown = enter_larger_slot();
        result = values_commit(profile.slot.image, remember, !has_grown);
    }
    if (result != PUBLISHED)
        warn_of_dropped_values();
    inheritance_keep(profile.slot.image);
    counts_commit(profile.slot.image, remember);
    profile.committed = true;
    return true;
}

static void before_fork(void)
{
    lock();
    check_file();
    if (profile.phase < PHASE_FINISHED)
        inheritance_before_fork();
}

static void after_fork_in_parent(void)
{
    inheritance_in_parent();
    unlock();
}

static void after_fork_in_child(void)
{
    struct slot slot = {0};
    int fd = 0;
    if (profile.has_name && profile.store.pid_count)
        store_renew_path(&profile.store);
    if (profile.slot.image)
        fd = claim(true, 0, &slot);
    if (fd < 0 && counts_are_mapped()) {
        store_warn(&profile.store, "cannot write a forked child's profile", fd,
                   "it shares its parent's counters", NULL);
    } else if (profile.phase < PHASE_FINISHED || profile.slot.image) {
        int error = counts_restart(&slot, fd);
        error = values_restart(&slot, fd) ?: error;
        return_pages(profile.slot.image, profile.slot.plan.size);
        profile.slot = slot;
        profile.committed = false;
        if (slot.image)
            system_close(fd);
        warn_unless_mapped(error);
    }
    inheritance_in_child(counts_are_mapped() ? slot.image : NULL);
    unlock();
}

static void start(void)
{
    profile.phase = PHASE_OFF;
    const char *problem = module_survey();
    if (module.counters.size == 0)
        return;
    if (!problem && !image_make_plans())
        problem = "the profile would pass the limit of 2 GiB";
    if (!problem && !values_start(on_full_value_log))
        problem = "out of memory";
    if (problem) {
        store_warn(&profile.store, problem, 0, "no profile is written", NULL);
        return;
    }
    counts_start();
    set_name(configured_pattern());
    const int *volatile linked = &__llvm_profile_runtime;
    profile.phase = linked == &hone_profile_runtime ? PHASE_COUNTING : PHASE_WAITING;
    if (profile.phase == PHASE_COUNTING)
        enter_file();
}

/* Takes the lock, and says whether there is a profile to act on. */
static bool begin(void)
{
    lock();
    if (profile.phase == PHASE_NEW)
        start();
    check_file();
    return profile.phase < PHASE_FINISHED;
}

static bool end(bool result)
{
    unlock();
    return result;
}

/* Priority 0 is before every constructor of the program's, and after every destructor. */
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wprio-ctor-dtor"

__attribute__((constructor(0))) static void on_load(void)
{
    if (end(begin()))
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

__attribute__((destructor(0))) static void on_unload(void)
{
    if (begin() && profile.phase == PHASE_COUNTING)
        commit(false);
    if (profile.phase < PHASE_FINISHED && profile.has_name)
        inheritance_settle_descendants(&profile.store);
    profile.phase = PHASE_FINISHED;
    if (module.is_program && profile.slot.image) {
        /* Libraries' destructors may still call into the program. */
        store_slot_finish(&image_mark(profile.slot.image)->processes);
    } else if (!module.is_program) {
        leave_slot();
        counts_release();
        /* Zeros, and not a hole: at exit, other threads may still be counting. */
        values_restart(&NO_SLOT, 0);
        module_release();
        truncation_unwatch();
    }
    unlock();
}

/* The store has a new name, and `old_store` the one before. */
static void follow_name(void)
{
    bool had_slot = profile.slot.image != NULL;
    if (profile.phase != PHASE_COUNTING ||
        (had_slot && !profile.stream && strcmp(profile.old_store.path, profile.store.path) == 0))
        return;
    if (enter_file()) {
        if (had_slot && strncmp(profile.old_store.path, "/proc/", 6) != 0)
            slots_remove_if_unused(&profile.old_store);
    } else if (had_slot) {
        profile.store = profile.old_store;
        profile.store.warned = true;
    }
}

static void change_name(const char *pattern)
{
    profile.old_store = profile.store;
    profile.writes_at_exit = false;
    set_name(pattern);
    follow_name();
}

void profile_read_pattern(void)
{
    if (begin() && !profile.named_by_program)
        change_name(configured_pattern());
    unlock();
}

void profile_set_pattern(const char *pattern)
{
    if (begin()) {
        profile.named_by_program = true;
        change_name(pattern);
    }
    unlock();
}

void profile_set_stream(FILE *stream)
{
    if (!stream) {
        profile_set_pattern(configured_pattern());
        return;
    }
    fflush(stream);
    int fd = fileno(stream);
    if (begin()) {
        char path[32];
        struct text name = text_make(path, sizeof path);
        text_string(&name, "/proc/self/fd/");
        text_decimal(&name, (uint32_t)fd);
        profile.old_store = profile.store;
        set_name(path);
        profile.named_by_program = true;
        profile.writes_at_exit = false;
        profile.stream = stream;
        system_status(fd, &profile.stream_file);
        follow_name();
    }
    unlock();
}

void profile_set_folder_mode(unsigned mode)
{
    profile.store.folder_mode = (uint16_t)mode;
}

unsigned profile_folder_mode(void)
{
    return profile.store.folder_mode ?: 0755;
}

const char *profile_path(void)
{
    return end(begin() && !profile.stream) ? profile.store.path : "";
}

void profile_open(void)
{
    if (begin() && profile.phase == PHASE_WAITING) {
        profile.phase = PHASE_COUNTING;
        enter_file();
    }
    unlock();
}

/* A program that is waiting gets a file, but none of its later counts go there unasked. */
static bool commit_on_request(void)
{
    if (profile.phase == PHASE_DUMPED)
        return true;
    bool ok = commit(true);
    if (ok && profile.phase == PHASE_WAITING)
        move_to(NO_SLOT, 0);
    return ok;
}

bool profile_commit(void)
{
    return end(begin() ? commit_on_request() : profile.phase == PHASE_FINISHED);
}

static void discard(void)
{
    move_to(NO_SLOT, 0);
    if (profile.phase == PHASE_COUNTING)
        profile.phase = PHASE_DUMPED;
}

bool profile_dump(void)
{
    if (!begin())
        return end(profile.phase == PHASE_FINISHED);
    bool ok = commit_on_request();
    if (ok)
        discard();
    return end(ok);
}

void profile_discard(void)
{
    if (begin())
        discard();
    unlock();
}

void profile_reset(void)
{
    if (begin() && !shares_slot()) {
        inheritance_keep(profile.slot.image);
        counts_reset();
        values_reset();
        if (profile.phase == PHASE_DUMPED) {
            profile.phase = PHASE_COUNTING;
            enter_file();
        }
    }
    unlock();
}

/* A buffer that was sized earlier must still do, so the size never changes. */
static bool begin_with_buffer(void)
{
    bool has_profile = begin();
    if (has_profile && !profile.buffer_plan.size)
        profile.buffer_plan = plan_packed();
    return has_profile;
}

size_t profile_buffer_size(void)
{
    return end(begin_with_buffer()) ? profile.buffer_plan.size : 0;
}

/* The buffer may have any alignment. */
bool profile_write_buffer(uint8_t *buffer)
{
    uint8_t *image = begin_with_buffer() ? take_pages(profile.buffer_plan.size) : NULL;
    bool ok = image && write_packed(image, &profile.buffer_plan);
    if (ok)
        memcpy(buffer, image, profile.buffer_plan.size);
    return_pages(image, profile.buffer_plan.size);
    return end(ok);
}

bool profile_take_buffer(const uint8_t *buffer, size_t size, bool merge)
{
    return end(begin() && take_buffer(buffer, size, merge));
}

bool profile_is_mapped(void)
{
    return end(begin() && counts_are_mapped());
}

uint64_t profile_version_word(void)
{
    end(begin());
    return module.version_word;
}
