#include "blocks.h"

#include "accesses.h"
#include "process.h"

enum { BATCH = 32 };

/* A block is short-lived if its thread frees it before allocating another. */
static __thread __attribute__((tls_model("initial-exec"))) uint32_t latest_block;

static struct recorded_block *block_at(uint32_t number)
{
    return table_item(EXTENT_BLOCKS, number);
}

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

/* `change` may be negative. */
static void change_live_size(uint64_t change)
{
    struct recorded_process *record = process->record;
    if (!__libc_single_threaded) {
        raise_shared_word(&record->peak_size,
                          __atomic_add_fetch(&record->live_size, change, __ATOMIC_RELAXED));
    } else if ((record->live_size += change) > record->peak_size) {
        record->peak_size = record->live_size;
    }
}

uint32_t block_begin(const struct caller *caller, uintptr_t address, size_t size, bool counted)
{
    uint32_t index = context_of(caller), now = process_time(), number = 0;
    struct recorded_context *context = table_item(EXTENT_CONTEXTS, index);
    struct stripe *stripe = &process->stripes[index % STRIPE_COUNT];
    counted = counted && accesses_start(address, size ? size : 1);

    spin_lock(&stripe->lock);
    aggregate_add(&context->size, size, context->count++ == 0);
    if (stripe->free_count == 0)
        refill(stripe);
    if (stripe->free_count > 0) {
        stripe->free_count--;
        number = stripe->free_block;
        struct recorded_block *block = block_at(number);
        stripe->free_block = block->next_free;
        __builtin_prefetch(block_at(stripe->free_block), 1);
        *block = (struct recorded_block){0, size, index, now, counted, 0};
        __atomic_store_n(&block->address, address, __ATOMIC_RELEASE);
        context->live_count++;
        if ((context->live_size += size) > context->peak_size)
            context->peak_size = context->live_size;
    }
    spin_unlock(&stripe->lock);
    change_live_size(number ? size : 0);
    return latest_block = number;
}

bool block_is_at(uint32_t number, uintptr_t address)
{
    return process && __atomic_load_n(&process->state, __ATOMIC_ACQUIRE) == PROCESS_RECORDING &&
           number < __atomic_load_n(&process->block_count, __ATOMIC_ACQUIRE) &&
           block_at(number)->address == address;
}

void block_end(uint32_t number)
{
    struct recorded_block *block = block_at(number);
    struct recorded_context *context = table_item(EXTENT_CONTEXTS, block->context);
    struct stripe *stripe = &process->stripes[block->context % STRIPE_COUNT];
    uint64_t size = block->size, accesses = block->counted ? accesses_sum(block->address, size) : 0;
    uint32_t now = process_time();
    if ((int32_t)(now - block->born) < 0)
        now = block->born; /* a thread that was held up has set the time back */

    spin_lock(&stripe->lock);
    __atomic_store_n(&block->address, 0, __ATOMIC_RELEASE);
    context_end_block(context, block, now, accesses);
    context->short_lived += number == latest_block;
    context->live_count--;
    context->live_size -= size;
    if (stripe->free_count == BATCH)
        set_batch_aside(stripe);
    block->next_free = stripe->free_block;
    stripe->free_block = number;
    stripe->free_count++;
    spin_unlock(&stripe->lock);
    change_live_size(-size);
    latest_block = number == latest_block ? 0 : latest_block;
}
