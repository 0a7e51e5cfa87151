/* From a stack of frames and a thread to their context. A known context costs one look-up, by a
 * hash of both, and takes no lock. */
#pragma once
#include "tables.h"

/* 0 for `thread` gives a key for the stack alone. */
static inline uint64_t context_key(uint64_t stack_hash, uint64_t thread)
{
    return stack_hash + thread * UINT64_C(0xc2b2ae3d27d4eb4f) ?: 1;
}

static inline void context_prefetch(uint64_t key)
{
    struct hash_table *contexts = __atomic_load_n(&process->contexts, __ATOMIC_ACQUIRE);
    if (contexts)
        __builtin_prefetch(contexts->entries +
                           hash_table_position(contexts, key) * sizeof(struct known_index));
}

/* 0 if the key is not known. */
static inline uint32_t context_with_key(uint64_t key)
{
    struct hash_table *contexts = __atomic_load_n(&process->contexts, __ATOMIC_ACQUIRE);
    bool found = false;
    const struct known_index *entry =
        contexts ? hash_table_find(contexts, sizeof *entry, key, &found) : NULL;
    return found ? entry->index : 0;
}

uint32_t add_context(const uint32_t *frames, unsigned depth, uint64_t stack_hash, uint32_t thread);

/* Adds the context if it is new. 0, the context without a stack, if there is no room for it. */
static inline uint32_t find_context(const uint32_t *frames, unsigned depth, uint64_t stack_hash,
                                    uint32_t thread)
{
    return context_with_key(context_key(stack_hash, thread + 1ULL))
               ?: add_context(frames, depth, stack_hash, thread);
}
