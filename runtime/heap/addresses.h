/* From a block's address to a word about it, without hashing or locking: a two-level array with a
 * word for every 32 bytes. Blocks start at least that far apart. Only pages that describe the heap
 * are ever touched, and neighbours in the heap are neighbours here. A forked child inherits it. */
#pragma once
#include "store/memory.h"

#include <sys/mman.h>

#if defined(__aarch64__)
#define ADDRESS_BITS 48
#else
#define ADDRESS_BITS 47
#endif

enum { BLOCK_SPACING = 32, LEAF_BITS = 27 };

extern uint32_t *address_leaves[(UINT64_C(1) << ADDRESS_BITS) >> LEAF_BITS];

static inline uint32_t **address_leaf(uintptr_t address)
{
    /* Higher bits are a tag. */
    return &address_leaves[(address & ((UINT64_C(1) << ADDRESS_BITS) - 1)) >> LEAF_BITS];
}

/* NULL if no block was ever near the address. */
static inline uint32_t *address_word(uintptr_t address)
{
    uint32_t *leaf = __atomic_load_n(address_leaf(address), __ATOMIC_ACQUIRE);
    return leaf ? leaf + address % (1U << LEAF_BITS) / BLOCK_SPACING : NULL;
}

/* NULL if memory has run out. */
static inline uint32_t *address_make_word(uintptr_t address)
{
    enum { LEAF_SIZE = (1U << LEAF_BITS) / BLOCK_SPACING * sizeof(uint32_t) };
    uint32_t *word = address_word(address);
    if (word)
        return word;
    long leaf = SYSTEM_CALL(CALL_MMAP, NULL, LEAF_SIZE, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (leaf >= 0 && compare_and_swap((uint64_t *)address_leaf(address), 0, (uint64_t)leaf) != 0)
        system_unmap((void *)leaf, LEAF_SIZE);
    return address_word(address);
}
