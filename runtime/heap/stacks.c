/* Walking a stack costs one look-up a frame, in a table from return addresses to unwind rules, and
 * finding its context one more, by a hash of its frames. Neither takes a lock once it is known. */
#include "stacks.h"

#include "frame_rule.h"
#include "process.h"
#include "store/notes.h"
#include "store/text.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

struct known_call {
    uint64_t return_address;
    struct frame_rule rule;
    uint32_t frame;
    uint16_t loaded; /* the index of its library, plus 1; 0 if it has none */
    bool is_ours;
    bool is_stale; /* the library was unloaded */
};

struct known_index {
    uint64_t key;
    uint32_t index;
};

/* The part of this thread's stack that is known to be readable. Unwind tables can be wrong, and a
 * frame pointer can be anything. */
static __thread __attribute__((tls_model("initial-exec"))) struct {
    uintptr_t low, high;
} readable;

enum { PAGE = 4096, FRAME_SIZE_LIMIT = 64 << 20, NEAR_STACK = 1 << 20, ERROR_FAULT = 14 };

/* The kernel reads the new mask before it sees that the request is nonsense. */
static bool pages_are_readable(uintptr_t low, uintptr_t high)
{
    for (; low < high; low += PAGE)
        if (SYSTEM_CALL(CALL_SIGPROCMASK, -1, low, NULL, 8) == -ERROR_FAULT)
            return false;
    return true;
}

static void enter_stack(uintptr_t stack_pointer)
{
    uintptr_t page = stack_pointer & -(uintptr_t)PAGE;
    if (readable.low - page > NEAR_STACK || !pages_are_readable(page + PAGE, readable.low))
        readable.high = page + PAGE;
    readable.low = page;
}

__attribute__((noinline)) static bool extend_readable(uintptr_t address)
{
    uintptr_t end = round_up(address + sizeof address, PAGE);
    if (end - readable.high > FRAME_SIZE_LIMIT || address < readable.low ||
        !pages_are_readable(readable.high, end))
        return false;
    readable.high = end;
    return true;
}

static inline bool read_stack(uintptr_t address, uintptr_t *value)
{
    if (__builtin_expect(address - readable.low > readable.high - readable.low - sizeof *value,
                         0) &&
        !extend_readable(address))
        return false;
    memcpy(value, (const void *)address, sizeof *value);
    return true;
}

static inline uintptr_t without_signature(uintptr_t address)
{
#if defined(__aarch64__)
    register uintptr_t x30 __asm__("x30") = address;
    __asm__("hint 7" : "+r"(x30)); /* xpaclri */
    address = x30;
#endif
    return address;
}

static void describe_path(struct recorded_module *module, const char *name)
{
    struct text path = text_make(module->path, sizeof module->path);
    long length = 0;
    if (!*name)
        length = SYSTEM_CALL(CALL_READLINKAT, CURRENT_FOLDER, "/proc/self/exe", path.data,
                             path.capacity - 1);
    else if (*name != '/' && (length = SYSTEM_CALL(CALL_GETCWD, path.data, path.capacity - 1)) > 0)
        path.data[length - 1] = '/';
    path.length = length > 0 ? (size_t)length : 0;
    text_string(&path, name);
}

static void describe_module(struct recorded_module *module, const struct dl_find_object *found)
{
    const struct link_map *map = found->dlfo_link_map;
    const Elf64_Ehdr *header = found->dlfo_map_start;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
    size_t count = getauxval(AT_PHNUM), id_size;
    *module = (struct recorded_module){.is_program = !map->l_prev};
    if (!module->is_program) {
        bool has_header = memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
                          header->e_phoff + header->e_phnum * sizeof *segments <= PAGE;
        segments = (const Elf64_Phdr *)((uintptr_t)header + header->e_phoff);
        count = has_header ? header->e_phnum : 0;
    }
    const uint8_t *id = find_build_id(segments, count, map->l_addr, &id_size);
    while (module->build_id_size < id_size && module->build_id_size < sizeof module->build_id) {
        module->build_id[module->build_id_size] = id[module->build_id_size];
        module->build_id_size++;
    }
    describe_path(module, map->l_name);
}

/* A library that is loaded again keeps its number, and so its frames and contexts. */
static uint32_t intern_module(const struct dl_find_object *found)
{
    struct recorded_module *module = table_next_item(EXTENT_MODULES);
    if (!module)
        return RECORDED_NO_MODULE;
    describe_module(module, found);
    for (uint32_t i = 0; i < process->record->counts[EXTENT_MODULES]; i++)
        if (memcmp(table_item(EXTENT_MODULES, i), module, sizeof *module) == 0)
            return i;
    return table_add_item(EXTENT_MODULES);
}

/* NULL if there are too many. */
static struct loaded *find_loaded(const struct dl_find_object *found)
{
    struct loaded *end = process->loaded + process->loaded_count, *vacant = end;
    for (struct loaded *loaded = process->loaded; loaded < end; loaded++) {
        if (loaded->map == found->dlfo_link_map)
            return loaded;
        vacant = loaded->map ? vacant : loaded;
    }
    if (vacant == process->loaded + LOADED_LIMIT)
        return NULL;
    process->loaded_count += vacant == end;
    *vacant = (struct loaded){found->dlfo_link_map, intern_module(found)};
    return vacant;
}

/* The index of the table's item that `key` stands for, added if need be; 0 if there is no room. */
static uint32_t intern(struct hashed **known, uint64_t key, enum extent_kind table,
                       const uint64_t *item, size_t words)
{
    bool found;
    if (!hashed_reserve(known, sizeof(struct known_index), table == EXTENT_CONTEXTS))
        return 0;
    struct known_index *entry = hashed_find(*known, sizeof *entry, key, &found);
    uint64_t *place = found ? NULL : table_next_item(table);
    if (place) {
        for (size_t i = 0; i < words; i++)
            place[i] = item[i];
        entry->index = table_add_item(table);
        __atomic_store_n(&entry->key, key, __ATOMIC_RELEASE);
        (*known)->count++;
    }
    return entry->index;
}

static struct known_call describe_call(uintptr_t return_address)
{
    struct known_call call = {.return_address = return_address};
    struct dl_find_object found;
    uintptr_t address = return_address - 1;
    bool has_module = _dl_find_object((void *)address, &found) == 0;
    const struct loaded *loaded = has_module ? find_loaded(&found) : NULL;
    if (!loaded) /* made at run time, or rubbish: one frame stands for all such */
        return call;
    call.rule = frame_rule_at(found.dlfo_eh_frame, address);
    call.loaded = (uint16_t)(loaded - process->loaded + 1);
    call.is_ours = found.dlfo_map_start == &__ehdr_start;
    const uint64_t frame[] = {address - loaded->map->l_addr, loaded->module};
    if (!call.is_ours && loaded->module != RECORDED_NO_MODULE)
        call.frame =
            intern(&process->frames, frame[0] + 1 + (frame[1] << 48), EXTENT_FRAMES, frame, 2);
    return call;
}

__attribute__((noinline)) static const struct known_call *learn_call(uintptr_t return_address)
{
    static const struct known_call unknown;
    spin_lock(&process->lock);
    struct known_call *entry = NULL;
    if (hashed_reserve(&process->rules, sizeof *entry, true)) {
        bool found;
        entry = hashed_find(process->rules, sizeof *entry, return_address, &found);
        if (!found || entry->is_stale) {
            struct known_call call = describe_call(return_address);
            entry->rule = call.rule;
            entry->frame = call.frame;
            entry->loaded = call.loaded;
            entry->is_ours = call.is_ours;
            __atomic_store_n(&entry->is_stale, false, __ATOMIC_RELEASE);
            __atomic_store_n(&entry->return_address, return_address, __ATOMIC_RELEASE);
            process->rules->count += !found;
        }
    }
    spin_unlock(&process->lock);
    return entry ? entry : &unknown;
}

static inline const struct known_call *find_call(uintptr_t return_address)
{
    struct hashed *rules = __atomic_load_n(&process->rules, __ATOMIC_ACQUIRE);
    bool found = false;
    const struct known_call *call =
        rules ? hashed_find(rules, sizeof *call, return_address, &found) : NULL;
    bool is_good = found && !__atomic_load_n(&call->is_stale, __ATOMIC_ACQUIRE);
    return __builtin_expect(is_good, 1) ? call : learn_call(return_address);
}

void stacks_forget_library(const void *block)
{
    spin_lock(&process->lock);
    for (uint32_t i = 0; i < process->loaded_count; i++) {
        if (process->loaded[i].map != block)
            continue;
        process->loaded[i].map = NULL;
        struct known_call *calls = (struct known_call *)process->rules->entries;
        for (size_t at = 0; at <= process->rules->mask; at++)
            if (calls[at].loaded == i + 1)
                __atomic_store_n(&calls[at].is_stale, true, __ATOMIC_RELEASE);
    }
    spin_unlock(&process->lock);
}

static inline bool step_out(struct caller *at, const struct frame_rule *rule)
{
    uintptr_t frame = (rule->base == BASE_STACK ? at->stack_pointer : at->frame_pointer) +
                      (uintptr_t)rule->offset;
    if (__builtin_expect(rule->base == BASE_NONE || rule->base == BASE_SAVED, 0) &&
        (rule->base == BASE_NONE || !read_stack(frame, &frame)))
        return false;
    uintptr_t saved = rule->pointer == POINTER_CHAINED ? at->frame_pointer
                                                       : frame + (uintptr_t)rule->pointer_offset;
    if (frame <= at->stack_pointer ||
        !read_stack(frame + (uintptr_t)rule->return_offset, &at->return_address) ||
        (rule->pointer != POINTER_KEPT && !read_stack(saved, &at->frame_pointer)))
        return false;
    at->stack_pointer = frame;
    at->return_address = without_signature(at->return_address);
    return at->return_address != 0;
}

/* Returns a hash of the frames that is never 0. With `frames`, stores them too, innermost first. */
static inline uint64_t walk(struct caller at, uint32_t *frames, unsigned *depth)
{
    if (at.stack_pointer - readable.low >= readable.high - readable.low)
        enter_stack(at.stack_pointer);
    at.return_address = without_signature(at.return_address);
    uint64_t hash = 0;
    unsigned count = 0;
    for (const unsigned limit = depth_limit; count < limit;) {
        const struct known_call *call = find_call(at.return_address);
        if (__builtin_expect(call->is_ours, 0)) {
            hash = count = 0; /* the frames so far are those of operator new */
        } else if (call->frame) {
            hash = (hash + call->frame) * UINT64_C(0xd6e8feb86659fd93);
            hash ^= hash >> 32;
            if (frames)
                frames[count] = call->frame;
            count++;
        }
        if (!step_out(&at, &call->rule))
            break;
    }
    *depth = count;
    return hash ? hash : 1;
}

/* New contexts tend to come in runs that share most of their stack. */
static uint32_t intern_stack(const uint32_t *frames, unsigned depth)
{
    uint32_t node = 0;
    for (unsigned i = 0; i < depth; i++) {
        uint32_t frame = frames[depth - 1 - i];
        if (i >= process->last_depth || process->last_frames[i] != frame) {
            const uint64_t item = node | (uint64_t)frame << 32;
            process->last_depth = i;
            process->last_frames[i] = frame;
            process->last_nodes[i] = intern(&process->nodes, item, EXTENT_NODES, &item, 1);
            if (!process->last_nodes[i])
                return 0;
            process->last_depth++;
        }
        node = process->last_nodes[i];
    }
    return node;
}

/* Walks again, so that the usual walk needs no room on the program's stack. */
__attribute__((noinline)) static uint32_t learn_context(const struct caller *caller)
{
    unsigned depth;
    spin_lock(&process->new_stack_lock);
    uint64_t hash = walk(*caller, process->new_stack, &depth);
    spin_lock(&process->lock);
    const uint64_t node = intern_stack(process->new_stack, depth);
    uint32_t context = node ? intern(&process->contexts, hash, EXTENT_CONTEXTS, &node, 1) : 0;
    spin_unlock(&process->lock);
    spin_unlock(&process->new_stack_lock);
    return context;
}

uint32_t context_of(const struct caller *caller)
{
    unsigned depth;
    uint64_t hash = walk(*caller, NULL, &depth);
    struct hashed *contexts = __atomic_load_n(&process->contexts, __ATOMIC_ACQUIRE);
    bool found = false;
    const struct known_index *entry =
        contexts ? hashed_find(contexts, sizeof *entry, hash, &found) : NULL;
    return found ? entry->index : depth ? learn_context(caller) : 0;
}
