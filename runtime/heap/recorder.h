/* What every wrapper of an allocator calls to record a block. All of it is safe in signal handlers:
 * one that interrupts the recorder queues its events, and the interrupted call records them. */
#pragma once
#include "addresses.h"
#include "blocks.h"
#include "modules/modules.h"
#include "stacks.h"

struct recorder_thread {
    /* The code of the allocator that a wrapper is calling now, or NULL. */
    const struct code_range *allocator;
    bool is_busy;      /* it may hold a lock, or have left a table half updated */
    bool is_suspended; /* allocations are made for this library, and not recorded */
    uint32_t queued_count, handled_count;
};

extern THREAD_LOCAL struct recorder_thread recorder;

/* Evaluates `call`, which enters the allocator whose code is `range`. */
#define CALL_IN_ALLOCATOR(range, call)                        \
    ({                                                        \
        const struct code_range *outer_ = recorder.allocator; \
        recorder.allocator = (range);                         \
        __auto_type result_ = (call);                         \
        recorder.allocator = outer_;                          \
        result_;                                              \
    })

/* Starts the process's record at the first call. False if the process has no tables. */
bool recorder_start(void);
static inline bool recorder_is_on(void)
{
    return process_is_recording() || recorder_start();
}

bool recorder_is_inner_call(uintptr_t return_address);

/* Whether an allocation is the program's. If one function of an allocator calls another, only the
 * outer call counts. */
static inline bool recorder_wants(const struct caller *caller)
{
    return !recorder.is_suspended &&
           !(UNLIKELY(recorder.allocator) && recorder_is_inner_call(caller->return_address));
}

/* Where an allocation comes from. */
struct origin {
    const struct caller *caller;
    uint64_t key;          /* of its context; 0 if the stack has not been walked */
    struct caller storage; /* for `caller` */
};

/* Call this before the allocator, whose work then overlaps with a look-up. */
void find_origin(const struct caller *caller, struct origin *origin);

/* Records the allocator's block at `memory`, and returns the address that the program gets. If
 * accesses are `counted`, that is the first multiple of ACCESS_GRANULE in the block. */
void *record_allocation(const struct origin *origin, uint8_t *memory, size_t size, bool counted);

/* An address's word has the block's number, and its distance from the allocator's block. */
enum { NATURAL_ALIGNMENT = 16, OFFSET_BITS = 2 };

/* A block that is about to go back to its allocator. */
struct detached_block {
    void *address;
    uint8_t *memory; /* as the allocator knows it */
    uint32_t *word;  /* NULL if nothing is known of the block */
    uint32_t value;  /* that the word had */
};

static inline struct detached_block find_block(void *address)
{
    uint32_t *word = address_word((uintptr_t)address), value = word ? *word : 0;
    uint8_t *memory = (uint8_t *)address - value % (1U << OFFSET_BITS) * NATURAL_ALIGNMENT;
    return (struct detached_block){address, memory, value ? word : NULL, value};
}

/* Call this before the memory is freed, as another thread may then be given its address. Follow it
 * with record_release or, if the block stays after all, with reattach_block. */
static inline struct detached_block detach_block(void *address)
{
    struct detached_block block = find_block(address);
    if (block.word)
        *block.word = 0;
    if (block_exists(block.value >> OFFSET_BITS))
        __builtin_prefetch(block_at(block.value >> OFFSET_BITS), 1);
    return block;
}

static inline void reattach_block(const struct detached_block *block)
{
    if (block->word)
        *block->word = block->value;
}

void record_release(const struct detached_block *block);

/* Releases every block that starts in the range. */
void record_release_of_range(uint8_t *start, size_t size);

/* After an allocation has failed. If a limit on memory is the likely cause, gives up what memory it
 * can, and returns whether another attempt is worthwhile. */
bool recorder_make_room(size_t size);

/* Tells the unwinder of a block that the loader frees. */
void recorder_note_loader_free(const void *block);

/* Calls `action` under the process's lock, unless that is impossible now. */
void recorder_call_locked(void (*action)(void));
