/* Unwinding a frame costs one look-up, from its return address to a rule. It is needed only where
 * the stack differs from the thread's last one, which the stack cache holds: checking that a frame
 * is still there is much cheaper. */
#include "stacks.h"

#include "call_sites.h"
#include "contexts.h"
#include "store/memory.h"
#include "threads.h"

enum { CACHED_STEPS = 256 };

/* A point of the walk. In most code the frame pointer is a general register whose value changes
 * often and does not matter, so it is read only by the frames that need it. */
struct position {
    uintptr_t return_address, stack_pointer;
    const uintptr_t *frame_pointer;
};

/* One frame. The next step follows from it while `return_word` and the frame pointer are unchanged.
 */
struct step {
    const uintptr_t *return_word;
    uintptr_t return_value;
    uintptr_t frame_pointer;       /* 0 if the frame does not depend on it */
    const uintptr_t *pointer_word; /* where it saves the caller's; NULL if it does not */
    uint32_t frame;
    bool is_outermost;
    uintptr_t return_address, stack_pointer;
};

struct stack_cache {
    struct spin lock;       /* taken before the process's */
    uint32_t length;        /* the steps in use end the array; the innermost is first */
    uint32_t unload_count;  /* the process's, when they were taken */
    uintptr_t readable_end; /* no word that they read lies beyond it */
    struct step steps[CACHED_STEPS];
    struct step fresh[CACHED_STEPS + 1];   /* those of the walk under way that `steps` lacks */
    uint32_t frames[RAW_HEAP_DEPTH_LIMIT]; /* the result */
};

/* The part of this thread's stack that is known to be readable. Unwind tables can be wrong, and a
 * frame pointer can be anything. */
static THREAD_LOCAL struct {
    uintptr_t low, high;
} readable;

THREAD_LOCAL struct caller operator_caller;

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

/* Moves `at` to the caller, and describes the move in `step`. */
static inline bool step_out(struct position *at, const struct known_call *call, struct step *step)
{
    static const uintptr_t never_one = 0;
    const struct frame_rule *rule = &call->rule;
    bool needs_pointer = rule->base != BASE_STACK || rule->pointer == POINTER_CHAINED;
    uintptr_t pointer = needs_pointer ? *at->frame_pointer : 0;
    /* Until it is known to be repeatable, the step fails its check. */
    *step = (struct step){&never_one,
                          1,
                          pointer,
                          NULL,
                          call->frame,
                          rule->base == BASE_NONE,
                          at->return_address,
                          at->stack_pointer};
    uintptr_t frame =
        (rule->base == BASE_STACK ? at->stack_pointer : pointer) + (uintptr_t)rule->offset;
    if (UNLIKELY(rule->base == BASE_NONE || rule->base == BASE_SAVED) &&
        (rule->base == BASE_NONE || !read_stack(frame, &frame)))
        return false;
    uintptr_t first = frame + (uintptr_t)rule->return_offset;
    uintptr_t second = rule->pointer == POINTER_KEPT      ? first
                       : rule->pointer == POINTER_CHAINED ? pointer
                                                          : frame + (uintptr_t)rule->pointer_offset;
    uintptr_t return_address;
    if (frame <= at->stack_pointer || !read_stack(first, &return_address) ||
        !read_stack(second, &pointer))
        return false;
    if (rule->pointer != POINTER_KEPT)
        at->frame_pointer = step->pointer_word = (const uintptr_t *)second;
    if (call->frame && rule->base != BASE_SAVED && first >= at->stack_pointer &&
        second >= at->stack_pointer) {
        step->return_word = (const uintptr_t *)first;
        step->return_value = return_address;
    }
    at->return_address = without_signature(return_address);
    at->stack_pointer = frame;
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
    bool keeps_frames;
};

/* Each position has a factor of its own in the hash, so that no product waits for another. */
static inline void add_frame(struct walk *walk, uint32_t frame)
{
    walk->hash += frame * position_factors[walk->depth];
    if (walk->keeps_frames)
        walk->cache->frames[walk->depth] = frame;
    walk->depth++;
}

static inline struct step *cache_end(struct stack_cache *cache)
{
    return cache->steps + CACHED_STEPS;
}

/* Follows the stack cache from `at` for as long as the stack agrees with it. Returns whether that
 * has completed the walk. */
static inline bool follow_cache(struct walk *walk, struct position *at)
{
    struct step *step = walk->next, *end = cache_end(walk->cache);
    while (step < end && step->stack_pointer < at->stack_pointer)
        step++;
    walk->joined = walk->next = step;
    if (step == end || step->stack_pointer != at->stack_pointer ||
        step->return_address != at->return_address)
        return false;
    /* The last step's checks do not matter, or it leads nowhere that is known. */
    size_t depth = walk->depth, room = depth_limit - 1 - depth;
    const struct step *last = (size_t)(end - 1 - step) < room ? end - 1 : step + room;
    const uintptr_t *pointer = at->frame_pointer;
    uint32_t *frames = walk->cache->frames;
    uint64_t hash = walk->hash;
    for (; step < last && *step->return_word == step->return_value; step++) {
        if (step->frame_pointer && *pointer != step->frame_pointer)
            break;
        const uintptr_t *saved = step->pointer_word;
        pointer = __builtin_expect_with_probability(!saved, 1, 0.5) ? pointer : saved;
        hash += step->frame * position_factors[depth];
        if (walk->keeps_frames)
            frames[depth] = step->frame;
        depth++;
    }
    *at = (struct position){step->return_address, step->stack_pointer, pointer};
    walk->depth = (unsigned)depth;
    walk->hash = hash;
    walk->next = step;
    if (!step->frame || (depth + 1 < depth_limit && !step->is_outermost))
        return false;
    add_frame(walk, step->frame);
    walk->next++;
    return true;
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

/* Makes the walk the new stack cache. If it ended on the old one, that keeps its outer steps.
 * `has_last_step` says that a fresh step follows those that the walk has counted. */
static inline void keep_cache(struct walk *walk, bool has_last_step)
{
    struct stack_cache *cache = walk->cache;
    if (walk->joined == walk->next || (size_t)(walk->joined - cache->steps) < walk->fresh_count) {
        leave_cache(walk);
        walk->fresh_count += has_last_step;
        walk->joined = cache_end(cache);
    }
    size_t count = walk->fresh_count <= CACHED_STEPS ? walk->fresh_count : 0;
    struct step *first = walk->joined - count;
    for (size_t i = 0; i < count; i++)
        first[i] = cache->fresh[i];
    cache->length = (uint32_t)(cache_end(cache) - first);
    cache->readable_end = readable.high;
}

/* With `keeps_frames`, fills the stack cache's frames, innermost first. */
static inline struct walk walk_stack(struct stack_cache *cache, const struct caller *caller,
                                     bool keeps_frames)
{
    struct position at = {without_signature(caller->return_address), caller->stack_pointer,
                          &caller->frame_pointer};
    if (at.stack_pointer - readable.low >= readable.high - readable.low)
        enter_stack(at.stack_pointer);
    uint32_t unload_count = __atomic_load_n(&process->unload_count, __ATOMIC_ACQUIRE);
    if (cache->readable_end > readable.high || cache->unload_count != unload_count)
        cache->length = 0;
    cache->unload_count = unload_count;

    struct walk walk = {cache, .next = cache_end(cache) - cache->length,
                        .keeps_frames = keeps_frames};
    bool is_complete;
    while (!(is_complete = follow_cache(&walk, &at))) {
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
    keep_cache(&walk, !is_complete);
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

__attribute__((noinline)) static struct stack_cache *add_cache(size_t index)
{
    spin_lock(&process->lock);
    if (!process->stack_caches[index])
        __atomic_store_n(&process->stack_caches[index], take_pages(sizeof(struct stack_cache)),
                         __ATOMIC_RELEASE);
    spin_unlock(&process->lock);
    if (!process->stack_caches[index])
        process_note_loss(LOSS_MEMORY);
    return process->stack_caches[index];
}

/* Locked, if threads share it. NULL if memory has run out. */
static inline struct stack_cache *take_cache(const struct thread *thread)
{
    bool is_shared = thread->serial >= OWN_STACK_CACHES;
    size_t index =
        is_shared ? OWN_STACK_CACHES + thread->serial % SHARED_STACK_CACHES : thread->serial;
    struct stack_cache *cache =
        __atomic_load_n(&process->stack_caches[index], __ATOMIC_ACQUIRE) ?: add_cache(index);
    if (is_shared && cache)
        spin_lock(&cache->lock);
    return cache;
}

__attribute__((flatten)) uint64_t context_key_of(const struct caller *caller)
{
    const struct thread *thread = current_thread();
    struct stack_cache *cache = take_cache(thread);
    if (UNLIKELY(!cache))
        return context_key(0, thread->index + 1ULL);
    uint64_t key = context_key(walk_stack(cache, caller, false).hash, thread->index + 1ULL);
    spin_unlock(&cache->lock);
    context_prefetch(key);
    return key;
}

uint32_t context_of(const struct caller *caller)
{
    const struct thread *thread = current_thread();
    struct stack_cache *cache = take_cache(thread);
    if (UNLIKELY(!cache))
        return 0;
    struct walk walk = walk_stack(cache, caller, true);
    uint32_t context = find_context(cache->frames, walk.depth, walk.hash, thread->index);
    spin_unlock(&cache->lock);
    return context;
}

uint32_t context_of_call(uintptr_t return_address)
{
    uint32_t frame = find_call(without_signature(return_address))->frame;
    return find_context(&frame, frame != 0, frame * position_factors[0], current_thread()->index);
}
