#include "recorder.h"

#include "accesses.h"
#include "call_sites.h"
#include "contexts.h"
#include "file.h"
#include "store/memory.h"

#include <sys/resource.h>

extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

enum {
    QUEUE_LENGTH = 64,
    /* A block whose allocation is still queued has this number plus its place in the queue. */
    FIRST_QUEUED_NUMBER = (1 << (32 - OFFSET_BITS)) - QUEUE_LENGTH,
};

struct event {
    uintptr_t address;
    uintptr_t return_address; /* 0 for a release */
    uint64_t size_or_number;
};

THREAD_LOCAL struct recorder_thread recorder;
static THREAD_LOCAL struct event queue[QUEUE_LENGTH];

bool recorder_is_inner_call(uintptr_t return_address)
{
    /* After a tail call in the allocator, the caller seems to be the wrapper. */
    const struct code_range own = {(uintptr_t)__ehdr_start,
                                   (uintptr_t)__etext - (uintptr_t)__ehdr_start};
    return code_range_holds(recorder.allocator, return_address) ||
           code_range_holds(&own, return_address);
}

/* Returns the event's place, or -1 if the queue is full. Another handler may interrupt this. */
static int enqueue(struct event event)
{
    uint32_t count = __atomic_load_n(&recorder.queued_count, __ATOMIC_RELAXED);
    do {
        if (count - recorder.handled_count >= QUEUE_LENGTH) {
            process_note_loss(LOSS_SIGNAL_HANDLERS);
            return -1;
        }
    } while (!__atomic_compare_exchange_n(&recorder.queued_count, &count, count + 1, false,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    queue[count % QUEUE_LENGTH] = event;
    return (int)(count % QUEUE_LENGTH);
}

/* The handler's frames are gone by now, so the stack has only the call itself. */
static void handle_allocation(struct event event, uint32_t place)
{
    uint32_t *word = address_word(event.address);
    uint32_t number = block_begin(context_of_call(event.return_address), word ? event.address : 0,
                                  event.size_or_number, false);
    uint32_t expected = (FIRST_QUEUED_NUMBER + place) << OFFSET_BITS;
    if (word && !__atomic_compare_exchange_n(word, &expected, number << OFFSET_BITS, false,
                                             __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        block_end(number, event.address); /* it was freed while it waited */
}

static inline void set_busy(bool is_busy)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    recorder.is_busy = is_busy;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

__attribute__((noinline)) static void handle_queue(void)
{
    do {
        set_busy(true);
        while (recorder.handled_count !=
               __atomic_load_n(&recorder.queued_count, __ATOMIC_RELAXED)) {
            uint32_t place = recorder.handled_count % QUEUE_LENGTH;
            if (!queue[place].return_address)
                block_end((uint32_t)queue[place].size_or_number, queue[place].address);
            else if (process_is_recording())
                handle_allocation(queue[place], place);
            __atomic_store_n(&recorder.handled_count, recorder.handled_count + 1, __ATOMIC_RELEASE);
        }
        set_busy(false);
    } while (recorder.handled_count != recorder.queued_count);
}

static inline void leave(void)
{
    set_busy(false);
    if (UNLIKELY(recorder.handled_count != recorder.queued_count))
        handle_queue();
}

bool recorder_start(void)
{
    if (process_has_started() || recorder.is_busy)
        return process_is_recording();
    bool was_suspended = recorder.is_suspended;
    recorder.is_suspended = true;
    set_busy(true);
    process_start();
    recorder.is_suspended = was_suspended;
    leave();
    return process_is_recording();
}

__attribute__((noinline)) static void defer_allocation(const struct caller *caller,
                                                       uintptr_t address, size_t size)
{
    uint32_t *word = address_add_leaf(address);
    int place = enqueue((struct event){address, caller->return_address, size});
    if (word)
        *word = place < 0 ? 0 : (FIRST_QUEUED_NUMBER + (uint32_t)place) << OFFSET_BITS;
}

void find_origin(const struct caller *caller, struct origin *origin)
{
    origin->caller = caller;
    origin->key = 0;
    if (UNLIKELY(!recorder_is_on() || recorder.is_busy))
        return;
    set_busy(true);
    origin->caller = take_outer_caller(caller, &origin->storage);
    origin->key = context_key_of(origin->caller);
    leave();
}

void *record_allocation(const struct origin *origin, uint8_t *memory, size_t size, bool counted)
{
    if (UNLIKELY(!recorder_is_on())) {
        file_add_unrecorded_allocation(size);
        return memory;
    }
    if (UNLIKELY(recorder.is_busy)) {
        defer_allocation(origin->caller, (uintptr_t)memory, size);
        return memory;
    }
    uintptr_t address = counted ? round_up((uintptr_t)memory, ACCESS_GRANULE) : (uintptr_t)memory;
    set_busy(true);
    uint32_t *word = address_word(address) ?: address_add_leaf(address);
    __builtin_prefetch(word, 1);
    uint32_t context = origin->key ? context_with_key(origin->key) : 0;
    if (UNLIKELY(!context))
        context = context_of(origin->caller);
    if (UNLIKELY(!word)) {
        block_begin(context, 0, size, false);
        leave();
        return memory;
    }
    if (UNLIKELY(*word)) /* the last block here was freed by a call that is not wrapped */
        block_end(*word >> OFFSET_BITS, address);
    *word = block_begin(context, address, size, counted) << OFFSET_BITS |
            (uint32_t)(address - (uintptr_t)memory) / NATURAL_ALIGNMENT;
    leave();
    return (void *)address;
}

void record_release(const struct detached_block *block)
{
    uint32_t number = block->value >> OFFSET_BITS;
    if (!block_exists(number))
        return;
    if (UNLIKELY(recorder.is_busy)) {
        enqueue((struct event){(uintptr_t)block->address, 0, number});
        return;
    }
    set_busy(true);
    block_end(number, (uintptr_t)block->address);
    leave();
}

void record_release_of_range(uint8_t *start, size_t size)
{
    for (size_t at = 0; at < size; at += (size_t)1 << address_spacing_bits) {
        struct detached_block block = detach_block(start + at);
        record_release(&block);
    }
}

static bool could_fit_within(int resource, size_t size)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    SYSTEM_CALL(CALL_PRLIMIT, 0, resource, NULL, &limit);
    return limit.rlim_cur != RLIM_INFINITY && size < limit.rlim_cur;
}

bool recorder_make_room(size_t size)
{
    if (!process_is_recording() || process->record->losses & LOSS_TRACKING_ENDED ||
        !(could_fit_within(RLIMIT_AS, size) || could_fit_within(RLIMIT_DATA, size)))
        return false;
    /* Other threads and interrupted calls may be using the tables. With access counts, only the
     * address's word leads from a block to the allocator's. */
    if (!__libc_single_threaded || recorder.is_busy || recorder.allocator || accesses_are_counted) {
        process_note_loss(LOSS_MALLOC_FAILED);
        return false;
    }
    set_busy(true);
    process_note_lasting_loss(LOSS_TRACKING_ENDED);
    addresses_release();
    tables_release_blocks();
    leave();
    return true;
}

void recorder_note_loader_free(const void *block)
{
    if (!process_is_recording() || recorder.is_busy)
        return;
    set_busy(true);
    calls_forget_library(block);
    leave();
}

void recorder_call_locked(void (*action)(void))
{
    if (!recorder_is_on() || recorder.is_busy)
        return;
    set_busy(true);
    spin_lock(&process->lock);
    action();
    spin_unlock(&process->lock);
    leave();
}
