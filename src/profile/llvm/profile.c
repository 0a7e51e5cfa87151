#include "profile/llvm/profile.h"

#include "base/bytes.h"

void llvm_profile_free(struct llvm_profile *profile)
{
    for (size_t i = 0; i < profile->traces.count; i++)
        VECTOR_FREE(&profile->traces.items[i].functions);
    VECTOR_FREE(&profile->traces);
    VECTOR_FREE(&profile->functions);
    VECTOR_FREE(&profile->binary_ids);
    VECTOR_FREE(&profile->vtables);
    VECTOR_FREE(&profile->callees);
    heap_profile_free(&profile->heap);
    arena_free(&profile->arena);
    *profile = (struct llvm_profile){0};
}

void llvm_add_binary_id(struct llvm_profile *profile, const uint8_t *bytes, size_t size)
{
    struct llvm_binary_id id = {arena_copy(&profile->arena, bytes, size, 1), size};
    VECTOR_PUSH(&profile->binary_ids, id);
}

uint64_t llvm_largest_counter(const struct llvm_function *function)
{
    uint64_t largest = 0;
    for (uint32_t i = 0; i < function->counter_count; i++)
        largest = MAXIMUM(largest, function->counters[i]);
    return largest;
}

uint64_t llvm_counter_sum(const struct llvm_function *function)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < function->counter_count; i++)
        sum += function->counters[i];
    return sum;
}

size_t llvm_find_function(const struct llvm_profile *profile, const char *name, uint64_t hash)
{
    size_t low = 0, high = profile->functions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct llvm_function *function = &profile->functions.items[middle];
        if ((strcmp(function->name, name) ?: compare_u64(function->hash, hash)) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_symbol(struct llvm_symbols *symbols, uint64_t hash, const char *name)
{
    uint32_t next = (uint32_t)symbols->names.count;
    if (table_intern(&symbols->index, hash, next) == next)
        VECTOR_PUSH(&symbols->names, name);
}

void llvm_symbols_build(struct llvm_symbols *symbols, const struct llvm_profile *profile)
{
    *symbols = (struct llvm_symbols){0};
    for (size_t i = 0; i < profile->functions.count; i++)
        add_symbol(symbols, profile->functions.items[i].name_hash,
                   profile->functions.items[i].name);
    for (size_t i = 0; i < profile->vtables.count; i++)
        add_symbol(symbols, profile->vtables.items[i].hash, profile->vtables.items[i].name);
    for (size_t i = 0; i < profile->callees.count; i++)
        add_symbol(symbols, profile->callees.items[i].hash, profile->callees.items[i].name);
}

const char *llvm_symbols_find(const struct llvm_symbols *symbols, uint64_t hash)
{
    uint32_t index = table_find(&symbols->index, hash);
    return index == NO_INDEX ? NULL : symbols->names.items[index];
}

void llvm_symbols_free(struct llvm_symbols *symbols)
{
    VECTOR_FREE(&symbols->names);
    table_free(&symbols->index);
}

size_t llvm_count_context_sensitive(const struct llvm_profile *profile)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->functions.count; i++)
        count += llvm_is_context_sensitive(profile, &profile->functions.items[i]);
    return count;
}
