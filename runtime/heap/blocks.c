#include "blocks.h"

#include "accesses.h"
#include "timeline.h"

enum { BATCH = 32 };

/* A block is short-lived if its thread frees it before allocating another. */
static THREAD_LOCAL uint32_t latest_block;

/* Free items are linked in batches. The first item of a batch in the process's supply has the
 * number of the next batch in `born`. */
static void refill(struct stripe *stripe)
{
    stripe->free_count = BATCH;
    stripe->free_block = stripe->spare_batch;
    stripe->spare_batch = 0;
    if (stripe->free_block)
        return;
    spin_lock(&process->lock);
    if (process->free_batch) {
        stripe->free_block = process->free_batch;
        process->free_batch = block_at(process->free_batch)->born;
    } else {
        struct recorded_block *block;
        for (stripe->free_count = 0;
             stripe->free_count < BATCH && (block = table_next_item(EXTENT_BLOCKS));
             stripe->free_count++) {
            block->next_free = stripe->free_block;
            stripe->free_block = table_add_item(EXTENT_BLOCKS);
        }
    }
    spin_unlock(&process->lock);
}

static void set_batch_aside(struct stripe *stripe)
{
    if (stripe->spare_batch) {
        spin_lock(&process->lock);
        block_at(stripe->spare_batch)->born = process->free_batch;
        process->free_batch = stripe->spare_batch;
        spin_unlock(&process->lock);
    }
    stripe->spare_batch = stripe->free_block;
    stripe->free_block = stripe->free_count = 0;
}

static struct live_and_peak after_change(struct live_and_peak before, uint64_t change)
{
    uint64_t live = before.live + change;
    return (struct live_and_peak){live, live > before.peak ? live : before.peak};
}

/* Returns the process's peak as it was before the change. */
static inline uint64_t change_process_size(uint64_t change, uint32_t now)
{
    union word {
        struct live_and_peak sizes;
        unsigned __int128 bits;
    } *shared = (union word *)&process->record->size, before = *shared, after;
    for (;;) {
        after.sizes = after_change(before.sizes, change);
        if (__libc_single_threaded) {
            shared->sizes = after.sizes;
            break;
        }
        unsigned __int128 found =
            __sync_val_compare_and_swap(&shared->bits, before.bits, after.bits);
        if (found == before.bits)
            break;
        before.bits = found;
    }
    if (after.sizes.peak != before.sizes.peak)
        __atomic_store_n(&process->record->peak_time, now, __ATOMIC_RELAXED);
    return before.sizes.peak;
}

static inline void change_context_size(struct recorded_context *context, uint64_t change)
{
    context->live_size += change;
    if (context->live_size > context->peak_size)
        context->peak_size = context->live_size;
}

/* Needs the context's lock. `change` may be negative. */
__attribute__((always_inline)) static inline void
change_live_size(struct recorded_context *context, uint32_t index, uint64_t change, uint32_t now)
{
    timeline_note_change(context, index, now);
    uint64_t peak = change_process_size(change, now);
    if (context->seen_peak != peak) {
        context->size_at_peak = context->live_size;
        __atomic_store_n(&context->seen_peak, peak, __ATOMIC_RELEASE);
    }
    change_context_size(context, change);
    if (context->all_threads)
        change_context_size(context_at(context->all_threads), change);
}

static bool need_access_item(uint32_t context)
{
    if (context < __atomic_load_n(&process->access_count, __ATOMIC_ACQUIRE))
        return true;
    spin_lock(&process->lock);
    while (process->access_count <= context && table_next_item(EXTENT_ACCESSES))
        table_add_item(EXTENT_ACCESSES);
    bool has_item = context < process->access_count;
    spin_unlock(&process->lock);
    return has_item;
}

uint32_t block_begin(uint32_t context, uintptr_t address, size_t size, bool counted)
{
    struct recorded_context *record = context_at(context);
    __builtin_prefetch(record, 1);
    __builtin_prefetch(&record->size, 1);
    uint32_t now = process_time(), number = 0;
    counted =
        counted && address && need_access_item(context) && accesses_start(address, size ? size : 1);

    struct stripe *stripe = stripe_of(record);
    spin_lock(&stripe->lock);
    aggregate_add(&record->size, size, record->count++ == 0);
    if (UNLIKELY(stripe->free_count == 0) && address)
        refill(stripe);
    if (stripe->free_count > 0 && address) {
        stripe->free_count--;
        number = stripe->free_block;
        struct recorded_block *block = block_at(number);
        stripe->free_block = block->next_free;
        __builtin_prefetch(block_at(stripe->free_block), 1);
        *block = (struct recorded_block){0, size, context, now, counted, 0};
        __atomic_store_n(&block->address, address, __ATOMIC_RELEASE);
        record->live_count++;
        change_live_size(record, context, size, now);
    } else if (!(process->record->losses & LOSS_TRACKING_ENDED)) {
        process_note_loss(LOSS_MEMORY);
    }
    spin_unlock(&stripe->lock);
    return latest_block = number;
}

void block_end(uint32_t number, uintptr_t address)
{
    if (!block_exists(number))
        return;
    struct recorded_block *block = block_at(number);
    uint32_t now = process_time();
    if (block->address != address)
        return;
    struct recorded_context *context = context_at(block->context);
    __builtin_prefetch(&context->size, 1);
    struct stripe *stripe = stripe_of(context);
    uint64_t accesses = block->counted ? accesses_sum(address, block->size) : 0;
    now = now < block->born ? block->born : now;

    spin_lock(&stripe->lock);
    __atomic_store_n(&block->address, 0, __ATOMIC_RELEASE);
    context_add_lifetime(context, block->born, now);
    if (block->counted)
        accesses_add_block(table_item(EXTENT_ACCESSES, block->context), block, now, accesses);
    context->short_lived += number == latest_block;
    context->live_count--;
    change_live_size(context, block->context, -block->size, now);
    if (stripe->free_count == BATCH)
        set_batch_aside(stripe);
    block->next_free = stripe->free_block;
    stripe->free_block = number;
    stripe->free_count++;
    spin_unlock(&stripe->lock);
    latest_block = number == latest_block ? 0 : latest_block;
}

static void join_all_threads(struct recorded_context *context, uint32_t all_threads)
{
    if (context->all_threads || !all_threads)
        return;
    struct recorded_context *all = context_at(all_threads);
    change_context_size(all, context->live_size);
    all->peak_size = context->peak_size > all->peak_size ? context->peak_size : all->peak_size;
    context->all_threads = all_threads;
}

void blocks_share_stack(uint32_t context, uint32_t earlier)
{
    struct recorded_context *first = context_at(earlier);
    spin_lock(&stripe_of(first)->lock);
    if (!first->all_threads) {
        spin_lock(&process->lock);
        uint32_t added = table_next_item(EXTENT_CONTEXTS) ? table_add_item(EXTENT_CONTEXTS) : 0;
        spin_unlock(&process->lock);
        join_all_threads(first, added);
    }
    join_all_threads(context_at(context), first->all_threads);
    spin_unlock(&stripe_of(first)->lock);
}
