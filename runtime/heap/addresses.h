/* From a block's address to a word about it, without hashing or locking: a radix tree of three
 * levels, which signal handlers may use too. Only the pages that describe the heap are touched, and
 * neighbours in the heap are neighbours here. A forked child inherits it. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#if defined(__aarch64__)
#define ADDRESS_BITS 48
#else
#define ADDRESS_BITS 47
#endif

enum { LEAF_BITS = 22, BRANCH_BITS = 12, ROOT_BITS = ADDRESS_BITS - LEAF_BITS - BRANCH_BITS };

extern uint32_t **address_root[1 << ROOT_BITS];

/* Blocks start at least 2^address_spacing_bits bytes apart. Set before the first word is made. */
extern unsigned address_spacing_bits;

/* Bits above ADDRESS_BITS are a tag. */
static inline uint32_t ***address_branch(uintptr_t address)
{
    return &address_root[(address >> (LEAF_BITS + BRANCH_BITS)) % (1U << ROOT_BITS)];
}

/* NULL if no block was ever near the address. */
static inline uint32_t *address_word(uintptr_t address)
{
    uint32_t **branch = __atomic_load_n(address_branch(address), __ATOMIC_ACQUIRE);
    if (!branch)
        return NULL;
    uint32_t *leaf =
        __atomic_load_n(&branch[(address >> LEAF_BITS) % (1U << BRANCH_BITS)], __ATOMIC_ACQUIRE);
    return leaf ? leaf + (address % (1U << LEAF_BITS) >> address_spacing_bits) : NULL;
}

/* Adds the address's leaf, and returns its word. NULL if memory has run out. */
uint32_t *address_add_leaf(uintptr_t address);

/* Unmaps the tree for good. The process must have one thread. */
void addresses_release(void);
