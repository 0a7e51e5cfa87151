#include "profile/perf/processes.h"

#include "base/sort.h"
#include "profile/perf/sample.h"

#include <fnmatch.h>
#include <stdio.h>

/* A forked child has its parent's mappings. A look-up goes back through this many forks. */
enum { ANCESTOR_LIMIT = 256 };

enum change_kind { CHANGE_MAP, CHANGE_FORK, CHANGE_EXEC, CHANGE_NEW_THREAD, CHANGE_NAME };

struct process_change {
    uint64_t time;
    enum change_kind kind;
    uint32_t pid, parent_pid, tid, parent_tid;
    const char *name; /* from a COMM record, or NULL */
    uint32_t module;  /* UNKNOWN_MODULE for anonymous memory */
    uint64_t start, size, offset;
};

/* The life of a process from a fork or an exec to its next exec. */
struct address_space {
    uint64_t start_time;
    uint32_t pid;
    uint32_t earlier;         /* with the same pid, or NO_INDEX */
    uint32_t parent;          /* whose memory it began with, or NO_INDEX */
    struct timeline mappings; /* `item` is a change */
    struct timeline jit_code; /* `owner` is a module, and `item` its function */
    uint32_t perf_map;        /* a module; NO_INDEX until it has been sought */
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {
        "//anon", "/anon_hugepage", "/dev/zero", "/memfd:", "/SYSV", "[anon", "[heap]", "[stack"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(path, prefixes[i]))
            return true;
    return false;
}

struct module_search {
    const struct perf_profile *profile;
    const struct perf_module *wanted;
};

static bool is_same_module(const void *context, uint32_t index)
{
    const struct module_search *search = context;
    const struct perf_module *a = &search->profile->modules.items[index], *b = search->wanted;
    return a->kind == b->kind && a->inode == b->inode && strcmp(a->path, b->path) == 0 &&
           build_id_equal(&a->build_id, &b->build_id);
}

static uint32_t intern_module(struct processes *processes, struct perf_module module)
{
    struct perf_profile *profile = processes->profile;
    size_t length = strlen(module.path);
    uint64_t hash =
        hash_bytes(module.path, length) + module.inode + load_u64(module.build_id.bytes);
    uint32_t index =
        table_intern_hashed(&processes->modules_by_identity, hash, (uint32_t)profile->modules.count,
                            is_same_module, &(struct module_search){profile, &module});
    if (index == profile->modules.count) {
        module.path = arena_string(&profile->arena, module.path, length);
        VECTOR_PUSH(&profile->modules, module);
    }
    return index;
}

static void note_kernel(struct perf_profile *profile, const struct perf_module *mapped,
                        uint64_t anchor_address)
{
    struct perf_module *kernel = &profile->modules.items[KERNEL_MODULE];
    if (profile->kernel.anchor_address || !starts_with(mapped->path, kernel->path))
        return;
    const char *anchor = mapped->path + strlen(kernel->path);
    profile->kernel.anchor = arena_string(&profile->arena, anchor, strlen(anchor));
    profile->kernel.anchor_address = anchor_address;
    kernel->build_id = mapped->build_id;
}

static bool read_mapping(struct processes *processes, const struct record *record,
                         struct process_change *change)
{
    struct cursor in = record->body;
    cursor_u64(&in);
    change->start = cursor_u64(&in);
    change->size = cursor_u64(&in);
    change->offset = cursor_u64(&in);
    struct perf_module module = {.kind = MODULE_FILE};
    if (record->type == PERF_RECORD_MMAP2) {
        const uint8_t *identity = cursor_bytes(&in, 24);
        if (identity && (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
            module.build_id = build_id_make(identity + 4, MINIMUM(identity[0], 20));
        else if (identity)
            module.inode = load_u64(identity + 8);
        cursor_u64(&in);
    }
    module.path = cursor_string(&in);
    if (in.failed || (record->misc & PERF_RECORD_MISC_MMAP_DATA))
        return false;
    if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL) {
        note_kernel(processes->profile, &module, change->offset);
        return false;
    }
    if (fnmatch("jit-[0-9]*.dump", basename(module.path), 0) == 0)
        module.kind = MODULE_JITDUMP;
    change->module = is_anonymous(module.path) ? UNKNOWN_MODULE : intern_module(processes, module);
    return true;
}

static bool read_fork(const struct record *record, struct process_change *change)
{
    struct cursor in = record->body;
    cursor_u32(&in);
    change->parent_pid = cursor_u32(&in);
    change->tid = cursor_u32(&in);
    change->parent_tid = cursor_u32(&in);
    /* For a process that was already running, perf writes a fork with this flag, and then all its
     * mappings. So it inherits nothing, as after an exec. */
    change->kind = change->pid == change->parent_pid           ? CHANGE_NEW_THREAD
                   : record->misc & PERF_RECORD_MISC_FORK_EXEC ? CHANGE_EXEC
                                                               : CHANGE_FORK;
    return !in.failed;
}

static bool read_name(struct processes *processes, const struct record *record,
                      struct process_change *change)
{
    struct cursor in = record->body;
    cursor_u32(&in);
    change->tid = cursor_u32(&in);
    const char *name = cursor_string(&in);
    change->name = arena_string(&processes->profile->arena, name, strlen(name));
    change->kind = record->misc & PERF_RECORD_MISC_COMM_EXEC ? CHANGE_EXEC : CHANGE_NAME;
    return !in.failed;
}

static bool read_change(struct processes *processes, const struct record *record,
                        struct process_change *change)
{
    switch (record->type) {
    case PERF_RECORD_FORK:
        return read_fork(record, change);
    case PERF_RECORD_COMM:
        return read_name(processes, record, change);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return read_mapping(processes, record, change);
    default:
        return false;
    }
}

void processes_note(struct processes *processes, const struct record *record)
{
    struct cursor in = record->body;
    struct process_change change = {.pid = cursor_u32(&in)};
    if (!read_change(processes, record, &change))
        return;
    change.time = record_time(processes->recording, record);
    VECTOR_PUSH(&processes->changes, change);
}

static uint32_t latest_space(const struct processes *processes, uint32_t pid)
{
    uint32_t slot = table_find(&processes->slots_by_pid, pid);
    return slot == NO_INDEX ? NO_INDEX : processes->latest_spaces.items[slot];
}

static uint32_t begin_space(struct processes *processes, uint32_t pid, uint64_t time,
                            uint32_t parent)
{
    u32_vector *latest = &processes->latest_spaces;
    uint32_t slot = table_intern(&processes->slots_by_pid, pid, (uint32_t)latest->count);
    if (slot == latest->count)
        VECTOR_PUSH(latest, NO_INDEX);
    VECTOR_PUSH(&processes->spaces, (struct address_space){time, pid, latest->items[slot], parent,
                                                           .perf_map = NO_INDEX});
    return latest->items[slot] = (uint32_t)processes->spaces.count - 1;
}

static uint32_t current_space(struct processes *processes, uint32_t pid)
{
    uint32_t space = latest_space(processes, pid);
    return space != NO_INDEX ? space : begin_space(processes, pid, 0, NO_INDEX);
}

const char *processes_thread_name(const struct processes *processes, uint32_t space, uint32_t tid)
{
    uint32_t index = table_find(&processes->names_by_thread, (uint64_t)space << 32 | tid);
    /* Thread 0 is the kernel's idle task, of which perf writes no record. */
    return index != NO_INDEX ? processes->names.items[index] : tid == 0 ? "swapper" : "";
}

/* A new thread or process starts with the name of the thread that created it. */
static void apply_task_change(struct processes *processes, const struct process_change *change)
{
    uint32_t parent = latest_space(processes, change->parent_pid);
    const char *name = change->name ?: processes_thread_name(processes, parent, change->parent_tid);
    if (change->kind == CHANGE_FORK || change->kind == CHANGE_EXEC)
        begin_space(processes, change->pid, change->time,
                    change->kind == CHANGE_FORK ? parent : NO_INDEX);
    uint64_t key = (uint64_t)current_space(processes, change->pid) << 32 | change->tid;
    uint32_t index =
        table_intern(&processes->names_by_thread, key, (uint32_t)processes->names.count);
    if (index == processes->names.count)
        VECTOR_PUSH(&processes->names, name);
    processes->names.items[index] = name;
}

/* A recording may have been copied to another machine with its dumps and maps beside it. */
static bool open_companion(struct perf_profile *profile, struct perf_module *module)
{
    const char *name = basename(module->path);
    int folder_length = (int)(basename(profile->path) - profile->path);
    char *beside = format_string("%.*s%s", folder_length, profile->path, name);
    if (!is_regular_file(module->path) && is_regular_file(beside))
        module->path = arena_string(&profile->arena, beside, strlen(beside));
    free(beside);
    struct error ignored;
    return is_regular_file(module->path) && file_open(&module->file, module->path, &ignored);
}

static void read_dump(struct processes *processes, struct perf_module *module)
{
    struct perf_profile *profile = processes->profile;
    struct error problem;
    if (!open_companion(profile, module))
        error_set(perf_profile_warning(profile), module->path,
                  "put it back, or beside the recording",
                  "this jitdump is missing or unreadable, so its code has no names");
    else if (!jitdump_read(&module->code, &module->file, &problem))
        *perf_profile_warning(profile) = problem;
    else if (module->code.damage_offset)
        error_set(
            perf_profile_warning(profile), module->path, NULL,
            "it is cut short or damaged at offset %zu; the %zu functions before that are used",
            module->code.damage_offset, module->code.functions.count);
}

static void add_dump(struct processes *processes, uint32_t space, uint32_t module_index)
{
    struct perf_profile *profile = processes->profile;
    struct perf_module *module = &profile->modules.items[module_index];
    struct table *added = &processes->dumps_in_spaces;
    uint32_t fresh = (uint32_t)added->count;
    if (table_intern(added, (uint64_t)space << 32 | module_index, fresh) != fresh)
        return;
    if (!module->sought)
        read_dump(processes, module);
    module->sought = true;

    const struct code_list *code = &module->code;
    bool timed = recording_is_monotonic(processes->recording) && !code->cycle_stamps;
    if (!timed && code->functions.count > 0 && !processes->warned_of_clock) {
        processes->warned_of_clock = true;
        error_set(perf_profile_warning(profile), profile->path,
                  code->cycle_stamps ? "run the JIT without JITDUMP_USE_ARCH_TIMESTAMP"
                                     : "record with perf record -k mono",
                  "its clock is not that of the jitdump, so where JIT code replaced other code, "
                  "all samples go to the later one");
    }
    for (size_t i = 0; i < code->places.ranges.count; i++) {
        struct timed_range range = code->places.ranges.items[i];
        range.owner = module_index;
        range.time = timed ? range.time : 0;
        VECTOR_PUSH(&processes->spaces.items[space].jit_code.ranges, range);
    }
}

static void apply_mapping(struct processes *processes, uint32_t index)
{
    const struct process_change *change = &processes->changes.items[index];
    uint32_t space = current_space(processes, change->pid);
    if (processes->profile->modules.items[change->module].kind != MODULE_JITDUMP)
        VECTOR_PUSH(&processes->spaces.items[space].mappings.ranges,
                    (struct timed_range){change->time, change->start,
                                         add_saturating(change->start, change->size),
                                         .item = index});
    else if (processes->profile->options.opens_files)
        add_dump(processes, space, change->module);
}

/* The header lists build ids by path, for the files as they were when the recording ended. */
static void add_build_ids(struct processes *processes)
{
    const struct recording *recording = processes->recording;
    struct table by_path = {0};
    for (uint32_t i = 0; i < recording->build_ids.count; i++) {
        const char *path = recording->build_ids.items[i].path;
        table_intern(&by_path, hash_bytes(path, strlen(path)), i);
    }
    for (size_t i = 0; i < processes->profile->modules.count; i++) {
        struct perf_module *module = &processes->profile->modules.items[i];
        uint32_t found = table_find(&by_path, hash_bytes(module->path, strlen(module->path)));
        if (found != NO_INDEX && module->build_id.size == 0)
            module->build_id = recording->build_ids.items[found].id;
    }
    table_free(&by_path);
}

void processes_finish(struct processes *processes)
{
    VECTOR_SORT_BY_KEY(&processes->changes);
    for (uint32_t i = 0; i < processes->changes.count; i++) {
        const struct process_change *change = &processes->changes.items[i];
        if (change->kind == CHANGE_MAP)
            apply_mapping(processes, i);
        else
            apply_task_change(processes, change);
    }
    for (size_t i = 0; i < processes->spaces.count; i++) {
        timeline_finish(&processes->spaces.items[i].mappings);
        timeline_finish(&processes->spaces.items[i].jit_code);
    }
    add_build_ids(processes);
}

uint32_t processes_space(struct processes *processes, uint32_t pid, uint64_t time)
{
    uint32_t space = current_space(processes, pid);
    while (processes->spaces.items[space].start_time > time &&
           processes->spaces.items[space].earlier != NO_INDEX)
        space = processes->spaces.items[space].earlier;
    return space;
}

static uint32_t perf_map_of(struct processes *processes, struct address_space *space)
{
    if (space->perf_map != NO_INDEX)
        return space->perf_map;
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%u.map", space->pid);
    space->perf_map =
        intern_module(processes, (struct perf_module){.kind = MODULE_PERF_MAP, .path = path});
    struct perf_module *module = &processes->profile->modules.items[space->perf_map];
    if (!module->sought && open_companion(processes->profile, module)) {
        perf_map_read(&module->code, &module->file);
        timeline_finish(&module->code.places);
    }
    module->sought = true;
    return space->perf_map;
}

static struct code_place locate_in_perf_maps(struct processes *processes, uint32_t index,
                                             uint64_t address)
{
    for (int depth = 0; index != NO_INDEX && depth < ANCESTOR_LIMIT; depth++) {
        struct address_space *space = &processes->spaces.items[index];
        uint32_t module = perf_map_of(processes, space);
        const struct timed_range *range =
            timeline_find(&processes->profile->modules.items[module].code.places, address, 0);
        if (range)
            return (struct code_place){address - range->start, module, range->item};
        index = space->parent;
    }
    return (struct code_place){.module = UNKNOWN_MODULE};
}

struct code_place processes_locate(struct processes *processes, uint32_t own_space,
                                   uint64_t address, uint64_t time)
{
    bool anonymous = false;
    uint32_t index = own_space;
    for (int depth = 0; index != NO_INDEX && depth < ANCESTOR_LIMIT; depth++) {
        const struct address_space *space = &processes->spaces.items[index];
        const struct timed_range *jit = timeline_find(&space->jit_code, address, time);
        const struct timed_range *mapping =
            anonymous ? NULL : timeline_find(&space->mappings, address, time);
        const struct process_change *change =
            mapping ? &processes->changes.items[mapping->item] : NULL;
        /* A change of protection is reported as a new mapping, so only a file hides JIT code. */
        anonymous |= change && change->module == UNKNOWN_MODULE;
        if (jit && (!change || anonymous || jit->time == 0 || jit->time >= change->time))
            return (struct code_place){address - jit->start, jit->owner, jit->item};
        if (change && !anonymous)
            return (struct code_place){address - change->start + change->offset, change->module, 0};
        time = MINIMUM(time, space->start_time);
        index = space->parent;
    }
    return locate_in_perf_maps(
        processes, processes->profile->options.opens_files ? own_space : NO_INDEX, address);
}

void processes_free(struct processes *processes)
{
    for (size_t i = 0; i < processes->spaces.count; i++) {
        timeline_free(&processes->spaces.items[i].mappings);
        timeline_free(&processes->spaces.items[i].jit_code);
    }
    VECTOR_FREE(&processes->changes);
    VECTOR_FREE(&processes->spaces);
    VECTOR_FREE(&processes->latest_spaces);
    VECTOR_FREE(&processes->names);
    table_free(&processes->names_by_thread);
    table_free(&processes->slots_by_pid);
    table_free(&processes->modules_by_identity);
    table_free(&processes->dumps_in_spaces);
}
