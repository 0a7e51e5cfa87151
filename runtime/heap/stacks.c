/* Unwinding a frame costs one look-up, in a table from return addresses to rules, and is needed
 * only where the stack has left the thread's stack cache. Finding the context costs one more, by a
 * hash of the frames. Neither waits for another thread once it is known. */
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

__thread __attribute__((tls_model("initial-exec"))) struct caller operator_caller;

static uint64_t position_factors[RAW_HEAP_DEPTH_LIMIT];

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
        __atomic_store_n(&process->unload_count, process->unload_count + 1, __ATOMIC_RELEASE);
    }
    spin_unlock(&process->lock);
}

/* Moves `at` to the caller, and describes the move in `step`. */
static inline bool step_out(struct caller *at, const struct known_call *call, struct step *step)
{
    const struct frame_rule *rule = &call->rule;
    step->at = *at;
    step->frame = 0;
    uintptr_t frame = (rule->base == BASE_STACK ? at->stack_pointer : at->frame_pointer) +
                      (uintptr_t)rule->offset;
    if (__builtin_expect(rule->base == BASE_NONE || rule->base == BASE_SAVED, 0) &&
        (rule->base == BASE_NONE || !read_stack(frame, &frame)))
        return false;
    uintptr_t first = frame + (uintptr_t)rule->return_offset;
    uintptr_t second = rule->pointer == POINTER_KEPT      ? first
                       : rule->pointer == POINTER_CHAINED ? at->frame_pointer
                                                          : frame + (uintptr_t)rule->pointer_offset;
    uintptr_t return_address, pointer;
    if (frame <= at->stack_pointer || !read_stack(first, &return_address) ||
        !read_stack(second, &pointer))
        return false;
    step->read[0].word = (const uintptr_t *)first;
    step->read[0].value = return_address;
    step->read[1].word = (const uintptr_t *)second;
    step->read[1].value = pointer;
    if (rule->base != BASE_SAVED && first >= at->stack_pointer && second >= at->stack_pointer)
        step->frame = call->frame;
    *at = (struct caller){without_signature(return_address), frame,
                          rule->pointer == POINTER_KEPT ? at->frame_pointer : pointer};
    return at->return_address != 0;
}

/* A walk under way. So far it has taken the stack cache's fresh steps, and then those from `joined`
 * up to `next`. */
struct walk {
    struct stack_cache *cache;
    struct step *joined, *next;
    size_t fresh_count; /* may pass the array's end, and then no step is kept */
    unsigned depth;
    uint64_t hash;
};

/* Each position has a factor of its own in the hash, so that no product waits for another. */
static inline void add_frame(struct walk *walk, uint32_t frame)
{
    walk->hash += frame * position_factors[walk->depth];
    walk->cache->frames[walk->depth++] = frame;
}

static inline struct step *cache_end(struct stack_cache *cache)
{
    return cache->steps + CACHED_STEPS;
}

/* Follows the stack cache from `at` for as long as the stack agrees with it. */
static inline void follow_cache(struct walk *walk, struct caller *at)
{
    struct step *step = walk->next, *end = cache_end(walk->cache);
    while (step < end && step->at.stack_pointer < at->stack_pointer)
        step++;
    walk->joined = step;
    if (step < end && step->at.stack_pointer == at->stack_pointer &&
        step->at.return_address == at->return_address &&
        step->at.frame_pointer == at->frame_pointer) {
        /* The caller takes the last step, which leads nowhere that is known. */
        size_t room = depth_limit - 1 - walk->depth;
        const struct step *last = (size_t)(end - 1 - step) < room ? end - 1 : step + room;
        while (step < last && step->frame && *step->read[0].word == step->read[0].value &&
               *step->read[1].word == step->read[1].value)
            add_frame(walk, step++->frame);
        *at = step->at;
    }
    walk->next = step;
}

/* Past the array's end, steps go to its spare item. */
static inline struct step *fresh_step(struct stack_cache *cache, size_t index)
{
    return &cache->fresh[index < CACHED_STEPS ? index : CACHED_STEPS];
}

static inline void leave_cache(struct walk *walk)
{
    for (; walk->joined < walk->next; walk->joined++)
        *fresh_step(walk->cache, walk->fresh_count++) = *walk->joined;
}

/* Makes the walk the new stack cache. If it ended on the old one, that keeps its outer steps. */
static inline void keep_cache(struct walk *walk)
{
    struct stack_cache *cache = walk->cache;
    if (walk->joined == walk->next || (size_t)(walk->joined - cache->steps) < walk->fresh_count) {
        leave_cache(walk);
        walk->fresh_count++;
        walk->joined = cache_end(cache);
    }
    size_t count = walk->fresh_count <= CACHED_STEPS ? walk->fresh_count : 0;
    struct step *first = walk->joined - count;
    for (size_t i = 0; i < count; i++)
        first[i] = cache->fresh[i];
    cache->length = (uint32_t)(cache_end(cache) - first);
    cache->readable_end = readable.high;
}

/* Fills the stack cache's frames, innermost first. */
static inline struct walk walk_stack(struct stack_cache *cache, struct caller at)
{
    if (at.stack_pointer - readable.low >= readable.high - readable.low)
        enter_stack(at.stack_pointer);
    uint32_t unload_count = __atomic_load_n(&process->unload_count, __ATOMIC_ACQUIRE);
    if (cache->readable_end > readable.high || cache->unload_count != unload_count)
        cache->length = 0;
    cache->unload_count = unload_count;
    at.return_address = without_signature(at.return_address);

    struct walk walk = {cache, .next = cache_end(cache) - cache->length};
    for (;;) {
        follow_cache(&walk, &at);
        const struct known_call *call = find_call(at.return_address);
        if (call->is_ours)
            walk.hash = walk.depth = 0; /* the frames so far are those of operator new */
        else if (call->frame)
            add_frame(&walk, call->frame);
        struct step *step = fresh_step(cache, walk.fresh_count + (size_t)(walk.next - walk.joined));
        if (!step_out(&at, call, step) || walk.depth == depth_limit)
            break;
        leave_cache(&walk);
        walk.fresh_count++;
    }
    keep_cache(&walk);
    return walk;
}

void stacks_start(void)
{
    uint64_t state = 0;
    for (unsigned i = 0; i < depth_limit; i++) {
        state = (state + i + 1) * UINT64_C(0xd6e8feb86659fd93);
        position_factors[i] = state ^= state >> 32;
    }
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

__attribute__((noinline)) static uint32_t learn_context(const uint32_t *frames, unsigned depth,
                                                        uint64_t hash)
{
    spin_lock(&process->lock);
    const uint64_t node = intern_stack(frames, depth);
    uint32_t context = node ? intern(&process->contexts, hash, EXTENT_CONTEXTS, &node, 1) : 0;
    spin_unlock(&process->lock);
    return context;
}

static struct stack_cache *own_cache(void)
{
    static unsigned thread_count;
    static __thread __attribute__((tls_model("initial-exec"))) unsigned number;
    if (!number)
        number = __atomic_add_fetch(&thread_count, 1, __ATOMIC_RELAXED);
    return &process->stack_caches[number < OWN_STACK_CACHES
                                      ? number
                                      : OWN_STACK_CACHES + number % SHARED_STACK_CACHES];
}

static inline struct caller take_outer_caller(const struct caller *caller)
{
    struct caller outer = operator_caller;
    operator_caller.stack_pointer = 0;
    return outer.stack_pointer - caller->stack_pointer < OPERATOR_FRAMES_SIZE ? outer : *caller;
}

uint32_t context_of(const struct caller *caller)
{
    struct stack_cache *cache = own_cache();
    if (cache >= process->stack_caches + OWN_STACK_CACHES)
        spin_lock(&cache->lock);
    struct walk walk = walk_stack(cache, take_outer_caller(caller));
    uint64_t hash = walk.hash ? walk.hash : 1;
    struct hashed *contexts = __atomic_load_n(&process->contexts, __ATOMIC_ACQUIRE);
    bool found = false;
    const struct known_index *entry =
        contexts ? hashed_find(contexts, sizeof *entry, hash, &found) : NULL;
    uint32_t context = found ? entry->index : learn_context(cache->frames, walk.depth, hash);
    spin_unlock(&cache->lock);
    return context;
}
