#include "addresses.h"

#include "store/memory.h"

#define BRANCH_SIZE (sizeof(uint32_t *) << BRANCH_BITS)

uint32_t **address_root[1 << ROOT_BITS];
unsigned address_spacing_bits;

static bool is_released;

static size_t leaf_size(void)
{
    return sizeof(uint32_t) << (LEAF_BITS - address_spacing_bits);
}

/* Points `link` at zeroed pages, unless another thread is quicker. Returns what it points at. */
static void *need_pages(void *link, size_t size)
{
    void *pages = __atomic_load_n((void **)link, __ATOMIC_ACQUIRE);
    if (pages || !(pages = take_pages(size)))
        return pages;
    uint64_t other = compare_and_swap(link, 0, (uintptr_t)pages);
    if (!other)
        return pages;
    return_pages(pages, size);
    return (void *)other;
}

uint32_t *address_add_leaf(uintptr_t address)
{
    uint32_t **branch = is_released ? NULL : need_pages(address_branch(address), BRANCH_SIZE);
    if (branch)
        need_pages(&branch[(address >> LEAF_BITS) % (1U << BRANCH_BITS)], leaf_size());
    return address_word(address);
}

void addresses_release(void)
{
    is_released = true;
    for (size_t i = 0; i < 1U << ROOT_BITS; i++) {
        uint32_t **branch = address_root[i];
        if (!branch)
            continue;
        address_root[i] = NULL;
        for (size_t j = 0; j < 1U << BRANCH_BITS; j++)
            return_pages(branch[j], leaf_size());
        return_pages(branch, BRANCH_SIZE);
    }
}
