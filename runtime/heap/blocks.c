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

static void push(uint32_t *list, uint32_t number)
{
    block_at(number)->next_free = *list;
    *list = number;
}

static uint32_t pop(uint32_t *list)
{
    uint32_t number = *list;
    *list = block_at(number)->next_free;
    return number;
}

static void refill(struct stripe *stripe)
{
    spin_lock(&process->lock);
    for (; stripe->free_count < BATCH; stripe->free_count++) {
        if (!process->free_block && !table_next_item(EXTENT_BLOCKS))
            break;
        push(&stripe->free_block,
             process->free_block ? pop(&process->free_block) : table_add_item(EXTENT_BLOCKS));
    }
    spin_unlock(&process->lock);
}

static void give_back(struct stripe *stripe)
{
    spin_lock(&process->lock);
    for (; stripe->free_count > BATCH; stripe->free_count--)
        push(&process->free_block, pop(&stripe->free_block));
    spin_unlock(&process->lock);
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
    tally_add(&context->size, size, context->count++ == 0);
    if (stripe->free_count == 0)
        refill(stripe);
    if (stripe->free_count > 0) {
        stripe->free_count--;
        number = pop(&stripe->free_block);
        struct recorded_block *block = block_at(number);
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
           number < __atomic_load_n(&process->record->counts[EXTENT_BLOCKS], __ATOMIC_ACQUIRE) &&
           block_at(number)->address == address;
}

void block_end(uint32_t number)
{
    struct recorded_block *block = block_at(number);
    struct recorded_context *context = table_item(EXTENT_CONTEXTS, block->context);
    struct stripe *stripe = &process->stripes[block->context % STRIPE_COUNT];
    uint64_t size = block->size, accesses = block->counted ? accesses_sum(block->address, size) : 0;
    uint32_t now = process_time();

    spin_lock(&stripe->lock);
    __atomic_store_n(&block->address, 0, __ATOMIC_RELEASE);
    context_end_block(context, block, now, accesses);
    context->short_lived += number == latest_block;
    context->live_count--;
    context->live_size -= size;
    push(&stripe->free_block, number);
    if (++stripe->free_count >= 4 * BATCH)
        give_back(stripe);
    spin_unlock(&stripe->lock);
    change_live_size(-size);
    latest_block = number == latest_block ? 0 : latest_block;
}
